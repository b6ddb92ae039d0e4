#pragma once

#include <map>

#include "engine/runner/files/attempt_files.hpp"

// Sealed files that go on purpose: those of SEAL.CONSUMES, and those that SEAL.RETAIN frees.
namespace stint::runner {

// Copies the files that the job may move or delete, and tells other jobs not to miss them. Returns those without a
// seal.
Files claim_consumed(AttemptFiles& attempt_files, const Files& sound_inputs);
// Those that its earlier attempts claimed, each with the job and attempt that sealed it.
std::vector<std::pair<journal::BadInput, journal::FileRecord>> consumed_earlier(AttemptFiles& attempt_files);

// Finds out what became of inputs that are not in place.
class MovedFiles {
 public:
  MovedFiles(AttemptFiles& attempt_files, const journal::JobRecord& history)
      : attempt_files_(attempt_files), history_(history) {}

  Strings consumers(const journal::BadInput& maker, const journal::FileRecord& file);
  // From this job's copy, or from where a consumer has sealed the same bytes.
  bool bring_back(const journal::BadInput& maker, const journal::FileRecord& file);

  bool bring_back_from(const std::string& consumer, const journal::FileRecord& file);

 private:
  const std::multimap<std::string, host::Path>& places_by_hash(const std::string& consumer);

  AttemptFiles& attempt_files_;
  const journal::JobRecord& history_;
  std::map<std::string, std::vector<journal::Consumed>> consumed_;
  std::map<std::string, std::multimap<std::string, host::Path>> places_;
};

// For a job that has just been sealed: deletes its spent copies, and the restarts that SEAL.RETAIN does not keep.
void tidy_up(AttemptFiles& attempt_files, const journal::Seal& seal);

}  // namespace stint::runner
