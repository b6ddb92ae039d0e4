# Lift and drag of a disc, with OpenFOAM, for each line of cases.csv. It runs as it is with Debian's openfoam (v1912).
# Case 23 is set up to diverge, to show that it fails alone. See docs/sweeps.md.

DEFAULT: {EXPID: disc, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:10"}}
PROJECT: {PROJECT_TYPE: local}   # This folder is copied to %PROJDIR%.
LOCAL: {PROJECT_PATH: .}

EXPERIMENT:
  MEMBERS_FROM: cases.csv        # Its columns are the variables ANGLE, SPEED and RELAXATION.

OPENFOAM:
  SETUP: export WM_PROJECT_DIR=/usr/share/openfoam   # Elsewhere: module load openfoam

JOBS:
  CASE:
    RUNNING: member
    FILE: templates/case.sh
    WORKDIR: cases/%MEMBER%
    PROCESSORS: 2
    CONCURRENT: 1                # All are queued at once, and run one after another.
    SEAL:
      OUTPUTS: [result.csv, constant/polyMesh/, "[1-9]*/"]

  TABLE:
    DEPENDENCIES: CASE?          # Also if some have failed.
    FILE: templates/table.sh
    SEAL:
      OUTPUTS: results.csv
