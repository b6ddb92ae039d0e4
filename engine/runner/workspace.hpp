#pragma once

#include <map>
#include <set>

#include "engine/records/ledger.hpp"
#include "engine/runner/site.hpp"

namespace stint::runner {

// A job's output is missing or not whole.
class InvalidOutput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Files = std::vector<records::FileRecord>;

// The files of one job, as one attempt finds and leaves them. It deletes nothing but its own copies.
class Workspace {
 public:
  Workspace(Site& site, records::Ledger& ledger, const records::Order& order, int attempt)
      : site_(site), ledger_(ledger), order_(order), attempt_(attempt) {}

  // What the job's globs match now.
  Files declared_files();
  [[nodiscard]] Strings globs() const;
  // The declared files that are new or changed since `before`. Throws InvalidOutput unless each glob has one.
  Files made_since(const Files& before);
  [[nodiscard]] bool are_untouched(const Files& files) const;
  // Throws InvalidOutput for a file that is not whole, or changes meanwhile.
  void hash(Files& files);

  // Puts back the files of an earlier attempt's checkpoint, which the next two then leave alone.
  // Nothing if there is none that holds.
  std::optional<records::Checkpoint> resume(const std::vector<records::SealRef>& parents);
  // Moves what earlier attempts left to quarantine, holds the inputs against their seals, and restores what it can.
  // Returns the inputs that are still wrong.
  std::vector<records::BadInput> prepare(const records::History& history);
  // The declared files, less the checkpoint's: those count as this attempt's own. It copies those that the
  // job may overwrite, and gives their hashes.
  Files files_before();

  void add_checkpoint(const Strings& paths);
  void drop_expired_copies();

  // Adds a line to the attempt's log.
  void say(const std::string& text);

 private:
  [[nodiscard]] host::Path kept_folder(const std::string& job) const;
  [[nodiscard]] std::optional<records::FileRecord> look_at(const host::Path& path) const;
  Files matching_any(const Strings& globs);
  Files matching(const std::string& pattern, bool is_restart);
  void roll_back(const records::History& history, const Files& intact_inputs);
  Files guarded_inputs(std::map<std::string, records::BadInput>& sealed_by);
  // The files that are missing, or whose content is not as recorded.
  Files damaged(const Files& files);
  bool restore(const records::FileRecord& file, const host::Path& folder);
  void keep_copy(const records::FileRecord& file, const host::Path& folder);
  void quarantine(const std::string& path);

  Site& site_;
  records::Ledger& ledger_;
  const records::Order& order_;
  int attempt_;
  std::set<std::string> resumed_;
  Files inputs_;
};

}  // namespace stint::runner
