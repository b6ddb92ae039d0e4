#pragma once

#include "engine/cli/open_run.hpp"
#include "engine/daemon/campaign.hpp"

// What a command must know of, or do to, jobs' files before the daemon applies it.
namespace stint::cli {

// Throws if a restart that the rerun starts from is gone, since earlier jobs would then run again unasked. Warns of
// inputs that are in the archive.
void check_inputs_of_rerun(OpenRun& run, const daemon::Campaign& campaign, const std::vector<graph::JobId>& jobs);

// No runner will come to clear away what their attempts have left, and their descendants must not read it.
void roll_back_before_skip(OpenRun& run, const std::vector<graph::JobId>& jobs);

}  // namespace stint::cli
