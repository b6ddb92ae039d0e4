#include "engine/runner/pool/spares.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/machine.hpp"

namespace stint::runner {
namespace {

host::Path spare_beside(const host::Path& path) { return path.parent_path() / (".spare-" + host::random_hex(12)); }

// Truncates the file, unless it has another link. The descriptor is closed at once, or ext4 would flush the next job's
// writes.
bool empty_out(const host::Path& file) {
  const host::Descriptor opened(::open(file.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  return ::fstat(opened.get(), &status) == 0 && status.st_nlink == 1 &&
         (status.st_size == 0 || ::ftruncate(opened.get(), 0) == 0);
}

}  // namespace

Spares::~Spares() {
  std::error_code ignored;
  for (const auto& file : files_) ::unlink(file.c_str());
  if (!log_folder_.empty()) std::filesystem::remove_all(log_folder_, ignored);
}

bool Spares::keep_file(const host::Path& path) {
  constexpr std::size_t kScriptAndLog = 2;
  const auto spare = spare_beside(path);
  if (files_.size() >= kScriptAndLog || ::rename(path.c_str(), spare.c_str()) != 0) return false;
  empty_out(spare) ? files_.push_back(spare) : static_cast<void>(::unlink(spare.c_str()));
  return true;
}

bool Spares::put_empty_file(const host::Path& path) {
  if (files_.empty() || host::stamp_of(path)) return false;
  const auto spare = std::move(files_.back());
  files_.pop_back();
  if (::rename(spare.c_str(), path.c_str()) == 0) return true;
  ::unlink(spare.c_str());
  return false;
}

// Only a folder with at most this node's tracker log is kept. That log stays in it, emptied.
bool Spares::keep_log_folder(const host::Path& path) {
  struct stat status {};
  const bool has_met_full_disk = ::stat(path.c_str(), &status) != 0 || (status.st_mode & S_ISVTX) != 0;
  if (!log_folder_.empty() || has_met_full_disk) return false;
  const auto own = host::host_name() + ".log";
  const auto names = host::list_folder(path);
  const auto spare = spare_beside(path);
  if ((!names.empty() && (names != Strings{own} || !empty_out(path / own))) ||
      ::rename(path.c_str(), spare.c_str()) != 0)
    return false;
  log_folder_ = spare;
  return true;
}

bool Spares::put_log_folder(const host::Path& path) {
  const auto spare = std::exchange(log_folder_, {});
  if (spare.empty()) return false;
  // Touch it, since the tracker takes the folder's mtime for the attempt's start.
  if (::rename(spare.c_str(), path.c_str()) == 0) return ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0;
  std::error_code ignored;
  std::filesystem::remove_all(spare, ignored);
  return false;
}

bool Spares::takes_bytes(const host::Path& folder, std::size_t bytes) {
  constexpr std::size_t kMostOpen = 16;
  constexpr off_t kMostHeldBytes = 128 << 10;
  struct stat status {};
  if (::stat(folder.c_str(), &status) != 0) return false;
  if (probes_.size() > kMostOpen) probes_.clear();
  const auto [probe, is_new] = probes_.try_emplace({status.st_dev, status.st_ino});
  if (is_new)
    probe->second = host::Descriptor(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_APPEND | O_CLOEXEC, S_IRUSR));
  const std::string filling(bytes, 'x');
  const int file = probe->second.get();
  const bool has_taken = ::write(file, filling.data(), bytes) == std::ssize(filling);
  // To give the room back costs more than to take it, so a few probes add up first.
  if (has_taken && ::lseek(file, 0, SEEK_CUR) < kMostHeldBytes) return true;
  return ::ftruncate(file, 0) == 0 && has_taken;
}

}  // namespace stint::runner
