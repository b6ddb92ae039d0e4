#pragma once

#include <map>

#include "engine/journal/ledger.hpp"
#include "engine/runner/files/file_lists.hpp"
#include "engine/runner/slot/machine.hpp"
#include "engine/runner/tracking/folders.hpp"

namespace stint::runner {

// A job's output is missing or not whole.
class InvalidOutput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The job is held until the user has seen to this.
class Question : public Failure {
 public:
  using Failure::Failure;
};

// The work folder and the folders that the job's globs start in. Each may have a quota of its own.
std::vector<host::Path> folders_written_by(const journal::Order& order);

// Looks at, hashes, copies and restores files for one attempt. It deletes nothing but its own copies.
class AttemptFiles {
 public:
  AttemptFiles(Machine& on, journal::Ledger& records, const journal::Order& of, int number)
      : machine(on), ledger(records), order(of), attempt(number) {}

  // The result caches where links lead. Call forget_links() on it when those may have changed.
  [[nodiscard]] CampaignFolders& folders() const;
  [[nodiscard]] host::Path in_work_dir(const std::string& name) const;
  [[nodiscard]] std::optional<journal::FileRecord> look_at(const host::Path& path) const;
  [[nodiscard]] Files matching(const Strings& globs) const;
  [[nodiscard]] bool are_untouched(const Files& files) const;
  // Without those that a job beside this one has sealed or is writing.
  [[nodiscard]] Files without_rivals(Files files) const;
  // Those of `files` that the job has made or changed. An old file that a new link to a folder brings into view is
  // neither.
  [[nodiscard]] Files written_since(Files files, const Files& before) const;
  void hash(Files& files) const;
  // The same, but it throws InvalidOutput for a file that is not whole, or changes meanwhile.
  void hash_whole(Files& files) const;
  // Throws InvalidOutput if a process on this node has one of them open for writing.
  void require_closed(const Files& files) const;
  // When the first attempt that got as far as its script began, by the file system's clock.
  [[nodiscard]] std::int64_t first_start_ns() const;
  // The files that are missing, or are not as recorded.
  [[nodiscard]] Files damaged(const Files& files) const;

  [[nodiscard]] host::Path kept_folder() const { return kept_folder(order.job); }
  [[nodiscard]] host::Path kept_folder(const std::string& job) const;
  void keep_copy(const journal::FileRecord& file, const host::Path& folder) const;
  // With the folders above it that are then empty, which would cost inodes.
  void remove_copies(const host::Path& folder) const;
  // False if the folder has no sound copy.
  [[nodiscard]] bool restore(const journal::FileRecord& file, const host::Path& folder) const;
  // The same from a file that is not one of stint's copies.
  [[nodiscard]] bool restore_from(const journal::FileRecord& file, const host::Path& source) const;
  void quarantine(const std::string& path) const;

  // Throws Stopped if the attempt has been ended.
  void record(const journal::Entry& entry) const;
  void record_start(const journal::Snapshot& before, int claim_entry) const;
  void mark(int of_attempt, journal::Mark mark) const;
  [[nodiscard]] journal::JobRecord job_record() const { return ledger.read(order.job); }

  // Adds a line to the attempt's log.
  void say(const std::string& text) const;

  Machine& machine;
  journal::Ledger& ledger;
  const journal::Order& order;
  const int attempt;

 private:
  // A file of each kind that the jobs before it in its chain have sealed, unless one of those was empty.
  [[nodiscard]] std::map<std::string, host::Path> earlier_files() const;
  [[nodiscard]] bool holds(const host::Path& path, const journal::FileRecord& content) const;

  mutable std::optional<CampaignFolders> folders_;
};

}  // namespace stint::runner
