#pragma once

#include <optional>

#include "host/ticker.hpp"
#include "transfer/folder.hpp"

namespace stint::transfer {

// Excludes other processes on any host, and needs no more than rsync can do. flock may hold within one node only.
//
// Each contender makes a file of its own, and holds the lock if it then sees no other. The holder touches its file now
// and then. A dead one's file is removed by its name, so two that find it cannot remove each other's.
class Lock {
 public:
  // Waits for as long as a live process holds it.
  Lock(Folder& folder, const std::string& purpose);
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();

  // Throws if this process stood still for so long that another has taken it for dead.
  void confirm();
  // A file that only this holder has made.
  [[nodiscard]] const std::string& file() const { return file_; }

 private:
  Folder& folder_;
  std::string file_;
  std::optional<host::Ticker> heartbeat_;
};

// Held to change a manifest, or what one lists.
inline const std::string kManifestLock = "manifest";

}  // namespace stint::transfer
