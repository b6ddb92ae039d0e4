#pragma once

#include "engine/daemon/job_table.hpp"

namespace stint::daemon {

// Has the jobs and their descendants run again, and moves what they sealed to quarantine. A job whose files cannot be
// moved fails, and the answer names it.
journal::Answer rerun(JobTable& table, const std::vector<JobId>& jobs, const std::string& why);

}  // namespace stint::daemon
