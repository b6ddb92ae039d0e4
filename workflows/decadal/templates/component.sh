#!/bin/bash
# One chunk of the atmosphere or of the ocean.
ebm="%MODEL.BIN%"
component=%CURRENT_COMPONENT%
start=%CHUNK_START_DATE%
end=%CHUNK_END_DATE%
from=restart/${component}_$start.nc
restart=restart/${component}_$end.nc
history=history/${component}_$start.nc

# After an early stop, stint has kept the restart that was written then.
if [[ -n $STINT_RESUME ]]; then from=$restart; fi

read -ra options <<<"%MODEL.OPTIONS%"
this_attempt="%JOBNAME%/%FAIL_COUNT%"
if [[ $this_attempt == "%DEFAULT.EXPID%_%MODEL.HANG_IN%/0" ]]; then options+=(--hang-in-restart); fi

export OMP_NUM_THREADS=%THREADS% OMP_WAIT_POLICY=passive
srun --mpi=pmix --cpus-per-task=%THREADS% "$ebm" $component "${options[@]}" --until $end \
  --restart $from --coupler coupler/${component}_$start.nc --out $restart --history $history

# With RECOVERY.WARN, the model stops early before the wall time, and exits 0 either way.
if [[ $("$ebm" date --restart $restart) == "$end" ]]; then
  stint_finished
else
  stint_checkpoint $restart $history
fi
