#pragma once

#include "engine/daemon/campaign.hpp"
#include "engine/records/records.hpp"

namespace stint::daemon {

// The jobs whose seals an archive job goes by, oldest first: its ancestors since its section's last job in the member.
std::vector<JobId> archived_jobs(const Campaign& campaign, JobId job, const workflow::Archive& archive);

// What the job archives, and which jobs must have finished before it may purge that.
records::ArchiveOrder make_archive_order(const Campaign& campaign, const plan::State& state, JobId job,
                                         const workflow::Archive& archive);

}  // namespace stint::daemon
