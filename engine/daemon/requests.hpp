#pragma once

#include "engine/daemon/dispatch.hpp"
#include "engine/daemon/repair.hpp"

namespace stint::daemon {

// The engine must be made anew: the frozen workflow has been replaced, or a request has failed half way.
class Restart : public std::exception {};

plan::State::Mode planning_mode(journal::Mode mode);

// Whether a command changes a job. A rerun changes its descendants too.
bool applies_to(journal::Verb verb, JobState state, Decision decision);
std::optional<std::string> refusal_to_remove(const graph::Graph& graph, const plan::State& state,
                                             const std::vector<JobId>& jobs);

// Applies users' commands. A request stays on disk until its effect is committed, so each must bear being applied
// twice.
class Requests {
 public:
  Requests(JobTable& table, SlotTable& slots, Dispatcher& dispatcher, Repairer& repairer, PoolNews& pools)
      : table_(table), slots_(slots), dispatcher_(dispatcher), repairer_(repairer), pools_(pools) {}

  // Throws Restart.
  void apply_all();
  // Call it once the plan that follows them has been carried out.
  void finish(bool has_reached_slurm);

 private:
  // The machine that is unreachable, if the request would change records there.
  [[nodiscard]] std::optional<std::string> out_of_reach(const journal::Request& request) const;
  // False if it has to wait.
  bool answer_one(const std::string& name);
  journal::Answer apply_or_refuse(const std::string& name, const journal::Request& request);
  journal::Answer apply(const journal::Request& request);
  [[nodiscard]] std::vector<JobId> jobs_named(const Strings& names) const;
  bool apply_to(JobId job, const journal::Request& request);
  std::int64_t accept(const journal::Request& request);
  void retry(JobId job);
  void decide(JobId job, Decision decision, const std::string& by);
  std::int64_t stop(const journal::Request& request);
  journal::Answer reload(const journal::Request& request);
  void set_epoch(int epoch);
  void refresh_ordered_jobs();

  JobTable& table_;
  SlotTable& slots_;
  Dispatcher& dispatcher_;
  Repairer& repairer_;
  PoolNews& pools_;
  std::map<std::string, journal::Answer> unfinished_;
};

}  // namespace stint::daemon
