#pragma once

#include "engine/daemon/campaign/campaign.hpp"

namespace stint::cli {

// The comment lines of `stint inspect`: what stint does for a job, around its script.
std::string job_notes(const daemon::Campaign& campaign, graph::JobId job, workflow::Scope& scope);

}  // namespace stint::cli
