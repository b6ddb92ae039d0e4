# The hot member blows up with this time step. Its chunks are rolled back and run again with a smaller one.
DEFAULT: {EXPID: blow, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:10", WORKDIR: "%MEMBER%"}}
EXPERIMENT:
  MEMBERS: 1 40 # Their temperatures.
  NUMCHUNKS: 2

DT: 0.015

JOBS:
  MD:
    RUNNING: chunk
    DEPENDENCIES: MD-1
    SCRIPT: |
      if ((%CHUNK% > 1)); then
        echo "read_restart restart.%CHUNK_PREVIOUS%" >chunk.in
      else
        printf '%s\n' "lattice fcc 0.85" "region cube block 0 5 0 5 0 5" "create_box 1 cube" "create_atoms 1 box" \
          "mass 1 1" "velocity all create %MEMBER% 87287" >chunk.in
      fi
      cat >>chunk.in <<'END'
      pair_style lj/cut 2.5
      pair_coeff 1 1 1 1
      neigh_modify every 1 delay 0
      fix move all nve
      timestep %DT%
      thermo 10
      run $(round(1.5/%DT%))
      write_restart restart.%CHUNK%
      END
      srun --mpi=pmix lmp -in chunk.in -log none
    SEAL:
      RESTARTS: restart.%CHUNK%
    RECOVERY:
      REMEDIES:
        - {MATCH: "Lost atoms|Non-numeric", SET: {DT: 0.002}}
