#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tracker/tracker.h"

// Each setting ends in a NUL here, and an empty one ends them all.
struct Parsed {
  struct Settings settings;
  char items[];
};

static const char* next_item(const char* item) { return item + strlen(item) + 1; }

static struct Parsed* parse(void) {
  const char* text = getenv(STINT_TRACK_VARIABLE);
  if (text == NULL) text = getenv("SLURM_" STINT_TRACK_VARIABLE);
  // What stint writes when a script calls it is not the job's.
  const char* program = program_invocation_short_name;
  if (text == NULL || strcmp(program, "stint-runner") == 0 || strcmp(program, "stint") == 0) return NULL;
  struct Parsed* parsed =
      mmap(NULL, sizeof *parsed + strlen(text) + 2, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (parsed == MAP_FAILED) return NULL;
  for (size_t i = 0; text[i] != '\0'; ++i) parsed->items[i] = (char)(text[i] == STINT_SETTING_END ? '\0' : text[i]);
  struct Settings* found = &parsed->settings;
  for (const char* item = parsed->items; *item != '\0'; item = next_item(item)) {
    if (*item == kSetFolder) found->folder = item + 1;
    if (*item == kSetWriters) found->writers = item + 1;
    if (*item == kSetLane) found->lane = item + 1;
    if (*item == kSetAttempt) found->attempt = item + 1;
    if (*item == kSetInode) found->watches_reading = true;
    if (*item == kSetCached) found->is_on_nfs = true;
    if (*item == kSetKeeps) found->keeps = true;
    if (*item == kSetStart) found->start = (int64_t)number_at(item + 1);
    if (*item == kSetHalt) found->counts_openings = true;
    if (*item == kSetHalt) found->halt_after = (int64_t)number_at(item + 1);
  }
  found->is_on = found->folder != NULL && found->writers != NULL && found->lane != NULL && found->attempt != NULL;
  return parsed;
}

// Another library's constructor may open a file before ours has run.
static const struct Parsed* parsed(void) {
  static const struct Parsed off;
  static const struct Parsed* _Atomic known;
  if (known == NULL && environ == NULL) return &off;  // A sanitizer starts even before the C library.
  if (known == NULL) {
    const struct Parsed* found = parse();
    known = found != NULL ? found : &off;
  }
  return known;
}

const struct Settings* settings(void) { return &parsed()->settings; }

static bool is_below(const char* path, const char* folder) {
  const size_t length = strlen(folder);
  return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

static bool has_kind(const char* path, const char* kind) {
  for (; *path != '\0'; ++path) {
    if ((*path < '0' || *path > '9') && *path != *kind++) return false;
  }
  return *kind == '\0';
}

static bool fits(const char* path, const char* pattern) { return fnmatch(pattern, path, 0) == 0; }

static bool is_same(const char* one, const char* other) { return strcmp(one, other) == 0; }

static bool is_listed(const char* path, enum TrackSetting list, bool (*matches)(const char*, const char*)) {
  for (const char* item = parsed()->items; *item != '\0'; item = next_item(item)) {
    if (*item == (char)list && matches(path, item + 1)) return true;
  }
  return false;
}

enum Place place_of(const char* real) {
  if (is_listed(real, kSetOwn, is_below)) return kNowhere;
  if (is_listed(real, kSetRoot, is_below)) return kInside;
  return is_below(real, "/dev") || is_below(real, "/proc") || is_below(real, "/sys") ? kNowhere : kOutside;
}

void renew_cached_folders(void) {
  for (const char* item = parsed()->items; *item != '\0'; item = next_item(item)) {
    if (*item == kSetCached) renew_folder(item + 1);
  }
}

bool is_ignored(const char* real) { return is_listed(real, kSetIgnore, fits); }
bool is_of_kind(const char* real, enum TrackSetting list) { return is_listed(real, list, has_kind); }

bool is_watched(uint64_t inode) {
  char text[24];
  snprintf(text, sizeof text, "%" PRIu64, inode);
  return is_listed(text, kSetInode, is_same);
}
