#pragma once

#include <atomic>

#include "engine/runner/slot/machine.hpp"

// Signals and child processes, which belong to the whole process.
namespace stint::runner {

// Makes this process the last of its job to die: TERM only sets the stop flag, and orphans become its children.
void become_supervisor();

const std::atomic<bool>& stop_flag();
void request_stop();
// Returns early when a child ends or a stop is requested.
void wait_for_signal(Time longest);
// The time for which this process was stopped during such waits.
Time time_suspended();

Exit supervise(const Launch& launch);

}  // namespace stint::runner
