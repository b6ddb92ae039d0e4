#pragma once

#include "engine/campaign/campaign.hpp"

namespace stint::cli {

// The comment lines of `stint inspect`: what stint does for a job, around its script.
std::string job_notes(const Campaign& campaign, graph::JobId job, workflow::Scope& scope);

}  // namespace stint::cli
