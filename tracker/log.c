// Each node has a log of its own, since appending to one file from two nodes is not atomic on NFS.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "tracker/tracker.h"

enum { kLevels = 5, kMostProbes = 16, kHeadBytes = 160 };

// Open addressing, in tables that each have 16 times the room of the one before. They are shared with forked children,
// which is where a shell opens its redirections.
static _Atomic uint64_t* _Atomic tables[kLevels];

uint64_t key_of_path(const char* path) { return track_hash(path, strlen(path)) | 1U; }

uint64_t key_of_number(enum TrackRecord kind, uint64_t number) {
  const uint64_t both[] = {number, kind};
  return track_hash((const char*)both, sizeof both) | 1U;
}

static bool probe(uint64_t key, bool adds) {
  for (unsigned level = 0; level < kLevels; ++level) {
    const size_t room = (size_t)512 << (4 * level);
    if (tables[level] == NULL) {
      void* made =
          adds ? mmap(NULL, room * sizeof key, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) : NULL;
      if (made == NULL || made == MAP_FAILED) return false;
      _Atomic uint64_t* none = NULL;
      atomic_compare_exchange_strong(&tables[level], &none, made);
    }
    for (size_t i = 0; i < kMostProbes; ++i) {
      _Atomic uint64_t* place = &tables[level][((key >> 24U) + i) % room];
      uint64_t found = *place;
      if (found == 0 && (!adds || atomic_compare_exchange_strong(place, &found, key))) return adds;
      if (found == key) return true;
    }
  }
  return false;
}

bool is_known(uint64_t key) { return probe(key, false); }
void remember(uint64_t key) { probe(key, true); }

static void own_log(char path[PATH_MAX]) {
  struct utsname node;
  uname(&node);
  snprintf(path, PATH_MAX, "%s/%s.log", settings()->folder, node.nodename);
}

static void take_in(enum TrackRecord kind, uint64_t inode, const char* path) {
  const bool names_path = kind == kNew || kind == kOriginal || kind == kYoung || kind == kElsewhere;
  if (names_path) remember(key_of_path(path));
  if (kind != kNew && kind != kElsewhere) remember(key_of_number(kind, inode != 0 ? inode : key_of_path(path)));
}

void add_record(enum TrackRecord kind, const struct Status* status, const char* path) {
  static const struct Status none;
  if (status == NULL) status = &none;
  char text[kHeadBytes + PATH_MAX];
  const int length = snprintf(text, sizeof text, "%c %" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64 " %u %s", kind,
                              status->inode, status->size, status->modified, status->changed, status->mode, path);
  char log[PATH_MAX];
  own_log(log);
  // The sticky bit says that a record is missing, and needs no room on a full disk.
  if (!append_to(log, text, (size_t)length + 1)) syscall(SYS_fchmodat, AT_FDCWD, settings()->folder, S_ISVTX | S_IRWXU);
  take_in(kind, status->inode, path);
}

static _Atomic int64_t openings;

static void take_in_text(const char* text, bool is_own) {
  const char* path = text;
  for (int field = 0; field < 6 && path != NULL; ++field) path = strchr(path + 1, ' ');
  if (path != NULL) take_in((enum TrackRecord)text[0], number_at(text + 2), path + 1);
  if (is_own && text[0] == kOpened) ++openings;
}

static void read_log(const char* path) {
  // How far each log has been read. The upper bits hold a hash of its name; a collision only causes a reread.
  enum { kOffsetBits = 36 };
  static _Atomic uint64_t offsets[256];
  const uint64_t key = key_of_path(path) >> kOffsetBits;
  _Atomic uint64_t* known = &offsets[key % 256];
  const uint64_t both = *known;
  uint64_t offset = both >> kOffsetBits == key ? both - (key << kOffsetBits) : 0;
  const int file = open_file(AT_FDCWD, path, O_RDONLY);
  if (file < 0) return;
  char own[PATH_MAX];
  own_log(own);
  char bytes[kHeadBytes + PATH_MAX];
  for (const char* text = NULL; text != bytes;) {
    const long count = syscall(SYS_pread64, file, bytes, sizeof bytes, offset);
    const char* end = NULL;
    for (text = bytes; count > 0 && (end = memchr(text, '\0', (size_t)(bytes + count - text))) != NULL;
         text = end + 1) {
      if (end - text > 2) take_in_text(text, strcmp(path, own) == 0);
    }
    offset += (uint64_t)(text - bytes);
    if (count < (long)sizeof bytes) break;
  }
  close_file(file);
  *known = key << kOffsetBits | offset;
}

void read_own_log(void) {
  char path[PATH_MAX];
  own_log(path);
  read_log(path);
}

int64_t openings_so_far(void) {
  read_own_log();
  return openings;
}

static void read_named_log(const char* name, void* path) {
  snprintf(path, PATH_MAX, "%s/%s", settings()->folder, name);
  if (strstr(name, ".log") != NULL) read_log(path);
}

void read_all_logs(void) {
  char path[PATH_MAX];
  for_each_name(settings()->folder, read_named_log, path);
}

// Each folder of the campaign has a list for each lane, with records of "!ATTEMPT JOB/NAME" or "?ATTEMPT JOB/NAME".
void add_writer(const char* real, bool is_sure) {
  const uint64_t key = key_of_number(kElsewhere, key_of_path(real));
  if (is_known(key)) return;
  if (is_sure) remember(key);
  const char* name = strrchr(real, '/');
  char path[PATH_MAX];
  const int length =
      snprintf(path, sizeof path, "%s/%016" PRIx64, settings()->writers, track_hash(real, (size_t)(name - real)));
  char text[2 * NAME_MAX + kHeadBytes];
  const int count = snprintf(text, sizeof text, "%c%s%s", is_sure ? '!' : '?', settings()->attempt, name);
  if (length + NAME_MAX >= PATH_MAX || count >= (int)sizeof text) return;
  snprintf(path + length, NAME_MAX, "/%s", settings()->lane);
  // A runner removes these folders while they are empty.
  for (int tries = 0; tries < 3 && !append_to(path, text, (size_t)count + 1) && errno == ENOENT; ++tries) {
    path[length] = '\0';
    syscall(SYS_mkdirat, AT_FDCWD, settings()->writers, 0755);
    syscall(SYS_mkdirat, AT_FDCWD, path, 0755);
    path[length] = '/';
  }
}
