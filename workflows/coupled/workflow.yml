# The example model, examples/ebm, with atmosphere and ocean in one MPI world. Each chunk is one heterogeneous Slurm
# job, and its files are the same, bit for bit, as those of workflows/decadal, where the two are separate jobs.
DEFAULT:
  EXPID: coupled
  HPCARCH: cluster

PLATFORMS:
  cluster:
    TYPE: slurm
    PARTITION: compute
    WALLCLOCK: "00:10"
    WORKDIR: "%SDATE%/%MEMBER%"

EXPERIMENT:
  DATELIST: 19601101
  MEMBERS: fc0 fc1
  CHUNKSIZEUNIT: month
  CHUNKSIZE: 4 # The model takes up to 12.
  NUMCHUNKS: 3
  CALENDAR: noleap

MODEL:
  BIN: ebm # On PATH, or its whole path.

JOBS:
  INIT:
    RUNNING: member
    FILE: templates/init.sh
    SEAL:
      RESTARTS: ["restart/*_%SDATE%.nc", "coupler/*_%SDATE%.nc"]

  SIM:
    RUNNING: chunk
    DEPENDENCIES: INIT SIM-1
    FILE: templates/sim.sh
    PROCESSORS: [2, 1] # The atmosphere's ranks, and the ocean's.
    THREADS: [1, 2]
    RETRIALS: 3 # Under SrunPortRange, the srun of Slurm 22.05 at times fails to find a port for each component.
    RECOVERY:
      STALL: 1m # On a busy machine, such a step also hangs now and then, as MPI starts or ends.
    SEAL:
      RESTARTS:
        - restart/atmosphere_%CHUNK_END_DATE%.nc
        - restart/ocean_%CHUNK_END_DATE%.nc
        - coupler/*_%CHUNK_END_DATE%.nc
      OUTPUTS: history/*_%CHUNK_START_DATE%.nc
