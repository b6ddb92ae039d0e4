#pragma once

#include <functional>
#include <string>

#include "host/command.hpp"

namespace stint::transfer {

class Ssh;

struct RsyncCall {
  std::string from;  // A folder, as a path or host:path.
  std::string to;    // Empty to list the names.
  Ssh* ssh = nullptr;
  Strings names;
  Strings options{"--links", "--perms", "--times"};
  std::int64_t bytes_per_second = 0;              // 0 for no limit.
  std::function<void(std::int64_t)> on_progress;  // With the bytes that this try has done so far.
  std::function<void()> before_retry;
};

// Runs rsync, again if it is killed or the link drops. Throws unless it succeeds or fails only for some of the files:
// the caller looks at each of those anyway. It uses no option that rsync 3.1 lacks.
host::CommandResult rsync(const RsyncCall& call);
// Throws also if any file failed.
void rsync_all(const RsyncCall& call);

}  // namespace stint::transfer
