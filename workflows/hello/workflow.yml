# Two members count to three on Slurm, one chunk after another. Try: stint run workflows/hello
DEFAULT: {HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:05"}}
EXPERIMENT: {MEMBERS: red blue, NUMCHUNKS: 3}
JOBS:
  COUNT:
    RUNNING: chunk
    DEPENDENCIES: COUNT-1
    SCRIPT: echo "%MEMBER% counts %CHUNK%" | tee %MEMBER%_%CHUNK%.txt
    SEAL: {OUTPUTS: "%MEMBER%_%CHUNK%.txt"}
