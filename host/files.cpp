#include "host/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "host/descriptor.hpp"
#include "host/machine.hpp"
#include "host/nfs.hpp"

namespace stint::host {
namespace {

namespace fs = std::filesystem;

// ESTALE is how NFS reports a file that another node has removed.
bool is_absence() { return errno == ENOENT || errno == ENOTDIR || errno == ESTALE; }

std::optional<FileStamp> stamp_in(const struct stat& status) {
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return FileStamp{status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec, status.st_ino};
}

std::optional<Descriptor> open_if_present(const Path& path) {
  see_afresh(path);
  const int fd = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd >= 0) return Descriptor(fd, path);
  if (!is_absence()) throw_errno("read", path);
  return std::nullopt;
}

std::string read_rest(const Descriptor& file) {
  std::string content;
  std::array<char, 16384> buffer;
  while (const auto count = file.read(buffer)) content.append(buffer.data(), count);
  return content;
}

// A hidden file beside its final place, removed unless it has been renamed there.
class Draft {
 public:
  explicit Draft(const Path& target) : path_(target.parent_path() / (".stint-" + random_hex(12))) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!is_renamed_) ::unlink(path_.c_str());
  }

  [[nodiscard]] const Path& path() const { return path_; }

  void fill(std::string_view content, Durability durability, unsigned mode = 0666) const {
    constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL;
    // The folder is nearly always there, and each look at it is a request to a metadata server.
    int fd = ::open(path_.c_str(), kFlags | O_CLOEXEC, mode);
    // Packing may remove it again while it is empty.
    for (int tries = 0; fd < 0 && is_absence() && tries < 3; ++tries) {
      make_folder(path_.parent_path());
      fd = ::open(path_.c_str(), kFlags | O_CLOEXEC, mode);
    }
    if (fd < 0) make_folder(path_.parent_path());
    auto file = fd < 0 ? Descriptor(path_, kFlags, mode) : Descriptor(fd, path_);
    file.write(content);
    if (durability == Durability::synced) file.sync();
    file.close();
  }

  void rename_to(const Path& target, Durability durability) {
    if (::rename(path_.c_str(), target.c_str()) != 0) throw_errno("write", target);
    is_renamed_ = true;
    if (durability == Durability::synced) sync_folder(target.parent_path());
  }

 private:
  Path path_;
  bool is_renamed_ = false;
};

}  // namespace

std::optional<std::string> read_file(const Path& path) {
  for (int tries = 1;; ++tries) {
    try {
      const auto file = open_if_present(path);
      return file ? std::optional(read_rest(*file)) : std::nullopt;
    } catch (const SystemFailure& error) {
      if (error.number != ESTALE || tries == 5) throw;  // Another node has replaced it meanwhile.
    }
  }
}

std::string read_end(const Path& path, std::int64_t most_bytes) {
  const auto file = open_if_present(path);
  if (!file) return {};
  ::lseek(file->get(), std::max<off_t>(0, ::lseek(file->get(), 0, SEEK_END) - most_bytes), SEEK_SET);
  return read_rest(*file);
}

std::string read_tail(const Path& path, int lines) { return last_lines(read_end(path, kTailBytes), lines); }

std::string read_part(const Path& path, std::int64_t from, std::int64_t most_bytes) {
  const auto file = open_if_present(path);
  if (!file) return {};
  const auto left = std::max<std::int64_t>(::lseek(file->get(), 0, SEEK_END) - from, 0);
  std::string content(static_cast<std::size_t>(std::min(most_bytes, left)), '\0');
  ::lseek(file->get(), from, SEEK_SET);
  std::size_t size = 0;
  while (const auto count = size < content.size() ? file->read(std::span(content).subspan(size)) : 0) size += count;
  content.resize(size);
  return content;
}

std::vector<std::int64_t> join_files(const std::vector<Path>& parts, const Path& to) {
  Draft draft(to);
  draft.fill("", Durability::cached);
  Descriptor whole(draft.path(), O_WRONLY);
  std::vector<std::int64_t> sizes;
  std::string buffer(std::size_t{1} << 18U, '\0');
  for (const auto& path : parts) {
    const Descriptor part(path, O_RDONLY);
    auto& size = sizes.emplace_back();
    for (std::size_t count = 0; (count = part.read(buffer)) > 0; size += static_cast<std::int64_t>(count))
      whole.write(std::string_view(buffer).substr(0, count));
  }
  whole.sync();
  whole.close();
  draft.rename_to(to, Durability::synced);
  return sizes;
}

void write_file(const Path& path, std::string_view content, Durability durability) {
  Draft draft(path);
  draft.fill(content, durability);
  draft.rename_to(path, durability);
}

void write_private_file(const Path& path, std::string_view content) {
  Draft draft(path);
  draft.fill(content, Durability::cached, 0660);
  draft.rename_to(path, Durability::cached);
}

void write_secret_file(const Path& path, std::string_view content) {
  Draft draft(path);
  draft.fill(content, Durability::synced, 0600);
  draft.rename_to(path, Durability::synced);
}

bool create_file(const Path& path, std::string_view content) {
  const Draft draft(path);
  draft.fill(content, Durability::synced);
  if (::link(draft.path().c_str(), path.c_str()) != 0) {
    if (errno != EEXIST) throw_errno("write", path);
    // NFS repeats a request whose answer was lost, and then reports our own link as taken.
    see_afresh(draft.path());
    if (fs::hard_link_count(draft.path()) < 2) return false;
  }
  sync_folder(path.parent_path());
  return true;
}

