#pragma once

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

// The files by path, each with its hash. One that has its hash already is read only if it has changed since.
Files with_hashes(AttemptFiles& attempt_files, Files files);

std::string digest_of(const journal::Snapshot& snapshot);
// The digest of a new seal. `compared` is its files, with their fingerprints in place of their hashes.
std::string digest_for(const journal::Order& order, const journal::JobRecord& history, const journal::Snapshot& sealed,
                       Files compared);

// The files of an earlier attempt whose script ended well, if only the hashing was cut short.
std::optional<journal::Snapshot> left_unsealed(AttemptFiles& attempt_files, const journal::JobRecord& history,
                                               const std::vector<journal::SealRef>& parents);

inline bool is_own_fault(journal::Outcome outcome) {
  return outcome == journal::Outcome::failed || outcome == journal::Outcome::invalid_output;
}

}  // namespace stint::runner
