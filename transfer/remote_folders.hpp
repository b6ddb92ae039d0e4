#pragma once

#include "transfer/folder.hpp"
#include "transfer/ssh.hpp"

namespace stint::transfer {

// Needs sh, coreutils and rsync on the host, and nothing else.
std::unique_ptr<Folder> open_shell_folder(std::unique_ptr<Ssh> ssh, Location location);
// For a host that runs only rsync. Files are hashed by fetching them. It cannot move, sync or purge.
std::unique_ptr<Folder> open_rsync_only_folder(std::unique_ptr<Ssh> ssh, Location location);

}  // namespace stint::transfer
