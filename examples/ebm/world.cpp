#include "world.hpp"

#include <stdexcept>

#include "coupler.hpp"

namespace ebm {

World::World(Component component, bool is_coupled) {
  int rank = 0;
  int own_rank = 0;
  MPI_Comm_rank(all_, &rank);
  MPI_Comm_split(all_, static_cast<int>(component), rank, &own_);
  MPI_Comm_rank(own_, &own_rank);
  const auto root_of = [&](Component which) { return highest(component == which && own_rank == 0 ? rank : -1); };
  const int atmosphere_root = root_of(Component::atmosphere);
  const int ocean_root = root_of(Component::ocean);
  other_root_ = component == Component::atmosphere ? ocean_root : atmosphere_root;
  if (is_coupled && other_root_ < 0)
    throw std::runtime_error("--out-coupler needs both components: srun ebm atmosphere ... : ebm ocean ...");
  if (!is_coupled && other_root_ >= 0)
    throw std::runtime_error("both components are in this MPI world, so give each of them --out-coupler");
}

int World::highest(int value) const {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, all_);
  return value;
}

bool World::agrees_on(int value) const {
  const int most = highest(value);
  return most == -highest(-value);
}

Dataset World::trade(const Dataset& history) const {
  Dataset other{history.grid == kOceanGrid ? kAtmosphereGrid : kOceanGrid, history.first_month, true};
  for (const auto& sent : history.records(field_sent_from(history.grid))) {
    auto& received = other.variables[field_sent_from(other.grid)].emplace_back(other.grid.cells());
    MPI_Sendrecv(sent.data(), static_cast<int>(sent.size()), MPI_DOUBLE, other_root_, 0, received.data(),
                 static_cast<int>(received.size()), MPI_DOUBLE, other_root_, 0, all_, MPI_STATUS_IGNORE);
  }
  return other;
}

}  // namespace ebm
