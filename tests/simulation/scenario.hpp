#pragma once

#include "tests/simulation/world.hpp"

namespace stint::simulation {

struct Result {
  std::string violation;  // Empty if every invariant held.
  std::map<Fault, int> faults;
};

// One campaign from its start to its end: the real engine and runner, on a modelled Slurm and file system.
Result run_scenario(std::uint64_t seed, Broken broken, bool is_traced);

}  // namespace stint::simulation
