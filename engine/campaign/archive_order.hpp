#pragma once

#include "engine/campaign/campaign.hpp"
#include "engine/journal/records.hpp"

namespace stint {

// Reports what only the graph can show to be wrong with a section's ARCHIVE.
void check_archive(const Campaign& campaign, std::size_t section, workflow::Diagnostics& diagnostics);

// Names the sections that may keep a PURGE from ever taking sealed files.
void check_purges(const Campaign& campaign, workflow::Diagnostics& diagnostics);

// What the job archives, and which jobs must have finished before it may purge that.
journal::ArchiveOrder make_archive_order(const Campaign& campaign, const plan::State& state, JobId job,
                                         const workflow::Archive& archive);

}  // namespace stint
