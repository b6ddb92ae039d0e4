#pragma once

#include "engine/remote/link.hpp"

namespace stint::remote {

// For sh on the cluster: it puts the runner in place, holds it against its hash, and starts it. If it wants the
// runner's bytes, it says so.
std::string start_script(const LinkOptions& options);

// The message for a step of that script that has failed.
std::string start_failure(const LinkOptions& options, const std::string& step, const std::string& output);

}  // namespace stint::remote
