#pragma once

#include <cstddef>
#include <vector>

namespace ebm {

// Row by row, from south to north.
using Field = std::vector<double>;

// A regular latitude-longitude grid on the unit sphere.
struct Grid {
  int rows = 0;
  int columns = 0;

  [[nodiscard]] std::size_t cells() const { return at(rows, 0); }
  [[nodiscard]] std::size_t at(int row, int column) const {
    return static_cast<std::size_t>(row) * static_cast<std::size_t>(columns) + static_cast<std::size_t>(column);
  }
  // In radians. A row's middle is at row + 0.5.
  [[nodiscard]] double latitude(double row) const;
  [[nodiscard]] double longitude(double column) const;
  [[nodiscard]] double cell_area(int row) const;
  [[nodiscard]] double mean(const Field& field) const;
  bool operator==(const Grid&) const = default;
};

// Each atmosphere cell covers four ocean cells.
inline constexpr Grid kAtmosphereGrid{24, 48};
inline constexpr Grid kOceanGrid{48, 96};

// Both keep the integral over the sphere.
Field to_ocean(const Field& on_atmosphere);
Field to_atmosphere(const Field& on_ocean);

}  // namespace ebm
