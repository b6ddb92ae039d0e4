#pragma once

#include <set>

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

struct Prepared {
  Files inputs;  // The sealed files that the job starts from, as far as they were hashed.
  std::vector<journal::BadInput> bad;
  Files all_inputs;
};

// Moves what earlier attempts left to quarantine, holds the inputs against their seals, and restores what it can.
// It leaves the `resumed` paths alone.
Prepared prepare(AttemptFiles& attempt_files, const journal::JobRecord& history,
                 const std::set<std::string>& resumed = {});

// The attempt whose files may still lie in the work folder.
const journal::Attempt* last_at_work(const journal::JobRecord& history);

}  // namespace stint::runner
