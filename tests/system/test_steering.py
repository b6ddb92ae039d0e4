"""retry, rerun, skip, hold, release, cancel, stop and clean, against real Slurm."""

import json

import pytest
from lab import wait_for
from login_node import Terminal


def why(lab, job):
    return json.loads(lab.stint("why", "run", job, "--json").stdout)


def kill(daemon):
    daemon.kill()
    daemon.wait()


def test_a_failure_is_explained_and_retried_with_a_new_budget(lab, chain):
    chain.define(members="a b")
    fault = chain.hook("a_2_SIM", "write", "echo 'NaN in level 7'; exit 3", attempt="any")
    lab.run(status=1)
    found = why(lab, "a_3_POST")
    assert (found["kind"], found["path"]) == ("failed", ["a_3_POST", "a_3_SIM", "a_2_SIM"])
    assert "NaN in level 7" in found["log_tail"] and found["remedy"] == "stint retry run a_2_SIM"
    assert "NaN in level 7" in lab.stint("why", "run", "a_3_POST").stdout
    assert [row["cells"] for row in lab.status()["grid"]["rows"]] == ["#F.", "###"]

    assert lab.stint("retry", "run", "--dry-run").stdout.splitlines()[0] == "a_2_SIM (failed)"
    assert lab.states()["a_2_SIM"] == "failed"
    assert "no daemon is running" in lab.stint("retry", "run", "*_SIM").stderr
    assert why(lab, "a_3_POST")["kind"] == "no_daemon" and not lab.slots()
    fault.unlink()
    lab.run()
    chain.check(again={"a_2_SIM": 2})


@pytest.mark.parametrize("has_daemon", [True, False])
def test_a_hold_reaches_slots_that_are_queued(lab, chain, has_daemon):
    chain.define()
    chain.hook("a_1_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_1_SIM")
    wait_for(lambda: lab.states()["a_3_SIM"] == "queued")
    assert why(lab, "a_3_SIM")["root"] == "a_1_SIM"
    if not has_daemon:
        kill(daemon)
    lab.stint("hold", "run", "--section", "SIM", "--chunk", "2")
    assert [slot[2].split(".")[0] for slot in lab.slots("pending")] == ["t_a_1_POST"]
    chain.open_gate()
    lab.wait_until_completed("a_1_POST")
    assert (why(lab, "a_3_POST")["kind"], why(lab, "a_3_POST")["root"]) == ("held", "a_2_SIM")
    assert chain.starts("a_2_SIM") == 0
    lab.stint("release", "run")
    lab.finish(daemon) if has_daemon else lab.run()
    chain.check()


def test_a_hold_holds_though_slurm_cancels_nothing_and_the_database_is_lost(lab, chain):
    chain.define(chunks=2)
    chain.hook("a_1_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_1_SIM")
    wait_for(lambda: lab.states()["a_2_SIM"] == "queued")
    kill(daemon)
    lab.wrap("scancel", "exit 1")
    assert "Slurm does not answer" in lab.stint("hold", "run", "a_2_SIM").stderr
    chain.open_gate()
    wait_for(lambda: not lab.slots())
    (lab.run_dir / "state.db").unlink()
    assert lab.states()["a_2_SIM"] == "held" and lab.outcomes("a_2_SIM") == []


def test_a_command_from_another_login_node_reaches_the_daemon(lab, chain):
    chain.define(chunks=1)
    chain.hook("a_1_SIM", "step", "hang")
    daemon = lab.start()
    chain.reached("a_1_SIM")
    lab.command("unshare", "-Ur", "--uts", "sh", "-ec", "hostname login2; stint cancel run a_1_SIM")
    lab.finish(daemon, status=1)
    assert "on login2 ran `stint cancel` on 1 job" in lab.stint("events", "run").stdout
    assert lab.outcomes("a_1_SIM") == ["cancelled"] and lab.states()["a_1_SIM"] == "failed" and not lab.slots()
    lab.stint("retry", "run")
    (lab.folder / "hooks/a_1_SIM.step.0").unlink()
    lab.run()
    chain.check(again={"a_1_SIM": 2})


