#pragma once

#include <map>
#include <set>

#include "host/files.hpp"
#include "tracker/format.h"

namespace stint::runner {

// A file, link or folder itself, and not what it leads to.
struct Inode {
  std::uint64_t number = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;
  unsigned mode = 0;
};
std::optional<Inode> inode_at(const host::Path& path);

// All nodes' logs of one attempt, as the preloaded library has written them.
struct WriteLog {
  explicit WriteLog(const host::Path& folder);

  // How the attempt first met a path.
  struct Met {
    TrackRecord kind = kElsewhere;
    Inode inode;
  };
  std::map<std::string, Met> paths;  // Real ones.
  std::set<std::uint64_t> used;      // These three are inodes.
  std::set<std::uint64_t> rewritable;
  std::set<std::uint64_t> unkept;
  std::vector<std::pair<std::string, std::int64_t>> openings;  // In a trial: each path, and the size that stays.
  std::string blind;                                           // What may have written unseen.

  [[nodiscard]] bool may_have_steps() const { return launches_ > 0 || !steps_.empty() || !blind.empty(); }

 private:
  void add(const std::string& record);

  int launches_ = 0;
  std::set<std::string> steps_;
};

}  // namespace stint::runner
