#pragma once

#include "engine/runner/slot.hpp"

namespace stint::runner {

// A job that a slot has claimed.
struct Claimed {
  const records::Order& order;
  const records::JobRecord& history;  // Of the attempts before this one.
  std::vector<records::SealRef> parents;
  int number;
  int fail_count;
};

std::string digest_of(const records::Snapshot& snapshot);

// Rolls back, guards, runs and seals, and records how that ended.
void run_attempt(Site& site, records::Ledger& ledger, const Slot& slot, const Claimed& claimed,
                 const std::function<void()>& announce);

}  // namespace stint::runner
