#pragma once

#include "engine/journal/records.hpp"
#include "engine/runner/slot/machine.hpp"

namespace stint::runner {

// How an attempt ends whose command has exited by itself, but perhaps before its work was done. Nothing if its exit
// status can be believed.
std::optional<journal::Ending> as_unfinished(const Launch& command, const Exit& exit, bool has_said_finished);

// Whether a process that was ended may have been writing the file, so that nothing shows it to be whole.
bool may_be_helpers(const journal::FileRecord& file, const Exit& exit);
// For the log, if processes that it left were ended.
std::string words_on_helpers(const Exit& exit);

}  // namespace stint::runner
