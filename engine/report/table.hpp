#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"

namespace stint::report {

// Rows with their columns lined up.
std::string format_table(const std::vector<Strings>& rows, std::string_view indent = "");

// A name as a cell of CSV, with an apostrophe before one that a spreadsheet would run as a formula. Names hold no comma
// or quote, so none needs quoting.
std::string csv_name(const std::string& name);

}  // namespace stint::report
