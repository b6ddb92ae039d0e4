#include "transfer/local_folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <map>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "host/nfs.hpp"
#include "host/process.hpp"
#include "transfer/heritage.hpp"
#include "transfer/read_buffer.hpp"

namespace stint::transfer {
namespace {

namespace fs = std::filesystem;

bool is_absence() { return errno == ENOENT || errno == ENOTDIR || errno == ELOOP; }

const char* leaf(const std::string& name) { return name.c_str() + (name.rfind('/') + 1); }

Stamp stamp_in(int folder, const char* name, const Folder& root, const std::string& whole_name) {
  struct stat status {};
  if (folder == -1) return {};
  host::see_afresh_at(folder, name);
  if (::fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
    if (!is_absence()) host::throw_errno("look at", root.address(whole_name));
    return {};
  }
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000U + static_cast<std::uint64_t>(time.tv_nsec);
  };
  return {.kind = kind_of_mode(status.st_mode),
          .sparse = status.st_blocks * 512 + 65536 < status.st_size,
          .mode = status.st_mode & 07777U,
          .inode = status.st_ino,
          .size = status.st_size,
          .modified_ns = nanoseconds(status.st_mtim),
          .changed_ns = nanoseconds(status.st_ctim)};
}

// How to be sure that what is read back comes from a disk.
struct Caching {
  bool has_syncfs = false;    // Lustre's returns before its servers have written anything.
  bool has_own_pool = false;  // GPFS has its own page pool, which only O_DIRECT bypasses.

  explicit Caching(const host::Path& folder) {
    constexpr std::uint32_t kWithSyncfs[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                             OVERLAYFS_SUPER_MAGIC};
    constexpr std::uint32_t kGpfs = 0x47504653;
    struct statfs facts {};
    ::statfs(folder.c_str(), &facts);
    has_syncfs = std::ranges::count(kWithSyncfs, static_cast<std::uint32_t>(facts.f_type)) > 0;
    has_own_pool = facts.f_type == kGpfs;
  }
};

std::optional<Digest> hash_content(const host::Descriptor& file, std::span<char> buffer) {
  Hasher hasher;
  for (;;) {
    const auto count = ::read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return hasher.finish();
    if (count > 0) hasher.add({buffer.data(), static_cast<std::size_t>(count)});
    if (count < 0 && errno != EINTR) return std::nullopt;
  }
}

std::optional<Digest> hash_link(int folder, const char* name) {
  std::array<char, PATH_MAX> text{};
  const auto length = ::readlinkat(folder, name, text.data(), text.size());
  if (length < 0) return std::nullopt;
  return digest_of({text.data(), static_cast<std::size_t>(length)});
}

int rename_without_replacing(int from_folder, const char* from, int to_folder, const char* to) {
  if (::renameat2(from_folder, from, to_folder, to, RENAME_NOREPLACE) == 0) return 0;
  if (errno != EINVAL && errno != ENOSYS) return -1;
  // NFS and Lustre lack that flag, but a new link replaces nothing either.
  if (::linkat(from_folder, from, to_folder, to, 0) == 0) return ::unlinkat(from_folder, from, 0);
  struct stat taken {};
  if (errno == EEXIST || ::fstatat(to_folder, to, &taken, AT_SYMLINK_NOFOLLOW) == 0) return 0;
  return ::renameat(from_folder, from, to_folder, to);
}

}  // namespace

int Descent::parent(std::string_view name) {
  const auto wanted = parent_of(name);
  if (opened_.get() >= 0 && wanted == opened_name_) return opened_.get();
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  const auto checked = [&](int fd) {
    if (fd < 0 && !is_absence()) host::throw_errno("enter", root_ / wanted);
    return host::Descriptor(fd);
  };
  opened_name_ = wanted;
  host::see_afresh(root_ / name);
  opened_ = checked(::open(root_.c_str(), kFlags));
  for (const auto& part : split(wanted, '/')) {
    if (opened_.get() >= 0 && !part.empty()) opened_ = checked(::openat(opened_.get(), part.c_str(), kFlags));
  }
  return opened_.get();
}

