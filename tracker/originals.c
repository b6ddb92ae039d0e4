// An original is kept under the number of its inode. The first that is kept stays.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tracker/tracker.h"

static void name_kept(char path[PATH_MAX], const struct Status* status, const char* suffix) {
  snprintf(path, PATH_MAX, "%s/kept/%" PRIu64 "%s", settings()->folder, status->inode, suffix);
}

static void make_kept_folder(char path[PATH_MAX]) {
  snprintf(path, PATH_MAX, "%s/kept", settings()->folder);
  syscall(SYS_mkdirat, AT_FDCWD, path, 0755);
}

static bool exists(const char* path) {
  struct Status unused;
  return look_at(AT_FDCWD, path, &unused);
}

static bool fill(int to, const char* real, const struct Status* status, bool only_clones) {
  const int from = open_file(AT_FDCWD, real, O_RDONLY);
  long count = syscall(SYS_ioctl, to, FICLONE, from);
  if (count != 0 && !only_clones) {
    do {
      count = syscall(SYS_sendfile, to, from, NULL, 64 << 20);
    } while (count > 0 || (count < 0 && errno == EINTR));
  }
  close_file(from);
  const struct timespec modified = {status->modified / 1000000000, status->modified % 1000000000};
  const struct timespec times[] = {modified, modified};
  syscall(SYS_utimensat, to, NULL, times, 0);
  syscall(SYS_fchmod, to, (status->mode & ~(unsigned)S_IFMT) | S_IRUSR);
  return count == 0 && (only_clones || status->size <= kSmallFileBytes || syscall(SYS_fdatasync, to) == 0);
}

// All ranks may open one file at once. One copies it, and the others wait for as long as that gets somewhere.
static void wait_for_draft(const char* draft) {
  enum { kMostPauses = 30000 };
  const struct timespec pause = {0, 10000000};
  struct Status last = {0};
  struct Status now;
  for (int pauses = 0; pauses < kMostPauses && look_at(AT_FDCWD, draft, &now); last = now) {
    pauses = now.size == last.size ? pauses + 1 : 0;
    syscall(SYS_nanosleep, &pause, NULL);
  }
}

static bool keep(const char* real, const struct Status* status, bool only_clones) {
  char kept[PATH_MAX];
  char draft[PATH_MAX];
  name_kept(kept, status, "");
  if (exists(kept)) return true;
  make_kept_folder(draft);
  name_kept(draft, status, ".part");
  const int to = (int)syscall(SYS_openat, AT_FDCWD, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (to < 0) {
    if (errno == EEXIST) wait_for_draft(draft);
    return exists(kept);
  }
  const bool is_filled = fill(to, real, status, only_clones);
  if (syscall(SYS_close, to) == 0 && is_filled) syscall(SYS_linkat, AT_FDCWD, draft, AT_FDCWD, kept, 0);
  syscall(SYS_unlinkat, AT_FDCWD, draft, 0);
  return exists(kept);
}

bool keep_copy(const char* real, const struct Status* status) { return keep(real, status, false); }
bool keep_clone(const char* real, const struct Status* status) { return keep(real, status, true); }

bool keep_link(const char* real, const struct Status* status) {
  char kept[PATH_MAX];
  make_kept_folder(kept);
  name_kept(kept, status, "");
  // Under another name it could still be changed in place, and the link with it.
  if ((status->names == 1 && syscall(SYS_linkat, AT_FDCWD, real, AT_FDCWD, kept, 0) == 0) || exists(kept)) return true;
  if (!S_ISLNK(status->mode)) return keep_copy(real, status);
  char text[PATH_MAX] = "";
  syscall(SYS_readlinkat, AT_FDCWD, real, text, sizeof text - 1);
  return syscall(SYS_symlinkat, text, AT_FDCWD, kept) == 0;
}

void drop_link(const char* real) {
  struct Status status;
  struct Status copy;
  char kept[PATH_MAX];
  if (!look_at(AT_FDCWD, real, &status)) return;
  name_kept(kept, &status, "");
  if (look_at(AT_FDCWD, kept, &copy) && copy.inode == status.inode) syscall(SYS_unlinkat, AT_FDCWD, kept, 0);
}
