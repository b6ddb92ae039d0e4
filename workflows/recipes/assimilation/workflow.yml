# A cycling ensemble filter. Each month, every member takes the sea surface of the one that came nearest to the
# observation. One member dies in the second month, and the others go on.
DEFAULT: {EXPID: cycle, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:10"}}
EXPERIMENT:
  DATELIST: 20000101
  MEMBERS: m1 m2 m3 m4
  CHUNKSIZEUNIT: month
  NUMCHUNKS: 3
  CALENDAR: noleap

OBSERVED: 287 # Kelvin.
DIES: m3 2

JOBS:
  INIT:
    RUNNING: member
    WORKDIR: "%MEMBER%"
    SCRIPT: |
      ebm init --start %SDATE% --member %MEMBER% --out air.0.nc
      ebm remap --atmosphere air.0.nc --out sea.0.nc --out-sst sst.0.nc --out-flux flux.0.nc
    SEAL: {RESTARTS: "*.0.nc"}

  FORECAST:
    RUNNING: chunk
    DEPENDENCIES: INIT FORECAST-1 ANALYSIS-1
    WORKDIR: "%MEMBER%"
    SCRIPT: |
      [[ "%MEMBER% %CHUNK%" != "%DIES%" ]]
      old=%CHUNK_PREVIOUS% new=%CHUNK% end=%CHUNK_END_DATE% sst=../analysis/sst.%CHUNK_PREVIOUS%.nc
      ((old > 0)) || sst=sst.0.nc
      srun --mpi=pmix ebm atmosphere --until $end --restart air.$old.nc --coupler $sst \
        --out air.$new.nc --history history/air.$new.nc | awk '{ print $4 }' >mean.$new.txt
      srun --mpi=pmix ebm ocean --until $end --restart sea.$old.nc --coupler flux.$old.nc \
        --out sea.$new.nc --history history/sea.$new.nc
      ebm couple --sst $sst --flux flux.$old.nc --atmosphere history/air.$new.nc --ocean history/sea.$new.nc \
        --out-sst sst.$new.nc --out-flux flux.$new.nc
    SEAL:
      RESTARTS: "*.%CHUNK%.nc"
      OUTPUTS: ["history/*.%CHUNK%.nc", "mean.%CHUNK%.txt"]

  ANALYSIS:
    RUNNING: chunk
    SYNCHRONIZE: member
    DEPENDENCIES: {FORECAST: {QUORUM: 75%}}
    WORKDIR: analysis
    SCRIPT: |
      for member in %QUORUM_MEMBERS%; do
        awk -v member=$member '{ print ($1 - %OBSERVED%) ^ 2, member }' ../$member/mean.%CHUNK%.txt
      done | sort -g >errors.%CHUNK%.txt
      read -r _ best <errors.%CHUNK%.txt
      cp ../$best/sst.%CHUNK%.nc .
    SEAL:
      OUTPUTS: ["errors.%CHUNK%.txt", "sst.%CHUNK%.nc"]
