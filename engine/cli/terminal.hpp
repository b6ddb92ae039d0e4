#pragma once

#include "engine/report/grid_text.hpp"

namespace stint::cli {

// What standard output is, going by the terminal, COLUMNS and NO_COLOR.
report::Screen output_screen();
bool can_ask();
// True only for a plain yes.
bool ask(const std::string& question);
// Prints at once, and throws if nobody reads any more.
void print_now(std::string_view text);

}  // namespace stint::cli
