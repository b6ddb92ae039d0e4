#!/bin/bash
# One chunk of both components. The colon puts them in one MPI world.
start=%CHUNK_START_DATE%
end=%CHUNK_END_DATE%

arguments=()
add_component() {
  local group=$1 name=$2 threads=$3
  arguments+=(--het-group="$group" --cpus-per-task="$threads"
    env OMP_NUM_THREADS="$threads" OMP_WAIT_POLICY=passive "%MODEL.BIN%" "$name" --until "$end"
    --restart "restart/${name}_$start.nc" --out "restart/${name}_$end.nc"
    --coupler "coupler/${name}_$start.nc" --out-coupler "coupler/${name}_$end.nc"
    --history "history/${name}_$start.nc")
}

add_component 0 atmosphere %THREADS_0%
arguments+=(:)
add_component 1 ocean %THREADS_1%
srun --mpi=pmix --kill-on-bad-exit=1 "${arguments[@]}"
