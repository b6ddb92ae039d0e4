#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "engine/graph/graph.hpp"

namespace stint::plan {

using graph::JobId;

// Chains of one section's jobs, each descending from the one before and asking for the same resources.
// A lane's jobs have consecutive ids, and it goes by the id of its first.
class Lanes {
 public:
  Lanes(const graph::Graph& graph, const std::function<bool(JobId, JobId)>& ask_alike);

  [[nodiscard]] JobId lane_of(JobId job) const { return first_[job]; }
  [[nodiscard]] JobId last_of(JobId job) const;
  [[nodiscard]] std::optional<JobId> previous(JobId job) const {
    return first_[job] < job ? std::optional(job - 1) : std::nullopt;
  }
  [[nodiscard]] std::optional<JobId> next(JobId job) const {
    return job + 1 < first_.size() && first_[job + 1] == first_[job] ? std::optional(job + 1) : std::nullopt;
  }

 private:
  std::vector<JobId> first_;
};

}  // namespace stint::plan
