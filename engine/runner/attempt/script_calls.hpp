#pragma once

#include "engine/runner/slot/local_machine.hpp"

namespace stint::runner {

// Answers a call from inside a running attempt, such as stint_checkpoint. Returns the exit status.
int run_for_script(LocalMachine& machine, const Strings& arguments);

}  // namespace stint::runner
