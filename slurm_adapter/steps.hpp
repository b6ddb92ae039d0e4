#pragma once

#include <cstdint>

#include "host/command.hpp"

// The variables by which srun learns what a step should be, where the user's script gives it no options.
namespace stint::slurm {

struct Part {
  std::int64_t nodes = 0;  // 0 if it counts in tasks.
  std::int64_t tasks = 1;
  std::int64_t tasks_per_node = 0;
  std::int64_t threads = 1;
  std::int64_t most_nodes = 1;  // For one that counts in tasks.
};

// A Command with no argv, whose environment makes a plain `srun` take only that part of the job.
host::Command for_part_of_job(const Part& part);

}  // namespace stint::slurm
