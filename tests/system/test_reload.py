"""Changing a campaign that is under way, and taking one over."""

import json
import os
import shutil

import pytest
from lab import wait_for


def test_edits_wait_for_a_reload_which_extends_the_running_campaign(lab, chain):
    chain.define(chunks=2)
    chain.hook("a_2_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_2_SIM")
    chain.define(members="a b", chunks=3)
    refused = lab.stint("reload", "run", status=2)
    assert "EXPERIMENT.NUMCHUNKS: 2 -> 3" in refused.stdout and "Adds 9 jobs (1 INI, 4 SIM, 4 POST)" in refused.stdout
    assert "--yes" in refused.stderr and lab.status()["total"] == 5
    lab.stint("reload", "run", "--yes")
    chain.open_gate()
    lab.finish(daemon)
    chain.check()
    assert "Nothing has changed" in lab.stint("reload", "run").stdout


@pytest.mark.parametrize("has_daemon", [True, False])
def test_a_new_wall_time_and_template_reach_jobs_that_are_queued(lab, chain, has_daemon):
    chain.define()
    chain.hook("a_1_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_1_SIM")
    wait_for(lambda: lab.states()["a_3_SIM"] == "queued")
    if not has_daemon:
        daemon.kill()
        daemon.wait()
    chain.define(sim={"WALLCLOCK": "00:07"})
    with (lab.folder / "job.sh").open("a") as script:
        script.write("squeue -h -j $SLURM_JOB_ID -o 'limit %l'\n")
    assert "+ squeue" in lab.stint("reload", "run", "--yes").stdout
    chain.open_gate()
    lab.finish(daemon) if has_daemon else lab.run()
    chain.check()
    logs = [lab.stint("logs", "run", job).stdout for job in ("a_1_SIM", "a_1_POST", "a_2_SIM", "a_3_SIM")]
    assert logs == ["", "limit 10:00\n", "limit 7:00\n", "limit 7:00\n"]


LOCAL = """
EXPERIMENT: {MEMBERS: a, NUMCHUNKS: 2, CHUNKSIZEUNIT: year, DATELIST: 20000101}
JOBS:
  SIM: {RUNNING: chunk, DEPENDENCIES: SIM-1, SCRIPT: 'echo %CHUNK% >%CHUNK%.out', SEAL: {OUTPUTS: "%CHUNK%.out"}}
  SUM: {DEPENDENCIES: SIM, SCRIPT: 'cat *.out >>sum', SEAL: {OUTPUTS: sum}}
"""


def test_a_finished_job_that_gains_a_parent_runs_again(lab):
    lab.workflow(LOCAL, head="")
    lab.run()
    effect = json.loads(lab.stint("reload", "run", "--set", "EXPERIMENT.NUMCHUNKS=3", "--yes", "--json").stdout)
    assert (effect["added"], effect["redone"]) == (["20000101_a_3_SIM"], ["SUM"])
    lab.stint("run", "run")
    assert (lab.work / "sum").read_text() == "1\n2\n3\n"
    assert [len(job["attempts"]) for job in lab.jobs().values()] == [1, 1, 1, 2]
    assert "Nothing has changed" in lab.stint("reload", "run").stdout


def test_a_job_that_is_taken_out_and_put_back_does_not_run_again(lab):
    lab.workflow(LOCAL.split("  SUM")[0], head="")
    lab.run()
    assert "1 finished, whose files stay" in lab.stint("reload", "run", "--set", "EXPERIMENT.NUMCHUNKS=1", "-y").stdout
    assert lab.status()["total"] == 1
    lab.stint("reload", "run", "--set", "EXPERIMENT.NUMCHUNKS=2", "-y")
    lab.stint("run", "run")
    assert lab.outcomes("20000101_a_2_SIM") == ["completed"] and lab.status()["counts"]["completed"] == 2


def test_a_job_that_comes_back_with_a_new_parent_or_is_split_anew_runs_again(lab):
    def change(jobs):
        lab.workflow(f"JOBS: {{A: {{SCRIPT: 'true'}}, B: {{SCRIPT: 'true'}}, {jobs}}}", head="")
        if lab.run_dir.exists():
            lab.stint("reload", "run", "-y")
        lab.run()

    change("P: {SCRIPT: 'true', DEPENDENCIES: A}, S: {SCRIPT: 'true', SPLITS: 2}")
    change("S: {SCRIPT: 'true', SPLITS: 3}")
    assert [len(job["attempts"]) for job in lab.jobs().values()] == [1, 1, 2, 2, 1]
    change("P: {SCRIPT: 'true', DEPENDENCIES: A B}")
    assert lab.outcomes("P") == ["completed", "completed"]


