#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tracker/tracker.h"

enum Change {
  kTouch,  // It stays as it is, as when it is linked.
  kMove,
  kAppend,      // Its length is all that an undo needs.
  kRewrite,     // Any byte may change, or none.
  kMayRewrite,  // The same, by a Fortran program, which opens even its inputs so.
  kOverwrite,
  kRemove
};

// Times count only on the file system whose clock gave the attempt's start.
static bool has_our_clock(const struct Status* status) {
  static _Atomic uint64_t device;
  struct Status folder;
  if (device == 0 && look_at(AT_FDCWD, settings()->folder, &folder)) device = folder.device;
  return status->device == device;
}

// Records the path if no process has, and returns whether it did. Afterwards it is known whether the file is an
// original.
static bool meet(const char* real, const struct Status* status) {
  // Whatever was done to files that last changed before this is in the logs that have been read.
  static _Atomic int64_t read_until;
  const uint64_t path = key_of_path(real);
  const uint64_t original = key_of_number(kOriginal, status->inode);
  const uint64_t own = key_of_number(kNew, path ^ status->inode);
  if (is_known(path) && (is_known(original) || is_known(own))) return false;
  const bool is_young = status->born > settings()->start && has_our_clock(status);
  const bool is_untouched = status->changed < settings()->start && has_our_clock(status);
  if (!is_young && !is_untouched && status->changed >= read_until) {
    read_all_logs();
    read_until = status->changed;
  } else if (!is_known(path)) {
    read_own_log();
  }
  const bool is_first = !is_known(path);
  if (is_first) add_record(is_young ? kYoung : kOriginal, status, real);
  if (!is_known(original)) remember(own);
  return is_first;
}

static bool is_kept_for_rewriting(const char* real, const struct Status* status, enum Change change) {
  const bool copies = status->size <= kSmallFileBytes || is_of_kind(real, kSetCopy) ||
                      (change == kRewrite && !is_of_kind(real, kSetSpare));
  return copies ? keep_copy(real, status) : keep_clone(real, status);
}

static void protect(const char* real, const struct Status* status, enum Change change) {
  if (change <= kAppend || S_ISDIR(status->mode) || !settings()->keeps || is_ignored(real)) return;
  const bool rewrites = change == kRewrite || change == kMayRewrite;
  if (rewrites) read_own_log();
  if (rewrites && is_known(key_of_number(kRewritable, status->inode))) return;
  const bool is_kept = rewrites            ? is_kept_for_rewriting(real, status, change)
                       : change == kRemove ? keep_link(real, status)
                                           : keep_copy(real, status);
  if (!is_kept) add_record(kUnkept, status, real);
  if (rewrites) add_record(kRewritable, status, real);
}

static void note_use(const char* real, const struct Status* status) {
  if (S_ISDIR(status->mode) || !settings()->keeps || is_known(key_of_number(kUsed, status->inode))) return;
  read_own_log();
  if (!is_known(key_of_number(kUsed, status->inode))) add_record(kUsed, status, real);
}

// The runner then ends the attempt, as the wall time would.
static void halt_if_due(void) {
  if (settings()->halt_after == 0 || openings_so_far() < settings()->halt_after) return;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/" STINT_HALT_FILE, settings()->folder);
  append_to(path, "\n", 1);
  for (const struct timespec second = {1, 0};;) syscall(SYS_nanosleep, &second, NULL);
}

// `status` is null if there is nothing at the path.
static void note_at(enum Place place, const char* real, const struct Status* status, enum Change change) {
  const bool is_file = status == NULL || S_ISREG(status->mode) || S_ISLNK(status->mode);
  if (place == kNowhere || !(is_file || (place == kInside && S_ISDIR(status->mode)))) return;
  if (place == kInside && (status != NULL || change != kTouch)) halt_if_due();  // A temporary file exists already.
  if (place == kOutside || status == NULL) {
    if (!is_known(key_of_path(real))) add_record(place == kOutside ? kElsewhere : kNew, status, real);
    return;
  }
  const bool is_first = meet(real, status);
  const bool is_original = is_known(key_of_number(kOriginal, status->inode));
  if (is_file && (change == kMayRewrite ? is_first : (is_first || is_original) && change != kTouch))
    add_writer(real, change != kMayRewrite);
  if (is_original && change <= kAppend) note_use(real, status);
  if (is_original) protect(real, status, change);
}

