#pragma once

#include <map>
#include <vector>

#include "host/descriptor.hpp"
#include "host/files.hpp"

namespace stint::runner {

// What a worker keeps from one job for the next. To make and remove a file can cost more than a short job itself: ext4,
// for one, looks through all inodes that were freed lately for each new one.
class Spares {
 public:
  Spares() = default;
  Spares(const Spares&) = delete;
  Spares& operator=(const Spares&) = delete;
  ~Spares();

  // keep_* takes the path away for reuse, and put_* moves a spare there. On false, the caller removes or makes it as
  // usual.
  bool keep_file(const host::Path& path);
  bool put_empty_file(const host::Path& path);
  bool keep_log_folder(const host::Path& path);
  bool put_log_folder(const host::Path& path);

  // Probes for free space by writing to an O_TMPFILE in the folder. Always false on NFS, which lacks those.
  bool takes_bytes(const host::Path& folder, std::size_t bytes);

 private:
  std::vector<host::Path> files_;
  host::Path log_folder_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, host::Descriptor> probes_;  // By their folders' device and inode.
};

}  // namespace stint::runner
