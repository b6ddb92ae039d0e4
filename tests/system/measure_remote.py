"""Times one pass of 200 submissions, locally and over a link with a round trip of 100 ms. bench/remote runs it."""

import json
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

from lab import Lab, wait_for
from login_node import Remote
from slurm import Slurm

JOBS = 200
ROUNDS = 5


def seconds_to_submit(env, round_trip):
    """From the end of the jobs' common parent until the daemon has recorded every submission."""
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder) / "lab")
        lab.folder.mkdir()
        lab.env.update(env)
        remote = Remote(lab) if round_trip is not None else None
        if remote:
            remote.node("far", round_trip=round_trip)
        gate = f"touch {lab.folder}/waits; until [ -e {lab.folder}/gate ]; do sleep 0.01; done"
        workflow = {
            "DEFAULT": {"EXPID": "t", "HPCARCH": "c"},
            "CONFIG": {"MIN_ARRAY": 0},  # One array would be a single submission.
            "EXPERIMENT": {"MEMBERS": f"m[1-{JOBS}]"},
            "PLATFORMS": {"c": remote.platform() if remote else {"TYPE": "slurm"}},
            "JOBS": {
                "GATE": {"PLATFORM": "LOCAL", "SCRIPT": gate},
                # They stay in the queue, so that running them takes no time from submitting.
                "A": {"RUNNING": "member", "DEPENDENCIES": "GATE", "SCRIPT": "true", "CUSTOM_DIRECTIVES": "#SBATCH -H"},
            },
        }
        lab.write("workflow.yml", json.dumps(workflow))
        lab.start()
        wait_for((lab.folder / "waits").exists)
        begun = time.time()
        lab.write("gate", "")
        wait_for(lambda: time.sleep(0.5) or lab.status()["counts"]["queued"] == JOBS)
        events = json.loads(lab.stint("events", "run", "--json").stdout)
        last = max(event["time"] for event in events if event["kind"] == "submitted")
        lab.stint("stop", "run")
        lab.close()
        if remote:
            remote.close()
        return datetime.fromisoformat(last).timestamp() - begun


def main():
    slurm = Slurm()
    try:
        rounds = [[seconds_to_submit(slurm.env, link) for link in (None, 0.1)] for _ in range(ROUNDS)]
    finally:
        slurm.down()
    here, there = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"{JOBS} submissions: {here:.2f} s locally, {there:.2f} s over the link")
    print(f"That is {there / here:.2f} times, and the limit is 1.5.")


if __name__ == "__main__":
    main()
