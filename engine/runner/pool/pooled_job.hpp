#pragma once

#include "engine/runner/slot/pack.hpp"

namespace stint::runner {

// What a pool's worker does with one job: runs it, and packs its script and log.
Children::Result run_pooled(Machine& machine, journal::Ledger& ledger, const Slot& inner);

}  // namespace stint::runner
