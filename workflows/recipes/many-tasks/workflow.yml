# 600 short tasks, in one allocation.
DEFAULT: {EXPID: many, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:01"}} # For each task.
EXPERIMENT: {MEMBERS: "case[001-300]"}

WRAPPERS:
  FARM: {TYPE: pool, JOBS_IN_WRAPPER: SOLVE SCORE, MAX_PROCESSORS: 4, WALLCLOCK: "00:30"}

JOBS:
  SOLVE:
    RUNNING: member
    SCRIPT: echo %MEMBER% | sha256sum >%MEMBER%.solution
    SEAL: {OUTPUTS: "%MEMBER%.solution"}

  SCORE:
    RUNNING: member
    DEPENDENCIES: SOLVE
    SCRIPT: tr -cd 0 <%MEMBER%.solution | wc -c >%MEMBER%.score
    SEAL: {OUTPUTS: "%MEMBER%.score"}

  BEST:
    DEPENDENCIES: SCORE
    SCRIPT: 'grep . case*.score | sort -n -t: -k2 | tail -n 1 >best.txt'
    SEAL: {OUTPUTS: best.txt}
