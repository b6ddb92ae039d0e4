#include "transfer/listing.hpp"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "host/descriptor.hpp"

namespace stint::transfer {
namespace {

bool is_excluded(const host::Path& relative, const Strings& patterns) {
  const auto name = relative.filename().string();
  if (name == ".stint" || name.starts_with(".stint-")) return true;  // stint's own quarantine and drafts.
  return std::ranges::any_of(patterns, [&](const std::string& written) {
    const std::string pattern(trim(written, "/"));
    const bool whole_path = written.starts_with('/') || contains(pattern, "/");
    return ::fnmatch(pattern.c_str(), whole_path ? relative.c_str() : name.c_str(), FNM_PATHNAME) == 0;
  });
}

}  // namespace

Identity identity_of(const host::Path& path) {
  using Kind = Identity::Kind;
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) {
    if (errno != ENOENT && errno != ENOTDIR) host::throw_errno("look at", path);
    return {};
  }
  const auto nanoseconds = [](const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  const auto kind = S_ISREG(status.st_mode)   ? Kind::file
                    : S_ISLNK(status.st_mode) ? Kind::link
                    : S_ISDIR(status.st_mode) ? Kind::folder
                                              : Kind::other;
  return {kind, status.st_dev, status.st_ino, status.st_size, nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
}

std::vector<Entry> list_tree(const host::Path& folder, const Strings& exclude) {
  std::vector<Entry> entries;
  for (std::filesystem::recursive_directory_iterator walk(folder), end; walk != end; ++walk) {
    const auto relative = walk->path().lexically_relative(folder);
    if (is_excluded(relative, exclude)) {
      walk.disable_recursion_pending();
    } else {
      entries.push_back({relative.string(), identity_of(walk->path())});
    }
  }
  std::ranges::sort(entries, {}, &Entry::name);
  return entries;
}

}  // namespace stint::transfer
