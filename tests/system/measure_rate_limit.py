"""60 members of 10 s jobs under Slurm's default rate limit. It needs Slurm 23.02, and root, whom the limit spares."""

import os
import re
import shutil
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from lab import Lab, wait_for
from slurm import AS_ORDINARY_USER, Slurm

WORKFLOW = """
    EXPERIMENT: {MEMBERS: "m[1-60]", NUMCHUNKS: 3}
    JOBS:
      SIM:
        RUNNING: chunk
        DEPENDENCIES: SIM-1
        PARTITION: wide
        WORKDIR: "%MEMBER%"
        SCRIPT: sleep 10; date +%s.%N >end_%CHUNK%
        SEAL: {RESTARTS: end_%CHUNK%}
"""
LIMIT_SECONDS = 2


def measure(lab, slurm):
    for path in [slurm.folder, slurm.folder / "task-prolog", *slurm.folder.glob("bin/*")]:
        path.chmod(0o755)
    lab.folder.chmod(0o777)
    lab.env |= slurm.env | {"XDG_STATE_HOME": str(lab.folder / "state"), "HOME": str(lab.folder)}
    lab.workflow(WORKFLOW)
    stint = [*AS_ORDINARY_USER, shutil.which("stint")]
    daemon = lab.spawn(*stint, "run", "workflow.yml", "--run-dir", "run")
    wait_for((lab.run_dir / "state.db").exists)
    answers = []
    while daemon.poll() is None and not (lab.work / "m60/end_2").exists():
        for words in ("hold run m60_3_SIM", "status run", "release run m60_3_SIM"):
            time.sleep(2)
            start = time.monotonic()
            lab.command(*stint, *words.split())
            answers.append(time.monotonic() - start)
    assert daemon.wait(1200) == 0, daemon.output()
    with closing(sqlite3.connect(lab.run_dir / "state.db")) as database:
        attempts = [(*job.split("_")[:2], ended) for job, ended in database.execute("SELECT job, ended FROM attempts")]
    assert len(attempts) == 180
    delays = [
        ended / 1000 - float((lab.work / member / f"end_{chunk}").read_text()) for member, chunk, ended in attempts
    ]
    refusals = len(re.findall("RPC rate limit exceeded", (slurm.folder / "log/slurmctld.log").read_text()))
    assert refusals > 0, "Slurm has limited nothing"
    print(f"Slurm turned {refusals} requests away.")
    for what, times in (("From a script's end to its seal", delays), ("A command's answer", answers)):
        print(f"{what}, of {len(times)}: median {statistics.median(times):.2f} s, longest {max(times):.2f} s")
    return max(delays + answers) <= LIMIT_SECONDS


if __name__ == "__main__":
    os.environ.pop("STINT_SLURM_PATIENCE", None)
    sandbox = Slurm("SlurmctldParameters=rl_enable", "PartitionName=wide Nodes=n[1-4] OverSubscribe=FORCE:2")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        own = Lab(Path(folder))
        try:
            sys.exit(0 if measure(own, sandbox) else 1)
        finally:
            own.close()
            sandbox.down()
