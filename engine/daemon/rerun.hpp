#pragma once

#include "engine/daemon/repair.hpp"

namespace stint::daemon {

// Gives a job its whole budget again. The caller refreshes it.
void forgive(Books& books, Repairer& repairer, JobId job);

// Has the jobs and their descendants run again, and moves what they sealed to quarantine. Returns how many had begun.
std::int64_t rerun(Books& books, Repairer& repairer, const std::vector<JobId>& jobs, const std::string& why);

}  // namespace stint::daemon
