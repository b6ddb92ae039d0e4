"""What the daemon costs a login node, and that killing it loses nothing."""

import json
import random
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import campaigns
import peers
from campaigns import ENSEMBLE, WITH_RESTART
from harness import Bench, empty_queue, memory_of, own_cpu_seconds, wait_for

IDLE_SECONDS = 120


def start_daemon(folder: Path) -> subprocess.Popen[bytes]:
    with (folder / "daemon.log").open("a") as log:
        return subprocess.Popen(campaigns.RUN, cwd=folder, stdout=log, stderr=log)


class Simulation:
    """A run of `pace`, which reports at the start and after each tenth of the jobs."""

    def __init__(self, bench: Bench) -> None:
        folder = campaigns.write(bench.folder(), 100, 720, ENSEMBLE | {"SIM": ENSEMBLE["SIM"] | WITH_RESTART})
        self.reports = folder / "reports"
        with self.reports.open("w") as out:
            self.process = subprocess.Popen(("pace", "workflow.yml"), cwd=folder, stdout=out)
        self.process.send_signal(signal.SIGSTOP)

    def tenths(self) -> list[dict[str, float]]:
        return [json.loads(line) for line in self.reports.read_text().split("\n")[:-1]]

    def take_turn(self, until_tenth: int) -> bool:
        """Runs for a moment, or returns False if it has come that far."""
        has_ended = self.process.poll() is not None
        if len(self.tenths()) > until_tenth:
            return False
        if has_ended:
            raise RuntimeError("pace has failed")
        self.process.send_signal(signal.SIGCONT)
        time.sleep(0.25)
        self.process.send_signal(signal.SIGSTOP)
        return True

    def per_job(self, key: str, first: int, last: int) -> float:
        tenths = self.tenths()
        return (tenths[last][key] - tenths[first][key]) / (tenths[last]["jobs"] - tenths[first]["jobs"])


def simulated(bench: Bench) -> None:
    whole, fresh = Simulation(bench), Simulation(bench)
    try:
        while whole.take_turn(9):
            pass
        # A shared machine's speed drifts by more than the limit allows, so the two tenths take turns.
        while whole.take_turn(10) | fresh.take_turn(1):
            pass
    finally:
        for simulation in (whole, fresh):
            simulation.process.kill()
            simulation.process.wait()
    what = f"The daemon's CPU for each of {whole.tenths()[10]['jobs']:,} simulated jobs"
    bench.report(what, "ms", whole.per_job("cpu", 0, 10), "allowed", 0.0005, 1)
    for what, unit, key in (("In their last tenth", "ms", "cpu"), ("The database for each, then", "bytes", "bytes")):
        bench.report(what, unit, whole.per_job(key, 9, 10), "the first", fresh.per_job(key, 0, 1), 1.1)


def waiting(bench: Bench) -> None:
    folder = campaigns.write(bench.folder(), 2, 10, ENSEMBLE | {"INI": ENSEMBLE["INI"] | {"SCRIPT": "sleep 1000"}})
    peers.write_suite(folder, peers.ecflow_ensemble(2, 10))
    with peers.ecflow_server(folder) as ecflow:
        peers.load_and_begin(folder)
        daemon = start_daemon(folder)
        try:
            wait_for(lambda: (folder / "daemon.log").read_text().count("started") == 2)
            before = own_cpu_seconds(daemon.pid)
            time.sleep(IDLE_SECONDS)
            hourly = (own_cpu_seconds(daemon.pid) - before) * 3600 / IDLE_SECONDS
            bench.report("Its CPU in an hour of waiting", "s", hourly, "allowed", 2, 1)
            memory = memory_of(daemon.pid, "VmRSS")
            bench.report("Its memory then, with 64 jobs", "MB", memory, "allowed", 15e6, 1)
            bench.report("The same", "MB", memory, "ecFlow", memory_of(ecflow, "VmRSS"))
        finally:
            daemon.kill()
            daemon.wait()
    empty_queue()


def measure(bench: Bench) -> None:
    simulated(bench)
    waiting(bench)


def soak(bench: Bench) -> None:
    members, chunks = 50, 100
    folder = bench.folder()
    job = campaigns.CHAIN | WITH_RESTART | {"SCRIPT": f"{WITH_RESTART['SCRIPT']}\necho %JOBNAME% >>{folder}/ran"}
    campaigns.write(folder, members, chunks, {"SIM": job})
    chance = random.Random(1)
    kills, cpu = 0, 0.0
    while True:
        daemon = start_daemon(folder)
        until, used = time.time() + chance.uniform(0.1, 12), 0.0
        while daemon.poll() is None and time.time() < until:
            used = max(used, own_cpu_seconds(daemon.pid))
            time.sleep(0.05)
        cpu += used
        daemon.kill()
        if daemon.wait() >= 0:
            break
        kills += 1
        time.sleep(chance.uniform(0, 2))
    ran = Counter((folder / "ran").read_text().split())
    lost, doubled = members * chunks - len(ran), sum(ran.values()) - len(ran)
    bench.has_missed |= daemon.returncode != 0 or lost != 0 or doubled != 0
    what = f"A soak of {members * chunks:,} real jobs and {kills} kills: {lost} lost, {doubled} doubled"
    bench.report(f"{what}. The daemon's CPU for each", "ms", cpu / (members * chunks), "allowed if simulated", 0.0005)
    if daemon.returncode != 0:
        raise RuntimeError((folder / "daemon.log").read_text()[-2000:])
