#pragma once

#include "engine/records/records.hpp"
#include "host/files.hpp"

namespace stint::runner {

using Files = std::vector<records::FileRecord>;

bool has_same_stamp(const records::FileRecord& a, const records::FileRecord& b);
// One record for each path, sorted. Of two, the earlier stays.
Files by_path(Files files);
const records::FileRecord* find_file(const Files& sorted, const std::string& path);
Files changed_since(Files files, const Files& sorted_before);
void append(Files& files, Files more);

}  // namespace stint::runner
