#pragma once

#include "engine/runner/slot/local_machine.hpp"

namespace stint::runner {

// Starts the slot, pack or pool that the arguments name, in this Slurm job. Returns the exit status.
int run_as_slot(LocalMachine& machine, const Strings& arguments);

}  // namespace stint::runner
