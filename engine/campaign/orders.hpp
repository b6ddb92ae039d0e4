#pragma once

#include "engine/campaign/campaign.hpp"
#include "engine/journal/ledger.hpp"

namespace stint {

// A runner reads each listed parent's seal. Behind a wide barrier, the daemon's word stands for those that are done.
inline constexpr std::size_t kMostListed = 64;

// What a runner needs to run the job, given where its parents stand. Throws if its keys or template are wrong, which
// can show only now if an earlier job made the template.
journal::Order make_order(const Campaign& campaign, const plan::State& state, journal::Ledger& ledger, JobId job);

}  // namespace stint
