#pragma once

#include "engine/graph/difference.hpp"
#include "engine/ops/rerun_inputs.hpp"

namespace stint::ops {

// What a reload would do to the campaign as it stands.
class Reload {
 public:
  // Throws, with the remedy, if the new workflow cannot take the place of the old. It changes nothing.
  Reload(OpenRun& run, const Campaign& after, bool takes_environment);

  [[nodiscard]] bool has_changes() const { return !changes.empty() || !project_files.empty(); }
  // `what` tells the events of a change that came from no file.
  journal::Answer apply(const std::string& what = {});

  std::vector<workflow::Change> changes;
  std::vector<std::filesystem::path> project_files;
  Strings variables;  // The names of those in which this shell differs from the campaign.
  graph::Difference jobs;
  std::vector<graph::JobId> redone;  // In the new graph.

 private:
  OpenRun& run_;
  const Campaign& after_;
  bool takes_environment_;
  journal::Request request_;
  std::optional<RerunInputs> inputs_;
};

}  // namespace stint::ops
