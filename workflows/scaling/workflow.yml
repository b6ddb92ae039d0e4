# A scaling study: the same year of the example model's atmosphere, examples/ebm, on more and more ranks.
#   stint run workflows/scaling
#   stint stats scaling-run --scaling
DEFAULT:
  EXPID: scaling
  HPCARCH: cluster

PLATFORMS:
  cluster:
    TYPE: slurm
    WALLCLOCK: "00:10"
    TOTALJOBS: 1 # Runs that share a node would slow each other down.

EXPERIMENT:
  MEMBERS: try1 try2 try3 # Repeats. The median counts.

MODEL:
  BIN: ebm # On PATH, or its whole path.
  STEPS_PER_DAY: 60 # The amount of work. On a cluster take 2000, or starting MPI takes longer than the model.
  RANKS: [1, 2, 4, 8] # The model takes up to 24.

JOBS:
  INIT:
    SCRIPT: |
      "%MODEL.BIN%" init --start 20000101 --member fc0 --out atmosphere.nc
      "%MODEL.BIN%" remap --atmosphere atmosphere.nc --out ocean.nc --out-sst sst.nc --out-flux flux.nc
    SEAL:
      OUTPUTS: [atmosphere.nc, sst.nc]

  ATM:
    FOR:
      NAME: "%MODEL.RANKS%"
      PROCESSORS: "%MODEL.RANKS%"
    RUNNING: member
    DEPENDENCIES: INIT
    SCRIPT: |
      export OMP_NUM_THREADS=1
      srun --mpi=pmix "%MODEL.BIN%" atmosphere --steps-per-day %MODEL.STEPS_PER_DAY% --until 20010101 \
        --restart atmosphere.nc --coupler sst.nc --out %NAME%/%MEMBER%/restart.nc --history %NAME%/%MEMBER%/history.nc
    SEAL:
      OUTPUTS: "%NAME%/%MEMBER%/*.nc"