std::int64_t append_file(const Path& path, std::string_view content, Durability durability) {
  Descriptor file(path, O_WRONLY | O_CREAT | O_APPEND);
  file.write(content);
  const auto end = ::lseek(file.get(), 0, SEEK_CUR);
  if (durability == Durability::synced && ::fdatasync(file.get()) != 0) throw_errno("write", path);
  file.close();  // Which sends it to an NFS server.
  return end - std::ssize(content);
}

void make_folder(const Path& path) {
  const auto is_there = [&] {
    std::error_code unknown;
    see_afresh(path);
    return fs::is_directory(path, unknown);
  };
  // Another process may remove the parent again while it is empty.
  for (int tries = 1; !path.empty() && !is_there(); ++tries) {
    if (before_making_folder) before_making_folder();
    make_folder(path.parent_path());
    if (::mkdir(path.c_str(), 0777) == 0) return sync_folder(path.parent_path());
    if ((errno != EEXIST && errno != ENOENT && errno != ESTALE) || tries == 3) throw_errno("make the folder", path);
  }
}

void sync_folder(const Path& path) { Descriptor(path.empty() ? "." : path, O_RDONLY | O_DIRECTORY).sync(); }

// opendir would also stat the folder, which costs a parallel file system one more request.
Strings list_folder(const Path& path) {
  see_afresh(path);
  const int fd = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0 && is_absence()) return {};
  if (fd < 0) throw_errno("list", path);
  const Descriptor folder(fd, path);
  Strings names;
  std::array<dirent64, 120> buffer;
  while (const auto count = ::syscall(SYS_getdents64, fd, buffer.data(), buffer.size() * sizeof(dirent64))) {
    if (count < 0 && is_absence()) break;  // It has just been removed.
    if (count < 0) throw_errno("list", path);
    const auto* start = reinterpret_cast<const char*>(buffer.data());
    for (const char* at = start; at < start + count; at += reinterpret_cast<const dirent64*>(at)->d_reclen) {
      if (const char* name = at + offsetof(dirent64, d_name); *name != '.') names.emplace_back(name);
    }
  }
  std::ranges::sort(names);
  return names;
}

void remove_file(const Path& path) {
  see_afresh(path);
  if (::unlink(path.c_str()) != 0 && !is_absence()) throw_errno("remove", path);
}

void remove_empty_folder(const Path& path) { ::rmdir(path.c_str()); }

void replace_file(const Path& from, const Path& to) {
  make_folder(to.parent_path());
  see_afresh(from);
  if (::rename(from.c_str(), to.c_str()) != 0 && errno != ENOENT) throw_errno("replace", to);
}

std::optional<FileStamp> stamp_of(const Path& path) {
  see_afresh(path);
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 && !is_absence()) throw_errno("look at", path);
  return stamp_in(status);
}

std::pair<std::optional<FileStamp>, std::string> stamp_and_link_of(const Path& path) {
  see_afresh(path);
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 && !is_absence()) throw_errno("look at", path);
  if (S_ISLNK(status.st_mode)) return {stamp_of(path), link_of(path)};
  return {stamp_in(status), ""};
}

std::string link_of(const Path& path) {
  see_afresh(path);
  std::error_code not_a_link;
  return fs::read_symlink(path, not_a_link);
}

std::optional<std::int64_t> birth_ns(const Path& path) {
  see_afresh(path);
  struct statx status {};
  if (::statx(AT_FDCWD, path.c_str(), 0, STATX_BTIME, &status) != 0 || (status.stx_mask & STATX_BTIME) == 0)
    return std::nullopt;
  return status.stx_btime.tv_sec * 1'000'000'000 + status.stx_btime.tv_nsec;
}

void make_link(const std::string& text, const Path& path) {
  make_folder(path.parent_path());
  Draft draft(path);
  if (::symlink(text.c_str(), draft.path().c_str()) != 0) throw_errno("make the link", path);
  draft.rename_to(path, Durability::synced);
}

void copy_whole(const Path& from, const Path& to) {
  make_folder(to.parent_path());
  Draft draft(to);
  // Where the file system can share blocks, the copy takes no time and no room.
  ::ioctl(Descriptor(draft.path(), O_WRONLY | O_CREAT, 0600).get(), FICLONE, Descriptor(from, O_RDONLY).get()) == 0
      ? fs::permissions(draft.path(), fs::status(from).permissions())
      : static_cast<void>(fs::copy_file(from, draft.path(), fs::copy_options::overwrite_existing));
  Descriptor(draft.path(), O_RDONLY).sync();
  draft.rename_to(to, Durability::synced);
}

Path move_aside(const Path& from, const Path& to) {
  make_folder(to.parent_path());
  see_afresh(to);
  Path target = to;
  for (int n = 1; fs::exists(fs::symlink_status(target)); ++n) target = fmt::format("{}.{}", to.string(), n);
  if (::rename(from.c_str(), target.c_str()) == 0) return target;
  if (errno != EXDEV) throw_errno("move", from);
  if (fs::is_symlink(from)) {
    fs::copy_symlink(from, target);
  } else {
    copy_whole(from, target);
  }
  remove_file(from);
  return target;
}

}  // namespace stint::host
