# Decadal hindcasts with the example model, examples/ebm. For each start date and member:
#
#   INIT -> REMAP -> ATM + OCE -> COUPLE -> POST -> STORE
#                     ^-- next chunk --'
DEFAULT:
  EXPID: decadal
  HPCARCH: cluster

PLATFORMS:
  cluster:
    TYPE: slurm
    PARTITION: compute
    WALLCLOCK: "00:10"
    WORKDIR: "%SDATE%/%MEMBER%"

EXPERIMENT:
  DATELIST: 19601101 19651101
  MEMBERS: fc0 fc1
  CHUNKSIZEUNIT: month
  CHUNKSIZE: 4 # The model takes up to 12.
  NUMCHUNKS: 3
  CALENDAR: noleap

MODEL:
  BIN: ebm # On PATH, or its whole path.
  OPTIONS: ""
  HANG_IN: "" # The job whose first attempt hangs while it writes its restart, to show a recovery.
  ARCHIVE: "%ROOTDIR%/archive"

JOBS:
  INIT:
    RUNNING: member
    SCRIPT: '"%MODEL.BIN%" init --start %SDATE% --member %MEMBER% --out restart/atmosphere_%SDATE%.nc'
    SEAL:
      RESTARTS: restart/atmosphere_%SDATE%.nc

  REMAP:
    RUNNING: member
    DEPENDENCIES: INIT
    FILE: templates/remap.sh
    SEAL:
      RESTARTS: [restart/ocean_%SDATE%.nc, "coupler/*_%SDATE%.nc"]

  ATM: &component
    RUNNING: chunk
    DEPENDENCIES: INIT REMAP COUPLE-1
    FILE: templates/component.sh
    COMPONENT: atmosphere
    NODES: 2
    TASKS: 1
    SEAL:
      RESTARTS: restart/%CURRENT_COMPONENT%_%CHUNK_END_DATE%.nc
      OUTPUTS: history/%CURRENT_COMPONENT%_%CHUNK_START_DATE%.nc

  OCE:
    <<: *component
    COMPONENT: ocean
    NODES: 1
    THREADS: 2

  COUPLE:
    RUNNING: chunk
    DEPENDENCIES: ATM OCE
    FILE: templates/couple.sh
    SEAL:
      RESTARTS: coupler/*_%CHUNK_END_DATE%.nc

  POST:
    RUNNING: chunk
    DEPENDENCIES: ATM OCE COUPLE
    FILE: templates/post.sh
    SEAL:
      OUTPUTS: cmip/*_%CHUNK_START_YEAR%%CHUNK_START_MONTH%-*.nc

  STORE:
    RUNNING: member
    DEPENDENCIES: POST
    PARTITION: dtn
    ARCHIVE:
      FROM: .
      TO: "%MODEL.ARCHIVE%/%SDATE%/%MEMBER%"
      PURGE: true
