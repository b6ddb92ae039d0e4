#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "engine/journal/records.hpp"

namespace stint::journal {

// Defined for each record that has a file of its own.
template <class Record>
std::string encode(const Record& record);
template <class Record>
Record decode(std::string_view text, const std::filesystem::path& file);

}  // namespace stint::journal
