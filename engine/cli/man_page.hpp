#pragma once

#include "engine/cli/syntax.hpp"

namespace stint::cli {

// stint(1), in roff.
std::string man_page(const Syntax& stint, std::string_view version);

}  // namespace stint::cli
