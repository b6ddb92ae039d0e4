# A spin-up of unknown length: each member runs until its sea's temperature drifts by less than DRIFT in a year.
DEFAULT: {EXPID: spin, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:10", WORKDIR: "%MEMBER%"}}
EXPERIMENT:
  DATELIST: 18500101
  MEMBERS: fc0 fc1
  CHUNKSIZEUNIT: year
  NUMCHUNKS: 100 # At most.
  CALENDAR: noleap

DRIFT: 0.22 # Kelvin.

JOBS:
  INIT:
    RUNNING: member
    SCRIPT: |
      ebm init --start %SDATE% --member %MEMBER% --out air.0.nc
      ebm remap --atmosphere air.0.nc --out sea.0.nc --out-sst sst.0.nc --out-flux flux.0.nc
    SEAL: {RESTARTS: "*.0.nc"}

  SIM:
    RUNNING: chunk
    DEPENDENCIES: INIT SIM-1
    SCRIPT: |
      old=%CHUNK_PREVIOUS% new=%CHUNK% end=%CHUNK_END_DATE%
      srun --mpi=pmix ebm atmosphere --until $end --restart air.$old.nc --coupler sst.$old.nc \
        --out air.$new.nc --history history/air.$new.nc
      srun --mpi=pmix ebm ocean --until $end --restart sea.$old.nc --coupler flux.$old.nc \
        --out sea.$new.nc --history history/sea.$new.nc | awk '{ sum += $4 } END { print sum / NR }' >mean.$new.txt
      ebm couple --sst sst.$old.nc --flux flux.$old.nc --atmosphere history/air.$new.nc --ocean history/sea.$new.nc \
        --out-sst sst.$new.nc --out-flux flux.$new.nc
    SEAL:
      RESTARTS: "*.%CHUNK%.nc"
      OUTPUTS: ["history/*.%CHUNK%.nc", "mean.%CHUNK%.txt"]
    UNTIL: |
      ((%CHUNK% > 4)) || exit 1 # The sea has yet to feel the air.
      paste mean.%CHUNK_PREVIOUS%.txt mean.%CHUNK%.txt | awk '{ exit ($2 - $1) ^ 2 >= %DRIFT% ^ 2 }'

  REPORT:
    RUNNING: member
    DEPENDENCIES: SIM
    SCRIPT: echo "settled in year %LAST_CHUNK%, on %LAST_CHUNK_END_DATE%, at $(cat mean.%LAST_CHUNK%.txt) K" >report.txt
    SEAL: {OUTPUTS: report.txt}