@pytest.mark.parametrize(
    "edit, message",
    [
        ("EXPERIMENT.CHUNKSIZE=2", "CHUNKSIZE has changed"),
        ("JOBS.SIM.WORKDIR=elsewhere", "would now work in"),
        ("DEFAULT.EXPID=other", "EXPID has changed"),
        ("JOBS.SUM.DEPENDENCIES=SIMM", 'Did you mean "SIM"?'),
    ],
)
def test_a_reload_that_cannot_hold_changes_nothing(lab, edit, message):
    lab.workflow(LOCAL, head="")
    lab.run()
    frozen = (lab.run_dir / "campaign.json").read_text()
    assert message in lab.stint("reload", "run", "--set", edit, "--yes", status=2).stderr
    assert (lab.run_dir / "campaign.json").read_text() == frozen


def test_a_running_job_is_not_reloaded_away(lab, chain):
    chain.define(chunks=2)
    chain.hook("a_2_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_2_SIM")
    assert "a_2_SIM is running" in lab.stint("reload", "run", "--set", "EXPERIMENT.NUMCHUNKS=1", "-y", status=2).stderr
    chain.open_gate()
    lab.finish(daemon)
    chain.check()


def test_a_reload_copies_what_was_edited_in_the_project(lab):
    lab.write("project/job.sh", ". %PROJDIR%/helper.sh\n")
    lab.write("project/helper.sh", "echo built >%s; exit 1\n" % (lab.run_dir / "proj/p/made"))
    lab.write("project/made", "not built\n")
    keys = f"PROJECT: {{PROJECT_TYPE: local, PROJECT_DESTINATION: p}}\nLOCAL: {{PROJECT_PATH: {lab.folder}/project}}\n"
    lab.workflow(keys + "JOBS: {A: {FILE: job.sh}}", head="")
    lab.run(status=1)
    lab.write("project/helper.sh", "cat %s\n" % (lab.run_dir / "proj/p/made"))
    assert "Copies 1 file of the project, such as helper.sh" in lab.stint("reload", "run", "-y").stdout
    assert "Nothing has changed" in lab.stint("reload", "run").stdout
    lab.stint("retry", "run")
    lab.run()
    assert lab.stint("logs", "run", "A").stdout.endswith("/made\nbuilt\n")
    os.utime(lab.write("project/helper.sh", "echo from a backup\n"), (0, 0))
    lab.stint("set", "run", "A", "--value", "WALLCLOCK=00:05")
    assert "Copies 1 file" in lab.stint("reload", "run", "-n").stdout


@pytest.fixture
def half_finished(lab, chain):
    """The files of two and a half chunks, made without stint."""
    chain.define(platform={"WORKDIR": f"{lab.folder}/old/%MEMBER%"})
    made = chain.undisturbed("a")
    for name in ("SIM_1.out", "POST_1.out", "SIM_2.out"):
        lab.write(f"old/a/{name}", made[name] + "\n")
    for chunk in (1, 2):
        lab.write(f"old/a/SIM_{chunk}.rst", made[f"SIM_{chunk}.out"] + "\n")
    for name in ("SIM_3.out", "SIM_3.rst"):
        lab.write(f"old/a/{name}", "half\n")
    return ["a_INI", "a_1_SIM", "a_1_POST", "a_2_SIM"]


def test_adopt_seals_whole_files_and_the_rest_runs(lab, chain, half_finished):
    adopt = ("adopt", "workflow.yml", "--run-dir", "run", "--json")
    before = set(lab.folder.iterdir())
    plan = json.loads(lab.stint(*adopt, "--dry-run").stdout)
    assert sorted(plan["jobs"]) == sorted(half_finished) and set(lab.folder.iterdir()) == before
    assert plan["doubts"] == ["a_3_SIM is not adopted: its restarts are smaller than those of a_2_SIM"]
    lab.stint(*adopt)
    assert next(lab.run_dir.glob("quarantine/*/a_3_SIM/0/SIM_3.rst")).read_text() == "half\n"
    shutil.rmtree(lab.run_dir / "quarantine")
    lab.stint("run", "run")
    chain.check(again=dict.fromkeys(half_finished, 0), work=lab.folder / "old")


def test_an_adopted_restart_is_guarded_like_any_other(lab, chain, half_finished):
    lab.stint("adopt", "workflow.yml", "--run-dir", "run")
    lab.write("old/a/SIM_2.rst", "0" * 64 + "\n")
    lab.stint("hold", "run", "a_2_POST")  # Or the repair might stop it halfway.
    daemon = lab.spawn("stint", "run", "run")
    lab.wait_until_completed("a_3_SIM")
    lab.stint("release", "run", "a_2_POST")
    lab.finish(daemon)
    chain.check(again=dict.fromkeys(half_finished[:3], 0), work=lab.folder / "old")


