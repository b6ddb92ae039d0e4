#pragma once

#include <atomic>

#include "engine/runner/slot/machine.hpp"

// Signals and child processes, which belong to the whole process.
namespace stint::runner {

// Makes this process the last of its job to die: TERM only sets the stop flag, and orphans become its children.
void become_supervisor();

const std::atomic<bool>& stop_flag();
void request_stop();
// Clears the stop flag before a worker's next job, unless a signal has set it.
void renew_stop_flag();
// Returns early when a child ends or a stop is requested.
void wait_for_signal(Time longest);
// Reports a wait that should have taken a second at most. A much longer one counts as time suspended.
void note_wait(Time waited);
// The time for which this process was stopped during such waits.
Time time_suspended();

Exit supervise(const Launch& launch);

}  // namespace stint::runner
