#pragma once

#include <map>
#include <set>

#include "engine/records/lineage.hpp"
#include "engine/runner/keeper.hpp"

namespace stint::runner {

// The sealed files that a job starts from. It holds them against their newest seals, and brings back what it can.
class SealedInputs {
 public:
  // Reads the seals, and leaves the `resumed` paths out. Throws Stopped if one has been withdrawn.
  SealedInputs(Keeper& keeper, const records::JobRecord& history, const std::set<std::string>& resumed);

  [[nodiscard]] const Files& all() const { return files_; }
  [[nodiscard]] bool has(const std::string& path) const { return find_file(files_, path) != nullptr; }
  // Those that it has hashed.
  [[nodiscard]] Files hashed() const;
  // For a file from before the job that is no input: the hash of a sealed version of which there is a copy, or nothing.
  [[nodiscard]] std::string hash_of_kept_version(const records::FileRecord& file) const;

  void check();
  [[nodiscard]] const Files& damaged() const { return damaged_; }
  // Leaves a damaged one to the daemon.
  void report(const records::FileRecord& file);
  // Restores the other damaged ones, and the `unsealed` files that the job has consumed. False if any is bad.
  bool mend(const Files& unsealed);

  std::vector<records::BadInput> bad;

 private:
  [[nodiscard]] bool may_add_to(const records::FileRecord& output) const;
  // Nothing if a later job has only added to it.
  std::optional<records::FileRecord> newest_version(const records::FileRecord& file);

  Keeper& keeper_;
  const records::JobRecord& history_;
  records::Lineage lineage_;
  std::map<std::string, records::BadInput> sealed_by_;  // With the record of each, also of those that are no inputs.
  std::set<std::string> by_stamp_;
  std::set<std::string> reported_;
  Files files_;
  Files damaged_;
};

}  // namespace stint::runner
