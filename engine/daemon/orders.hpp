#pragma once

#include "engine/daemon/campaign.hpp"

namespace stint::daemon {

// What a runner needs to run the job, given where its parents stand. Throws if its keys or template are wrong, which
// can show only now if an earlier job made the template.
records::Order make_order(const Campaign& campaign, const plan::State& state, JobId job);

}  // namespace stint::daemon
