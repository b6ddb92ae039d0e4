#include "band.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

namespace ebm {

Band::Band(Grid whole, MPI_Comm component) : grid(whole), component_(component) {
  MPI_Comm_rank(component_, &rank);
  MPI_Comm_size(component_, &ranks_);
  if (ranks_ > grid.rows)
    throw std::runtime_error(fmt::format("this grid has {} rows, so use at most that many ranks", grid.rows));
  first_row = first_row_of(rank);
  end_row = first_row_of(rank + 1);
}

void Band::exchange_halo(Field& field) const {
  const int south = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  const int north = rank + 1 < ranks_ ? rank + 1 : MPI_PROC_NULL;
  const auto row = [&](int index) { return &field[grid.at(std::clamp(index, 0, grid.rows - 1), 0)]; };
  std::array<MPI_Request, 4> requests{};
  MPI_Irecv(row(first_row - 1), grid.columns, MPI_DOUBLE, south, 0, component_, &requests.at(0));
  MPI_Irecv(row(end_row), grid.columns, MPI_DOUBLE, north, 0, component_, &requests.at(1));
  MPI_Isend(row(first_row), grid.columns, MPI_DOUBLE, south, 0, component_, &requests.at(2));
  MPI_Isend(row(end_row - 1), grid.columns, MPI_DOUBLE, north, 0, component_, &requests.at(3));
  MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
}

void Band::gather(Field& field) const {
  std::vector<int> counts;
  std::vector<int> offsets;
  for (int other = 0; other < ranks_; ++other) {
    offsets.push_back(first_row_of(other) * grid.columns);
    counts.push_back(first_row_of(other + 1) * grid.columns - offsets.back());
  }
  MPI_Gatherv(rank == 0 ? MPI_IN_PLACE : &field[grid.at(first_row, 0)], (end_row - first_row) * grid.columns,
              MPI_DOUBLE, field.data(), counts.data(), offsets.data(), MPI_DOUBLE, 0, component_);
}

void Band::diffuse(const Field& temperature, double diffusivity, Field& heating) const {
  // Near the poles the cells are narrow, and their true conductance would need a far shorter step.
  constexpr double kNarrowest = 0.4;
  const double shape = grid.longitude(1) / (grid.latitude(1) - grid.latitude(0));
#pragma omp parallel for
  for (int row = first_row; row < end_row; ++row) {
    const double width = std::cos(grid.latitude(row + 0.5));
    const double along = width / std::pow(std::max(width, kNarrowest), 2) / shape;
    const double to_south = std::cos(grid.latitude(row)) * shape;
    const double to_north = std::cos(grid.latitude(row + 1)) * shape;
    const double scale = diffusivity / grid.cell_area(row);
    for (int column = 0; column < grid.columns; ++column) {
      const auto gain_from = [&](int other_row, int other_column) {
        return temperature[grid.at(std::clamp(other_row, 0, grid.rows - 1),
                                   (other_column + grid.columns) % grid.columns)] -
               temperature[grid.at(row, column)];
      };
      heating[grid.at(row, column)] =
          scale * (along * (gain_from(row, column - 1) + gain_from(row, column + 1)) +
                   to_south * gain_from(row - 1, column) + to_north * gain_from(row + 1, column));
    }
  }
}

}  // namespace ebm
