"""Campaigns with an invented past, for figures that can be worked out by hand and sizes that would take months."""

import json
import random
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

from lab import Lab, wait_for

EPOCH = 1_700_000_000
HOUR = 3600


class Attempt(NamedTuple):
    """Its times are hours since EPOCH."""

    job: str
    queued: float
    started: float
    ended: float | None
    cores: int = 0
    outcome: str = "completed"
    has_progressed: bool = False


def freeze(lab: Lab, experiment: dict[str, Any], jobs: dict[str, Any], **more: Any) -> None:
    """Makes a run directory in which nothing has run, since all waits for a first job that fails."""
    sections = {"SETUP": {"SCRIPT": "exit 1"}}
    for name, keys in jobs.items():
        sections[name] = {"SCRIPT": "true"} | keys | {"DEPENDENCIES": f"SETUP {keys.get('DEPENDENCIES', '')}"}
    lab.write(
        "workflow.yml", json.dumps({"DEFAULT": {"EXPID": "t"}, "EXPERIMENT": experiment, "JOBS": sections} | more)
    )
    lab.run(status=1)


def invent(lab: Lab, attempts: Iterable[Attempt], states: dict[str, str] | None = None) -> None:
    """Puts these in place of all attempts so far. A job is as its last attempt left it, unless `states` differs."""
    rows = []
    numbers: Counter[str] = Counter()
    found = {"SETUP": "completed"}
    for job, queued, started, ended, cores, outcome, has_progressed in attempts:
        numbers[job] += 1
        times = [None if time is None else round((EPOCH + time * HOUR) * 1000) for time in (queued, started, ended)]
        rows.append((job, numbers[job], outcome, *times, cores, has_progressed))
        found[job] = outcome if outcome in ("completed", "running") else "failed"
    found |= states or {}
    with closing(sqlite3.connect(lab.run_dir / "state.db", timeout=60)) as database, database:
        counts = dict(database.execute("SELECT substr(key, 7), value FROM facts WHERE key LIKE 'count:%'"))
        wanted = Counter(found.values())
        wanted["waiting"] += sum(map(int, counts.values())) - len(found)
        database.executemany(
            "REPLACE INTO facts VALUES (?, ?)", [(f"count:{state}", wanted[state]) for state in counts]
        )
        database.execute("DELETE FROM jobs")
        database.executemany("INSERT INTO jobs (name, state, note) VALUES (?, ?, '')", found.items())
        database.execute("DELETE FROM attempts")
        database.executemany(
            "INSERT INTO attempts (job, number, outcome, queued, started, ended, cores, has_progressed,"
            " slurm_id, nodes, detail) VALUES (?, ?, ?, ?, ?, ?, ?, ?, '', '', '')",
            rows,
        )


def ensemble(lab: Lab, members: int, chunks: int) -> None:
    """A SIM and a POST for each chunk of each member, most of them done, and with a few failures."""
    freeze(
        lab,
        {"DATELIST": "19600101", "MEMBERS": f"m[001-{members:03}]", "NUMCHUNKS": chunks, "CHUNKSIZEUNIT": "month"},
        {"SIM": {"RUNNING": "chunk", "DEPENDENCIES": "SIM-1"}, "POST": {"RUNNING": "chunk", "DEPENDENCIES": "SIM"}},
        CONFIG={"BUDGET": members * chunks * 600},
    )
    chance = random.Random(1)

    def member(name: str) -> Iterator[Attempt]:
        now = 0.0
        for chunk in range(1, chunks + 1 - chance.randrange(chunks // 20 + 1)):
            for outcome in ("timeout", "completed") if chance.random() < 0.01 else ("completed",):
                started = now + chance.expovariate(2)
                ended = started + chance.uniform(1.8, 2.2)
                yield Attempt(f"{name}_{chunk}_SIM", now, started, ended, 256, outcome)
                now = ended
            outcome = "failed" if chance.random() < 0.0002 else "completed"
            yield Attempt(f"{name}_{chunk}_POST", now, now + 0.1, now + 0.4, 4, outcome)

    invent(lab, (attempt for number in range(1, members + 1) for attempt in member(f"19600101_m{number:03}")))


def serve(lab: Lab, *options: str) -> tuple[Any, str]:
    """Starts `stint ui`, and gives its process and the address that it prints."""
    server = lab.spawn("stint", "ui", "run", *options)
    wait_for(lambda: "ssh " in server.output() or server.poll() is not None)
    address = re.search(r"^http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{32}$", server.output(), re.MULTILINE)
    assert address, server.output()
    return server, address[0]
