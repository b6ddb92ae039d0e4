#include "host/nfs.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <chrono>

namespace stint::host {
namespace {

namespace fs = std::filesystem;

constexpr Time kNeverDue = std::numeric_limits<Time>::max();

// /proc/fs/nfsfs appears with the first NFS mount. Before that, nothing can be cached.
// The answer is kept for a moment, since a pool looks at tens of thousands of files a second.
bool may_have_nfs() {
  constexpr Time kMoment = 20;
  thread_local Time asked = 0;
  thread_local bool has_any = false;
  if (const Time time = now(); !has_any && std::abs(time - asked) > kMoment)
    std::tie(has_any, asked) = std::pair(::access("/proc/fs/nfsfs", F_OK) == 0, time);
  return has_any;
}

bool ask_server(int folder, const char* path, int flags, struct statx& status) {
  return ::statx(folder, path, AT_STATX_FORCE_SYNC | flags, STATX_BASIC_STATS, &status) == 0;
}

class KernelRenewal : public NfsRenewal {
  Folder ask_about_folder(const fs::path& folder) override {
    struct statx status {};
    if (!ask_server(AT_FDCWD, folder.c_str(), 0, status)) return Folder::missing;
    const auto [known, is_new] = is_nfs_.try_emplace(makedev(status.stx_dev_major, status.stx_dev_minor));
    if (struct statfs facts{}; is_new)
      known->second = ::statfs(folder.c_str(), &facts) == 0 && facts.f_type == NFS_SUPER_MAGIC;
    return known->second ? Folder::on_nfs : Folder::elsewhere;
  }

  std::optional<fs::path> ask_about_file(const fs::path& file) override {
    struct statx status {};
    if (!ask_server(AT_FDCWD, file.c_str(), AT_SYMLINK_NOFOLLOW, status) || !S_ISLNK(status.stx_mode))
      return std::nullopt;
    std::error_code error;
    auto text = fs::read_symlink(file, error);
    return error ? std::nullopt : std::optional(std::move(text));
  }

  Time now() override { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1); }

  std::map<dev_t, bool> is_nfs_;  // On Lustre, statfs asks every server.
};

thread_local KernelRenewal own_renewal;

}  // namespace

// A client that learns of a change to a folder forgets the names in it. False if the folder is not on NFS.
bool NfsRenewal::renew_folder(const fs::path& folder, bool is_on_the_way) {
  constexpr std::size_t kMostFolders = 4096;
  constexpr Time kTrusted = 50;  // Less than it takes to start a step on another node.
  const auto asked_at = now();
  const auto known = folders_due_.find(folder.native());
  const Time due = known != folders_due_.end() ? known->second : 0;
  if (due == kNeverDue || (is_on_the_way && asked_at < due)) return due != kNeverDue;
  const auto renew_parent = [&](bool may_trust) {
    return folder.has_relative_path() && renew_folder(folder.parent_path(), may_trust);
  };
  renew_parent(true);
  auto found = ask_about_folder(folder);
  if (found == Folder::missing && renew_parent(false)) found = ask_about_folder(folder);
  if (found == Folder::missing) return false;
  if (folders_due_.size() >= kMostFolders) folders_due_.clear();
  folders_due_[folder.native()] = found == Folder::on_nfs ? asked_at + kTrusted : kNeverDue;
  return found == Folder::on_nfs;
}

void NfsRenewal::see_afresh(fs::path absolute) {
  constexpr int kMostLinks = 8;
  for (int links = 0; links < kMostLinks && renew_folder(absolute.parent_path(), false); ++links) {
    const auto link = ask_about_file(absolute);
    if (!link) return;
    absolute = absolute.parent_path() / *link;
  }
}

Strings NfsRenewal::folders_looked_into() const {
  Strings folders;
  for (const auto& [folder, due] : folders_due_) {
    if (due != kNeverDue) folders.push_back(folder);
  }
  return folders;
}

void see_afresh(const fs::path& path) {
  if (!may_have_nfs()) return;
  std::error_code error;
  if (auto file = fs::absolute(path, error); !error) own_renewal.see_afresh(std::move(file));
}

void see_afresh_at(int folder, const char* name) {
  if (struct statx status{}; may_have_nfs()) ask_server(folder, name, AT_SYMLINK_NOFOLLOW, status);
}

Strings nfs_folders_looked_into() { return own_renewal.folders_looked_into(); }

}  // namespace stint::host