@pytest.mark.parametrize("shape", ["chain", "in_place"])
def test_a_rerun_takes_the_descendants_and_keeps_the_old_output(lab, chain, shape):
    chain.define(shape, members="a b")
    lab.run()
    expected = ["a_2_SIM", "a_2_POST", "a_3_SIM", "a_3_POST"]
    plan = json.loads(lab.stint("rerun", "run", "--member", "a", "--chunk", "2", "--dry-run", "--json").stdout)
    assert sorted(plan["jobs"]) == sorted(expected) and (lab.work / "a/SIM_2.out").exists()
    lab.stint("rerun", "run", "--member", "a", "--chunk", "2")
    old = {path.name: path.read_text().strip() for path in lab.run_dir.glob("quarantine/*/*/1/*.out")}
    assert old == {name: text for name, text in chain.undisturbed("a").items() if "_1" not in name}
    assert not (lab.work / "a/SIM_2.out").exists()
    lab.run()
    chain.check(again=dict.fromkeys(expected, 2))

    assert "Would delete" in lab.stint("clean", "run", "--dry-run").stdout
    lab.stint("clean", "run", "--member", "b")
    assert len(list(lab.run_dir.glob("quarantine/*/*/1/*.out"))) == 4
    lab.stint("clean", "run")
    assert not [path for name in ("quarantine", "kept") for path in (lab.run_dir / name).rglob("*") if path.is_file()]
    chain.check(again=dict.fromkeys(expected, 2))


def test_clean_leaves_the_copies_that_a_rollback_needs(lab, chain):
    chain.define("in_place", chunks=2)
    fault = chain.hook("a_2_SIM", "write", "exit 1")
    lab.run(status=1)
    lab.stint("clean", "run")
    fault.unlink()
    lab.stint("retry", "run")
    lab.run()
    chain.check(again={"a_2_SIM": 2})


def test_a_skip_lets_descendants_go_on_and_a_rerun_takes_it_back(lab):
    lab.workflow("""
        JOBS:
          A: {SCRIPT: 'test -e %ROOTDIR%/../mended'}
          B: {SCRIPT: 'true', DEPENDENCIES: A}
    """)
    lab.run(status=1)
    lab.stint("skip", "run", "--state", "failed")
    lab.run()
    assert lab.states() == {"A": "skipped", "B": "completed"}
    lab.write("mended", "")
    lab.stint("rerun", "run", "A")
    lab.run()
    assert (lab.outcomes("A"), lab.outcomes("B")) == (["failed", "completed"], ["completed", "completed"])