static void note(const char* real, const struct Status* status, enum Change change) {
  note_at(place_of(real), real, status, change);
}

static void note_path(const char* real, enum Change change, bool makes) {
  struct Status status;
  const bool is_there = look_at(AT_FDCWD, real, &status);
  if (is_there || (makes && errno == ENOENT)) note(real, is_there ? &status : NULL, change);
}

static void note_opening(const char* real, const struct Status* status, enum Change change) {
  note(real, status, change);
  const bool writes = change == kMayRewrite ? status == NULL : change != kTouch;
  if (settings()->counts_openings && writes && place_of(real) == kInside)
    add_record(kOpened, change == kOverwrite ? NULL : status, real);
}

static void note_target(int folder, const char* path, enum Change change, int flags) {
  enum { kMostLinks = 40 };
  char real[PATH_MAX];
  struct Status status;
  if (!resolve(folder, path, real)) return;
  for (int links = 0; links < kMostLinks; ++links) {
    if (!look_at(AT_FDCWD, real, &status)) {
      if ((flags & O_CREAT) != 0 && errno == ENOENT) note_opening(real, NULL, change);
      return;
    }
    if ((flags & O_EXCL) != 0) return;
    if (S_ISREG(status.mode)) note_opening(real, &status, change);
    if (!S_ISLNK(status.mode) || (flags & O_NOFOLLOW) != 0 || !follow(real)) return;
  }
}

static bool is_fortran(const void* caller) {
  static const void* _Atomic last_caller[2];
  if (caller == last_caller[0] || caller == last_caller[1]) return caller == last_caller[1];
  Dl_info library;
  const bool found =
      dladdr(caller, &library) != 0 && library.dli_fname != NULL &&
      (strstr(library.dli_fname, "libgfortran") != NULL || strstr(library.dli_fname, "libifcore") != NULL);
  last_caller[found ? 1 : 0] = caller;
  return found;
}

void before_open(int folder, const char* path, int flags, const void* caller) {
  if (path == NULL || !settings()->is_on) return;
  const int saved = errno;
  const bool writes = (flags & O_ACCMODE) != O_RDONLY;
  if ((flags & O_TRUNC) != 0) {
    note_target(folder, path, kOverwrite, flags);
  } else if (writes && strcmp(program_invocation_short_name, "touch") != 0) {
    note_target(folder, path, (flags & O_APPEND) != 0 ? kAppend : is_fortran(caller) ? kMayRewrite : kRewrite, flags);
  } else if ((flags & O_CREAT) != 0) {
    note_target(folder, path, kTouch, flags);
  }
  errno = saved;
}

void after_open(int file, int flags) {
  if (file < 0 || (flags & O_ACCMODE) != O_RDONLY || !settings()->watches_reading) return;
  const int saved = errno;
  struct Status status;
  if (is_watched(inode_of(file)) && look_at(file, "", &status) &&
      !(status.modified > settings()->start && has_our_clock(&status)))
    note_use("", &status);
  errno = saved;
}

void before_making(int folder, const char* path) {
  if (path == NULL || !settings()->is_on) return;
  const int saved = errno;
  note_target(folder, path, kTouch, O_CREAT | O_EXCL);
  errno = saved;
}

void after_making(const char* path) {
  if (!settings()->is_on) return;
  const int saved = errno;
  char real[PATH_MAX];
  if (resolve(AT_FDCWD, path, real)) note(real, NULL, kTouch);
  errno = saved;
}

