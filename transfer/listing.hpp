#pragma once

#include <string>
#include <vector>

#include "host/files.hpp"

namespace stint::transfer {

// What lstat says of an entry. Any write changes it, even one that puts the old time back.
struct Identity {
  enum class Kind { absent, file, link, folder, other };
  Kind kind = Kind::absent;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;
  bool operator==(const Identity&) const = default;
};

Identity identity_of(const host::Path& path);

struct Entry {
  std::string name;  // Relative to the listed folder.
  Identity identity;
  std::string proof;  // A file's hash, or a link's target.
};

// Everything below a folder, parents first. Links are not followed. A pattern with a slash is held against the whole
// relative path, and one without against each name.
std::vector<Entry> list_tree(const host::Path& folder, const Strings& exclude);

}  // namespace stint::transfer
