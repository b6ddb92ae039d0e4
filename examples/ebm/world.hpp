#pragma once

#include <mpi.h>

#include <cstdint>

#include "dataset.hpp"

namespace ebm {

enum class Component : std::uint8_t { atmosphere, ocean };

// The ranks that were started together: those of one component, or of both if they are coupled.
class World {
 public:
  World(Component component, bool is_coupled);

  // This component's ranks.
  [[nodiscard]] MPI_Comm own() const { return own_; }
  // Every rank must ask these two, and all get the same answer.
  [[nodiscard]] bool any(bool flag) const { return highest(flag ? 1 : 0) == 1; }
  [[nodiscard]] bool agrees_on(int value) const;
  // Between the components' first ranks: sends the field that the other needs, and gives the one that it sent.
  [[nodiscard]] Dataset trade(const Dataset& history) const;

 private:
  [[nodiscard]] int highest(int value) const;

  MPI_Comm all_ = MPI_COMM_WORLD;
  MPI_Comm own_ = MPI_COMM_NULL;
  int other_root_ = 0;
};

}  // namespace ebm
