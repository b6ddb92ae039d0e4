#pragma once

#include "engine/plan/plan.hpp"

namespace stint::plan {

// Jobs that could share one allocation, and what that would have to be.
struct Packing {
  std::vector<JobId> jobs;  // Parents come before their children.
  std::int64_t seconds = 0;
  std::int64_t cores = 0;
  int length = 0;
  int width = 0;

  [[nodiscard]] bool is_enough_for(const workflow::Wrapper& wrapper) const {
    return std::ssize(jobs) >= wrapper.jobs.fewest && length >= wrapper.length.fewest && width >= wrapper.width.fewest;
  }
};

// What the rest of the plan means for a pack.
struct PackingRules {
  std::function<std::int64_t(JobId)> seconds;
  std::function<std::int64_t(JobId)> cores;
  // Whether the job could run in the pack, once those that pass the test have.
  std::function<bool(JobId, const std::function<bool(JobId)>&)> can_follow;
};

// As much as the wrapper allows of `starters`, which could all begin at once, and of their descendants.
Packing pack(const graph::Graph& graph, const workflow::Wrapper& wrapper, const std::vector<JobId>& starters,
             const PackingRules& rules);

}  // namespace stint::plan
