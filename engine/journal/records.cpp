#include "engine/journal/records.hpp"

#include <algorithm>

#include "base/paths.hpp"

namespace stint::journal {

std::optional<std::string> name_below(const std::string& path, const std::string& folder) {
  const std::filesystem::path file = path;
  auto name = path_below(file, folder);
  if (!name) name = path_below(real_path(file.parent_path()) / file.filename(), real_path(folder));
  return name ? std::optional(name->string()) : std::nullopt;
}

bool has_same_stamp(const FileRecord& a, const FileRecord& b) {
  return a.size == b.size && a.modified_ns == b.modified_ns && a.inode == b.inode && a.link == b.link;
}

const FileRecord* find_file(const std::vector<FileRecord>& sorted, const std::string& path) {
  const auto found = std::ranges::lower_bound(sorted, path, {}, &FileRecord::path);
  return found != sorted.end() && found->path == path ? &*found : nullptr;
}

std::optional<std::string> Purged::name_of(const std::string& path) const {
  auto name = name_below(path, from);
  return name && (std::ranges::binary_search(names, *name) || std::ranges::binary_search(copied, *name)) ? name
                                                                                                         : std::nullopt;
}

}  // namespace stint::journal
