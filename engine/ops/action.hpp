#pragma once

#include "engine/ops/rerun_inputs.hpp"

namespace stint::ops {

// What retry, rerun, skip, hold, release or cancel would do to the selected jobs.
class Action {
 public:
  // For a rerun, it throws unless all that the jobs start from can still be had. It changes nothing.
  Action(OpenRun& run, journal::Verb verb, const report::Selection& selection, bool restores_unsealed);
  journal::Answer apply();

  std::vector<graph::JobId> selected;
  std::vector<graph::JobId> jobs;  // Those that would change, with the descendants of a rerun.
  bool loses_work = false;
  Strings accepted_edits;  // The files with changes that a rerun would undo.

 private:
  OpenRun& run_;
  journal::Verb verb_;
  std::unique_ptr<Campaign> campaign_;
  std::optional<RerunInputs> inputs_;
};

}  // namespace stint::ops
