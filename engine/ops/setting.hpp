#pragma once

#include "engine/ops/open_run.hpp"

namespace stint::ops {

// The campaign with these KEY=VALUE for those jobs, and without their earlier values of `unsets`. Throws, with the
// remedy, if a key would change nothing, or must not change.
std::unique_ptr<Campaign> with_settings(OpenRun& run, const std::vector<graph::JobId>& jobs, const Strings& values,
                                        const Strings& unsets, const std::string& why);

}  // namespace stint::ops
