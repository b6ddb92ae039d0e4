#pragma once

#include "engine/campaign/campaign.hpp"

namespace stint {

// Reports an UNTIL that a chain could run past, and a QUORUM that could never be met.
void check_decisions(const Campaign& campaign, std::size_t section, workflow::Diagnostics& diagnostics);

}  // namespace stint
