#pragma once

#include <mpi.h>

#include "grid.hpp"

namespace ebm {

// The latitude band that this MPI rank owns. Fields keep the whole grid's shape; a rank works on its own rows, and
// holds a copy of the row on either side. No sum crosses ranks, so any number of them gives the same bits.
class Band {
 public:
  Band(Grid whole, MPI_Comm component);

  void exchange_halo(Field& field) const;
  // Fills in the other ranks' rows on rank 0.
  void gather(Field& field) const;

  // Heat that diffusion brings each of our cells, in W m-2. What one cell gains, its neighbour loses.
  void diffuse(const Field& temperature, double diffusivity, Field& heating) const;

  const Grid grid;
  int rank = 0;
  int first_row = 0;
  int end_row = 0;

 private:
  [[nodiscard]] int first_row_of(int other_rank) const { return grid.rows * other_rank / ranks_; }

  MPI_Comm component_;
  int ranks_ = 1;
};

}  // namespace ebm
