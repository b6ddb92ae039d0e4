# A sweep: one preparation, then a job for each case, then one job that gathers the results.
# Put your solver in templates/, and then:
#   stint check .           finds mistakes, and says what the campaign can cost
#   stint run . --detach    starts it
#   stint status sweep-run  shows how it goes
#   stint reload sweep-run  applies later edits, such as more cases

DEFAULT:
  EXPID: sweep           # The campaign's name.
  HPCARCH: cluster       # The platform of every job that names none.

EXPERIMENT:
  MEMBERS: 0 4 8 12      # The cases: here, angles of attack. case[01-50] would give fifty.

FLOW:                    # Keys of your own. A template reads this one as FLOW.SPEED between percent signs.
  SPEED: 30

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
  MESH:
    RUNNING: once
    FILE: templates/mesh.sh
    WALLCLOCK: "00:05"   # Hours and minutes.
    SEAL:                # What the job writes. stint hashes it, guards it, and rolls it back after a timeout.
      OUTPUTS: mesh.txt

  SOLVE:
    RUNNING: member      # One job for each case.
    DEPENDENCIES: MESH
    FILE: templates/solve.sh
    WALLCLOCK: "00:05"
    PROCESSORS: 1        # MPI ranks.
    SEAL:
      OUTPUTS: "cases/%MEMBER%/lift.txt"
    # RECOVERY: {STALL: 20m, WALLCLOCK_GROWTH: 1.25}

  GATHER:
    RUNNING: once
    DEPENDENCIES: SOLVE  # Write SOLVE? to go on though some cases fail.
    FILE: templates/gather.sh
    WALLCLOCK: "00:05"
    SEAL:
      OUTPUTS: results.txt
