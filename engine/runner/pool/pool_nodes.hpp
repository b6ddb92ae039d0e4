#pragma once

#include "engine/runner/slot/local_machine.hpp"
#include "engine/runner/slot/slot.hpp"

namespace stint::runner {

// On the first node of a pool: starts `stint-runner pool-node` on each other one, does the same work, and waits for
// them.
void lead_pool(LocalMachine& machine, journal::Ledger& ledger, Slot slot, const std::string& pool);

// `arguments` are those that lead_pool gives after the slot's own.
void serve_pool(LocalMachine& machine, journal::Ledger& ledger, Slot slot, const Strings& arguments);

}  // namespace stint::runner
