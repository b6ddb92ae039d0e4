#pragma once

#include "engine/ops/open_run.hpp"

namespace stint::ops {

// The request that takes the named files, as they are now, into the records that list them. It reads those files, and
// changes nothing. Throws if no record lists one.
journal::Request plan_acceptance(OpenRun& run, const Campaign& campaign, const Strings& names, std::string why);

}  // namespace stint::ops
