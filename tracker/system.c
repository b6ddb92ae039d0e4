#include <errno.h>
#include <fcntl.h>
#include <linux/stat.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "tracker/tracker.h"

static int64_t nanoseconds(int64_t seconds, int64_t rest) { return seconds * 1000000000 + rest; }

void renew_folder(const char* path) {
  struct statx unused;
  syscall(SYS_statx, AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &unused);
}

static void renew_folder_of(const char* path) {
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
  renew_folder(folder);
}

bool look_at(int folder, const char* path, struct Status* status) {
  const int flags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
  if (settings()->is_on_nfs && path[0] == '/') renew_folder_of(path);
  struct statx all;
  if (syscall(SYS_statx, folder, path, flags | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS | STATX_BTIME, &all) == 0) {
    *status = (struct Status){
        makedev(all.stx_dev_major, all.stx_dev_minor),
        all.stx_ino,
        (int64_t)all.stx_size,
        nanoseconds(all.stx_mtime.tv_sec, all.stx_mtime.tv_nsec),
        nanoseconds(all.stx_ctime.tv_sec, all.stx_ctime.tv_nsec),
        (all.stx_mask & STATX_BTIME) != 0 ? nanoseconds(all.stx_btime.tv_sec, all.stx_btime.tv_nsec) : 0,
        all.stx_mode,
        all.stx_nlink};
    return true;
  }
  // Linux has had statx since 4.11.
  struct stat basic;
  if (errno == ENOENT || syscall(SYS_newfstatat, folder, path, &basic, flags) != 0) return false;
  *status = (struct Status){basic.st_dev,
                            basic.st_ino,
                            basic.st_size,
                            nanoseconds(basic.st_mtim.tv_sec, basic.st_mtim.tv_nsec),
                            nanoseconds(basic.st_ctim.tv_sec, basic.st_ctim.tv_nsec),
                            0,
                            basic.st_mode,
                            basic.st_nlink};
  return true;
}

uint64_t number_at(const char* digits) {
  uint64_t number = 0;
  for (; *digits >= '0' && *digits <= '9'; ++digits) number = number * 10 + (uint64_t)(*digits - '0');
  return number;
}

uint64_t inode_of(int file) {
  struct statx all;
  struct Status status;
  if (syscall(SYS_statx, file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &all) == 0) return all.stx_ino;
  return look_at(file, "", &status) ? status.inode : 0;
}

int open_file(int folder, const char* path, int flags) {
  return (int)syscall(SYS_openat, folder, path, flags | O_CLOEXEC, 0644);
}

void close_file(int file) { syscall(SYS_close, file); }

// The close sends the bytes to an NFS server, where other nodes can read them.
bool append_to(const char* path, const char* bytes, size_t count) {
  const int file = open_file(AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND);
  if (file < 0) return false;
  const bool is_written = syscall(SYS_write, file, bytes, count) == (long)count;
  return syscall(SYS_close, file) == 0 && is_written;
}

static bool read_link(const char* path, char text[PATH_MAX]) {
  const long length = syscall(SYS_readlinkat, AT_FDCWD, path, text, PATH_MAX - 1);
  text[length > 0 ? length : 0] = '\0';
  return length > 0;
}

bool path_of_descriptor(int file, char real[PATH_MAX]) {
  if (file == AT_FDCWD) return syscall(SYS_getcwd, real, PATH_MAX) > 0 && real[0] == '/';
  char name[32];
  snprintf(name, sizeof name, "/proc/self/fd/%d", file);
  return read_link(name, real) && real[0] == '/';
}

bool resolve(int folder, const char* path, char real[PATH_MAX]) {
  size_t end = strlen(path);
  while (end > 1 && path[end - 1] == '/') --end;
  size_t start = end;
  while (start > 0 && path[start - 1] != '/') --start;
  if (start == end || end >= PATH_MAX) return false;
  if (start > 0) {
    memcpy(real, path, start);
    real[start] = '\0';
    folder = open_file(folder, real, O_PATH | O_DIRECTORY);
    if (folder < 0) return false;
  }
  const bool is_found = path_of_descriptor(folder, real);
  if (start > 0) close_file(folder);
  const size_t length = is_found && real[1] != '\0' ? strlen(real) : 0;
  if (!is_found || length + end - start + 2 > PATH_MAX) return false;
  real[length] = '/';
  memcpy(real + length + 1, path + start, end - start);
  real[length + 1 + end - start] = '\0';
  return true;
}

bool follow(char real[PATH_MAX]) {
  char text[PATH_MAX];
  if (!read_link(real, text)) return false;
  strrchr(real, '/')[1] = '\0';
  const int folder = open_file(AT_FDCWD, real, O_PATH | O_DIRECTORY);
  const bool is_found = resolve(folder, text, real);
  close_file(folder);
  return is_found;
}

void for_each_name(const char* folder, void (*visit)(const char* name, void* context), void* context) {
  enum { kLengthAt = 16, kNameAt = 19 };  // In the kernel's linux_dirent64.
  const int file = open_file(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
  if (file < 0) return;
  _Alignas(8) char entries[1024];
  for (long count = 0; (count = syscall(SYS_getdents64, file, entries, sizeof entries)) > 0;) {
    unsigned short length = 0;
    for (long at = 0; at < count; at += length) {
      memcpy(&length, entries + at + kLengthAt, sizeof length);
      const char* name = entries + at + kNameAt;
      if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) visit(name, context);
    }
  }
  close_file(file);
}
