#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "engine/workflow/diagnostics.hpp"

namespace stint::workflow {

// Text as editors save it, to UTF-8 with Unix line ends: a byte order mark, UTF-16 and CRLF leave no trace.
std::string decode_text(std::string_view bytes, const Origin& file);

// The decoded text of a file, or nothing if there is none. Throws if it is too large or cannot be read.
std::optional<std::string> read_text_file(const std::filesystem::path& path);

// The place of `offset` in a text that starts at `start`.
Origin origin_at(std::string_view text, std::size_t offset, Origin start);

// A path as messages show it: relative to the current folder, if it lies below that.
std::string shown_path(const std::filesystem::path& path);

}  // namespace stint::workflow
