#pragma once

#include "engine/daemon/job_table.hpp"

namespace stint::daemon {

// Whether each sealed file is where the records say, with its size. If one is not, a notice names it and its remedies.
bool passes_end_check(JobTable& table);

}  // namespace stint::daemon
