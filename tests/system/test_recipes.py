"""The workflows that decide, each through a timeout and a killed daemon, to the bytes of an undisturbed run."""

import json
import shutil
import sys

import pytest
from lab import REPOSITORY, wait_for
from wall import tree

pytestmark = pytest.mark.mpi


def run_twice(lab, wall, recipe, hangs_in_call):
    shutil.copy(REPOSITORY / "workflows/recipes" / recipe / "workflow.yml", lab.folder)
    lab.stint("run", "workflow.yml", "--run-dir", "calm", seconds=900)
    # That call of the model has written all its files by then.
    count = f"n=1; until mkdir {lab.folder}/call.$n 2>/dev/null; do ((n++)); done"
    lab.wrap("srun", f'$real "$@" || exit\n{count}\n((n != {hangs_in_call})) || exec hang')
    daemon = lab.start()
    wait_for(lambda: daemon.poll() is not None or list(wall.folder.glob("at.*")))
    assert daemon.poll() is None, daemon.output()
    wall.fall(daemon)
    daemon.kill()
    wait_for(lambda: not lab.slots("running,completing"))
    said = lab.stint("run", "run", seconds=900)
    assert any("timeout" in lab.outcomes(job) for job, row in lab.jobs().items() if row["attempts"])
    assert tree(lab.work) == tree(lab.folder / "calm/work")
    return said.stdout + said.stderr


def stats(lab):
    return json.loads(lab.stint("stats", "run", "--json").stdout)


def test_a_long_run(lab, wall):
    run_twice(lab, wall, "long-run", 2)
    assert [line.split()[0] for line in (lab.work / "history.txt").read_text().splitlines()] == ["200", "400", "600"]
    assert lab.outcomes("MD") == ["continued", "timeout", "continued", "completed"]
    assert stats(lab)["legs"] == 2 and list(stats(lab)["total"]["lost"]) == ["timeout"]


def test_a_spin_up(lab, wall):
    run_twice(lab, wall, "spin-up", 3)
    years = len(list(lab.work.glob("fc0/mean.*.txt")))
    assert 4 < years < 12
    assert f"settled in year {years}, on {1850 + years}0101" in (lab.work / "fc0/report.txt").read_text()
    status = lab.status()
    assert status["total"] == status["counts"]["completed"] < 30

    lab.write("catalogue.csv", lab.stint("files", "run", "--section", "SIM", "--csv").stdout)
    example = (REPOSITORY / "docs/results.md").read_text().split("```python\n")[1].split("```")[0]
    assert lab.command(sys.executable, "-c", example + "print(*ensemble.member.values)").stdout == "fc0 fc1\n"


def test_a_filter_that_loses_a_member(lab, wall):
    said = run_twice(lab, wall, "assimilation", 10)
    assert "Left out, as QUORUM allows: m3" in said
    members = [sorted((lab.work / f"analysis/errors.{n}.txt").read_text().split()[1::2]) for n in (1, 2, 3)]
    assert members == [["m1", "m2", "m3", "m4"], ["m1", "m2", "m4"], ["m1", "m2", "m4"]]
    assert lab.states()["20000101_m3_3_FORECAST"] == "skipped"


def test_a_real_time_forecast(lab, wall):
    run_twice(lab, wall, "real-time", 1)
    assert len(list(lab.work.glob("2020*/forecast.nc"))) == 3


def test_a_blow_up(lab, wall):
    run_twice(lab, wall, "blow-up", 2)
    assert [(row["job"], row["changes"]) for row in stats(lab)["remedied"]] == [
        ("40_1_MD", "DT=0.002"),
        ("40_2_MD", "DT=0.002"),
    ]
    assert "Lost atoms|Non-numeric: DT=0.002" in lab.stint("provenance", "run").stdout


def test_a_container(lab, wall):
    lab.env["PATH"] += f":{REPOSITORY}/build/apptainer/bin"
    run_twice(lab, wall, "container", 2)
    assert (lab.work / "history.2").read_text() == "chunk 2 began at 2\n"
