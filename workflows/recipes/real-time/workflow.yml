# A forecast from each month's observations. It starts three hours into the month at the earliest, and once their file
# is complete. Until then it holds no nodes. Dates that have passed are caught up on.
DEFAULT: {EXPID: daily, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:10", WORKDIR: "%SDATE%"}}
EXPERIMENT:
  DATELIST: {FROM: 20200101, TO: 20200301, EVERY: 1 month} # Four a day would be EVERY: 6h.
  CHUNKSIZEUNIT: month
  NUMCHUNKS: 1

INBOX: "%ROOTDIR%/observations"

JOBS:
  FORECAST:
    RUNNING: chunk
    WAIT_FOR:
      TIME: "%CHUNK_START_DATE% + 3h"
      FILE: "%INBOX%/%CHUNK_START_DATE%.nc"
      TIMEOUT: 6h
    SCRIPT: |
      start="%INBOX%/%CHUNK_START_DATE%.nc"
      ebm remap --atmosphere "$start" --out sea.nc --out-sst sst.nc --out-flux flux.nc
      srun --mpi=pmix ebm atmosphere --until %CHUNK_END_DATE% --restart "$start" --coupler sst.nc \
        --out end.nc --history forecast.nc
    SEAL: auto

  # It stands in for the service that delivers the observations. No job depends on it.
  DELIVER:
    RUNNING: date
    SCRIPT: ebm init --start %SDATE% --member observed --out "%INBOX%/%SDATE%.nc"
    SEAL: {OUTPUTS: "%INBOX%/%SDATE%.nc"}
