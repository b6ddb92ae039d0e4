#pragma once

#include "engine/ops/certify/trial_plan.hpp"
#include "engine/runner/tracking/write_log.hpp"

namespace stint::ops {

// The folders in which a trial's jobs work. It copies what they hold, and puts that back after each run.
class TrialFolders {
 public:
  // Changes nothing on disk.
  TrialFolders(const Campaign& campaign, const TrialPlan& plan);

  [[nodiscard]] std::int64_t bytes() const;
  // Those outside the trial's own.
  [[nodiscard]] Strings foreign_roots() const;
  [[nodiscard]] bool had(const std::string& real) const { return found_.contains(real); }
  void copy() const;

  // The files, links and folders that are new, changed or gone, as real paths.
  [[nodiscard]] Strings changes() const;
  // Whether stint itself writes there.
  [[nodiscard]] static bool is_stints(const std::string& real) { return contains(real + "/", "/.stint/"); }
  // Moves what is at these paths below `to`, and puts back what was there.
  void put_back(const Strings& paths, const host::Path& to) const;
  static void put_back(const std::string& path, const runner::Inode& was, const host::Path& copy);
  // Removes the empty folders that were made for the roots, and for the marks of the campaign.
  void remove_new_roots() const;

  const host::Path store;  // In the trial's run directory.

 private:
  [[nodiscard]] std::map<std::string, runner::Inode> list() const;

  host::Path run_dir_;
  std::set<host::Path> roots_;
  std::set<host::Path> new_folders_;
  std::map<std::string, runner::Inode> found_;
};

}  // namespace stint::ops
