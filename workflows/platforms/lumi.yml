# LUMI, at CSC. NOT TRIED THERE. See README.md.
# Partitions, limits and cores are those of its user guide, github.com/Lumi-supercomputer/lumi-userguide, in
# docs/runjobs/scheduled-jobs: partitions.md, lumic-job.md and lumig-job.md.
PLATFORMS:
  LUMI_C: &lumi
    TYPE: slurm
    PROJECT: "%SITE.PROJECT%"
    SCRATCH_DIR: /scratch
    PARTITION: standard          # It gives, and bills, whole nodes.
    MAX_WALLCLOCK: "48:00"
    TOTALJOBS: 120
    PROCESSORS_PER_NODE: 128
    TASKS: 128
    PLACEMENT: numa
    SERIAL_PLATFORM: LUMI_SMALL

  LUMI_G:
    <<: *lumi
    PARTITION: standard-g
    TOTALJOBS: 210
    PROCESSORS_PER_NODE: 56      # The system keeps 8 of the 64.
    TASKS: 8
    THREADS: 7
    GPUS: 8
    PLACEMENT: ""                # GPUs are not in the cores' order. Give srun the --cpu-bind of lumig-job.md.

  LUMI_SMALL:                    # For jobs that ask for neither NODES nor several PROCESSORS.
    TYPE: slurm
    PROJECT: "%SITE.PROJECT%"
    SCRATCH_DIR: /scratch
    PARTITION: small
    MAX_WALLCLOCK: "72:00"
    TOTALJOBS: 220
