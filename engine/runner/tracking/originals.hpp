#pragma once

#include "engine/runner/files/attempt_files.hpp"
#include "engine/runner/tracking/write_log.hpp"

namespace stint::runner {

// Finds what older files were before an attempt, and puts their copies with the job's other ones.
class Originals {
 public:
  Originals(const AttemptFiles& attempt_files, const WriteLog& log, host::Path folder)
      : attempt_files_(attempt_files), log_(log), folder_(std::move(folder)) {}

  struct Wanted {
    std::string real;
    Inode was;
    std::string sha256;       // If that is known.
    bool has_grown_before;    // The lane's earlier jobs have only added to such files.
    bool needs_hash = false;  // Also if it has only grown.
  };
  // Keeps a copy, and returns its record without a path. With neither `has_grown` nor a hash, the original is lost.
  journal::FileRecord keep(const Wanted& wanted);

 private:
  [[nodiscard]] std::optional<host::Path> source_of(const Inode& was);

  const AttemptFiles& attempt_files_;
  const WriteLog& log_;
  host::Path folder_;
  std::optional<std::map<std::uint64_t, std::string>> places_;  // Where each inode is now.
};

// Cuts a file back to an earlier length, and puts what goes into quarantine. False unless it starts as `earlier` does,
// as far as that has a hash.
bool cut_back(const AttemptFiles& attempt_files, const journal::FileRecord& earlier, bool keeps_whole);
void set_modified(const journal::FileRecord& file);

}  // namespace stint::runner
