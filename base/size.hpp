#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace stint {

// "1.5 GiB"
std::string size_text(std::int64_t bytes);
// Bytes, from "4096", "500M", "1.5GiB" and the like. The units are powers of 1024.
std::optional<std::int64_t> parse_size(std::string_view text);

}  // namespace stint
