"""stint stats against figures worked out by hand, and stint provenance against the files of a real campaign."""

import csv
import getpass
import hashlib
import json
import shutil
from typing import Any
from urllib.parse import unquote

import pytest
from history import EPOCH, HOUR, Attempt, freeze, invent
from lab import Lab
from pytest import approx

YEARLY = {"DATELIST": "19631101", "MEMBERS": "a b", "NUMCHUNKS": 3, "CHUNKSIZEUNIT": "year"}
CHAIN = {"RUNNING": "chunk", "DEPENDENCIES": "SIM-1"}


def stats(lab: Lab, *options: str) -> Any:
    found = json.loads(lab.stint("stats", "run", "--json", *options).stdout)
    for key in {"sections", "members"} & found.keys():
        found[key] = {row["name"]: row for row in found[key]}
    return found


def has(row: dict[str, Any], **expected: float | None) -> None:
    assert {key: row[key] for key in expected} == approx(expected)


def coupled(lab: Lab) -> None:
    component = {"RUNNING": "chunk", "DEPENDENCIES": "COUPLE-1 POST-2", "WALLCLOCK": "12:00"}
    jobs = {"COUPLE": "ATM OCE", "POST": "COUPLE"}
    later = {name: {"RUNNING": "chunk", "DEPENDENCIES": parents} for name, parents in jobs.items()}
    freeze(lab, YEARLY, {"ATM": component, "OCE": component} | later)
    attempts = [
        Attempt("a_1_ATM", 0, 1, 5, 100),
        Attempt("a_1_OCE", 0, 2, 4, 50),
        Attempt("a_1_COUPLE", 5, 5, 6, 10),
        Attempt("a_1_POST", 6, 9, 11, 1),
        Attempt("a_2_ATM", 6, 7, 10, 100, "node_fail"),
        Attempt("a_2_ATM", 10, 11, 17, 100),
        Attempt("a_2_OCE", 6, 11, 13, 50),
        Attempt("a_2_COUPLE", 17, 17, 18, 10),
        Attempt("a_3_ATM", 18, 19, None, 100, "running"),
        Attempt("a_3_OCE", 18, 19, 21, 50),
        Attempt("b_1_ATM", 0, 2, 7, 100),
        Attempt("b_1_OCE", 0, 2, 3, 50, "failed"),
        Attempt("b_1_OCE", 3, 4, 6, 50),
        Attempt("b_1_COUPLE", 7, 11, 12, 10),
    ]
    invent(lab, [attempt._replace(job=f"19631101_{attempt.job}") for attempt in attempts])


def test_coupled_components_count_their_years_and_hours_once(lab: Lab) -> None:
    coupled(lab)
    found = stats(lab)
    assert found["model"] == ["ATM", "OCE", "COUPLE"]
    # Member a ran 5 + 7 of 18 hours for two years, and b 6 of 12 for one.
    has(found["members"]["19631101_a"], simulated_years=2, sypd=4, asypd=48 / 18, core_hours_per_year=610)
    has(found["members"]["19631101_b"], simulated_years=1, sypd=4, asypd=2, core_hours=660, lost_core_hours=50)
    total = found["total"]
    has(total, jobs=25, completed=12, attempts=14, simulated_years=3, sypd=4, asypd=2.4, core_hours_per_year=610)
    has(total, core_hours=2282, lost_core_hours=350, actual_core_hours_per_year=2282 / 3)
    has(total, queue_seconds=24 * HOUR, median_queue_seconds=HOUR, longest_queue_seconds=5 * HOUR)
    assert total["lost"] == {
        "node_fail": {"attempts": 1, "hours": 3, "core_hours": 300},
        "failed": {"attempts": 1, "hours": 1, "core_hours": 50},
    }
    has(found["sections"]["ATM"], simulated_years=3, sypd=72 / 15, asypd=3, core_hours_per_year=500, core_hours=1800)
    has(found["sections"]["OCE"], simulated_years=4, sypd=12, core_hours_per_year=100)
    has(found["wall_times"][0], jobs=3, median_run_seconds=5 * HOUR, asked_seconds=12 * HOUR, suggested_seconds=27000)


