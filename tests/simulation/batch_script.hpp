#pragma once

#include "base/text.hpp"

namespace stint::simulation {

// The words of the `exec` line, for each task of the script. No argument may need quotes.
std::vector<Strings> commands_in(std::string_view script);

}  // namespace stint::simulation
