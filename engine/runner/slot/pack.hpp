#pragma once

#include "engine/runner/slot/slot.hpp"

namespace stint::runner {

// The runners of a pack's jobs, each a process of its own.
class Children {
 public:
  enum class Result {
    sealed,
    unsealed,  // It made an attempt.
    declined
  };

  virtual ~Children() = default;
  virtual void start(const Slot& inner, const journal::Share& share) = 0;
  // Waits for a runner to end, and returns its job. It also passes a stop of the pack on to them.
  virtual std::pair<std::string, Result> wait() = 0;
};

Children::Result result_of(const journal::Note& note, journal::Ledger& ledger);

// A part of a lane, by the names of its first and last job.
struct Stretch {
  std::string first;
  std::string last;
};

// Runs the jobs of the stretches, each as soon as its parents are sealed and `cores` have room for it, for as long as
// one fits the time that is left.
void run_pack(Machine& machine, journal::Ledger& ledger, Children& children, const Slot& slot, std::int64_t cores,
              const std::vector<Stretch>& stretches);

}  // namespace stint::runner
