# A cluster with two sockets of 96 cores in each node. NOT TRIED ON ONE. See README.md.
# It stands for no real site, so its limits are guesses. stint doctor says what yours allows.
PLATFORMS:
  GENERIC:
    TYPE: slurm
    PROJECT: "%SITE.PROJECT%"
    # PARTITION: compute
    # SCRATCH_DIR: /scratch
    MAX_WALLCLOCK: "24:00"
    TOTALJOBS: 100
    PROCESSORS_PER_NODE: 192
    TASKS: 48
    THREADS: 4                   # A divisor of 96, so that no rank spans both sockets.
    EXCLUSIVE: true
    PLACEMENT: numa
    SERIAL_PLATFORM: GENERIC_SERIAL

  GENERIC_SERIAL:                # For jobs that ask for neither NODES nor several PROCESSORS.
    TYPE: slurm
    PROJECT: "%SITE.PROJECT%"
    # PARTITION: shared
    # SCRATCH_DIR: /scratch
    MAX_WALLCLOCK: "24:00"
    TOTALJOBS: 100
