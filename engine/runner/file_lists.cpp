#include "engine/runner/file_lists.hpp"

#include <algorithm>

namespace stint::runner {

using records::FileRecord;

bool has_same_stamp(const FileRecord& a, const FileRecord& b) {
  return a.size == b.size && a.modified_ns == b.modified_ns && a.inode == b.inode && a.link == b.link;
}

Files by_path(Files files) {
  std::ranges::stable_sort(files, {}, &FileRecord::path);
  const auto repeats = std::ranges::unique(files, {}, &FileRecord::path);
  files.erase(repeats.begin(), repeats.end());
  return files;
}

const FileRecord* find_file(const Files& sorted, const std::string& path) {
  const auto found = std::ranges::lower_bound(sorted, path, {}, &FileRecord::path);
  return found != sorted.end() && found->path == path ? &*found : nullptr;
}

Files changed_since(Files files, const Files& sorted_before) {
  std::erase_if(files, [&](const FileRecord& file) {
    const auto* old = find_file(sorted_before, file.path);
    return old != nullptr && has_same_stamp(*old, file);
  });
  return files;
}

void append(Files& files, Files more) { std::ranges::move(more, std::back_inserter(files)); }

}  // namespace stint::runner
