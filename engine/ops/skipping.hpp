#pragma once

#include "engine/ops/open_run.hpp"

namespace stint::ops {

// Rolls back what the jobs' attempts have left. No runner will do so after a skip, and descendants must not read it.
void roll_back_before_skip(OpenRun& run, const std::vector<graph::JobId>& jobs);

}  // namespace stint::ops
