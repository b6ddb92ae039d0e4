#pragma once

#include "engine/journal/journal.hpp"

namespace stint::journal {

// Moves the jobs' journals, scripts and logs into new segments, and removes their folders. No runner may be at work on
// them. `live_slots` are the tokens of the slots whose logs must still have a folder. A kill at any point loses
// nothing.
// The segments get numbers above `after`, though a purge has just taken those up to it.
void pack_records(host::Host& host, Journal& journal, const Strings& jobs, const Strings& live_slots, int after = 0);

}  // namespace stint::journal
