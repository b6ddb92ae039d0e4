#pragma once

#include "base/text.hpp"
#include "engine/journal/layout.hpp"

// The user's campaigns, noted in the home folder that all login nodes share.
namespace stint::ops {

// It does not fail: a campaign must run though the home folder is full.
void register_campaign(const journal::Layout& layout);
// False until a first campaign is registered, and for a user with no home folder.
bool has_registry();
bool is_registered(const journal::Layout& layout);
Strings registered_campaigns();

}  // namespace stint::ops