def test_adopt_goes_by_the_markers_of_an_autosubmit_experiment(lab):
    lab.write(
        "a000/conf/all.yml",
        """
        CONFIG: {AUTOSUBMIT_VERSION: 4.1.11}
        DEFAULT: {EXPID: a000, HPCARCH: local}
        EXPERIMENT: {DATELIST: 20000101, MEMBERS: fc0, NUMCHUNKS: 4, CHUNKSIZEUNIT: month, CHUNKSIZE: 1}
        JOBS: {SIM: {RUNNING: chunk, DEPENDENCIES: SIM-1, SCRIPT: 'true'}}
        """,
    )
    assert "no more jobs are found finished" in lab.stint("adopt", "a000", "--run-dir", "run", status=2).stderr
    assert not lab.run_dir.exists()
    for marker in ("1_SIM_COMPLETED", "2_SIM_COMPLETED", "3_SIM_STAT", "4_SIM_COMPLETED"):
        lab.write(f"a000/tmp/a000_20000101_fc0_{marker}", "")
    assert "its parent 20000101_fc0_3_SIM is not finished" in lab.stint("adopt", "a000", "--run-dir", "run").stderr
    lab.stint("run", "run")
    assert [len(job["attempts"]) for job in lab.jobs().values()] == [0, 0, 1, 1]


def test_adopt_does_not_take_a_word_for_files_that_are_not_there(lab, half_finished):
    refused = lab.stint("adopt", "workflow.yml", "--run-dir", "run", "--chunk", "3", status=2)
    assert "a_3_POST lacks files" in refused.stderr and not lab.run_dir.exists()
    assert "Adopted 3 jobs" in lab.stint("adopt", "workflow.yml", "--run-dir", "run", "--chunk", "1").stdout


def test_an_override_is_named_and_dropped_and_moved_files_are_found(lab):
    lab.workflow(LOCAL, head="")
    lab.run("--set", "EXPERIMENT.NUMCHUNKS=1")
    assert "until --unset: EXPERIMENT.NUMCHUNKS=1" in lab.stint("reload", "run").stderr
    lab.command("sh", "-ec", "mkdir moved; mv workflow.yml moved")
    assert "give --from" in lab.stint("reload", "run", status=2).stderr
    lab.stint("reload", "run", "--from", "moved/workflow.yml", "--unset", "experiment.numchunks", "-y")
    assert lab.status()["total"] == 3 and "Nothing has changed" in lab.stint("reload", "run").stdout


def test_two_campaigns_never_share_a_root_dir(lab):
    platform = f"PLATFORMS: {{p: {{TYPE: ps, SCRATCH_DIR: {lab.folder}/scratch, PROJECT: x, USER: me}}}}"
    lab.workflow(LOCAL, head=f"DEFAULT: {{EXPID: t, HPCARCH: p}}\n{platform}")
    lab.run()
    second = ("run", "workflow.yml", "--run-dir", "second")
    assert f"the campaign in {lab.run_dir}" in lab.stint(*second, status=2).stderr
    shutil.rmtree(lab.run_dir)
    lab.stint(*second)


def test_adopting_one_member_leaves_the_files_of_another(lab):
    lab.workflow(
        """
        EXPERIMENT: {MEMBERS: a b, NUMCHUNKS: 2}
        JOBS: {SIM: {RUNNING: chunk, DEPENDENCIES: SIM-1, SCRIPT: 'true', SEAL: {OUTPUTS: "%MEMBER%%CHUNK%"}}}
        """
    )
    for name in ("a1", "a2", "b1", "b2"):
        lab.write(f"run/work/{name}", name)
    lab.stint("adopt", "workflow.yml", "--run-dir", "run", "--member", "a", "--chunk", "1")
    assert sorted(file.name for file in lab.work.iterdir()) == ["a1", "b1", "b2"]


def test_a_finished_parent_is_not_taken_from_a_running_job(lab):
    child = "B: {SCRIPT: 'until [ -e ../../gate ]; do sleep 0.1; done'"
    lab.workflow(f"JOBS: {{A: {{SCRIPT: 'true'}}, {child}, DEPENDENCIES: A}}}}", head="")
    daemon = lab.start()
    wait_for(lambda: lab.journals.claim("B") and lab.states()["B"] == "running")
    lab.workflow(f"JOBS: {{{child}}}}}", head="")
    assert "B is running, and builds on A" in lab.stint("reload", "run", "-y", status=2).stderr
    lab.write("gate", "")
    lab.finish(daemon)
    assert lab.outcomes("B") == ["completed"]


def test_a_late_template_that_is_gone_with_its_folder_fails_its_job(lab):
    lab.write("conf/late.sh", "true\n")
    lab.write(
        "conf/workflow.yml",
        "JOBS: {A: {SCRIPT: 'rm -r ../../conf'}, B: {FILE: late.sh, CHECK: on_submission, DEPENDENCIES: A}}",
    )
    assert "B needs the file" in lab.stint("run", "conf/workflow.yml", "--run-dir", "run", status=1).stderr
