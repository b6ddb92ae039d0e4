#pragma once

#include <sys/types.h>

#include "host/files.hpp"

namespace stint::transfer {

// What a folder gives the files that are made in it.
struct Heritage {
  gid_t group = 0;
  std::string acl;  // As the kernel stores it.

  explicit Heritage(const host::Path& folder);
  bool operator==(const Heritage&) const = default;

  // As far as the user may. The file keeps its mode.
  void give_to(const host::Path& file) const;
};

}  // namespace stint::transfer
