#pragma once

#include <map>

#include "engine/daemon/engine.hpp"

namespace stint::daemon {

// Keeps users' commands from waiting behind a slow call to this machine's Slurm. A command that has been applied gets
// its answer at once. For one that has not, the call is ended, which the engine takes as it would a time-out.
class GivingWay {
 public:
  // For the length of one step. `steps_waited` must outlast the steps.
  GivingWay(Engine& engine, const journal::Layout& layout, std::map<std::string, int>& steps_waited);
  GivingWay(const GivingWay&) = delete;
  GivingWay& operator=(const GivingWay&) = delete;
  ~GivingWay();
};

}  // namespace stint::daemon
