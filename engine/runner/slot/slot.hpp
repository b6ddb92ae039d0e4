#pragma once

#include <string>

#include "engine/journal/ledger.hpp"
#include "engine/runner/slot/machine.hpp"

namespace stint::runner {

// One Slurm job, or one process on a platform without a scheduler.
struct Slot {
  std::string token;
  std::string first_job;  // The first job of its lane that had no seal when it was submitted.
  std::int64_t seconds = 0;
  journal::Claim claim;        // What its claims say of it. `queued` is when it was submitted.
  std::string slurm_number;    // Its SLURM_JOB_ID, which for a task of an array is not its id.
  std::optional<Time> ends;    // If Slurm says. A site may grant less time than was asked for.
  int job_cores = 0;           // Those of the whole Slurm job.
  bool is_unweighted = false;  // The site charges by cores, so Slurm need not be asked what it charges.
  // These are of a pool.
  std::int64_t job_billing = 0;
  journal::Turn turn;
  host::Path node_log;  // Where Slurm says that it ends this node's processes, before it does.
  Strings variables;
  // Within a pack, it stands for one try at `first_job`, and `seconds` is the time that is left.
  [[nodiscard]] bool is_inner() const { return claim.is_packed; }
};

// Takes the first job of the slot's lane that has no seal, if it may run, and runs it. With nothing to take it
// does nothing, so a spare slot is harmless. Returns the note that it left for the daemon.
journal::Note run_slot(Machine& machine, journal::Ledger& ledger, const Slot& slot);

// The variable that every process of an attempt carries.
std::string attempt_mark(const std::string& slot_token, const std::string& job, int attempt);

}  // namespace stint::runner
