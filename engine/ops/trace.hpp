#pragma once

#include "base/json.hpp"
#include "engine/ops/open_run.hpp"

namespace stint::ops {

// How a file was made, going by its bytes, or by its path if it is not here. Throws if no job has sealed it.
Json trace(OpenRun& run, const std::string& file);
std::string trace_text(const Json& trace);

}  // namespace stint::ops
