// What the runner and the preloaded library agree on. docs/formats.md describes the files.
#pragma once

#include <stddef.h>  // NOLINT(modernize-deprecated-headers)
#include <stdint.h>  // NOLINT(modernize-deprecated-headers)

// The variable holds the library's settings. Each is a letter and a value, and ends in STINT_SETTING_END. With SLURM_
// before its name, it also passes `srun --export=NONE`.
#define STINT_TRACK_VARIABLE "STINT_TRACK"
#define STINT_SETTING_END '\037'
// The start of the name of its file.
#define STINT_TRACK_LIBRARY "libstint-track"

// A process that halts makes this file in the attempt's folder.
#define STINT_HALT_FILE "halted"

enum TrackSetting {
  kSetFolder = 'f',   // The attempt's own, for its logs and for the originals that are kept.
  kSetWriters = 'w',  // The campaign's folder of who has changed older files.
  kSetLane = 'l',
  kSetAttempt = 'a',  // The attempt's number, a blank, and the job.
  kSetStart = 't',    // When the folder was made, in nanoseconds by its file system's clock.
  kSetKeeps = 'k',    // Originals are kept, for a rollback.
  kSetRoot = '+',     // One of the campaign's folders. All paths are real ones.
  kSetOwn = '-',      // A folder of stint's, which is not watched.
  kSetIgnore = 'i',   // A pattern for fnmatch. No original of such a file is kept.
  kSetInode = 'n',    // That of a file which the job before has written. Reading it is recorded.
  kSetHalt = 'h',    // For `stint certify`: halt at the next change after so many openings on this node. 0 only counts.
  kSetCached = 'x',  // A folder on NFS in which the runner has looked for names.
  kSetSpare = 's',   // A path without its digits. Such files have only grown or been read so far.
  kSetCopy = 'c'     // The same for those that may be overwritten in place.
};

// A log's records are "KIND INODE SIZE MODIFIED CHANGED MODE PATH", each with a NUL after it. A record is written
// before the call that it is about.
enum TrackRecord {
  kNew = 'N',         // There was nothing at the path.
  kOriginal = 'O',    // The path had a file, link or folder that this attempt has not made.
  kYoung = 'Y',       // It had a file that was made after the attempt began, by whom is unknown.
  kElsewhere = 'E',   // It lies outside the campaign's folders.
  kUsed = 'D',        // The older file with this inode was read, moved or linked, so its bytes may matter.
  kRewritable = 'R',  // The original with this inode was opened so that any byte can change.
  kUnkept = 'U',      // The same, or worse, and there is no copy.
  kOpened = 'W',      // With kSetHalt: the file is opened for writing, and bytes up to this size stay.
  kBlind = 'B',       // A program was started whose writes cannot be seen.
  kLaunched = 'L',    // srun was started.
  kStep = 'S'         // The first rank of the step that the path names has loaded the library.
};

// Files up to this size are copied whenever they are opened for rewriting.
enum { kSmallFileBytes = 1 << 20 };

// FNV-1a. That of a folder's real path names its lists of writers.
static inline uint64_t track_hash(const char* bytes, size_t count) {
  uint64_t hash = 14695981039346656037U;
  for (size_t i = 0; i < count; ++i) hash = (hash ^ (unsigned char)bytes[i]) * 1099511628211U;
  return hash;
}
