"""What was made from a failure, or from half a chunk, does not stay."""

import os
import time

import pytest
from lab import wait_for
from story import SIM, define, follow, gated, runs

CASE = {
    "RUNNING": "member",
    "SCRIPT": "echo half >%MEMBER%.txt; [ %MEMBER% != m2 ] || [ -e ../../mended ]; echo whole >%MEMBER%.txt",
    "SEAL": {"OUTPUTS": "%MEMBER%.txt"},
}
TABLE = {"DEPENDENCIES": "CASE?", "SCRIPT": "cat m*.txt >table", "SEAL": {"OUTPUTS": "table"}}
PLOT = {"DEPENDENCIES": "TABLE", "SCRIPT": "cp table plot", "SEAL": {"OUTPUTS": "plot"}}


@pytest.mark.parametrize(("members", "case"), [(3, CASE), (70, CASE | {"SEAL": {}})], ids=["few", "behind a barrier"])
def test_a_table_that_ran_on_a_failure_runs_again_once_that_is_mended(lab, members, case):
    define(lab, members=f"m[1-{members}]", CASE=case, TABLE=TABLE, PLOT=PLOT)
    lab.run(status=1)
    lab.stint("retry", "run")
    lab.run(status=1)
    assert runs(lab, "TABLE") == 1 and lab.states()["PLOT"] == "completed"
    lab.write("mended", "")
    lab.stint("retry", "run")
    lab.run()
    assert (lab.work / "plot").read_text() == "whole\n" * members and runs(lab, "TABLE") == 2


def test_it_also_runs_again_if_the_case_is_skipped(lab):
    define(lab, members="m[1-2]", CASE=CASE, TABLE=TABLE, PLOT=PLOT)
    lab.run(status=1)
    lab.stint("skip", "run", "m2_CASE")
    lab.run()
    assert (lab.work / "plot").read_text() == "whole\n"


def test_a_table_that_is_running_on_the_failure_starts_again(lab):
    define(lab, members="m[1-2]", CASE=CASE, TABLE=TABLE)
    daemon = lab.start("--set=JOBS.TABLE.SCRIPT=cat m*.txt >table; touch ../../at; [ -e ../../mended ] || sleep 600")
    wait_for((lab.folder / "at").exists)
    lab.write("mended", "")
    lab.stint("retry", "run")
    lab.finish(daemon)
    assert (lab.work / "table").read_text() == "whole\n" * 2


def test_so_does_one_whose_failed_case_was_finished_by_hand_and_adopted(lab):
    define(lab, members="m[1-2]", CASE=CASE, TABLE=TABLE)
    lab.run(status=1)
    lab.write("run/work/m2.txt", "by hand\n")
    lab.stint("adopt", "run", "m2_CASE")
    lab.run()
    assert (lab.work / "table").read_text() == "whole\nby hand\n"


@pytest.mark.parametrize(
    ("leftover", "minutes_later"),
    [(True, 30), (True, 0.1), (False, 30), (True, -0.02)],
    ids=["leftover", "short chunks", "none", "copied"],
)
@pytest.mark.parametrize("selection", [[], ["--chunk", "1-2"]], ids=["by files", "named"])
def test_adopt_refuses_a_state_that_the_next_chunk_has_gone_on_with(lab, leftover, minutes_later, selection):
    def write(name, text, minutes):
        moment = time.time() - 3600 + 60 * minutes
        os.utime(lab.write(f"run/work/{name}", text), (moment, moment))

    seal = {"RESTARTS": "r_%CHUNK%", "OUTPUTS": "out_%CHUNK%", "STATE": "series"}
    define(lab, SIM=SIM | {"SCRIPT": "echo %CHUNK% | tee -a series out_%CHUNK% >r_%CHUNK%", "SEAL": seal})
    for name in ("r_1", "out_1", "r_2", "out_2"):
        write(name, "whole\n", 0)
    write("series", "1\n2\n3\n", minutes_later)
    if leftover:
        write("out_3", "", minutes_later + 0.01)
    adopt = ("adopt", "workflow.yml", "--run-dir", "run", *selection)
    said = lab.stint(*adopt, status=2).stderr
    assert "so 3_SIM may have gone on with it" in said and not lab.journals.seal("2_SIM")
    lab.write("run/work/series", "1\n2\n")
    follow(lab, said, "touch")
    lab.stint(*adopt)
    lab.run()
    assert (lab.work / "series").read_text().split() == [*"123"]


@pytest.mark.parametrize(("selection", "status"), [("*", 0), ("1_SIM", 2)])
def test_skip_names_a_running_job_and_how_to_skip_it(lab, selection, status):
    define(lab, chunks=2, SIM=gated(SIM, 1), KEEP={"SCRIPT": "until [ -e ../../end ]; do sleep 0.1; done"})
    daemon = lab.start()
    wait_for(lambda: lab.run_dir.exists() and (lab.folder / "at").exists() and lab.states()["1_SIM"] == "running")
    said = lab.stint("skip", "run", selection.replace("*", "*_SIM"), status=status).stderr
    assert "not skipped, since running: 1_SIM" in said
    follow(lab, said, "stint cancel")
    lab.write("end", "")
    lab.finish(daemon)
    assert lab.states()["1_SIM"] == "skipped"
