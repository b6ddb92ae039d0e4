# CESM: monthly runs from year 1, each followed by the short-term archiver.
# It has been tried only against imitation.sh, which writes files of the same names as the model. Put the real run
# script in its place, and hold the globs against a month of your own version.

DEFAULT: {EXPID: b1850, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:10", WORKDIR: "%MEMBER%"}}
PROJECT: {PROJECT_TYPE: local}   # This folder is copied to %PROJDIR%.
LOCAL: {PROJECT_PATH: .}

EXPERIMENT: {DATELIST: "00011001", MEMBERS: "001", CHUNKSIZEUNIT: month, NUMCHUNKS: 5, CALENDAR: noleap}

CASE:
  START: "%CHUNK_START_YEAR:04%-%CHUNK_START_MONTH:02%"
  END: "%CHUNK_END_YEAR:04%-%CHUNK_END_MONTH:02%"

JOBS:
  RUN:
    RUNNING: chunk
    DEPENDENCIES: RUN-1 ST_ARCHIVE-1
    SCRIPT: '"%PROJDIR%/imitation.sh" run %CASE.START% %CASE.END%'
    SEAL:
      INPUTS: "%PROJDIR%/imitation.sh"   # cesm.exe belongs here.
      RESTARTS: {GLOB: "run/*.r.%CASE.END%-01-00000.nc", COUNT: 3}   # One for each component.
      OUTPUTS:
        - run/*.h0.%CASE.START%.nc
        - {GLOB: "run/*.h2.%CHUNK_START_YEAR:04%.nc", OPTIONAL: true}   # Only December writes the yearly mean.
      STATE:
        - run/rpointer.*
        - run/*.h1.*.nc                  # Daily history, which each month opens again and adds to.
      # Each file says when it was made. For real NetCDF: ncdump "$1" | grep -v -e :history -e _written
      FINGERPRINT: grep -v '^created' "$1"
    RECOVERY:
      # The case's own settings lie outside the run folder. For real: ./xmlchange CONTINUE_RUN=...
      ROLLBACK: '"%PROJDIR%/imitation.sh" continue $(($1 > 1))'
      STALL: 20m
      WATCH: run/*.log.*

  ST_ARCHIVE:
    RUNNING: chunk
    DEPENDENCIES: RUN
    SCRIPT: '"%PROJDIR%/imitation.sh" archive %CASE.START% %CASE.END%'
    SEAL:
      CONSUMES: ["run/*.h[012].*.nc", "run/*.r.%CASE.START%-01-00000.nc"]
      OUTPUTS: archive/                  # Only what is new in it is sealed.
