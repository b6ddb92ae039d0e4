#pragma once

#include <cstdint>
#include <string>

#include "host/files.hpp"

namespace stint::transfer {

struct ArchiveRequest {
  host::Path from;
  host::Path to;
  bool purge = false;
  std::string bandwidth;
  Strings exclude;
};

struct ArchiveReport {
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::int64_t purged = 0;
  Strings notices;
};

// Copies the content of `from` into `to`, reads every copy back, and adds it to the manifest there. Only then, and
// only if every file matched, does it purge. It can be killed at any point and called again.
ArchiveReport archive(const ArchiveRequest& request);

}  // namespace stint::transfer
