#include "host/glob.hpp"

#include <dirent.h>
#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "host/descriptor.hpp"
#include "host/nfs.hpp"

namespace stint::host {
namespace {

glob_t past_caches() {
  glob_t hooks{};
  hooks.gl_opendir = [](const char* path) -> void* {
    see_afresh(path);
    return ::opendir(path);
  };
  hooks.gl_readdir = [](void* folder) { return ::readdir(static_cast<DIR*>(folder)); };
  hooks.gl_closedir = [](void* folder) { ::closedir(static_cast<DIR*>(folder)); };
  hooks.gl_stat = [](const char* path, struct stat* status) {
    see_afresh(path);
    return ::stat(path, status);
  };
  hooks.gl_lstat = [](const char* path, struct stat* status) {
    see_afresh(path);
    return ::lstat(path, status);
  };
  return hooks;
}

class Matches {
 public:
  Matches(const Path& base, const std::string& pattern)
      : prefix_(pattern.starts_with('/') ? "" : (base / "").string()) {
    auto found = past_caches();
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
    // A folder that fails to list must not read as empty: its files would later pass for new.
    const auto is_fatal = [](const char*, int error) {
      return error == ENOENT || error == ENOTDIR || error == EACCES ? 0 : 1;
    };
    const int status =
        ::glob((escape_glob(prefix_) + pattern).c_str(), GLOB_NOSORT | GLOB_ALTDIRFUNC, is_fatal, &found);
    if (status != 0 && status != GLOB_NOMATCH) throw_errno("list", prefix_ + pattern);
    for (const std::string match : std::span(found.gl_pathv, found.gl_pathc)) {
      // For a name without wildcards, glob ignores the slash.
      if (!pattern.ends_with('/')) add_file(match);
      if (!pattern.ends_with('/') || !std::filesystem::is_directory(match)) continue;
      add_file(match.substr(0, match.find_last_not_of('/') + 1));  // If it is a link.
      add_folder(match);
    }
    std::ranges::sort(files);
  }

  Strings files;
  Strings empty_folders;

 private:
  bool add_file(const std::string& path) {
    const bool is_file = stamp_of(path) || !link_of(path).empty();
    if (is_file) files.push_back(path.substr(prefix_.size()));
    return is_file;
  }

  // Returns whether it holds a file. Links below it are not followed.
  bool add_folder(const std::string& path) {
    std::error_code error;
    bool has_files = false;
    for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
      if (entry.path().filename().string().starts_with(".stint")) continue;
      std::error_code gone;
      const bool is_folder = std::filesystem::is_directory(entry.symlink_status(gone));
      has_files = (is_folder ? add_folder(entry.path()) : add_file(entry.path())) || has_files;
    }
    errno = error.value();
    if (error && errno != ENOENT) throw_errno("list", path);
    if (!has_files && !error) empty_folders.push_back(path.substr(prefix_.size()));
    return has_files;
  }

  std::string prefix_;
};

}  // namespace

Strings glob_files(const Path& base, const std::string& pattern) { return Matches(base, pattern).files; }

Strings glob_empty_folders(const Path& base, const std::string& pattern) {
  return pattern.ends_with('/') ? Matches(base, pattern).empty_folders : Strings{};
}

std::string whole_glob(const Path& base, const std::string& pattern) {
  return (Path(escape_glob(base.string())) / pattern).lexically_normal();
}

std::string escape_glob(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("*?[]\\").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace stint::host
