# EC-Earth4: OpenIFS and NEMO, coupled by OASIS, in yearly legs.
# It has been tried only against imitation.sh, which writes files of the same names as the model. Put the real run
# script in its place, and hold the globs against a leg of your own version.

DEFAULT: {EXPID: ece4, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:10", WORKDIR: "%MEMBER%"}}
PROJECT: {PROJECT_TYPE: local}   # This folder is copied to %PROJDIR%.
LOCAL: {PROJECT_PATH: .}

EXPERIMENT: {DATELIST: 19900101, MEMBERS: fc0, CHUNKSIZEUNIT: year, NUMCHUNKS: 5}

MODEL: {OIFS_RANKS: 2, NEMO_RANKS: 4}

JOBS:
  SETUP:
    RUNNING: member
    SCRIPT: |
      rm -f rcf      # OpenIFS would go on from whichever run left it.
      "%PROJDIR%/imitation.sh" setup
    SEAL:
      RESTARTS: [rstas.nc, rstos.nc]

  LEG:
    RUNNING: chunk
    DEPENDENCIES: SETUP LEG-1
    SCRIPT: '"%PROJDIR%/imitation.sh" leg %CHUNK% %CHUNK_START_YEAR% %MODEL.OIFS_RANKS% %MODEL.NEMO_RANKS%'
    SEAL:
      INPUTS: "%PROJDIR%/imitation.sh"   # The executables, grids and forcing belong here.
      RESTARTS:                          # Leg 6 fills restart/007/. The files are named by time step.
        - {GLOB: "restart/%CHUNK_NEXT:03%/*_restart_[0-9]*.nc", COUNT: "%MODEL.NEMO_RANKS%"}
        - {GLOB: "restart/%CHUNK_NEXT:03%/srf*", COUNT: "%MODEL.OIFS_RANKS%"}
        - restart/%CHUNK_NEXT:03%/
      STATE:
        - rstas.nc                       # OASIS overwrites these, and their names have no date.
        - rstos.nc
        - rcf
        - leginfo.yml
        - restart_????.nc                # Links into restart/.
        - srf*
        - ece4_*_restart_*.nc            # A leg that is cut short leaves them here.
      OUTPUTS: output/*/*_%CHUNK_START_YEAR%.nc
      RETAIN: {LAST: 2, EVERY: 10}
    RECOVERY:
      STALL: 20m
      GRACE: 30m                         # Reading the grids and weights takes long.
      WATCH: [ocean.output, NODE.001_01]

  CMOR:
    RUNNING: chunk
    DEPENDENCIES: LEG
    SCRIPT: '"%PROJDIR%/imitation.sh" cmor %CHUNK_START_YEAR%'
    SEAL:
      CONSUMES: output/*/*_%CHUNK_START_YEAR%.nc   # It deletes them.
      OUTPUTS: cmor/*_%CHUNK_START_YEAR%.nc
