# OpenFOAM: a lid-driven cavity for two viscosities. It runs as it is with Debian's openfoam (v1912).
# The solver checkpoints by itself, so a case is one job, which goes on over as many wall times as it needs.

DEFAULT: {EXPID: cavity, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:10", WORKDIR: "%MEMBER%"}}
PROJECT: {PROJECT_TYPE: local}   # This folder is copied to %PROJDIR%.
LOCAL: {PROJECT_PATH: .}

EXPERIMENT:
  MEMBERS: 0.01 0.02             # Viscosities.

CASE:
  RANKS: 2
  END: 0.5
  SETUP: export WM_PROJECT_DIR=/usr/share/openfoam   # Elsewhere: module load openfoam

JOBS:
  MESH:
    RUNNING: member
    SCRIPT: |
      %CASE.SETUP%
      cp -r "%PROJDIR%"/case/* .
      foamDictionary constant/transportProperties -entry nu -set %MEMBER%
      foamDictionary system/decomposeParDict -entry numberOfSubdomains -set %CASE.RANKS%
      foamDictionary system/decomposeParDict -entry coeffs.n -set "(%CASE.RANKS% 1 1)"
      blockMesh
      decomposePar -force
    SEAL:
      OUTPUTS: [processor*/constant/, processor*/0/]

  SOLVE:
    RUNNING: member
    DEPENDENCIES: MESH
    PROCESSORS: "%CASE.RANKS%"
    SCRIPT: |
      %CASE.SETUP%
      for entry in "startTime ${STINT_RESUME:-0}" "endTime %CASE.END%" "stopAt endTime"; do
        foamDictionary system/controlDict -entry ${entry% *} -set ${entry#* }
      done
      srun icoFoam -parallel >log.icoFoam
      # After the warning the solver also exits 0.
      if [[ -d processor0/%CASE.END% ]]; then stint_finished; fi
    SEAL:
      OUTPUTS: processor*/%CASE.END%/
    RECOVERY:
      CHECKPOINTS:
        GLOB: processor*/<TIME>/
        VERIFY: '"%PROJDIR%/is_whole.sh" "$1" U p phi uniform/time'
      WARN: 1m
      WARN_COMMAND: "%CASE.SETUP%; foamDictionary system/controlDict -entry stopAt -set writeNow"
      STALL: 5m
      WATCH: log.icoFoam
