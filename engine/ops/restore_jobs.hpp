#pragma once

#include "engine/ops/open_run.hpp"
#include "transfer/restore.hpp"

namespace stint::ops {

// An archive of a run directory is not one.
bool is_campaign(const std::string& folder);

// Brings back the sealed files of the jobs that match, where a purge has taken them, and frees jobs that wait for them.
transfer::RestoreReport restore_jobs(const std::string& run_dir, const Strings& patterns,
                                     const std::function<void(const transfer::Progress&)>& on_progress,
                                     const std::function<void(OpenRun&, const journal::Answer&)>& after_retry);

}  // namespace stint::ops
