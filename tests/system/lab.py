"""A scratch folder in which a test uses stint as a user would."""

import json
import os
import shutil
import subprocess
import textwrap
import time
from pathlib import Path

from journals import Journals

REPOSITORY = Path(__file__).resolve().parents[2]
RELEASE = "a407a67"
ON_SLURM = """
DEFAULT: {EXPID: t, HPCARCH: c}
PLATFORMS: {c: {TYPE: slurm, WALLCLOCK: "00:10"}}
"""


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return result


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self.run_dir = folder / "run"
        self.work = self.run_dir / "work"
        self.env = dict(os.environ, XDG_STATE_HOME=str(folder.parent / f"{folder.name}-state"))
        self.processes = []

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return path

    def workflow(self, text, head=ON_SLURM):
        return self.write("workflow.yml", textwrap.dedent(text).lstrip("\n") + head)

    def command(self, *argv, status=0, seconds=300):
        result = subprocess.run(
            list(map(str, argv)), cwd=self.folder, env=self.env, capture_output=True, errors="replace", timeout=seconds
        )
        assert status is None or result.returncode == status, result.stdout + result.stderr
        return result

    def stint(self, *argv, **options):
        return self.command(shutil.which("stint", path=self.env["PATH"]) or shutil.which("stint"), *argv, **options)

    def run(self, *argv, **options):
        return self.stint("run", "workflow.yml", "--run-dir", "run", *argv, **options)

    def spawn(self, *argv):
        log = self.folder / f"process-{len(self.processes)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(argv, cwd=self.folder, env=self.env, stdout=output, stderr=output)
        process.output = log.read_text
        self.processes.append(process)
        return process

    def start(self, *argv):
        return self.spawn("stint", "run", "workflow.yml", "--run-dir", "run", *argv)

    def finish(self, daemon, status=0):
        assert daemon.wait(300) == status, daemon.output()
        return daemon.output()

    def status(self):
        return json.loads(self.stint("status", "run", "--json").stdout)

    def jobs(self):
        return {job["name"]: job for job in json.loads(self.stint("jobs", "run", "--json").stdout)}

    def states(self):
        return {name: job["state"] for name, job in self.jobs().items()}

    def outcomes(self, job):
        return [attempt["outcome"] for attempt in self.jobs()[job]["attempts"]]

    @property
    def journals(self):
        return Journals(self.run_dir)

    def forget_second_copy(self):
        shutil.rmtree(Path(self.env["XDG_STATE_HOME"]) / "stint/records")

    def runner_of(self, job):
        """The process id of the runner of a job's first attempt."""
        token = wait_for(lambda: self.journals.claim(job))["slot"]
        return int(self.command("pgrep", "-f", f"stint-runner slot {self.run_dir} {token} ").stdout)

    def wait_until_completed(self, *jobs):
        wait_for(lambda: all(self.journals.seal(job) for job in jobs))

    def slots(self, states="pending,running"):
        """This campaign's Slurm jobs, as (id, state, name, dependency, time limit, excluded nodes)."""
        if not (self.run_dir / "id").exists():
            return []
        token = "." + (self.run_dir / "id").read_text().strip() + "-"
        lines = self.command("squeue", "-hr", "-t", states, "-S", "i", "-o", "%i|%T|%j|%E|%l|%x").stdout.splitlines()
        return [line.split("|") for line in lines if token in line]

    def wrap(self, program, body):
        """Puts a script in front of a program. In it, $real is the program itself."""
        real = shutil.which(program, path=self.env["PATH"])
        self.write(f"bin/{program}", f"#!/bin/bash\nreal={real}\n{textwrap.dedent(body)}\n").chmod(0o755)
        self.env["PATH"] = f"{self.folder}/bin:{self.env['PATH']}"

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        # Or the jobs of a test that failed would hold the shared Slurm's cores.
        is_shared = "SLURM_CONF" in os.environ and self.env.get("SLURM_CONF") == os.environ["SLURM_CONF"]
        if is_shared and (self.run_dir / "id").is_file():
            ours = "." + (self.run_dir / "id").read_text().strip() + "-"
            queue = subprocess.check_output(["squeue", "-h", "-o", "%A %j"], text=True).splitlines()
            if ids := [line.split()[0] for line in queue if ours in line]:
                subprocess.run(["scancel", "--quiet", *ids], check=False)