def test_text_and_csv_tell_what_json_does(lab: Lab) -> None:
    coupled(lab)
    lines = [" ".join(line.split()) for line in lab.stint("stats", "run").stdout.splitlines()]
    for line in (
        "Speed 4.00 SYPD; 2.40 actual SYPD, with queues and failures",
        "Cost 2282 core-hours, 15.3% of it lost",
        "ATM 3/6 3.00 4.80 3.00 500 1800 300 60 min",
        "node_fail 1 300 13.1%",
        "ATM 3 5 h 00 min 6 h 00 min 12:00 07:30",
    ):
        assert line in lines
    rows = list(csv.DictReader(lab.stint("stats", "run", "--by", "member", "--format", "csv").stdout.splitlines()))
    assert [(row["name"], row["sypd"], row["lost_core_hours_node_fail"], row["suggested_seconds"]) for row in rows] == [
        ("19631101_a", "4", "300", ""),
        ("19631101_b", "4", "0", ""),
        ("(shared)", "", "0", ""),
    ]
    assert "members" not in stats(lab, "--by", "section")
    lab.stint("stats", "run", "--by", "date", status=2)


def test_checkpoints_save_work_and_reruns_lose_it(lab: Lab) -> None:
    freeze(
        lab,
        {"NUMCHUNKS": 3, "CHUNKSIZEUNIT": "year"},
        {"SIM": CHAIN | {"WALLCLOCK": "04:00", "MAX_WALLCLOCK": "05:00"}},
    )
    mark = {"format": 2, "entry": "marked", "attempt": 1, "mark": "progressed", "time": (EPOCH + 3 * HOUR) * 1000}
    lab.write(f"run/jobs/{spread('1_SIM')}/1.entry", json.dumps(mark))
    attempts = [
        Attempt("1_SIM", 0, 0, 4, 10, "timeout", has_progressed=True),
        Attempt("1_SIM", 4, 4, 6, 10),
        Attempt("2_SIM", 6, 6, 8, 10),
        Attempt("2_SIM", 9, 9, 12, 10),
        Attempt("3_SIM", 8, 8, 9, 10),
    ]
    invent(lab, attempts, {"3_SIM": "waiting"})
    found = stats(lab)
    assert {kind: loss["core_hours"] for kind, loss in found["total"]["lost"].items()} == {"timeout": 10, "redone": 30}
    has(found["total"], core_hours=120, lost_core_hours=40, simulated_years=2, sypd=6, asypd=4, core_hours_per_year=40)
    has(found["wall_times"][0], longest_run_seconds=5 * HOUR, suggested_seconds=5 * HOUR)


def spread(job: str) -> str:
    code = 2166136261
    for byte in job.encode():
        code = (code ^ byte) * 16777619 % 2**32
    return f"{(code ^ code >> 16) & 0xFFF:03x}/{job}"


@pytest.mark.parametrize(("calendar", "years"), [("standard", 60 / 366), ("noleap", 59 / 365), ("360_day", 1 / 6)])
def test_splits_and_frequencies_share_the_calendar_time(lab: Lab, calendar: str, years: float) -> None:
    experiment = {"DATELIST": "20000101", "NUMCHUNKS": 4, "CHUNKSIZEUNIT": "month", "CALENDAR": calendar}
    mean = {"RUNNING": "chunk", "DEPENDENCIES": "SIM", "FREQUENCY": 2}
    freeze(lab, experiment, {"SIM": CHAIN | {"SPLITS": 2}, "MEAN": mean})
    times = {"1_1_SIM": 0, "1_2_SIM": 0, "2_1_SIM": 1, "2_2_SIM": 2, "3_1_SIM": 3, "2_MEAN": 3}
    invent(lab, [Attempt(f"20000101_{job}", start, start, start + 1, 2) for job, start in times.items()])
    found = stats(lab)
    has(found["total"], simulated_years=years, sypd=years * 8, core_hours_per_year=8 / years)
    has(found["sections"]["MEAN"], simulated_years=years, sypd=years * 24)


def test_a_sweep_without_a_scheduler_is_told_in_run_time(lab: Lab) -> None:
    freeze(lab, {"MEMBERS": "x y"}, {"CASE": {"RUNNING": "member"}})
    invent(lab, [Attempt("x_CASE", 0, 0, 3), Attempt("y_CASE", 0, 0, 1, outcome="failed")])
    has(stats(lab)["total"], sypd=None, core_hours_per_year=None, core_hours=0, run_hours=4, lost_hours=1)
    text = lab.stint("stats", "run").stdout
    assert "4 h 00 min of run time, 25.0% of it lost" in text
    assert "SYPD" not in text and "CORE" not in text


def ids_in(value: Any) -> set[str]:
    if isinstance(value, dict):
        return {value["@id"]}.union(*map(ids_in, value.values()))
    return set().union(*map(ids_in, value)) if isinstance(value, list) else set()


