# A run that is too long for one Slurm job. LAMMPS stops by itself after each leg, and is resubmitted until step 600.
DEFAULT: {EXPID: long, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:10"}}

LAST_STEP: 600
STEPS_IN_LEG: 200

JOBS:
  MD:
    SCRIPT: |
      if [[ -e melt.restart ]]; then
        echo "read_restart melt.restart" >leg.in
      else
        printf '%s\n' "lattice fcc 0.85" "region cube block 0 5 0 5 0 5" "create_box 1 cube" "create_atoms 1 box" \
          "mass 1 1" "velocity all create 2.5 87287" >leg.in
      fi
      cat >>leg.in <<'END'
      pair_style lj/cut 2.5
      pair_coeff 1 1 1 1
      fix move all nve
      run %STEPS_IN_LEG%
      print "$(step) $(temp)" append history.txt
      write_restart melt.restart
      END
      srun --mpi=pmix lmp -in leg.in -log none

      read -r step _ < <(tail -n 1 history.txt)
      if ((step < %LAST_STEP%)); then stint_continue; fi
    SEAL:
      RESTARTS: melt.restart
      OUTPUTS: history.txt
