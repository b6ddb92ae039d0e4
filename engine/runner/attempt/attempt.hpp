#pragma once

#include "engine/runner/slot/slot.hpp"

namespace stint::runner {

// A job that a slot has claimed.
struct Claimed {
  const journal::Order& order;
  const journal::JobRecord& history;  // Of the attempts before this one.
  std::vector<journal::SealRef> parents;
  int number;
  int fail_count;
  journal::Claim claim;
};

// Rolls back, guards, runs and seals, and records how that ended.
void run_attempt(Machine& machine, journal::Ledger& ledger, const Slot& slot, const Claimed& claimed,
                 const std::function<void()>& announce);

}  // namespace stint::runner
