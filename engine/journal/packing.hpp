#pragma once

#include "engine/journal/journal.hpp"

namespace stint::journal {

// A finished job's journal, with the slot of each attempt.
struct Finished {
  Block block;
  Strings slots;
};
// Nothing if the job is at work, has lost records, or is packed already.
std::optional<Finished> read_finished(Journal& journal, const std::string& job);
// Like read_finished, from a record and block that are already in memory.
std::optional<Finished> as_finished(const JobRecord& record, std::optional<Block> unpacked);

// Moves the jobs' journals, scripts and logs into new segments, and removes their folders. No runner may be at work on
// them. `live_slots` are the tokens of the slots whose logs must still have a folder. A kill at any point loses
// nothing.
// New segments are numbered above `after`, so that the number of one lost to a scratch purge is not reused.
void pack_records(host::Host& host, Journal& journal, std::vector<Finished> jobs, const Strings& live_slots,
                  int after = 0);

}  // namespace stint::journal
