#pragma once

#include "engine/campaign/campaign.hpp"

namespace stint {

// In core-hours, with every attempt running to its wall time.
struct Cost {
  double once = 0;   // One attempt for each job.
  double worst = 0;  // All that RETRIALS and RECOVERY.TIMEOUTS allow.
};

Cost cost_of(const Campaign& campaign);

}  // namespace stint
