#pragma once

#include "base/text.hpp"

namespace stint::host {

// Options with which this `ssh` command reaches `alias` through the user's master connection or not at all. Without
// them it would log in by itself if the master had gone.
Strings master_only_options(Strings ssh, const std::string& alias);

}  // namespace stint::host