host::Descriptor Descent::open_file(const std::string& name) {
  // Without O_NONBLOCK, a FIFO that has taken a file's place would block for ever.
  host::Descriptor file(::openat(parent(name), leaf(name), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (file.get() < 0 && (errno == EMFILE || errno == ENFILE)) host::throw_errno("open", root_ / name);
  struct stat status {};
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return host::Descriptor();
  ::fcntl(file.get(), F_SETFL, 0);  // A read must wait for a recall from tape.
  return file;
}

LocalFolder::LocalFolder(const host::Path& path) : Folder(Access::local, {.path = real_path(path)}) {}

bool LocalFolder::host_has_folder(const std::string& path) { return fs::is_directory(path); }

std::vector<Stamp> LocalFolder::lineage() {
  std::vector<Stamp> stamps;
  for (host::Path folder = path();; folder = folder.parent_path()) {
    stamps.push_back(stamp_in(AT_FDCWD, folder.c_str(), *this, ""));
    if (folder == folder.root_path()) return stamps;
  }
}

std::optional<std::int64_t> LocalFolder::free_bytes() {
  host::Path folder = path();
  while (!fs::exists(folder)) folder = folder.parent_path();
  struct statvfs space {};
  if (::statvfs(folder.c_str(), &space) != 0 || space.f_blocks == 0) return std::nullopt;
  return static_cast<std::int64_t>(std::min<std::uint64_t>(space.f_bavail * space.f_frsize, INT64_MAX));
}

std::vector<Stamp> LocalFolder::look(const Strings& names) {
  Descent descent(path());
  std::vector<Stamp> stamps;
  for (const auto& name : names) stamps.push_back(stamp_in(descent.parent(name), leaf(name), *this, name));
  return stamps;
}

void LocalFolder::list(const Strings& folders, const std::function<void(std::string)>& on_name) {
  for (const auto& folder : folders) {
    const auto where = address(folder);
    host::see_afresh(where);
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(where.c_str()), ::closedir);
    if (!stream && is_absence()) continue;
    if (!stream) host::throw_errno("list", where);
    for (;;) {
      errno = 0;
      const dirent* entry = ::readdir(stream.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") on_name(below(folder, name));
    }
    if (errno != 0 && !is_absence()) host::throw_errno("list", where);
  }
}

std::vector<std::optional<Digest>> LocalFolder::hash(const Strings& names, Reading reading) {
  // So many files are requested from the disk together, since one small read at a time leaves it idle.
  // All streams together must stay below 1024 open files.
  const std::size_t window = reading == Reading::from_disk ? 16 : 1;
  constexpr off_t kBytesAhead = off_t{256} << 10U;
  constexpr std::size_t kMostSyncedSingly = 4;
  const auto caching = reading != Reading::cached ? std::optional<Caching>(path()) : std::nullopt;
  const bool sync_singly = names.size() <= kMostSyncedSingly || (caching && !caching->has_syncfs);
  const bool has_own_pool = caching && caching->has_own_pool;
  if (reading != Reading::cached && !sync_singly) sync();

  Descent descent(path());
  const auto buffer = make_read_buffer();
  std::vector<std::optional<Digest>> digests;
  while (digests.size() < names.size()) {
    std::vector<host::Descriptor> files;
    for (auto i = digests.size(); i < names.size() && files.size() < window; ++i) {
      const int fd = files.emplace_back(descent.open_file(names[i])).get();
      if (fd < 0 || reading == Reading::cached) continue;
      if (sync_singly && ::fsync(fd) != 0 && errno != EINVAL && errno != EROFS)
        host::throw_errno("sync", address(names[i]));
      if (reading != Reading::from_disk) continue;
      if (has_own_pool && ::fcntl(fd, F_SETFL, O_DIRECT) == 0) continue;
      ::posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
      ::posix_fadvise(fd, 0, kBytesAhead, POSIX_FADV_WILLNEED);
    }
    for (const auto& file : files) {
      const auto& name = names[digests.size()];
      digests.push_back(file.get() >= 0 ? hash_content(file, *buffer) : hash_link(descent.parent(name), leaf(name)));
      if (reading == Reading::from_disk) ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
    }
  }
  return digests;
}

void LocalFolder::make_folder(const std::string& name, Privacy privacy) {
  host::make_folder(address(name));
  std::error_code has_no_modes;
  if (privacy == Privacy::owner_only)
    fs::permissions(address(name), fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                    has_no_modes);
}

void LocalFolder::make_folders(const NewFolders& folders) {
  Descent descent(path());
  for (const auto& [name, mode] : folders) {
    if (::mkdirat(descent.parent(name), leaf(name), mode | S_IRWXU) != 0 && errno != EEXIST)
      host::throw_errno("make the folder", address(name));
  }
}

void LocalFolder::touch(const std::string& name) {
  // Another process may remove the folder as long as it is empty.
  for (int tries = 1;; ++tries) {
    try {
      make_folder(std::string(parent_of(name)), Privacy::usual);
      ::futimens(host::Descriptor(address(name), O_WRONLY | O_CREAT).get(), nullptr);
      return;
    } catch (const Failure&) {
      if (tries == 3) throw;
    }
  }
}

void LocalFolder::store(const std::string& name, const host::Path& file) { host::copy_whole(file, address(name)); }

void LocalFolder::move(const std::vector<Move>& moves) {
  Descent origin(path());
  Descent target(path());
  for (const auto& [from, to] : moves) {
    if (rename_without_replacing(origin.parent(from), leaf(from), target.parent(to), leaf(to)) == 0) continue;
    if (errno != EEXIST && errno != ENOENT) host::throw_errno("move a file to", address(to));
  }
}

void LocalFolder::move_in(const std::vector<Move>& moves) {
  std::map<std::string_view, std::optional<Heritage>> targets;  // Set where it differs from the source folder's.
  for (const auto& [from, to] : moves) {
    const auto [target, is_new] = targets.try_emplace(parent_of(to));
    if (is_new) target->second.emplace(address(std::string(target->first)));
    if (is_new && target->second == Heritage(address(std::string(parent_of(from))))) target->second.reset();
    if (const auto& heritage = target->second) heritage->give_to(address(from));
  }
  move(moves);
  if (moves.empty() || Caching(path()).has_syncfs) return;
  for (const auto& [folder, heritage] : targets) host::sync_folder(address(std::string(folder)));
}

void LocalFolder::discard(const Strings& names) {
  for (const auto& name : names) {
    std::error_code error;
    fs::remove_all(address(name), error);
    if (error) throw Failure("cannot remove {}: {}", address(name), error.message());
  }
}

void LocalFolder::sync() {
  if (::syncfs(host::Descriptor(path(), O_RDONLY).get()) != 0) host::throw_errno("sync", path());
}

std::set<std::string> LocalFolder::files_being_written() { return host::files_being_written(); }

std::vector<std::size_t> LocalFolder::remove_unchanged(const Strings& names, const std::vector<Stamp>& stamps) {
  Descent descent(path());
  std::vector<std::size_t> spared;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const int folder = descent.parent(names[i]);
    if (!stamp_in(folder, leaf(names[i]), *this, names[i]).is_same_object(stamps[i])) {
      spared.push_back(i);
    } else if (::unlinkat(folder, leaf(names[i]), 0) != 0 && errno != ENOENT) {
      host::throw_errno("purge", address(names[i]));
    }
  }
  return spared;
}

void LocalFolder::remove_if_empty(const Strings& folders) {
  Descent descent(path());
  for (const auto& name : folders) ::unlinkat(descent.parent(name), leaf(name), AT_REMOVEDIR);
}

}  // namespace stint::transfer
