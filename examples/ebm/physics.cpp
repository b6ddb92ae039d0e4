#include "physics.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "calendar.hpp"

namespace ebm {
namespace {

using std::numbers::pi;

constexpr double kFreezing = 273.15;
constexpr double kSolarConstant = 1361;
constexpr double kObliquity = 0.4091;
constexpr double kEmissionAtFreezing = 203.3;  // W m-2
constexpr double kEmissionSlope = 2.09;        // W m-2 K-1, as the next three.
constexpr double kAirSeaExchange = 10;
constexpr double kAtmosphereDiffusivity = 0.55;
constexpr double kOceanDiffusivity = 0.1;
constexpr double kWeather = 40;  // W m-2

std::uint64_t mix(std::uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9U;
  value = (value ^ (value >> 27U)) * 0x94D049BB133111EBU;
  return value ^ (value >> 31U);
}

std::uint64_t seed_of(const std::string& member) {
  std::uint64_t seed = 1;
  for (const char c : member) seed = mix(seed + static_cast<unsigned char>(c));
  return seed;
}

// In [-1, 1). A function of its arguments alone, so a restart needs to hold no generator.
double noise(std::uint64_t seed, int day, std::size_t cell) {
  return static_cast<double>(mix(mix(seed + static_cast<std::uint64_t>(day)) + cell) >> 11U) * 0x1p-52 - 1;
}

double daily_insolation(double latitude, int day) {
  const double declination = kObliquity * std::sin(2 * pi * (day % 365 - 79) / 365);
  const double sunset = std::acos(std::clamp(-std::tan(latitude) * std::tan(declination), -1.0, 1.0));
  return kSolarConstant / pi *
         (sunset * std::sin(latitude) * std::sin(declination) +
          std::cos(latitude) * std::cos(declination) * std::sin(sunset));
}

double albedo(double temperature) { return 0.42 - 0.13 * std::tanh((temperature - (kFreezing - 10)) / 5); }

void finish_month(const Band& band, Dataset& state, Dataset& history, const std::map<std::string, Field>& sums,
                  int steps) {
  for (const auto& [name, sum] : sums) {
    auto& mean = history.variables[name].emplace_back(sum);
    for (auto& value : mean) value /= steps;
    band.gather(mean);
  }
  ++state.first_month;
}

}  // namespace

Dataset initial_atmosphere(int month, const std::string& member) {
  constexpr Grid kGrid = kAtmosphereGrid;
  Field air(kGrid.cells());
  for (int row = 0; row < kGrid.rows; ++row) {
    const double zonal_mean = kFreezing + 28 - 42 * std::pow(std::sin(kGrid.latitude(row + 0.5)), 2);
    for (int column = 0; column < kGrid.columns; ++column)
      air[kGrid.at(row, column)] = zonal_mean + 0.1 * noise(seed_of(member), -1, kGrid.at(row, column));
  }
  return {.grid = kGrid,
          .first_month = month,
          .attributes = {{"member", member}, {"start_date", year_and_month(month) + "01"}},
          .variables = {{"tas", {air}}, {"received", {Field(kGrid.cells())}}}};
}

void step_atmosphere(const Band& band, Dataset& state, const Dataset& coupler, Dataset& history, int steps_per_day) {
  const double seconds = kSecondsPerDay / steps_per_day;
  const auto& grid = band.grid;
  const int month = state.first_month;
  const auto seed = seed_of(state.attributes["member"]);
  const auto& sea = coupler.field("tos", month);
  auto& air = state.variables["tas"][0];
  auto& received = state.variables["received"][0];
  Field heating(grid.cells());
  Field air_sum(grid.cells());
  Field flux_sum(grid.cells());
  const int steps = days_in(month) * steps_per_day;
  for (int step = 0; step < steps; ++step) {
    const int day = first_day_of(month) + step / steps_per_day;
    band.exchange_halo(air);
    band.diffuse(air, kAtmosphereDiffusivity, heating);
#pragma omp parallel for
    for (int row = band.first_row; row < band.end_row; ++row) {
      const double sunlight = daily_insolation(grid.latitude(row + 0.5), day);
      for (auto cell = grid.at(row, 0); cell < grid.at(row + 1, 0); ++cell) {
        const double from_space = sunlight * (1 - albedo(air[cell])) - kEmissionAtFreezing -
                                  kEmissionSlope * (air[cell] - kFreezing) + kWeather * noise(seed, day, cell);
        const double to_sea = kAirSeaExchange * (air[cell] - sea[cell]);
        air[cell] += seconds / kAtmosphereCapacity * (heating[cell] + from_space - to_sea);
        received[cell] += seconds * from_space;
        air_sum[cell] += air[cell];
        flux_sum[cell] += to_sea;
      }
    }
  }
  finish_month(band, state, history, {{"tas", air_sum}, {"hfds", flux_sum}}, steps);
}

void step_ocean(const Band& band, Dataset& state, const Dataset& coupler, Dataset& history) {
  const auto& grid = band.grid;
  const int days = days_in(state.first_month);
  const auto& flux = coupler.field("hfds", state.first_month);
  auto& sea = state.variables["tos"][0];
  auto& received = state.variables["received"][0];
  Field heating(grid.cells());
  Field sea_sum(grid.cells());
  for (int day = 0; day < days; ++day) {
    band.exchange_halo(sea);
    band.diffuse(sea, kOceanDiffusivity, heating);
#pragma omp parallel for
    for (std::size_t cell = grid.at(band.first_row, 0); cell < grid.at(band.end_row, 0); ++cell) {
      sea[cell] += kSecondsPerDay / kOceanCapacity * (heating[cell] + flux[cell]);
      received[cell] += kSecondsPerDay * flux[cell];
      sea_sum[cell] += sea[cell];
    }
  }
  finish_month(band, state, history, {{"tos", sea_sum}}, days);
}

}  // namespace ebm
