#pragma once

#include <string_view>

#include "base/time.hpp"
#include "host/files.hpp"

namespace stint::report {

// Whether the two differ, and only where each has a time of day, or a count of seconds since 1970 that is near `now`.
bool differ_only_in_time_stamps(std::string_view one, std::string_view other, Time now);
// False also if one is missing, or too large to read for this.
bool files_differ_only_in_time_stamps(const host::Path& one, const host::Path& other);

}  // namespace stint::report
