#pragma once

#include "engine/journal/layout.hpp"

namespace stint::ops {

enum class Upgrading {
  if_idle,  // For a command that only looks, and must not disturb the slots of an older stint.
  now       // It keeps those slots from starting jobs, and waits for the attempts that are running.
};

// Brings a run directory up to date with what has happened to it: a purge, a move, or a new release of stint. It does
// nothing to another folder, to a copy whose original exists, or to one that the user may not write.
void reopen(const std::filesystem::path& folder, Upgrading upgrading);

}  // namespace stint::ops
