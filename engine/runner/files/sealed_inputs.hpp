#pragma once

#include <map>
#include <set>

#include "engine/journal/lineage.hpp"
#include "engine/runner/files/attempt_files.hpp"
#include "engine/runner/tracking/writers.hpp"

namespace stint::runner {

// The sealed files that a job starts from. It holds them against their newest seals, and brings back what it can.
class SealedInputs {
 public:
  // Reads the seals, and leaves the `resumed` paths out. Throws Stopped if one has been withdrawn.
  SealedInputs(AttemptFiles& attempt_files, const journal::JobRecord& history, const std::set<std::string>& resumed);

  [[nodiscard]] const Files& all() const { return files_; }
  [[nodiscard]] bool has(const std::string& path) const { return find_file(files_, path) != nullptr; }
  // The inputs that are checked by hash, and not only by size and time.
  [[nodiscard]] Files hashed() const;
  // For a file from before the job that is no input: the hash of a sealed version of which there is a copy, or nothing.
  [[nodiscard]] std::string hash_of_kept_version(const journal::FileRecord& file) const;

  void leave_out(const std::string& path) {
    std::erase_if(files_, [&](const journal::FileRecord& file) { return file.path == path; });
  }
  void check();
  [[nodiscard]] const Files& damaged() const { return damaged_; }
  // Leaves a damaged one to the daemon.
  void report(const journal::FileRecord& file);
  // Restores the other damaged ones, and the `unsealed` files that the job has consumed. False if any is bad.
  bool mend(const Files& unsealed);

  std::vector<journal::BadInput> bad;

 private:
  [[nodiscard]] bool may_add_to(const journal::FileRecord& output) const;
  // The file as it was last sealed. Nothing if a later job has only appended to it.
  std::optional<journal::FileRecord> newest_version(const journal::FileRecord& file);
  bool is_no_longer_needed(const journal::FileRecord& file);

  AttemptFiles& attempt_files_;
  const journal::JobRecord& history_;
  journal::Lineage lineage_;
  std::map<std::string, journal::BadInput> sealed_by_;  // With the record of each, also of those that are no inputs.
  std::map<std::string, Writers> writers_;              // Since each maker's seal.
  std::set<std::string> by_stamp_;
  std::set<std::string> reported_;
  Files files_;
  Files damaged_;
};

}  // namespace stint::runner