@pytest.mark.parametrize("now", [False, True])
def test_a_stop_empties_the_queue_and_lasts_through_passes(lab, chain, now):
    chain.define()
    chain.hook("a_1_SIM", "write", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_1_SIM")
    wait_for(lambda: lab.states()["a_3_SIM"] == "queued")
    lab.stint("stop", "run", *["--now"] * now)
    lab.finish(daemon, status=1)
    assert not lab.slots("pending")
    if not now:
        chain.open_gate()
    wait_for(lambda: not lab.slots())
    lab.run("--once")
    assert not lab.slots() and lab.status()["state"] == "stopped"
    assert lab.outcomes("a_1_SIM") == ["cancelled" if now else "completed"]
    chain.open_gate()
    lab.run()
    chain.check(again={"a_1_SIM": 2} if now else {})


def test_a_wrong_selection_names_the_nearest_match_and_changes_nothing(lab):
    lab.workflow("EXPERIMENT: {MEMBERS: fc0 fc1, NUMCHUNKS: 2}\nJOBS: {SIM: {RUNNING: chunk, SCRIPT: 'true'}}", head="")
    lab.run()
    before = lab.stint("events", "run").stdout
    for words, message in [
        ("rerun run fc0_1_SIN", 'Did you mean "fc0_1_SIM"?'),
        ("rerun run fc0_1_SIM fc0_*_POST", "no job's name matches fc0_*_POST"),
        ("rerun run SIM", "whose jobs match '*_SIM'"),
        ("rerun run --member fc1,fx0", 'Did you mean "fc0"?'),
        ("rerun run --section SIMM", 'Did you mean "SIM"?'),
        ("rerun run --date 2000", 'there is no date "2000"'),
        ("rerun run --chunk 3-", "The chunks are 1-2"),
        ("rerun run --chunk two", "names no chunks"),
        ("rerun run --member fc0,", "there is no member"),
        ("rerun run --state faild", 'Did you mean "failed"?'),
        ("rerun run --state failed", "fc0_1_SIM, is completed"),
        ("rerun run", "name the jobs to rerun"),
        ("retry run", "there is nothing to retry"),
        ("hold run *", "fc0_1_SIM is completed"),
        ("cancel rum *", "is not a run directory"),
        ("why run fc2_1_SIM", "Did you mean"),
    ]:
        result = lab.stint(*words.split(), status=2)
        assert message in result.stderr and not result.stdout, words
    assert lab.stint("events", "run").stdout == before


STAGED = """
EXPERIMENT: {NUMCHUNKS: 5}
JOBS:
  SIM:
    RUNNING: chunk
    DEPENDENCIES: SIM-1
    SCRIPT: 'echo %CHUNK% | tee -a state >%CHUNK%.out; test ! -e ../../fails_%CHUNK%'
    SEAL: {RESTARTS: state, OUTPUTS: "%CHUNK%.out"}
"""


def test_a_rerun_says_where_it_can_start_and_a_staged_restart_is_never_lost(lab):
    lab.workflow(STAGED, head="")
    lab.write("run/work/state", "mine\n")
    lab.run()
    assert "Rerun from 1_SIM" in lab.stint("rerun", "run", "3_SIM", status=2).stderr
    lab.stint("clean", "run")
    lab.stint("rerun", "run", "1_SIM")
    lab.run()
    assert (lab.work / "state").read_text().split() == ["mine", *"12345"]


def test_a_skip_rolls_back_what_the_job_had_written(lab):
    lab.workflow(STAGED, head="")
    lab.write("fails_2", "")
    lab.run(status=1)
    lab.stint("skip", "run", "2_SIM")
    lab.run()
    assert (lab.work / "state").read_text().split() == [*"1345"] and not (lab.work / "2.out").exists()


def test_a_stop_that_slurm_has_not_heard_is_carried_out_by_the_next_pass(lab, chain):
    chain.define()
    chain.hook("a_1_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_1_SIM")
    wait_for(lambda: lab.states()["a_3_SIM"] == "queued")
    kill(daemon)
    lab.wrap("scancel", "exit 1")
    lab.stint("stop", "run")
    assert lab.slots("pending")
    (lab.folder / "bin/scancel").unlink()
    lab.run("--once")
    assert not lab.slots("pending")
    chain.open_gate()


def test_a_slot_that_turns_up_after_a_stop_runs_nothing(lab):
    lab.wrap(
        "sbatch",
        """
        [[ $1 == --parsable ]] || exec $real "$@"
        [ -d late ] && echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2 && exit 1
        mkdir late; cat >late/script; printf '%s\\n' "$@" >late/arguments
        echo 'Socket timed out on send/recv operation' >&2
        exit 1
        """,
    )
    lab.workflow("CONFIG: {SAFETYSLEEPTIME: 1}\nJOBS: {A: {SCRIPT: 'touch ran'}}")
    daemon = lab.start()
    wait_for(lambda: "QOSMaxSubmit" in daemon.output())
    lab.stint("stop", "run")
    lab.finish(daemon, status=1)
    lab.stint("hold", "run", "A")
    lab.stint("release", "run", "A")
    (lab.folder / "bin/sbatch").unlink()
    lab.command("sbatch", "--wait", *(lab.folder / "late/arguments").read_text().splitlines(), "late/script")
    assert "A is held" in next(lab.run_dir.glob("slots/*/*.log")).read_text() and not (lab.work / "ran").exists()
    lab.run()
    assert lab.outcomes("A") == ["completed"]


def test_the_descendants_of_a_skipped_job_still_wait_for_its_ancestors(lab):
    lab.workflow(STAGED, head="")
    lab.write("fails_2", "")
    lab.run(status=1)
    lab.stint("skip", "run", "3_SIM")
    lab.run(status=1)
    assert lab.outcomes("4_SIM") == [] and "2_SIM failed" in lab.stint("why", "run", "4_SIM").stdout
    (lab.folder / "fails_2").unlink()
    lab.stint("retry", "run")
    lab.run()
    assert (lab.work / "state").read_text().split() == [*"1245"]


def test_a_job_may_be_skipped_after_its_rerun_was_asked_for(lab):
    lab.workflow("JOBS: {A: {SCRIPT: 'true'}, B: {SCRIPT: 'true', DEPENDENCIES: A}}", head="")
    lab.run()
    lab.stint("rerun", "run", "A")
    lab.stint("skip", "run", "A")
    lab.run(seconds=90)
    assert lab.states() == {"A": "skipped", "B": "completed"}


def test_a_rerun_leaves_state_that_no_job_wrote(lab):
    lab.workflow("JOBS: {A: {SCRIPT: 'date +%N >state/own', SEAL: {STATE: 'state/*'}}}", head="")
    mine = lab.write("run/work/state/mine", "the only copy")
    lab.run()
    lab.stint("rerun", "run", "A")
    assert list(mine.parent.iterdir()) == [mine]
    lab.run()


def test_a_rerun_of_a_first_chunk_needs_its_parents_restart(lab):
    with_ini = STAGED.replace("SIM-1", "INI SIM-1") + "  INI: {SCRIPT: 'echo 0 >state', SEAL: {RESTARTS: state}}"
    lab.workflow(with_ini, head="")
    lab.run()
    for job in ("1_SIM", "3_SIM"):
        assert "Rerun from INI" in lab.stint("rerun", "run", job, status=2).stderr
    gains_parent = ("--set", "JOBS.NEW.SCRIPT=true", "--set", "JOBS.SIM.DEPENDENCIES=NEW INI SIM-1")
    assert "Rerun from INI" in lab.stint("reload", "run", "-y", *gains_parent, status=2).stderr


def test_a_campaign_stays_frozen_after_a_rerun_of_everything(lab):
    lab.workflow("JOBS: {A: {SCRIPT: echo frozen}}", head="")
    lab.run()
    lab.stint("rerun", "run", "*")
    lab.workflow("JOBS: {A: {SCRIPT: echo edited}}", head="")
    assert "stint reload" in lab.run().stderr and lab.stint("logs", "run", "A").stdout == "frozen\n"


def test_a_finished_handler_stands_after_a_repair_above_it(lab):
    lab.workflow(
        """
        JOBS:
          A: {SCRIPT: 'echo a >a', SEAL: {OUTPUTS: a}}
          B: {SCRIPT: 'test -e ../../mended', DEPENDENCIES: A}
          HANDLER: {SCRIPT: 'true', DEPENDENCIES: {B: {STATUS: FAILED}}}
          C: {SCRIPT: 'test -e ../../last', DEPENDENCIES: A B}
        """,
        head="",
    )
    for mend in ("mended", "last"):
        lab.run(status=1)
        lab.write(mend, "")
        lab.stint("retry", "run")
    (lab.work / "a").unlink()
    lab.run()
    assert set(lab.states().values()) == {"completed"} and len(lab.outcomes("HANDLER")) == 1


def test_a_skipped_handler_keeps_nothing_waiting_for_a_failure(lab):
    lab.workflow(
        """
        JOBS:
          A: {SCRIPT: 'test -e ../../mended'}
          HANDLER: {SCRIPT: 'false', DEPENDENCIES: {A: {STATUS: FAILED}}}
          C: {SCRIPT: 'true', DEPENDENCIES: A HANDLER}
        """,
        head="",
    )
    lab.run(status=1)
    lab.write("mended", "")
    lab.stint("skip", "run", "HANDLER")
    lab.stint("retry", "run")
    lab.run()
    assert lab.states() == {"A": "completed", "HANDLER": "skipped", "C": "completed"}


def test_a_rerun_needs_only_the_newest_of_its_parents_restarts(lab):
    parents = """
  INI: {SCRIPT: 'echo i >state', SEAL: {RESTARTS: state}}
  SPINUP: {SCRIPT: 'echo s >>state', SEAL: {RESTARTS: state}, DEPENDENCIES: INI}"""
    lab.workflow(STAGED.replace("SIM-1", "INI SPINUP SIM-1").replace("CHUNKS: 5", "CHUNKS: 1") + parents, head="")
    lab.run()
    lab.stint("rerun", "run", "1_SIM")
    lab.run()
    assert (lab.work / "state").read_text().split() == [*"is1"] and len(lab.outcomes("SPINUP")) == 1


@pytest.mark.parametrize("verb", ["cancel", "skip", "rerun"])
def test_a_terminal_is_asked_before_a_seal_that_may_come_back_is_given_up(lab, verb):
    lab.workflow("""
        JOBS:
          SIM: {SCRIPT: 'test ! -e broken && echo same >raw', SEAL: {OUTPUTS: raw}}
          TIDY: {SCRIPT: 'rm raw; touch broken', DEPENDENCIES: SIM}
          PLOT: {SCRIPT: 'true', DEPENDENCIES: SIM TIDY}
    """)
    lab.run(status=1)
    assert lab.states()["TIDY"] == "held"
    terminal = Terminal(lab, ["stint", verb, "run", "TIDY"])
    terminal.answer(f"Really {verb}", "n")
    assert "nothing was changed" in terminal.finish(status=1)
    (lab.work / "broken").unlink()
    lab.stint("retry", "run", "SIM")
    lab.run()
    assert lab.outcomes("TIDY") == ["completed"]
