#pragma once

#include "engine/daemon/submitter.hpp"

namespace stint::daemon {

// Carries plans out.
class Dispatcher {
 public:
  Dispatcher(JobTable& table, SlotTable& slots, Watch& watch)
      : table_(table), slots_(slots), watch_(watch), submitter_(table, slots, watch) {}

  // False if Slurm could not be reached to mend its queue. Throws a UserError if it refuses a request for good.
  // The part for a machine that is unreachable is left for a later plan.
  bool carry_out(plan::Plan plan);
  // Stops, and returns false, at the first job whose keys or template are wrong; see order_for().
  bool write_orders(std::span<const JobId> jobs);
  // Nothing if the job's keys or template are wrong. A job that is waiting or queued is then marked as failed.
  std::optional<journal::Order> order_for(JobId job);
  // Orders the running jobs again after a hold or a reload, so that the slots queued behind them can retry them.
  void renew_running_orders();
  // Takes up what has ended since the last step: local runners, and a slow cluster's sbatch.
  void reap();

 private:
  bool write_missing_orders(const plan::Plan& plan);
  bool find_inputs(const plan::Plan& plan);
  bool retie_and_cancel(std::size_t site, const plan::Plan& plan);
  bool cancel(slurm::Scheduler& scheduler, const std::vector<SlotId>& slots, bool& plan_holds);
  void end_stopped_slots(std::size_t site);
  void mark_queued(std::size_t site, const plan::Plan& plan);
  void publish_waits(const plan::Plan& plan);

  JobTable& table_;
  SlotTable& slots_;
  Watch& watch_;
  Submitter submitter_;
  std::map<std::size_t, Time> updates_not_before_;                     // By site.
  std::optional<std::map<std::string, std::string>> published_waits_;  // By section.
};

}  // namespace stint::daemon