def test_the_crate_traces_each_attempt_and_reads_no_data(lab: Lab) -> None:
    lab.workflow("""
        JOBS:
          MAKE:
            SCRIPT: 'echo data >"a b.nc"; exit $((%FAIL_COUNT% == 0 ? 3 : 0))'
            RETRIALS: 1
            PROCESSORS: 2
            PROJ: climate
            SEAL: {OUTPUTS: "*.nc"}
          USE: {SCRIPT: "true", DEPENDENCIES: MAKE}
    """)
    lab.run()
    shutil.rmtree(lab.work)
    lab.stint("provenance", "run", "--output", "crate")
    graph = json.loads((lab.folder / "crate/ro-crate-metadata.json").read_text())["@graph"]
    entities = {entity["@id"]: entity for entity in graph}
    assert len(entities) == len(graph)
    assert all(name.startswith("http") for name in ids_in(graph) - entities.keys())
    root = entities["./"]
    assert {"@id": "https://w3id.org/ro/wfrun/workflow/0.5"} in root["conformsTo"]
    assert "ComputationalWorkflow" in entities[root["mainEntity"]["@id"]]["@type"]
    assert entities["#campaign"]["instrument"] == root["mainEntity"]
    for name in ids_in(root["hasPart"]):
        if not name.startswith("file:"):
            assert (
                hashlib.sha256((lab.folder / "crate" / unquote(name)).read_bytes()).hexdigest()
                == entities[name]["sha256"]
            )

    attempts = lab.jobs()["MAKE"]["attempts"]
    for attempt, outcome, code in zip(attempts, ("failed", "completed"), "30", strict=True):
        action = entities[f"#attempt/MAKE/{attempt['number']}"]
        assert (action["identifier"], action["endTime"]) == (attempt["slurm_id"], attempt["ended"])
        assert action["actionStatus"]["@id"] == f"http://schema.org/{outcome.title()}ActionStatus"
        assert entities[action["agent"]["@id"]]["name"] == getpass.getuser()
        assert entities[action["location"]["@id"]]["name"] == attempt["nodes"]
        assert lab.run_dir / action["instrument"]["@id"] == lab.journals.file("MAKE", f"{attempt['number']}.cmd")
        facts = {entities[name]["name"]: entities[name]["value"] for name in ids_in(action["additionalProperty"])}
        assert facts == {
            "outcome": outcome,
            "account": "climate",
            "partition": "compute",
            "cores": "2",
            "exit_code": code,
        }
    (made,) = action["result"]
    assert entities[made["@id"]]["alternateName"] == str(lab.work / "a b.nc")
    assert entities[made["@id"]]["sha256"] == hashlib.sha256(b"data\n").hexdigest()
    assert entities[entities["#attempt/USE/1"]["object"][0]["@id"]]["hasPart"] == [made]

    assert json.loads(lab.stint("provenance", "run").stdout)["@graph"][:-1] == graph[:-1]
    assert "new or empty folder" in lab.stint("provenance", "run", "--output", "crate", status=2).stderr
    assert stats(lab)["total"]["core_hours"] == approx(lab.status()["core_hours"])


def test_adopted_jobs_have_years_and_hashes_but_no_speed(lab: Lab) -> None:
    lab.workflow(
        """
        EXPERIMENT: {NUMCHUNKS: 3, CHUNKSIZEUNIT: year}
        JOBS:
          SIM: {RUNNING: chunk, DEPENDENCIES: SIM-1, SCRIPT: "true", WORKDIR: HERE, SEAL: {OUTPUTS: "%CHUNK%.out"}}
    """.replace("HERE", str(lab.folder / "old"))
    )
    lab.write("old/1.out", "old\n")
    lab.stint("adopt", "workflow.yml", "--run-dir", "run")
    has(stats(lab)["total"], simulated_years=1, sypd=None, attempts=0)
    entities = {entity["@id"]: entity for entity in json.loads(lab.stint("provenance", "run").stdout)["@graph"]}
    (adopted,) = entities["#campaign"]["object"]
    assert entities[adopted["@id"]]["sha256"] == hashlib.sha256(b"old\n").hexdigest()


def test_no_name_in_the_csv_is_a_formula(lab):
    lab.workflow('EXPERIMENT: {MEMBERS: ["=A1+B1", "+3", a]}\nJOBS: {A: {RUNNING: member, SCRIPT: "true"}}', head="")
    lab.run()
    rows = lab.stint("stats", "run", "--by", "member", "--format", "csv").stdout.splitlines()[1:]
    assert [row.split(",")[1] for row in rows] == ["'=A1+B1", "'+3", "a"]
