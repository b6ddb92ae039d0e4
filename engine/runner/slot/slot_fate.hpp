#pragma once

#include "engine/runner/slot/slot.hpp"

namespace stint::runner {

// What a runner asks of Slurm about its own job, and those behind it.
class SlotFate {
 public:
  SlotFate(Machine& machine, journal::Ledger& ledger, const Slot& slot)
      : machine_(machine), ledger_(ledger), slot_(slot) {}

  // How the slot is being ended from outside, if it is.
  std::optional<journal::Outcome> cause_of_end(bool has_script_ended_well);
  // The same after a command whose processes were all in this one's step. Slurm writes to the step's log before it
  // signals any of them, so it need not be asked.
  std::optional<journal::Outcome> cause_in_log();
  [[nodiscard]] bool can_go_by_log() const;
  // This attempt's share of the job's billing, if that has shown one.
  [[nodiscard]] int billed() const { return billed_; }

  // If only the user can make the job run again, cancels the slots that would start for nothing as this one ends.
  void cancel_slots_behind(const std::string& job);
  // The same for those behind a pool that has left no work.
  void cancel_pools_behind();
  // After a leg, if no daemon takes the note: submits a slot like this one, and ties those behind this one to it.
  void submit_next_leg(const std::string& job, const std::string& note);
  // Renames the Slurm job after the job that it runs, unless the slot is a pack.
  void take_name(const std::string& name);

 private:
  void cancel_behind(bool has_done_nothing);
  void share_billing(std::int64_t of_job);

  Machine& machine_;
  journal::Ledger& ledger_;
  const Slot& slot_;
  int billed_ = 0;
};

}  // namespace stint::runner
