# An ensemble: each member runs its chunks in order, and each chunk starts from the restart of the one before.
# Put your model in templates/, and then:
#   stint check .              finds mistakes, and says what the campaign can cost
#   stint run . --detach       starts it
#   stint status ensemble-run  shows how it goes
#   stint reload ensemble-run  applies later edits

DEFAULT:
  EXPID: ensemble        # The campaign's name.
  HPCARCH: cluster       # The platform of every job that names none.

EXPERIMENT:
  DATELIST: 20000101     # Start dates.
  MEMBERS: fc[0-1]       # fc0 and fc1.
  CHUNKSIZEUNIT: year
  CHUNKSIZE: 1           # What one job simulates.
  NUMCHUNKS: 3

CONFIG:
  RETRIALS: 1            # Further attempts after a failure. Timeouts and node faults have budgets of their own.
  # BUDGET: 50000        # Core-hours. Nothing is submitted that could pass it.

# MAIL: {NOTIFICATIONS: true, TO: you@example.org}   # Failures, and the end of the campaign.

PLATFORMS:
  cluster:
    TYPE: slurm          # slurm, or ps for processes on this machine.
    TOTALJOBS: 20        # Most jobs in the queue at once. `stint doctor` says what your site allows.
    # PROJECT: my-account
    # PARTITION: compute
    # SCRATCH_DIR: /scratch   # Jobs then work in SCRATCH_DIR/PROJECT/USER/EXPID, not in the run directory.

JOBS:
  INI:
    RUNNING: member      # One job for each date and member.
    FILE: templates/ini.sh
    WALLCLOCK: "00:05"   # Hours and minutes.
    SEAL:
      RESTARTS: "%SDATE%/%MEMBER%/restart_0.txt"

  SIM:
    RUNNING: chunk       # One job for each date, member and chunk.
    DEPENDENCIES: INI SIM-1   # SIM-1 is the chunk before.
    FILE: templates/sim.sh
    WALLCLOCK: "00:05"
    PROCESSORS: 1        # MPI ranks.
    SEAL:                # What the job writes. stint hashes it, guards it, and rolls it back after a timeout.
      RESTARTS: "%SDATE%/%MEMBER%/restart_%CHUNK%.txt"
      OUTPUTS: "%SDATE%/%MEMBER%/output_%CHUNK%.txt"
    # RECOVERY: {STALL: 20m, WALLCLOCK_GROWTH: 1.25}

  POST:
    RUNNING: chunk
    DEPENDENCIES: SIM
    FILE: templates/post.sh
    WALLCLOCK: "00:05"
    SEAL:
      OUTPUTS: "%SDATE%/%MEMBER%/mean_%CHUNK%.txt"

  # STORE:               # Copies each member to long-term storage, and proves the copy.
  #   RUNNING: member
  #   DEPENDENCIES: POST
  #   WALLCLOCK: "00:30"
  #   ARCHIVE: {FROM: "%SDATE%/%MEMBER%", TO: "/archive/ensemble/%SDATE%/%MEMBER%"}
