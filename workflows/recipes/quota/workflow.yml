# 2.3 MiB of output on a scratch that may hold 1 MiB. Each chunk is archived and purged while the others run.
CONFIG: {DISK_BUDGET: 1M}
DEFAULT: {EXPID: quota, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:05"}}
EXPERIMENT: {MEMBERS: a b c, NUMCHUNKS: 4}

TAPE: /path/to/tape

JOBS:
  SIM:
    RUNNING: chunk
    DEPENDENCIES: SIM-1
    WORKDIR: "%MEMBER%"
    SCRIPT: seq %CHUNK% 35000 >%CHUNK%.out
    SEAL: {OUTPUTS: "%CHUNK%.out"}

  STORE:
    RUNNING: chunk
    DEPENDENCIES: SIM
    ARCHIVE: {FROM: "%MEMBER%", TO: "%TAPE%/%MEMBER%", SEALED: SIM, PURGE: true}
