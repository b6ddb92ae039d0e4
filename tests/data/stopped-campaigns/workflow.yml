# The campaign that make.sh stops. It is shaped to leave many kinds of record.
DEFAULT: {EXPID: old, HPCARCH: cluster}
PLATFORMS: {cluster: {TYPE: slurm, WALLCLOCK: "00:10"}}
CONFIG: {RETRIALS: 1, HEARTBEAT: 1, SAFETYSLEEPTIME: 1}
EXPERIMENT: {MEMBERS: a, NUMCHUNKS: 2}
JOBS:
  SIM:
    RUNNING: chunk
    DEPENDENCIES: SIM-1
    SCRIPT: |
      echo "start %CHUNK%" >>starts
      [ %CHUNK%/%FAIL_COUNT% != 1/0 ] || { echo spoilt >restart_1; exit 1; }
      [ %CHUNK% = 1 ] || cat "restart_$((%CHUNK% - 1))" >>restart_%CHUNK%
      [ %CHUNK% != 2 ] || [ ! -e /var/local/hang ] || { touch half; stint_checkpoint half; echo $PPID >/var/local/hangs; sleep 600; }
      [ -z "$STINT_RESUME" ] || echo "resumes from $STINT_RESUME"
      echo "chunk %CHUNK%" >>restart_%CHUNK%
      mkdir -p out && cp restart_%CHUNK% out/%CHUNK%
    SEAL: {RESTARTS: "restart_%CHUNK%", OUTPUTS: "out/%CHUNK%"}
  STORE:
    RUNNING: chunk
    DEPENDENCIES: SIM
    ARCHIVE: {FROM: out, TO: /var/local/archive, PURGE: true, SEALED: SIM}
  HELD: {DEPENDENCIES: SIM, SCRIPT: "true"}
  SKIPPED: {DEPENDENCIES: SIM, SCRIPT: "false"}
