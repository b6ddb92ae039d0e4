#include "grid.hpp"

#include <cmath>
#include <numbers>

namespace ebm {

using std::numbers::pi;

double Grid::latitude(double row) const { return pi * (row / rows - 0.5); }
double Grid::longitude(double column) const { return 2 * pi * column / columns; }
double Grid::cell_area(int row) const { return (std::sin(latitude(row + 1)) - std::sin(latitude(row))) * longitude(1); }

double Grid::mean(const Field& field) const {
  double sum = 0;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) sum += cell_area(row) * field[at(row, column)];
  }
  return sum / (4 * pi);
}

Field to_ocean(const Field& on_atmosphere) {
  Field result(kOceanGrid.cells());
  for (int row = 0; row < kOceanGrid.rows; ++row) {
    for (int column = 0; column < kOceanGrid.columns; ++column)
      result[kOceanGrid.at(row, column)] = on_atmosphere[kAtmosphereGrid.at(row / 2, column / 2)];
  }
  return result;
}

Field to_atmosphere(const Field& on_ocean) {
  Field result(kAtmosphereGrid.cells());
  for (int row = 0; row < kOceanGrid.rows; ++row) {
    const double weight = kOceanGrid.cell_area(row) / kAtmosphereGrid.cell_area(row / 2);
    for (int column = 0; column < kOceanGrid.columns; ++column)
      result[kAtmosphereGrid.at(row / 2, column / 2)] += weight * on_ocean[kOceanGrid.at(row, column)];
  }
  return result;
}

}  // namespace ebm
