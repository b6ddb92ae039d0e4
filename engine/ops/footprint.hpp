#pragma once

#include <functional>
#include <set>

#include "engine/campaign/campaign.hpp"

namespace stint::ops {

// The files that a campaign writes or purges, as globs with their folders' links resolved. Those on another machine
// start with /HOST:. It takes each chunk of a section's first member, and the first of every other member.
struct Footprint {
  std::set<std::string> globs;
  std::set<std::string> carried;  // Of those, the ones whose files go from one job to the next.

  // One of its globs that can match a file of the other's.
  [[nodiscard]] std::optional<std::string> meeting(const Footprint& other) const;
  // Whether one of its globs can match a file below the folder.
  [[nodiscard]] bool reaches(const std::string& folder) const;
};

// Of the sections that work in a folder which `is_wanted`.
Footprint footprint_of(const Campaign& campaign, const std::function<bool(const std::string&)>& is_wanted);

}  // namespace stint::ops
