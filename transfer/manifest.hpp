#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "host/files.hpp"
#include "transfer/digest.hpp"

namespace stint::transfer {

class Draft;
class Folder;
class Lock;

// From a relative path to its hash. On disk it has the format of sha256sum, so that coreutils alone can check it.
using Manifest = std::map<std::string, std::string>;

std::string manifest_line(std::string_view name, const Digest& digest);
// Throws for a line that cannot be read, since to write the manifest back would lose it.
Manifest parse_manifest(std::string_view text, const host::Path& file);

// The same, line by line, for the manifest `name` in a folder. False if there is none.
bool read_manifest(Folder& folder, const std::string& name,
                   const std::function<void(const std::string&, const Digest&)>& on_file);

// Writes a manifest anew: the lines for which `keep` holds, and then those that `add` gives.
void rewrite_manifest(Folder& folder, const std::string& name, Lock& lock,
                      const std::function<bool(const std::string&)>& keep, const std::function<void(Draft&)>& add);

}  // namespace stint::transfer
