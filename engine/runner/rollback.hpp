#pragma once

#include <set>

#include "engine/runner/keeper.hpp"

namespace stint::runner {

struct Prepared {
  Files inputs;  // The sealed files that the job starts from, as far as they were hashed.
  std::vector<records::BadInput> bad;
  Files all_inputs;
};

// Moves what earlier attempts left to quarantine, holds the inputs against their seals, and restores what it can.
// It leaves the `resumed` paths alone.
Prepared prepare(Keeper& keeper, const records::JobRecord& history, const std::set<std::string>& resumed = {});

// The attempt whose files may still lie in the work folder.
const records::Attempt* last_at_work(const records::JobRecord& history);

}  // namespace stint::runner
