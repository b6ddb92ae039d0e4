# A model in an Apptainer container. stint cannot see into a container, so SEAL names the files.
DEFAULT: {EXPID: boxed, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:05"}}
EXPERIMENT: {NUMCHUNKS: 3}

IMAGE: "%ROOTDIR%/image" # Name your own, such as /project/model.sif, and delete BUILD.

JOBS:
  BUILD: # The smallest image that runs: this machine's shell, and nothing else.
    SCRIPT: |
      mkdir -p "%IMAGE%"/{dev,etc,proc,sys,tmp,var/tmp}
      cp --dereference --parents /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') "%IMAGE%"

  INIT:
    SCRIPT: echo 1 >restart.0
    SEAL: {RESTARTS: restart.0}

  SIM:
    RUNNING: chunk
    DEPENDENCIES: BUILD INIT SIM-1
    SCRIPT: |
      srun apptainer exec --userns --bind "$PWD" "%IMAGE%" /bin/sh -ec '
        read -r state <restart.%CHUNK_PREVIOUS%
        echo $((2 * state)) >restart.%CHUNK%
        echo "chunk %CHUNK% began at $state" >>history.%CHUNK%'
    SEAL: {RESTARTS: restart.%CHUNK%, OUTPUTS: history.%CHUNK%}
