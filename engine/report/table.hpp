#pragma once

#include <string>
#include <vector>

#include "support/text.hpp"

namespace stint::report {

// Rows with their columns lined up.
std::string format_table(const std::vector<Strings>& rows, std::string_view indent = "");

}  // namespace stint::report
