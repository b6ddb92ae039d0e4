#pragma once

#include "engine/ops/certify/trial_run.hpp"
#include "engine/ops/comparing.hpp"

namespace stint::ops {

struct TrialComparison {
  std::optional<Parting> first;        // In more than a time stamp.
  std::optional<Parting> first_stamp;  // In nothing else.
  std::set<std::string> logs;          // They differ too, which does not count, since no glob names them.
};

TrialComparison compare_trials(const TrialRun& one, const TrialRun& other);

// A file outside the campaign's folders that has grown more in the run with kills than in the calm one before it.
std::optional<std::string> grown_elsewhere(const TrialRun& first, const TrialRun& second, const TrialRun& killed);

// What a section writes that its SEAL leaves out, and a SEAL that would do.
struct Advice {
  std::string section;
  Strings undeclared;
  std::string blind;
  std::string seal;  // Empty if the present one does.
};
std::vector<Advice> advise(const Campaign& campaign, const TrialFolders& folders, const TrialRun& run,
                           const std::set<std::string>& logs);

// From the job's WORKDIR, if it lies there.
std::string name_in_work_dir(const Campaign& campaign, JobId job, const std::string& real);

}  // namespace stint::ops
