#pragma once

#include "engine/plan/grid.hpp"

namespace stint::report {

// Where text will be shown.
struct Screen {
  int columns = 80;
  std::optional<int> rows;  // Nothing for a pipe or a file.
  bool has_colour = false;
};

// The grid with its ruler and key. Members and chunks are merged as far as it takes to fit the screen.
std::string grid_text(std::vector<plan::GridRow> rows, const Strings& columns, const Screen& screen);

}  // namespace stint::report
