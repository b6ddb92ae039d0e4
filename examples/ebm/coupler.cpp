#include "coupler.hpp"

#include "calendar.hpp"
#include "physics.hpp"

namespace ebm {
namespace {

void require_grid(const Dataset& dataset, const Grid& grid) {
  if (dataset.grid != grid) throw std::runtime_error("a file is on the other component's grid; are two files swapped?");
}

}  // namespace

Dataset initial_ocean(const Dataset& atmosphere) {
  require_grid(atmosphere, kAtmosphereGrid);
  return {kOceanGrid,
          atmosphere.first_month,
          false,
          atmosphere.attributes,
          {{"tos", {to_ocean(atmosphere.field("tas", atmosphere.first_month))}},
           {"received", {Field(kOceanGrid.cells())}}}};
}

Coupling initial_coupling(const Dataset& ocean) {
  const auto year_of = [&](const Grid& grid, const std::string& name, const Field& field) {
    return Dataset{grid, ocean.first_month, false, ocean.attributes, {{name, std::vector(kLagMonths, field)}}};
  };
  return {year_of(kAtmosphereGrid, "tos", to_atmosphere(ocean.field("tos", ocean.first_month))),
          year_of(kOceanGrid, "hfds", Field(kOceanGrid.cells()))};
}

void advance(Coupling& coupling, const Dataset& atmosphere_history, const Dataset& ocean_history) {
  require_grid(atmosphere_history, kAtmosphereGrid);
  require_grid(ocean_history, kOceanGrid);
  if (atmosphere_history.months() != ocean_history.months())
    throw std::runtime_error("the atmosphere and the ocean have reached different dates");
  advance_side(coupling.for_atmosphere, ocean_history);
  advance_side(coupling.for_ocean, atmosphere_history);
}

void advance_side(Dataset& boundary, const Dataset& other_history) {
  const auto name = field_sent_from(other_history.grid);
  const auto remap = other_history.grid == kOceanGrid ? to_atmosphere : to_ocean;
  auto records = boundary.records(name);
  for (int i = 0; i < other_history.months(); ++i) {
    records.erase(records.begin());
    records.push_back(remap(other_history.field(name, boundary.first_month++)));
  }
  boundary.variables[name] = std::move(records);
}

Budget energy_budget(const Dataset& atmosphere, const Dataset& ocean, const Dataset& for_ocean) {
  const int now = atmosphere.first_month;
  Budget budget{kAtmosphereCapacity * atmosphere.grid.mean(atmosphere.field("tas", now)) +
                    kOceanCapacity * ocean.grid.mean(ocean.field("tos", now)),
                atmosphere.grid.mean(atmosphere.field("received", now))};
  for (int month = now; month < now + kLagMonths; ++month)
    budget.stored += days_in(month) * kSecondsPerDay * for_ocean.grid.mean(for_ocean.field("hfds", month));
  return budget;
}

}  // namespace ebm
