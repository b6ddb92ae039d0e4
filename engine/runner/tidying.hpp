#pragma once

#include <map>

#include "engine/runner/keeper.hpp"

// Sealed files that go on purpose: those of SEAL.CONSUMES, and those that SEAL.RETAIN frees.
namespace stint::runner {

// Copies the files that the job may move or delete, and tells other jobs not to miss them. Returns those without a
// seal.
Files claim_consumed(Keeper& keeper, const Files& sound_inputs);
// Those that its earlier attempts claimed, each with the job and attempt that sealed it.
std::vector<std::pair<records::BadInput, records::FileRecord>> consumed_earlier(Keeper& keeper);

// Finds out what became of inputs that are not in place.
class MovedFiles {
 public:
  MovedFiles(Keeper& keeper, const records::JobRecord& history) : keeper_(keeper), history_(history) {}

  Strings consumers(const records::BadInput& maker, const records::FileRecord& file);
  // From this job's copy, or from where a consumer has sealed the same bytes.
  bool bring_back(const records::BadInput& maker, const records::FileRecord& file);

  bool bring_back_from(const std::string& consumer, const records::FileRecord& file);

 private:
  const std::multimap<std::string, host::Path>& places_by_hash(const std::string& consumer);

  Keeper& keeper_;
  const records::JobRecord& history_;
  std::map<std::string, std::vector<records::Consumed>> consumed_;
  std::map<std::string, std::multimap<std::string, host::Path>> places_;
};

// For a job that has just been sealed: deletes its spent copies, and the restarts that SEAL.RETAIN does not keep.
void tidy_up(Keeper& keeper, const records::Seal& seal);

}  // namespace stint::runner
