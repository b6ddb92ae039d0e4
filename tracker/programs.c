// Notes the programs that cannot load this library, so that the runner does not take its logs for complete.
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracker/tracker.h"

static bool is_among(const char* name, const char* const* names) {
  while (*names != NULL && strcmp(*names, name) != 0) ++names;
  return *names != NULL;
}

static void add_once(enum TrackRecord kind, const char* text) {
  read_own_log();
  if (!is_known(key_of_number(kind, key_of_path(text)))) add_record(kind, NULL, text);
}

// Static programs have no loader, and those in Go go past the C library.
static bool is_out_of_sight(int file) {
  struct {
    Elf64_Ehdr header;
    Elf64_Phdr parts[24];
  } start = {0};
  if (syscall(SYS_pread64, file, &start, sizeof start, 0) < 0 || memcmp(start.header.e_ident, ELFMAG, SELFMAG) != 0)
    return false;
  if (start.header.e_ident[EI_CLASS] != ELFCLASS64) return true;
  if (start.header.e_phoff != sizeof start.header) return false;
  bool has_loader = false;
  for (size_t i = 0; i < start.header.e_phnum && i < sizeof start.parts / sizeof *start.parts; ++i) {
    char owner[4] = "";
    if (start.parts[i].p_type == PT_NOTE)
      syscall(SYS_pread64, file, owner, sizeof owner, start.parts[i].p_offset + sizeof(Elf64_Nhdr));
    if (memcmp(owner, "Go\0", sizeof owner) == 0) return true;
    has_loader = has_loader || start.parts[i].p_type == PT_INTERP;
  }
  return !has_loader;
}

static int open_program(const char* program, bool searches_path) {
  const char* folders = searches_path && strchr(program, '/') == NULL ? getenv("PATH") : NULL;
  if (folders == NULL) return open_file(AT_FDCWD, program, O_RDONLY | O_NONBLOCK);
  for (;; ++folders) {
    char path[PATH_MAX];
    const int length = (int)strcspn(folders, ":");
    snprintf(path, sizeof path, "%.*s%s%s", length, folders, length > 0 ? "/" : "", program);
    if (syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0) return open_file(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    folders += length;
    if (*folders == '\0') return -1;
  }
}

static bool passes_us_on(char* const* environment) {
  bool has_settings = false;
  bool has_us = false;
  for (; environment != NULL && *environment != NULL; ++environment) {
    const char* variable = *environment + (strncmp(*environment, "SLURM_", 6) == 0 ? 6 : 0);
    has_settings = has_settings || strncmp(variable, STINT_TRACK_VARIABLE "=", sizeof STINT_TRACK_VARIABLE) == 0;
    has_us = has_us || (strncmp(variable, "LD_PRELOAD=", 11) == 0 && strstr(variable, STINT_TRACK_LIBRARY) != NULL);
  }
  return has_settings && has_us;
}

void before_starting(const char* program, bool searches_path, char* const* environment) {
  // Python asks ldconfig where libraries are, and ldd runs the loader.
  static const char* const harmless[] = {"ldconfig", "ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1", "stint-runner",
                                         NULL};
  if (program == NULL || !settings()->is_on) return;
  const int saved = errno;
  const char* slash = strrchr(program, '/');
  const int file = is_among(slash != NULL ? slash + 1 : program, harmless) ? -1 : open_program(program, searches_path);
  if (file >= 0) {
    if (!passes_us_on(environment) || is_out_of_sight(file)) add_once(kBlind, program);
    close_file(file);
  }
  errno = saved;
}

static void leave_preload(void) {
  char* list = getenv("LD_PRELOAD");
  char* start = list != NULL ? strstr(list, STINT_TRACK_LIBRARY) : NULL;
  if (start == NULL) return;
  const char* end = start + strcspn(start, ": ");
  while (start > list && start[-1] != ':' && start[-1] != ' ') --start;
  memmove(start, end, strlen(end) + 1);
}

__attribute__((constructor)) static void note_start(int count, char** arguments) {
  static const char* const ways_out[] = {"ssh",    "apptainer",  "singularity", "shifter", "sarus",
                                         "podman", "podman-hpc", "docker",      "enroot",  "ch-run",
                                         "chroot", "bwrap",      NULL};
  if (!settings()->is_on) return;
  const int saved = errno;
  const char* name = program_invocation_short_name;
  if (is_among(name, ways_out)) add_once(kBlind, name);
  // In a container, the loader would complain that it cannot find this file. A job that is submitted is not this one.
  if (is_among(name, ways_out) || strcmp(name, "sbatch") == 0) leave_preload();
  // Slurm starts the ranks, so a step that cannot load this shows only by its silence.
  // Open MPI 5 first asks for the version.
  static const char* const questions[] = {"--version", "-V", "--help", "-h", "--usage", "--mpi=list", NULL};
  if (strcmp(name, "srun") == 0 && !(count == 2 && is_among(arguments[1], questions)))
    add_record(kLaunched, NULL, name);
  const char* rank = getenv("SLURM_PROCID");
  const char* step = getenv("SLURM_STEP_ID");
  const char* task = getenv("SLURM_TASK_PID");  // A task's prolog has the same variables.
  char own[24];
  if (rank != NULL && step != NULL && task != NULL && strcmp(rank, "0") == 0 &&
      snprintf(own, sizeof own, "%d", getpid()) > 0 && strcmp(task, own) == 0)
    add_once(kStep, step);
  errno = saved;
}

// What the runner has found missing before the script, a rank on another node may have written by now. On NFS, the
// script would not see that file.
__attribute__((destructor)) static void note_end(void) {
  static const char* const launchers[] = {"srun",    "mpirun", "mpiexec",       "orterun",
                                          "prterun", "prte",   "mpiexec.hydra", NULL};
  if (settings()->is_on_nfs && is_among(program_invocation_short_name, launchers)) renew_cached_folders();
}

size_t count_of(char* const* environment) {
  size_t count = 0;
  while (environment != NULL && environment[count] != NULL) ++count;
  return count;
}

char* const* for_sanitizers(char* const* environment, char** copy, char text[PATH_MAX]) {
  static const char name[] = "ASAN_OPTIONS=";
  static const char option[] = "verify_asan_link_order=0";
  const char* options = "";
  size_t count = 0;
  for (char* const* each = environment; each != NULL && *each != NULL; ++each) {
    if (strncmp(*each, name, sizeof name - 1) == 0) {
      options = *each + sizeof name - 1;
    } else {
      copy[count++] = *each;
    }
  }
  if (strstr(options, option) != NULL || !passes_us_on(environment) ||
      snprintf(text, PATH_MAX, "%s%s:%s", name, option, options) >= PATH_MAX)
    return environment;
  copy[count++] = text;
  copy[count] = NULL;
  return copy;
}
