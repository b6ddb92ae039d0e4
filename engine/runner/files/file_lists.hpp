#pragma once

#include "engine/journal/records.hpp"
#include "host/files.hpp"

namespace stint::runner {

using Files = std::vector<journal::FileRecord>;

// One record for each path, sorted. Of two, the earlier stays.
Files by_path(Files files);
Files changed_since(Files files, const Files& sorted_before);
void append(Files& files, Files more);

}  // namespace stint::runner
