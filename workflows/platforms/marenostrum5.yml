# MareNostrum 5, at BSC. NOT TRIED THERE. See README.md.
# The values are second-hand, from the public notes and job scripts of its users. Compare them with bsc_queues.
PLATFORMS:
  MN5_GPP: &mn5
    TYPE: slurm
    PROJECT: "%SITE.PROJECT%"
    SCRATCH_DIR: /gpfs/scratch
    QUEUE: gp_ehpc               # For EuroHPC projects. Others have such as gp_resa. No partition is needed.
    MAX_WALLCLOCK: "72:00"
    TOTALJOBS: 100               # A cautious guess. stint doctor says what your account allows.
    PROCESSORS_PER_NODE: 112
    TASKS: 56
    THREADS: 2
    PLACEMENT: numa
    SERIAL_PLATFORM: MN5_SERIAL

  MN5_ACC:                       # Four H100 a node, and 20 cores with each.
    <<: *mn5
    QUEUE: acc_ehpc
    PROCESSORS_PER_NODE: 80
    TASKS: 4
    THREADS: 20
    GPUS: 4

  MN5_SERIAL:                    # For jobs that ask for neither NODES nor several PROCESSORS.
    TYPE: slurm
    PROJECT: "%SITE.PROJECT%"
    SCRATCH_DIR: /gpfs/scratch
    QUEUE: gp_ehpc
    MAX_WALLCLOCK: "72:00"
    TOTALJOBS: 100
