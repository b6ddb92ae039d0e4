#pragma once

#include "engine/campaign/campaign.hpp"
#include "engine/workflow/settings/decisions.hpp"

namespace stint {

// The job of another campaign that one of this campaign branches from, with the digest of its seal once it has one.
// Throws a UserError if it never can, or has sealed no restart.
journal::Branch look_up_branch(const Campaign& campaign, const workflow::Branch& branch);

}  // namespace stint
