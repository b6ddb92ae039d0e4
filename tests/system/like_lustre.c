// Preloaded, it makes any file system act as Lustre can: times in whole seconds, and locks as LUSTRE_LOCKS says.
// `local` ones are not seen by other processes, as between clients with localflock. With `none`, they fail.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int in_whole_seconds(int result, struct stat* status) {
  if (result == 0) status->st_mtim.tv_nsec = status->st_ctim.tv_nsec = 0;
  return result;
}

int stat(const char* path, struct stat* status) { return in_whole_seconds(REAL(stat)(path, status), status); }

int fstatat(int folder, const char* path, struct stat* status, int flags) {
  return in_whole_seconds(REAL(fstatat)(folder, path, status, flags), status);
}

// With AS_GPFS, it only has that name.
int statfs(const char* path, struct statfs* facts) {
  const int result = REAL(statfs)(path, facts);
  facts->f_type = getenv("AS_GPFS") != NULL ? 0x47504653 : 0x0BD00BD0;
  return result;
}

int fcntl64(int file, int command, ...) {
  va_list rest;
  va_start(rest, command);
  struct flock* lock = va_arg(rest, struct flock*);
  va_end(rest);
  const char* locks = getenv("LUSTRE_LOCKS");
  if (locks == NULL || (command != F_SETLK && command != F_GETLK)) return REAL(fcntl64)(file, command, lock);
  if (command == F_GETLK) lock->l_type = F_UNLCK;
  errno = ENOSYS;
  return strcmp(locks, "none") == 0 ? -1 : 0;
}
