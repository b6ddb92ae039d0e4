#pragma once

#include "engine/records/ledger.hpp"

namespace stint::runner {

// The ARCHIVE of a job, in a process of its own. It also purges what earlier jobs of its group had to leave.
// If a sealed file is damaged, it ends the attempt so that the daemon has the file made again. Throws on any failure.
void run_archive(records::Ledger& ledger, const records::Order& order, int attempt);

}  // namespace stint::runner
