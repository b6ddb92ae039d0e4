// The C library's functions that change files. Each notes what is about to happen, and then calls the next of its name.
// Their own headers are left out, since those may define them under other names.
#include <dlfcn.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <string.h>

#include "tracker/tracker.h"

extern char** environ;
int fileno(void* stream);

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

// dlsym is not safe after a vfork, so each is looked up at the start. Another library's start may come before ours.
#define WRAP_AROUND(Result, name, parameters, arguments, before, after)       \
  static Result(*next_##name) parameters;                                     \
  __attribute__((constructor)) static void find_##name(void) {                \
    if (next_##name == NULL) *(void**)&next_##name = dlsym(RTLD_NEXT, #name); \
  }                                                                           \
  __attribute__((visibility("default"))) Result name parameters {             \
    find_##name();                                                            \
    before;                                                                   \
    Result result = next_##name arguments;                                    \
    after;                                                                    \
    return result;                                                            \
  }
#define WRAP(Result, name, parameters, arguments, before) \
  WRAP_AROUND(Result, name, parameters, arguments, before, (void)0)

#define CALLER __builtin_return_address(0)

#define TAKE_MODE                                                                     \
  va_list rest;                                                                       \
  va_start(rest, flags);                                                              \
  const unsigned mode = flags & (O_CREAT | __O_TMPFILE) ? va_arg(rest, unsigned) : 0; \
  va_end(rest)

static int flags_of(const char* mode) {
  const size_t length = mode != NULL ? strcspn(mode, ",") : 0;
  if (length == 0) return O_RDONLY;
  const int flags = memchr(mode, 'x', length) != NULL ? O_EXCL : 0;
  if (*mode == 'r') return memchr(mode, '+', length) != NULL ? O_RDWR : O_RDONLY;
  return flags | O_WRONLY | O_CREAT | (*mode == 'a' ? O_APPEND : O_TRUNC);
}

#define WRAP_OPEN(name, parameters, arguments, folder, first) \
  WRAP_AROUND(int, name, parameters, arguments, first;        \
              before_open(folder, path, flags, CALLER), after_open(result, flags))
#define WRAP_STREAM(name, parameters, arguments)                                                       \
  WRAP_AROUND(void*, name, parameters, arguments, before_open(AT_FDCWD, path, flags_of(mode), CALLER), \
              if (result != NULL) after_open(fileno(result), flags_of(mode)))

#define WRAP_OPENING(bits)                                                                                           \
  WRAP_OPEN(open##bits, (const char* path, int flags, ...), (path, flags, mode), AT_FDCWD, TAKE_MODE)                \
  WRAP_OPEN(openat##bits, (int folder, const char* path, int flags, ...), (folder, path, flags, mode), folder,       \
            TAKE_MODE)                                                                                               \
  WRAP_OPEN(__open##bits##_2, (const char* path, int flags), (path, flags), AT_FDCWD, (void)0)                       \
  WRAP_OPEN(__openat##bits##_2, (int folder, const char* path, int flags), (folder, path, flags), folder, (void)0)   \
  WRAP_OPEN(creat##bits, (const char* path, unsigned mode), (path, mode), AT_FDCWD, const int flags = flags_of("w")) \
  WRAP_STREAM(fopen##bits, (const char* path, const char* mode), (path, mode))                                       \
  WRAP_STREAM(freopen##bits, (const char* path, const char* mode, void* stream), (path, mode, stream))               \
  WRAP(int, truncate##bits, (const char* path, int64_t length), (path, length), before_truncating(path, -1, length)) \
  WRAP(int, ftruncate##bits, (int file, int64_t length), (file, length), before_truncating(NULL, file, length))      \
  WRAP_TEMPORARY(mkstemp##bits, (char* path), (path))                                                                \
  WRAP_TEMPORARY(mkostemp##bits, (char* path, int flags), (path, flags))                                             \
  WRAP_TEMPORARY(mkstemps##bits, (char* path, int suffix), (path, suffix))                                           \
  WRAP_TEMPORARY(mkostemps##bits, (char* path, int suffix, int flags), (path, suffix, flags))

#define WRAP_TEMPORARY(name, parameters, arguments) \
  WRAP_AROUND(int, name, parameters, arguments, (void)0, if (result >= 0) after_making(path))

WRAP_OPENING()
WRAP_OPENING(64)
WRAP_AROUND(char*, mkdtemp, (char* path), (path), (void)0, if (result != NULL) after_making(path))
WRAP(int, posix_spawn_file_actions_addopen, (void* actions, int file, const char* path, int flags, unsigned mode),
     (actions, file, path, flags, mode), before_open(AT_FDCWD, path, flags, CALLER))

WRAP(int, mkdir, (const char* path, unsigned mode), (path, mode), before_making(AT_FDCWD, path))
WRAP(int, mkdirat, (int folder, const char* path, unsigned mode), (folder, path, mode), before_making(folder, path))
WRAP(int, mkfifo, (const char* path, unsigned mode), (path, mode), before_making(AT_FDCWD, path))
WRAP(int, symlink, (const char* text, const char* path), (text, path), before_making(AT_FDCWD, path))
WRAP(int, symlinkat, (const char* text, int folder, const char* path), (text, folder, path),
     before_making(folder, path))
WRAP(int, link, (const char* from, const char* to), (from, to), before_linking(AT_FDCWD, from);
     before_making(AT_FDCWD, to))
WRAP(int, linkat, (int from_folder, const char* from, int folder, const char* to, int flags),
     (from_folder, from, folder, to, flags), before_linking(from_folder, from);
     before_making(folder, to))

#define WRAP_REMOVAL(name, parameters, arguments, folder)                      \
  WRAP_AROUND(int, name, parameters, arguments, before_removing(folder, path), \
              if (result != 0) after_failed_removal(folder, path))
WRAP_REMOVAL(unlink, (const char* path), (path), AT_FDCWD)
WRAP_REMOVAL(remove, (const char* path), (path), AT_FDCWD)
WRAP_REMOVAL(rmdir, (const char* path), (path), AT_FDCWD)
WRAP_REMOVAL(unlinkat, (int folder, const char* path, int flags), (folder, path, flags), folder)

#define WRAP_RENAMING(name, parameters, arguments, from_folder, folder, flags)                         \
  WRAP_AROUND(int, name, parameters, arguments, before_renaming(from_folder, from, folder, to, flags), \
              if (result != 0) after_failed_removal(folder, to))
WRAP_RENAMING(rename, (const char* from, const char* to), (from, to), AT_FDCWD, AT_FDCWD, 0)
WRAP_RENAMING(renameat, (int from_folder, const char* from, int folder, const char* to),
              (from_folder, from, folder, to), from_folder, folder, 0)
WRAP_RENAMING(renameat2, (int from_folder, const char* from, int folder, const char* to, unsigned flags),
              (from_folder, from, folder, to, flags), from_folder, folder, flags)

#define BEFORE_STARTING(searches_path)                \
  before_starting(program, searches_path, variables); \
  char* copy[count_of(variables) + 2];                \
  char text[PATH_MAX];                                \
  variables = for_sanitizers(variables, copy, text)
#define WRAP_STARTING(p, searches_path)                                                             \
  WRAP(int, execv##p##e, (const char* program, char* const* words, char* const* variables),         \
       (program, words, variables), BEFORE_STARTING(searches_path))                                 \
  WRAP(int, posix_spawn##p,                                                                         \
       (int* id, const char* program, const void* actions, const void* options, char* const* words, \
        char* const* variables),                                                                    \
       (id, program, actions, options, words, variables), BEFORE_STARTING(searches_path))           \
  __attribute__((visibility("default"))) int execv##p(const char* program, char* const* words) {    \
    return execv##p##e(program, words, environ);                                                    \
  }
WRAP_STARTING(, false)
WRAP_STARTING(p, true)

// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
