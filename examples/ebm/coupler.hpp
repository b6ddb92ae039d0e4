#pragma once

#include "dataset.hpp"

// Each component sees what the other did a year earlier. So the two can run side by side as separate jobs, and the
// result does not depend on where chunks of up to a year are cut.
namespace ebm {

inline constexpr int kLagMonths = 12;

// The coming year's boundary values.
struct Coupling {
  Dataset for_atmosphere;  // Sea surface temperature.
  Dataset for_ocean;       // Heat flux.
};

inline std::string field_sent_from(const Grid& grid) { return grid == kOceanGrid ? "tos" : "hfds"; }

Dataset initial_ocean(const Dataset& atmosphere);
Coupling initial_coupling(const Dataset& ocean);
// Moves on by the months that both histories cover.
void advance(Coupling& coupling, const Dataset& atmosphere_history, const Dataset& ocean_history);

// One side of that, from the other component's history.
void advance_side(Dataset& boundary, const Dataset& other_history);

// Means over the globe, in J m-2. The first changes by exactly as much as the second.
struct Budget {
  double stored = 0;  // In the air, in the sea, and on the way between them.
  double received_from_space = 0;
};

Budget energy_budget(const Dataset& atmosphere, const Dataset& ocean, const Dataset& for_ocean);

}  // namespace ebm
