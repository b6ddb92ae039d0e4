#include "host/privacy.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "host/descriptor.hpp"

namespace stint::host {

void forbid_writing_by_others() { ::umask(::umask(S_IRWXO) | S_IWOTH); }

bool make_private_folder(const Path& path) {
  make_folder(path.parent_path());
  if (::mkdir(path.c_str(), S_IRWXU | S_IRWXG) == 0) {
    sync_folder(path.parent_path());
    return false;
  }
  struct stat status {};
  if (errno != EEXIST || ::stat(path.c_str(), &status) != 0) throw_errno("make the folder", path);
  if ((status.st_mode & S_IRWXO) == 0) return false;
  // The sticky bit marks a folder such as /tmp, which root could close to everyone.
  if (status.st_uid != ::geteuid() || (status.st_mode & S_ISVTX) != 0)
    throw UserError("{} is open to other users, and not yours to close. Name a new folder below it.", path.string());
  if (::chmod(path.c_str(), status.st_mode & ALLPERMS & ~mode_t{S_IRWXO}) != 0) throw_errno("close", path);
  return true;
}

}  // namespace stint::host
