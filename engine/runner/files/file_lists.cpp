#include "engine/runner/files/file_lists.hpp"

#include <algorithm>

namespace stint::runner {

using journal::FileRecord;

Files by_path(Files files) {
  std::ranges::stable_sort(files, {}, &FileRecord::path);
  const auto repeats = std::ranges::unique(files, {}, &FileRecord::path);
  files.erase(repeats.begin(), repeats.end());
  return files;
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
