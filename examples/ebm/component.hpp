#pragma once

#include <string>

#include "physics.hpp"
#include "world.hpp"

namespace ebm {

struct RunOptions {
  std::string restart;
  std::string coupler;
  std::string until;
  std::string out;
  std::string history;
  std::string out_coupler;  // Set if the other component runs in the same MPI world.
  int steps_per_day = kAtmosphereStepsPerDay;
  double pace = 0;
  bool hang_in_restart = false;
};

// Runs under MPI. On SIGUSR1 it stops at the end of the month, writes its files and exits 0, as many models do.
// Started from such a restart, it adds to the history that it wrote then.
void run_component(Component component, const RunOptions& options);

}  // namespace ebm
