#include "host/nfs.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <chrono>
#include <map>

namespace stint::host {
namespace {

namespace fs = std::filesystem;
using SteadyTime = std::chrono::steady_clock::time_point;

// It appears with the first mount. Before that, nothing can be cached.
bool may_have_nfs() { return ::access("/proc/fs/nfsfs", F_OK) == 0; }

bool ask_server(int folder, const char* path, int flags, struct statx& status) {
  return ::statx(folder, path, AT_STATX_FORCE_SYNC | flags, STATX_BASIC_STATS, &status) == 0;
}

bool is_on_nfs(const fs::path& folder, const struct statx& status) {
  thread_local std::map<dev_t, bool> by_device;  // On Lustre, statfs asks every server.
  const auto [known, is_new] = by_device.try_emplace(makedev(status.stx_dev_major, status.stx_dev_minor));
  if (struct statfs facts{}; is_new)
    known->second = ::statfs(folder.c_str(), &facts) == 0 && facts.f_type == NFS_SUPER_MAGIC;
  return known->second;
}

// When each folder is next asked about as a step on the way. One that is not on NFS never is.
thread_local std::map<std::string, SteadyTime> folders_due;

// A client that learns of a change to a folder forgets the names in it. False if the folder is not on NFS.
bool renew_folder(const fs::path& folder, bool is_on_the_way) {
  constexpr std::size_t kMostFolders = 4096;
  constexpr std::chrono::milliseconds kTrusted{50};  // Less than it takes to start a step on another node.
  const auto now = std::chrono::steady_clock::now();
  const auto known = folders_due.find(folder.native());
  const auto due = known != folders_due.end() ? known->second : SteadyTime{};
  if (due == SteadyTime::max() || (is_on_the_way && now < due)) return due != SteadyTime::max();
  const auto renew_parent = [&](bool may_trust) {
    return folder.has_relative_path() && renew_folder(folder.parent_path(), may_trust);
  };
  struct statx status {};
  renew_parent(true);
  if (!ask_server(AT_FDCWD, folder.c_str(), 0, status) &&
      !(renew_parent(false) && ask_server(AT_FDCWD, folder.c_str(), 0, status)))
    return false;
  if (folders_due.size() >= kMostFolders) folders_due.clear();
  const bool is_cached = is_on_nfs(folder, status);
  folders_due[folder.native()] = is_cached ? now + kTrusted : SteadyTime::max();
  return is_cached;
}

}  // namespace

void see_afresh(const fs::path& path) {
  constexpr int kMostLinks = 8;
  if (!may_have_nfs()) return;
  std::error_code error;
  auto file = fs::absolute(path, error);
  for (int links = 0; links < kMostLinks && !error; ++links) {
    struct statx status {};
    const int flags = AT_SYMLINK_NOFOLLOW;
    if (!renew_folder(file.parent_path(), false) || !ask_server(AT_FDCWD, file.c_str(), flags, status) ||
        !S_ISLNK(status.stx_mode))
      return;
    file = file.parent_path() / fs::read_symlink(file, error);
  }
}

void see_afresh_at(int folder, const char* name) {
  if (struct statx status{}; may_have_nfs()) ask_server(folder, name, AT_SYMLINK_NOFOLLOW, status);
}

Strings nfs_folders_looked_into() {
  Strings folders;
  for (const auto& [folder, due] : folders_due) {
    if (due != SteadyTime::max()) folders.push_back(folder);
  }
  return folders;
}

}  // namespace stint::host
