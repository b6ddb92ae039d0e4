#pragma once

#include <sys/types.h>

#include "host/files.hpp"

namespace stint::transfer {

// The group and default ACL that a file inherits when it is created in a folder.
struct Heritage {
  gid_t group = 0;
  std::string acl;  // As the kernel stores it.

  explicit Heritage(const host::Path& folder);
  bool operator==(const Heritage&) const = default;

  // Applies them as far as the user is allowed to. The file keeps its mode.
  void give_to(const host::Path& file) const;
};

}  // namespace stint::transfer
