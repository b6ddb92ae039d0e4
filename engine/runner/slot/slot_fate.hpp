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
  // This attempt's share of the job's billing, if that has shown one.
  [[nodiscard]] int billed() const { return billed_; }

  // If only the user can make the job run again, cancels the slots that would start for nothing as this one ends.
  void cancel_slots_behind(const std::string& job);
  // For squeue to show, unless the slot is a pack.
  void take_name(const std::string& name);

 private:
  Machine& machine_;
  journal::Ledger& ledger_;
  const Slot& slot_;
  int billed_ = 0;
};

}  // namespace stint::runner
