#include "transfer/heritage.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

namespace stint::transfer {

Heritage::Heritage(const host::Path& folder) : group(::getegid()), acl(8192, '\0') {
  if (struct stat status{}; ::stat(folder.c_str(), &status) == 0 && (status.st_mode & S_ISGID) != 0)
    group = status.st_gid;
  const auto size = ::getxattr(folder.c_str(), "system.posix_acl_default", acl.data(), acl.size());
  acl.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
}

void Heritage::give_to(const host::Path& file) const {
  constexpr const char* kAcl = "system.posix_acl_access";
  struct stat status {};
  if (::lstat(file.c_str(), &status) != 0) return;
  // It fails for a user who is not in that group.
  [[maybe_unused]] const int result = ::lchown(file.c_str(), static_cast<uid_t>(-1), group);
  if (!S_ISREG(status.st_mode)) return;
  acl.empty() ? ::lremovexattr(file.c_str(), kAcl) : ::lsetxattr(file.c_str(), kAcl, acl.data(), acl.size(), 0);
  ::chmod(file.c_str(), status.st_mode & ALLPERMS);
}

}  // namespace stint::transfer
