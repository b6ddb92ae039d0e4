#pragma once

#include "engine/ops/open_run.hpp"

namespace stint::ops {

// No runner will come to clear away what their attempts have left, and their descendants must not read it.
void roll_back_before_skip(OpenRun& run, const std::vector<graph::JobId>& jobs);

}  // namespace stint::ops
