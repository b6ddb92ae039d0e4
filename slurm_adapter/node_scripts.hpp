#pragma once

#include <string_view>

// Pieces of bash that run inside a job.
namespace stint::slurm {

// Defines `on_nodes all|own CODE ARGUMENTS...`, which runs the code once on each of the job's nodes, or on this one. If
// it fails on any, it is run here alone, and $is_partial is set.
inline constexpr std::string_view kOnNodes = R"sh(is_partial=
on_each_of() (
  count=$(scontrol show hostnames "$1" | wc -l) && shift
  unset "${!SLURM_NTASKS@}" "${!SLURM_NPROCS@}" SLURM_{TASK_PROLOG,CPU_BIND,DISTRIBUTION,EXACT,TRES_PER_TASK} SRUN_CPUS_PER_TASK
  srun --overlap --nodes="$count" --ntasks="$count" --ntasks-per-node=1 --mpi=none --kill-on-bad-exit=0 \
    --immediate=30 --chdir=/ "$@"
)
on_this_alone() { is_partial=yes && bash -c "$@"; }
on_nodes() {
  local reach=$1 group nodes && shift
  if [[ $reach == all && ${SLURM_HET_SIZE:-} ]]; then
    for ((group = 0; group < SLURM_HET_SIZE; group++)); do
      nodes=SLURM_JOB_NODELIST_HET_GROUP_$group
      on_each_of "${!nodes}" --het-group=$group bash -c "$@" || on_this_alone "$@" || return
    done
  elif [[ $reach == all && ${SLURM_JOB_NODELIST:-} == *[,\[]* ]]; then
    on_each_of "$SLURM_JOB_NODELIST" bash -c "$@" || on_this_alone "$@"
  else
    bash -c "$@"
  fi
}
)sh";

// For a task prolog.
// In a step across all components of a heterogeneous job, SLURM_CPUS_PER_TASK is that of the last.
inline constexpr std::string_view kThreadsByRank = R"sh(threads=${SLURM_CPUS_PER_TASK:-1} world=0
for ((group = 0; group < ${SLURM_HET_SIZE:-0}; group++)); do
  ranks=SLURM_NTASKS_HET_GROUP_$group cpus=SLURM_CPUS_PER_TASK_HET_GROUP_$group
  ((SLURM_PROCID < world)) || in_world=${!cpus:-1}
  ((world += ${!ranks:-1}))
done
((SLURM_NTASKS != world)) || threads=$in_world
echo "export OMP_NUM_THREADS=$threads"
)sh";

}  // namespace stint::slurm
