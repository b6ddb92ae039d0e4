#pragma once

#include "engine/ops/certify/trial_folders.hpp"

namespace stint::ops {

// What one run of a trial has written. All paths are real ones.
struct TrialRun {
  struct Job {
    std::string name;
    JobId id = 0;
    std::map<std::string, journal::FileRecord> sealed;
    std::set<std::string> written;  // Sealed or not, by any of its attempts.
    std::set<std::string> unseen;   // Of those, the ones that only their times have given to it.
    std::string blind;
  };
  std::vector<Job> jobs;
  std::map<std::string, std::string> hashes;      // Of what was changed at its end. Empty for a file that is gone.
  host::Path copies;                              // Those files lie below this, under their whole paths.
  std::map<std::string, std::int64_t> elsewhere;  // Files outside the campaign's folders, with their sizes.
  Strings strangers;                              // Somebody else has written these meanwhile, and they stay.
  int kills = 0;
  std::string failed_job;
  std::string failure;
  bool was_interrupted = false;

  [[nodiscard]] host::Path copy_of(const std::string& path) const { return copies / host::Path(path).relative_path(); }
};

// Runs the plan's jobs from the start, waits for them, and puts the folders back.
TrialRun run_trial(workflow::Source source, const TrialPlan& plan, const TrialFolders& folders, const std::string& name,
                   const std::function<void(const std::string&)>& say);

}  // namespace stint::ops
