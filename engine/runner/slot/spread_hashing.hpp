#pragma once

#include "engine/runner/slot/machine.hpp"

namespace stint::runner {

// Deals whole files out to the job's nodes, which would otherwise idle while the first reads them all.
std::optional<SpreadHashes> hash_spread(const std::vector<journal::FileRecord>& files, int nodes,
                                        const host::Path& runner);

// What each node does with the list that it is sent.
std::string hash_own_share(const std::string& list);

}  // namespace stint::runner
