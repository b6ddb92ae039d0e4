#pragma once

#include "engine/campaign/campaign.hpp"

// The files that Autosubmit's own process keeps for an experiment's jobs. Each function does nothing for a campaign of
// stint's own dialect.
namespace stint {

// ROOTDIR/conf/metadata/experiment_data.yml
void write_merged_configuration(const Campaign& campaign);
// In ROOTDIR/tmp, where jobs on this machine look for them.
void write_additional_files(const Campaign& campaign, const journal::Order& order);
// The job's _COMPLETED file. `site` is the machine that runs it.
void set_completed_marker(const Campaign& campaign, JobId job, host::Host& site, bool is_completed);

}  // namespace stint
