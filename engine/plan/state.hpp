#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "base/time.hpp"
#include "engine/graph/graph.hpp"
#include "engine/plan/chain_ends.hpp"
#include "engine/workflow/settings/wrappers.hpp"

namespace stint::plan {

using graph::JobId;

enum class JobState : std::uint8_t { waiting, queued, running, completed, failed, held, skipped };
inline constexpr std::string_view kJobStateNames[] = {"waiting", "queued", "running", "completed",
                                                      "failed",  "held",   "skipped"};
using Counts = std::array<std::int64_t, std::size(kJobStateNames)>;

// Numbered in the order of submission.
using SlotId = std::int64_t;

struct Slot {
  enum class Phase {
    unsure,  // sbatch was called, or was about to be, and Slurm has not yet named a job.
    pending,
    running,
    ending  // Its runner is done. Slurm counts it against limits for a moment more.
  };
  JobId first = 0;  // Where its runner starts to look in the lane.
  std::int64_t seconds = 0;
  static constexpr SlotId kUnknownTie = 0;  // In `after`: a re-tie may or may not have reached Slurm.
  std::vector<SlotId> after;
  Phase phase = Phase::unsure;
  std::optional<JobId> job;  // The one that it has claimed.
  bool is_retired = false;   // A reload has changed what its jobs ask for.

  // These are of a pack, whose runner goes along several lanes, or along one for several jobs.
  struct Stretch {
    JobId first;
    JobId last;
  };
  std::vector<Stretch> stretches;
  std::int64_t cores = 0;
  std::set<JobId> claimed;
  bool is_pool = false;  // It takes any job of the wrapper of `first`, and has `cores`.

  [[nodiscard]] bool is_pack() const { return !stretches.empty(); }
  // Where its runner starts to look, in each of its lanes.
  [[nodiscard]] std::vector<JobId> starts() const;
};

// What earlier attempts mean for a job's next one.
struct Demand {
  Time not_before = 0;
  std::int64_t seconds = 0;
  SlotId oldest_slot = 0;  // Older slots may land on a node that is to be avoided.
};

// What a pool has to do.
struct PoolWork {
  std::int64_t cores = 0;         // Of the jobs that run or could start now.
  std::int64_t core_seconds = 0;  // Of all its unfinished jobs, by their measured times or else their wall times.
  std::int64_t job_cores = 1;     // These two are of its largest and longest job.
  std::int64_t job_seconds = 0;
};

// What a plan goes by besides the states of the jobs.
struct Conditions {
  std::map<SlotId, Slot> slots;
  SlotId next_slot = 1;
  std::unordered_map<JobId, Demand> demands;
  std::map<const workflow::Wrapper*, PoolWork> pool_work;
  std::set<JobId> let_through;  // Jobs whose WAIT_FOR, BRANCH and DISK_BUDGET are met.
  ChainEnds chain_ends;

  std::set<JobId> lacking_inputs;                     // A parent may yet make them, so these get no slot ahead.
  std::map<std::size_t, Time> section_paused_until;   // Slurm has said "not now".
  std::set<std::size_t> cut_off_sections;             // Their machine is unreachable.
  std::int64_t spent_core_ms = 0;                     // By attempts that have ended.
  std::map<JobId, std::int64_t> cores_in_use;         // By running jobs.
  std::map<std::size_t, std::int64_t> cores_granted;  // By section, where Slurm gives more than was asked for.

  enum class Mode {
    running,
    tending,  // No daemon is there, so slots are kept or cancelled, and none is submitted.
    stopped   // Every queued slot is cancelled.
  };
  Mode mode = Mode::running;
};

// Where every job and slot stands. It keeps the set of ready jobs up to date, at a cost that follows what changed.
class State : public Conditions {
 public:
  // Ready jobs come out nearest to the start of the campaign first, so that members move on together.
  using Rank = std::pair<std::uint32_t, JobId>;

  explicit State(const graph::Graph& graph) : graph_(&graph) {}
  // Comes before any other use. `completed` has a flag for each job, or none.
  void start(const std::vector<bool>& completed = {});

  [[nodiscard]] JobState of(JobId job) const { return states_[job]; }
  void set(JobId job, JobState state);
  void set_steps(JobId job, int steps);
  // A skipped job that is left out with its member counts as failed for its children.
  void set_left_out(JobId job, bool is_left_out);

  // Edges that do not yet let the job run. A barrier counts as one.
  [[nodiscard]] std::uint32_t unmet(JobId job) const { return unmet_[job]; }
  [[nodiscard]] bool is_met(const graph::Link& parent) const {
    return satisfies(standing(parent.job), graph_->condition(parent));
  }
  // It waits for the failure of a job that has ended well.
  [[nodiscard]] bool is_never_met(const graph::Link& parent) const {
    return parent.condition != 0 && is_done(parent.job) && !is_met(parent);
  }
  [[nodiscard]] bool is_ready(JobId job) const { return unmet_[job] == 0 && of(job) <= JobState::queued; }
  [[nodiscard]] bool is_done(JobId job) const { return of(job) == JobState::completed || of(job) == JobState::skipped; }
  [[nodiscard]] Rank rank(JobId job) const { return {graph_->depth(job), job}; }
  [[nodiscard]] const std::set<Rank>& ready(std::size_t section) const { return ready_[section]; }
  [[nodiscard]] bool has_ready() const;
  [[nodiscard]] bool has_ready_without_slot() const;
  [[nodiscard]] const std::set<JobId>& queued() const { return queued_; }
  [[nodiscard]] const std::set<JobId>& running() const { return running_; }
  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  struct Standing {
    JobState state;
    bool is_ready;
    int steps;
    // It is skipped, and waits for nothing. Until then, its children must not overtake its parents.
    bool is_passed = false;
  };

  static bool satisfies(const Standing& parent, const workflow::Condition& condition);
  [[nodiscard]] workflow::Condition asked_by(JobState child, const graph::Link& edge) const;
  [[nodiscard]] Standing standing(JobId job) const;
  void propagate(JobId job, Standing before);

  const graph::Graph* graph_;
  std::vector<JobState> states_;
  std::vector<std::uint32_t> unmet_;
  std::unordered_map<JobId, int> steps_;
  std::vector<std::set<Rank>> ready_;
  std::set<JobId> left_out_;
  std::set<JobId> queued_;
  std::set<JobId> running_;
  Counts counts_{};
};

}  // namespace stint::plan
