"""From a workflow to its first sbatch, and the commands that look at a large campaign."""

import functools
import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median

import campaigns
import peers
from campaigns import ENSEMBLE, Keys
from harness import Bench, Cost, cost_of, empty_queue, medians, memory_of, seconds_of, with_sbatch

MEMBERS, CHUNKS = 1000, 333
MOST_BYTES = 200e6


def median_cost(measure: Callable[[], Cost], rounds: int) -> Cost:
    return Cost(*medians(measure() for _ in range(rounds)))


def median_seconds(rounds: int, *argv: str | Path) -> float:
    return median(seconds_of(*argv) for _ in range(rounds))


def until_first_sbatch(folder: Path) -> Cost:
    """The memory is that of the whole pass. The jobs are held, so that none disturbs the next round."""
    times = folder / "times"
    times.write_text("")
    env = with_sbatch(folder, f'echo $EPOCHREALTIME >>{times}\nexec $real --hold "$@"')
    began = time.time()
    cost = cost_of(*campaigns.RUN, "--once", cwd=folder, env=env)
    empty_queue()
    return Cost(float(times.read_text().split()[0]) - began, cost.peak_bytes)


def start(folder: Path, members: int, chunks: int, jobs: Keys = ENSEMBLE) -> Cost:
    def afresh() -> Cost:
        shutil.rmtree(folder / "run", ignore_errors=True)
        return until_first_sbatch(folder)

    campaigns.write(folder, members, chunks, jobs, TOTALJOBS=20)
    return median_cost(afresh, 5)


def change_database(folder: Path, script: str) -> None:
    with closing(sqlite3.connect(folder / "run/state.db")) as database:
        database.executescript(script)


def invent_first_half(folder: Path) -> None:
    """The rows that half of the campaign would leave. The next pass derives the rest from them."""
    change_database(
        folder,
        f"""
        BEGIN;
        DELETE FROM jobs;
        DELETE FROM facts WHERE key = 'completions';
        WITH RECURSIVE number(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM number WHERE n < {MEMBERS - 1}),
          part(name) AS (SELECT 'INI' UNION ALL SELECT n || '_' || column1
                         FROM number, (VALUES ('SIM'), ('POST'), ('CLEAN')) WHERE n BETWEEN 1 AND {CHUNKS // 2 + 1})
          INSERT INTO jobs (name, state, note)
          SELECT '20000101_m' || n || '_' || name, 'completed', '' FROM number, part;
        INSERT INTO attempts (job, number, outcome, slurm_id, nodes, started, ended, detail)
          SELECT name, 1, 'completed', '1', 'node', abs(random() % 1000000000), 1000000000, '' FROM jobs;
        INSERT INTO events SELECT NULL, 0, column1, name, column1
          FROM jobs, (VALUES ('submitted'), ('started'), ('completed'));
        COMMIT;
        """,
    )


def resume(folder: Path) -> Cost:
    change_database(folder, "DELETE FROM slots; DELETE FROM jobs WHERE state <> 'completed'")
    return until_first_sbatch(folder)


@functools.cache
def ecflow_million(folder: Path) -> tuple[Cost, float]:
    """Its load and begin with the server's memory, and its query of one job."""
    queries = []

    def load() -> Cost:
        with peers.ecflow_server(folder) as server:
            began = time.time()
            peers.load_and_begin(folder)
            cost = Cost(time.time() - began, memory_of(server, "VmHWM"))
            queries.append(median_seconds(21, "ecflow_client", "--query", "state", "/bench/m0/c1/SIM"))
            return cost

    peers.write_suite(folder, peers.ecflow_ensemble(MEMBERS, CHUNKS))
    return median_cost(load, 3), median(queries)


def ensemble(bench: Bench) -> None:
    ecflow, query = ecflow_million(bench.root)
    folder = bench.folder()
    million = start(folder, MEMBERS, CHUNKS)
    bench.report("Starting 1,001,000 jobs", "s", million.seconds, "ecFlow", ecflow.seconds, 0.1)
    bench.report("Its memory", "MB", million.peak_bytes, "ecFlow", ecflow.peak_bytes)
    bench.report("The same", "MB", million.peak_bytes, "allowed", MOST_BYTES, 1)

    invent_first_half(folder)
    resume(folder)
    resumed = median_cost(lambda: resume(folder), 5)
    bench.report("Resuming them half done", "s", resumed.seconds, "a start", million.seconds, 2)
    run = folder / "run"
    bench.report("`status` then", "ms", median_seconds(21, "stint", "status", run), "ecFlow's query", query, 1)
    why = median_seconds(7, "stint", "why", run, "20000101_m500_300_POST")
    bench.report("`why` of a job", "s", why, "a start", million.seconds, 0.5)
    jobs = median_seconds(7, "stint", "jobs", run, "--member", "m500")
    bench.report("`jobs` of a member", "s", jobs, "a start", million.seconds, 0.5)

    tenth = start(folder, MEMBERS // 10, CHUNKS)
    bench.report("Starting 1,001,000 jobs", "s", million.seconds, "a tenth of them", tenth.seconds, 12)
    tenfold = start(folder, MEMBERS * 10, CHUNKS)
    bench.report("Starting 10,010,000 jobs", "s", tenfold.seconds, "a tenth of them", million.seconds, 12)
    bench.report("Its memory", "MB", tenfold.peak_bytes, "a tenth of them", million.peak_bytes, 12)

    peers.snakemake_ensemble(folder, 100, 33)
    snakemake = seconds_of("snakemake", "--dry-run", "--quiet", "--cores=1", cwd=folder)
    bench.report("Starting 10,100 jobs", "s", start(folder, 100, 33).seconds, "Snakemake's dry run", snakemake)


def shapes(bench: Bench) -> None:
    each_split = {"SPLITS_FROM": {"all": {"SPLITS_TO": "[1:100]*\\1"}}}
    last_split = {"SPLITS_FROM": {"all": {"SPLITS_TO": "previous"}}}
    splits = {
        "SIM": {"RUNNING": "chunk", "SPLITS": 100, "DEPENDENCIES": {"SIM": last_split, "SIM-1": {}}},
        "POST": {"RUNNING": "chunk", "SPLITS": 100, "DEPENDENCIES": {"SIM": each_split}},
    }
    barrier = {
        "SIM": {"RUNNING": "member"},
        "POST": {"RUNNING": "member", "DEPENDENCIES": {"SIM": {"MEMBERS_TO": "all"}}},
    }
    ecflow, _ = ecflow_million(bench.root)
    for name, members, chunks, jobs in (
        ("100,000 members of 3 chunks", 100_000, 3, ENSEMBLE),
        ("3 members of 100,000 chunks", 3, 100_000, ENSEMBLE),
        ("1,000,000 splits", 50, 100, splits),
        ("10,000 jobs that each wait for 10,000", 10_000, 1, barrier),
    ):
        cost = start(bench.folder(), members, chunks, jobs)
        bench.report(f"Starting {name}", "s", cost.seconds, "ecFlow's million", ecflow.seconds, 0.1)
        bench.report("Its memory", "MB", cost.peak_bytes, "allowed", MOST_BYTES, 1)
