#pragma once

#include <cstdint>
#include <string>

#include "band.hpp"
#include "dataset.hpp"

// An aquaplanet. The atmosphere is Budyko's and Sellers's energy balance, with seasons, ice and random weather; the
// ocean is one diffusive layer.
namespace ebm {

// J m-2 K-1
inline constexpr double kAtmosphereCapacity = 1e7;
inline constexpr double kOceanCapacity = 8e8;

inline constexpr int kAtmosphereStepsPerDay = 6;  // The default.

// The member's name seeds its initial perturbation and its weather.
Dataset initial_atmosphere(int month, const std::string& member);

// Each takes `state` through one month, and appends that month's means to `history`.
void step_atmosphere(const Band& band, Dataset& state, const Dataset& coupler, Dataset& history, int steps_per_day);
void step_ocean(const Band& band, Dataset& state, const Dataset& coupler, Dataset& history);

}  // namespace ebm
