# Each member starts from another year of the control run.
DEFAULT: {EXPID: scenario, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:05", WORKDIR: "%MEMBER%"}}
EXPERIMENT: {MEMBERS_FROM: members.csv}

JOBS:
  INI:
    RUNNING: member
    BRANCH: {RUN: control-run, JOB: "%YEAR%_SIM"}
    SCRIPT: mv restart.%YEAR% start
    SEAL: auto
