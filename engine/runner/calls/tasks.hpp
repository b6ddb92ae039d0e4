#pragma once

#include "engine/journal/layout.hpp"

namespace stint::runner {

// Does a task for the daemon or a command, from standard input to standard output. False if there is no such task.
bool run_for_stint(const std::string& task, const journal::Layout& layout);

}  // namespace stint::runner
