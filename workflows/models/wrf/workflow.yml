# WRF: a day for each job, with a restart every six hours.
# It has been tried only against imitation.sh, which writes files of the same names as the model. Put the real run
# script in its place, and hold the globs against a day of your own version.
# It needs io_form_restart = 102 for a restart from each rank (with 2, COUNT is 1), and frames_per_outfile = 1.

DEFAULT: {EXPID: wrf, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:10", WORKDIR: "%MEMBER%"}}
PROJECT: {PROJECT_TYPE: local}   # This folder is copied to %PROJDIR%.
LOCAL: {PROJECT_PATH: .}

EXPERIMENT: {DATELIST: 20240101, MEMBERS: control, CHUNKSIZEUNIT: day, NUMCHUNKS: 2}

DAY:
  START: "%CHUNK_START_YEAR%-%CHUNK_START_MONTH%-%CHUNK_START_DAY%_00:00:00"
  END: "%CHUNK_END_YEAR%-%CHUNK_END_MONTH%-%CHUNK_END_DAY%_00:00:00"

JOBS:
  REAL:
    RUNNING: member
    SCRIPT: '"%PROJDIR%/imitation.sh" real'
    SEAL:
      OUTPUTS: [wrfinput_d01, wrfbdy_d01]

  WRF:
    RUNNING: chunk
    DEPENDENCIES: REAL WRF-1
    PROCESSORS: 2
    # For real: write these two times, and restart = .true. unless it is the very start, into namelist.input.
    SCRIPT: '"%PROJDIR%/imitation.sh" wrf ${STINT_RESUME:-%DAY.START%} %DAY.END% %NUMPROC%'
    SEAL:
      INPUTS: [wrfbdy_d01, "%PROJDIR%/imitation.sh"]   # And wrf.exe.
      RESTARTS: {GLOB: "wrfrst_d01_%DAY.END%_????", COUNT: "%NUMPROC%"}
      OUTPUTS: {GLOB: "wrfout_d01_*", COUNT: 8}
    RECOVERY:
      # With no VERIFY, a set counts as complete once the next one is begun.
      CHECKPOINTS: {GLOB: "wrfrst_d01_<TIME>_????", COUNT: "%NUMPROC%"}
      STALL: 15m
      GRACE: 10m
      WATCH: rsl.*.0000
