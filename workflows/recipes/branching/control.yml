# A control run of three years. Each year leaves a restart.
DEFAULT: {EXPID: control, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:05"}}
EXPERIMENT: {NUMCHUNKS: 3}

JOBS:
  SIM:
    RUNNING: chunk
    DEPENDENCIES: SIM-1
    SCRIPT: echo "the ocean after year %CHUNK%" >restart.%CHUNK%
    SEAL: {RESTARTS: restart.%CHUNK%}
