#pragma once

#include <string>

#include "dataset.hpp"

namespace ebm {

// Writes each variable of a history to a file of its own, with the names and attributes of CMIP's decadal hindcasts.
void cmorize(const Dataset& history, const std::string& folder);

}  // namespace ebm