void before_truncating(const char* path, int file, int64_t length) {
  if (!settings()->is_on) return;
  const int saved = errno;
  char real[PATH_MAX];
  struct Status status;
  if (path != NULL) {
    note_target(AT_FDCWD, path, length > 0 ? kRewrite : kOverwrite, 0);
  } else if (look_at(file, "", &status) && length < status.size && status.names > 0 && path_of_descriptor(file, real)) {
    note(real, &status, kOverwrite);
  }
  errno = saved;
}

static void note_name(int folder, const char* path, enum Change change) {
  if (path == NULL || !settings()->is_on) return;
  const int saved = errno;
  char real[PATH_MAX];
  const enum Place place = resolve(folder, path, real) ? place_of(real) : kNowhere;
  if (place == kInside) note_path(real, change, false);
  // Between two file systems, a move ends in the removal of its source.
  struct Status status;
  if (place == kOutside && is_known(key_of_path(real)) && look_at(AT_FDCWD, real, &status) &&
      is_known(key_of_number(kOriginal, status.inode)))
    note_at(kInside, real, &status, change);
  errno = saved;
}

void before_removing(int folder, const char* path) { note_name(folder, path, kRemove); }
void before_linking(int folder, const char* path) { note_name(folder, path, kTouch); }

void after_failed_removal(int folder, const char* path) {
  if (errno == ENOENT || path == NULL || !settings()->is_on) return;
  const int saved = errno;
  char real[PATH_MAX];
  if (resolve(folder, path, real)) drop_link(real);
  errno = saved;
}

struct Move {
  char from[PATH_MAX];
  char to[PATH_MAX];
  bool leaves;  // For a place outside the campaign's folders, where it is not watched.
};

static void note_move(struct Move* move, enum Change at_target);

static void note_move_below(const char* name, void* context) {
  struct Move* move = context;
  const size_t from = strlen(move->from);
  const size_t to = strlen(move->to);
  if ((from > to ? from : to) + strlen(name) + 2 > PATH_MAX) return;
  snprintf(move->from + from, PATH_MAX - from, "/%s", name);
  snprintf(move->to + to, PATH_MAX - to, "/%s", name);
  note_move(move, kTouch);
  // A new change time tells other nodes to look into the logs, as it does for a file that is moved by itself.
  syscall(SYS_fchownat, AT_FDCWD, move->from, -1, -1, AT_SYMLINK_NOFOLLOW);
  move->from[from] = move->to[to] = '\0';
}

// A folder's move is that of each file in it, so that the order of the records does not matter.
static void note_move(struct Move* move, enum Change at_target) {
  struct Status status;
  if (!look_at(AT_FDCWD, move->from, &status)) return;
  const bool is_inside = place_of(move->from) == kInside;
  if (is_inside) note(move->from, &status, move->leaves ? kOverwrite : kMove);
  // An older file that is moved in may be the only copy, so an undo takes it back. A trial keeps a copy for that.
  if (!move->leaves && place_of(move->from) == kOutside && status.changed < settings()->start)
    note_at(kInside, move->from, &status,
            !settings()->counts_openings ? kMove
            : S_ISLNK(status.mode)       ? kRemove
                                         : kOverwrite);
  note_path(move->to, at_target, true);
  if (S_ISDIR(status.mode) && (is_inside || !move->leaves)) for_each_name(move->from, note_move_below, move);
}

void before_renaming(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
  enum { kNoReplace = 1, kExchange = 2 };
  if (from == NULL || to == NULL || !settings()->is_on) return;
  const int saved = errno;
  struct Move move;
  struct Status target;
  if (resolve(from_folder, from, move.from) && resolve(to_folder, to, move.to) && strcmp(move.from, move.to) != 0 &&
      !((flags & kNoReplace) != 0 && look_at(AT_FDCWD, move.to, &target))) {
    move.leaves = place_of(move.to) != kInside;
    note_move(&move, (flags & kExchange) != 0 ? kMove : kRemove);
  }
  errno = saved;
}
