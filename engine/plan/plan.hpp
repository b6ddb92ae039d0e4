#pragma once

#include <functional>
#include <map>
#include <vector>

#include "engine/plan/lanes.hpp"
#include "engine/plan/state.hpp"
#include "engine/workflow/settings/job_settings.hpp"
#include "engine/workflow/settings/wrappers.hpp"

namespace stint::plan {

struct SectionRules {
  std::size_t platform = 0;
  workflow::JobLimits limits;
  bool may_queue_ahead = true;  // A slot may be submitted before the job's parents have ended.
  bool is_skippable = false;
  std::optional<int> concurrency;
  const workflow::Wrapper* wrapper = nullptr;
  bool is_gated = false;  // Ready jobs also wait for WAIT_FOR, BRANCH or DISK_BUDGET.

  [[nodiscard]] bool is_pooled() const { return wrapper != nullptr && wrapper->is_pool(); }
};

struct Rules {
  int lookahead = 2;
  std::vector<workflow::JobLimits> platforms;
  std::vector<SectionRules> sections;
  std::vector<bool> left_out;  // By RERUN. Empty if none is.
  std::function<std::int64_t(JobId)> seconds;
  std::function<std::int64_t(JobId)> cores;
  std::optional<std::int64_t> budget_core_ms;
};

// The slot that is expected to run a job.
struct Placement {
  enum class Action { keep, retie, submit };
  Action action;
  JobId job;
  SlotId slot;
  Slot wanted;  // Only for a submission or a re-tie. The later jobs of a pack are all `keep`.
};

// Why a job that is ready has no slot.
enum class Wait { total_jobs, waiting_jobs, retry_delay, slurm_is_busy, budget, unreachable, too_few, in_pool };

// To be carried out in this order: skips, re-ties, cancels, submissions.
struct Plan {
  std::vector<JobId> skips;
  std::vector<Placement> placements;  // Parents come before their children.
  std::vector<SlotId> cancels;        // Tail first.
  std::map<std::size_t, Wait> waits;  // For each section, the reason of its first such job.
  std::optional<Time> wake;           // When the same state would give another plan.
};

// Decides which slot should run which job. It has no clock, files or processes, and its cost follows the number of
// slots, not of jobs.
Plan make_plan(const graph::Graph& graph, const Lanes& lanes, const Rules& rules, const State& state, Time now);

}  // namespace stint::plan
