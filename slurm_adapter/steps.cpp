#include "slurm_adapter/steps.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/machine.hpp"

namespace stint::slurm {

host::Command for_part_of_job(const Part& part) {
  // From 23.11, srun dies if SLURM_TRES_PER_TASK and SLURM_CPUS_PER_TASK disagree.
  host::Command command{.drop = {"SLURM_NTASKS_PER_NODE=", "SLURM_TASKS_PER_NODE=", "SLURM_TRES_PER_TASK=cpu"}};
  const auto set = [&](std::initializer_list<const char*> names, const auto& value) {
    for (const char* name : names) command.set.push_back(fmt::format("{}={}", name, value));
  };
  set({"SLURM_NTASKS", "SLURM_NPROCS"}, part.tasks);
  set({"SLURM_CPUS_PER_TASK"}, part.threads);
  if (part.tasks_per_node > 0) set({"SLURM_NTASKS_PER_NODE"}, part.tasks_per_node);
  // A step would take all that the job has on a node. With 0, it may use that and leaves it to others too.
  if (!host::environment_value("SLURM_MEM_PER_NODE").empty()) set({"SLURM_MEM_PER_NODE"}, 0);
  if (part.nodes > 0) {
    set({"SLURM_JOB_NUM_NODES", "SLURM_NNODES"}, part.nodes);
    return command;
  }
  // With a fixed number of nodes, a step could wait although enough cores are free.
  const auto fewest_for_tasks =
      part.tasks_per_node > 0 ? (part.tasks + part.tasks_per_node - 1) / part.tasks_per_node : 0;
  const auto most = std::min(part.most_nodes, part.tasks);
  set({"SLURM_JOB_NUM_NODES", "SLURM_NNODES"}, fewest_for_tasks > 0 ? std::to_string(fewest_for_tasks)
                                               : most > 1           ? fmt::format("1-{}", most)
                                                                    : "1");
  set({"SLURM_EXACT"}, 1);
  set({"SRUN_CPUS_PER_TASK"}, part.threads);
  return command;
}

}  // namespace stint::slurm
