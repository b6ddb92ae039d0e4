#pragma once

#include <map>
#include <string>
#include <string_view>

#include "host/files.hpp"

namespace stint::transfer {

inline constexpr const char* kManifestName = "SHA256SUMS";

// From a relative path to its hash. On disk it has the format of sha256sum, so that coreutils alone can check it.
using Manifest = std::map<std::string, std::string>;

std::string format_manifest(const Manifest& manifest);
// Throws for a line that cannot be read, since to write the manifest back would lose it.
Manifest parse_manifest(std::string_view text, const host::Path& file);

// Adds to the manifest of a folder, also while other archives do the same.
void merge_into_manifest(const host::Path& folder, const Manifest& entries);

}  // namespace stint::transfer
