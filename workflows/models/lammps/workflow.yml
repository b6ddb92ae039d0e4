# LAMMPS in chunks: a Lennard-Jones melt, 100 steps at a time. It runs as it is with Debian's lammps.

DEFAULT: {EXPID: melt, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:10", WORKDIR: "%MEMBER%"}}
PROJECT: {PROJECT_TYPE: local}   # This folder is copied to %PROJDIR%.
LOCAL: {PROJECT_PATH: .}

EXPERIMENT:
  MEMBERS: 101 202               # The seeds of the initial velocities.
  NUMCHUNKS: 5

JOBS:
  MD:
    RUNNING: chunk
    DEPENDENCIES: MD-1
    PROCESSORS: 2
    SCRIPT: |
      mkdir -p restart/%CHUNK:03%
      srun lmp -in "%PROJDIR%/melt.in" -screen none -var seed %MEMBER% -var chunk %CHUNK% \
        -var from restart/%CHUNK_PREVIOUS:03% -var to restart/%CHUNK:03%
    SEAL:
      INPUTS: "%PROJDIR%/melt.in"
      RESTARTS: restart/%CHUNK:03%/    # A file for each rank, and one for all.
      STATE: melt.dump                 # Every chunk adds to it.
      RETAIN: {LAST: 2, EVERY: 10}
    RECOVERY:
      STALL: 5m
      WATCH: log.lammps
