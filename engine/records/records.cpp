#include "engine/records/records.hpp"

#include <algorithm>

#include "support/paths.hpp"

namespace stint::records {

std::optional<std::string> name_below(const std::string& path, const std::string& folder) {
  const std::filesystem::path file = path;
  auto name = path_below(file, folder);
  if (!name) name = path_below(real_path(file.parent_path()) / file.filename(), real_path(folder));
  return name ? std::optional(name->string()) : std::nullopt;
}

std::optional<std::string> Purged::name_of(const std::string& path) const {
  auto name = name_below(path, from);
  return name && (std::ranges::binary_search(names, *name) || std::ranges::binary_search(copied, *name)) ? name
                                                                                                         : std::nullopt;
}

}  // namespace stint::records
