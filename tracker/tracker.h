// The library that the runner preloads into a job, to see what it writes.
//
// It runs inside any program, also between vfork and exec and in signal handlers. So it takes no lock, does not call
// malloc, holds no descriptor, and does its own work by system calls, which Darshan and sanitizers do not see.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tracker/format.h"

// The versions that glibc 2.17 has.
#ifdef __x86_64__
__asm__(".symver dlsym, dlsym@GLIBC_2.2.5\n.symver dladdr, dladdr@GLIBC_2.2.5");
#elif defined(__aarch64__)
__asm__(".symver dlsym, dlsym@GLIBC_2.17\n.symver dladdr, dladdr@GLIBC_2.17");
#endif

// system.c

struct Status {
  uint64_t device;
  uint64_t inode;
  int64_t size;
  int64_t modified;
  int64_t changed;
  int64_t born;  // 0 if the file system does not say.
  unsigned mode;
  uint64_t names;
};

// It trusts no cache, and follows no link at the end of the path. An empty path stands for `folder` itself.
bool look_at(int folder, const char* path, struct Status* status);
// Makes an NFS client forget the names in the folder, if another node has changed it.
void renew_folder(const char* path);
// Replaces strtoull, which newer glibc redirects to a symbol that glibc 2.17 lacks.
uint64_t number_at(const char* digits);
// An open file's inode, from the cache, with no request to the file server.
uint64_t inode_of(int file);
int open_file(int folder, const char* path, int flags);
void close_file(int file);
bool append_to(const char* path, const char* bytes, size_t count);
bool path_of_descriptor(int file, char real[PATH_MAX]);
// Resolves the links that lead to the file's folder.
bool resolve(int folder, const char* path, char real[PATH_MAX]);
// Replaces a link's path by that of its target.
bool follow(char real[PATH_MAX]);
void for_each_name(const char* folder, void (*visit)(const char* name, void* context), void* context);

// settings.c

struct Settings {
  bool is_on;
  bool keeps;
  bool is_on_nfs;
  bool watches_reading;
  bool counts_openings;
  int64_t halt_after;
  int64_t start;
  const char* folder;
  const char* writers;
  const char* lane;
  const char* attempt;
};

const struct Settings* settings(void);
enum Place { kNowhere, kOutside, kInside };
enum Place place_of(const char* real);
void renew_cached_folders(void);
bool is_watched(uint64_t inode);
bool is_ignored(const char* real);
bool is_of_kind(const char* real, enum TrackSetting list);

// log.c

uint64_t key_of_path(const char* path);
uint64_t key_of_number(enum TrackRecord kind, uint64_t number);
// Whether this process, or one that shares its memory, has met the key.
bool is_known(uint64_t key);
void remember(uint64_t key);
// `status` may be null.
void add_record(enum TrackRecord kind, const struct Status* status, const char* path);
// Takes in what other processes have recorded.
void read_own_log(void);
void read_all_logs(void);
int64_t openings_so_far(void);
// Without `is_sure`, the attempt may only read the file.
void add_writer(const char* real, bool is_sure);

// originals.c

// These return false if the original could not be kept.
bool keep_copy(const char* real, const struct Status* status);
bool keep_clone(const char* real, const struct Status* status);
bool keep_link(const char* real, const struct Status* status);
// For a call that has failed, and has left the file where it was.
void drop_link(const char* real);

// changes.c: what is recorded and kept before a call. Each leaves errno alone.

void before_open(int folder, const char* path, int flags, const void* caller);
void after_open(int file, int flags);
void before_making(int folder, const char* path);
void after_making(const char* path);
// By its path, or else by its descriptor.
void before_truncating(const char* path, int file, int64_t length);
void before_removing(int folder, const char* path);
void after_failed_removal(int folder, const char* path);
void before_linking(int folder, const char* path);
void before_renaming(int from_folder, const char* from, int to_folder, const char* to, unsigned flags);

// programs.c

void before_starting(const char* program, bool searches_path, char* const* environment);
size_t count_of(char* const* environment);
// ASan refuses to start behind a preloaded library unless its options allow that, and a script may have set them anew.
// `copy` needs room for two more than the environment has.
char* const* for_sanitizers(char* const* environment, char** copy, char text[PATH_MAX]);
