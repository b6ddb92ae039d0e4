"""Campaigns that meet no trouble but their own."""

import datetime
import re
import shutil
import sqlite3

import pytest
from lab import REPOSITORY, wait_for


def moment(text):
    return datetime.datetime.fromisoformat(text.replace("Z", "+00:00"))


def test_hello_runs_as_the_readme_says(lab):
    hello = REPOSITORY / "workflows/hello"
    assert lab.stint("run", hello).stdout == "hello: completed (6 completed) in hello-run\n"
    assert lab.stint("logs", "hello-run", "blue_3_COUNT").stdout == "blue counts 3\n"
    assert "6 jobs: 6 completed" in lab.stint("status", "hello-run").stdout
    assert len(lab.stint("jobs", "hello-run", "red_*").stdout.splitlines()) == 4
    assert "started" not in lab.stint("run", hello).stderr
    with sqlite3.connect(lab.folder / "hello-run/state.db") as database:
        kinds = database.execute("SELECT kind FROM events WHERE job = 'red_1_COUNT' ORDER BY id").fetchall()
    assert kinds == [("submitted",), ("started",), ("completed",)]


def test_slots_are_queued_ahead_and_tied_with_afterany(lab, chain):
    chain.define(chunks=6)
    chain.hook("a_1_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    first = chain.reached("a_1_SIM")
    wait_for(lambda: lab.status()["counts"]["queued"] == 5)
    _, second, third = (slot for slot in lab.slots() if slot[2].startswith("t_a_SIM."))
    assert (second[3], third[3]) == (f"afterany:{first}(unfulfilled)", f"afterany:{second[0]}(unfulfilled)")
    assert (lab.states()["a_3_SIM"], lab.states()["a_4_SIM"]) == ("queued", "waiting")
    chain.open_gate()
    lab.finish(daemon)
    chain.check()


@pytest.mark.parametrize("key", ["TOTALJOBS", "MAXWAITINGJOBS"])
def test_limits_are_reached_and_kept(lab, chain, own_slurm, key):
    own_slurm()
    chain.define(members="a b c d", chunks=2, config={key: 3})
    # The count is taken inside each sbatch, which is when it is highest. A slot whose runner is done may linger in
    # Slurm for any time on a busy machine, so the running ones are counted by their open claims.
    lab.wrap(
        "sbatch",
        f"""
        $real "$@" || exit
        running=0
        for job in run/jobs/*/*; do
          if [ {key} = TOTALJOBS ] && grep -qs entry.:.claimed $job/* && ! grep -qs entry.:.sealed $job/*; then
            ((++running))
          fi
        done
        echo $((running + $(squeue -h -t pending | wc -l))) >>counts
        """,
    )
    # At first nothing starts, or a busy machine might never reach the limit.
    lab.command("scontrol", "update", "partition=compute", "state=down")
    counts = lab.write("counts", "")
    daemon = lab.start()
    wait_for(lambda: "3" in counts.read_text())
    lab.command("scontrol", "update", "partition=compute", "state=up")
    lab.finish(daemon)
    chain.check()
    assert max(map(int, (lab.folder / "counts").read_text().split())) == 3


def test_a_failed_job_blocks_only_its_descendants(lab, chain):
    chain.define(members="a b", sim={"RETRIALS": 1})
    chain.hook("a_2_SIM", "step", "echo CFL violation at step %s >&2; exit 7", "any")
    result = lab.run(status=1)
    assert "a_2_SIM failed: the script exited with status 7" in result.stderr and "CFL violation" in result.stderr
    unfinished = {name: state for name, state in lab.states().items() if state != "completed"}
    assert unfinished == {"a_2_SIM": "failed", "a_3_SIM": "waiting", "a_2_POST": "waiting", "a_3_POST": "waiting"}
    assert [attempt["exit_code"] for attempt in lab.jobs()["a_2_SIM"]["attempts"]] == [7, 7]
    assert lab.status()["state"] == "failed" and not lab.slots("pending")
    lab.run(status=1)
    assert chain.starts("a_2_SIM") == 2


def test_a_retry_waits_for_its_delay(lab, chain):
    chain.define(chunks=2, sim={"RETRIALS": 1, "DELAY_RETRY_TIME": 4})
    chain.hook("a_1_SIM", "step", "exit 1")
    lab.run()
    first, second = lab.jobs()["a_1_SIM"]["attempts"]
    assert (moment(second["started"]) - moment(first["ended"])).total_seconds() >= 4


def test_edits_do_not_reach_a_campaign_that_has_begun(lab, chain):
    chain.define(config={"LOOKAHEAD": 0})
    lab.run("--once")
    lab.write("job.sh", "exit 1")
    assert "has changed since this campaign began" in lab.run().stderr
    chain.check()


def test_queued_slots_outlive_the_installation(lab, chain):
    chain.define(chunks=2)
    chain.hook("a_INI", "step", "wait_for_gate")
    (lab.folder / "build").mkdir()
    for name in ("stint", "stint-runner"):
        shutil.copy(shutil.which(name), lab.folder / "build")
    lab.command("build/stint", "run", "workflow.yml", "--run-dir", "run", "--once")
    shutil.rmtree(lab.folder / "build")
    chain.open_gate()
    wait_for(lambda: lab.status()["state"] == "completed")
    chain.check()


def test_odd_paths_and_values_stay_text(lab):
    odd = "it's 100%j $(touch pwned) [x]*"
    lab.workflow("""
        JOBS:
          A: {SCRIPT: 'echo x >"a b;c.txt"', SEAL: {OUTPUTS: "a b*.txt"}, WORKDIR: "$(touch pwned) `id`"}
    """)
    lab.stint("run", "workflow.yml", "--run-dir", odd)
    assert (lab.folder / odd / "work/$(touch pwned) `id`/a b;c.txt").exists()
    assert len(list((lab.folder / odd).glob("slots/*/*.log"))) == 1 and not list(lab.folder.rglob("pwned"))


def test_resources_reach_slurm(lab):
    lab.workflow("""
        JOBS:
          A:
            SCRIPT: echo $SLURM_NNODES $SLURM_NTASKS_PER_NODE $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE $FROM_EXPORT
            NODES: 2
            TASKS: 2
            THREADS: 2
            MEMORY: 900M
            EXPORT: export FROM_EXPORT=yes
          HET:
            SCRIPT: echo $SLURM_HET_SIZE $SLURM_NTASKS_HET_GROUP_0 $SLURM_NTASKS_HET_GROUP_1
            DEPENDENCIES: A
            PROCESSORS: [1, 2]
          AFTER: {SCRIPT: echo $SLURM_JOB_PARTITION, DEPENDENCIES: HET, PARTITION: dtn}
    """)
    lab.run()
    assert [lab.stint("logs", "run", job).stdout for job in ("A", "HET", "AFTER")] == [
        "2 2 2 900 yes\n",
        "2 1 2\n",
        "dtn\n",
    ]


def test_conditions_hold_at_run_time(lab):
    lab.workflow("""
        JOBS:
          MAIN:
            SCRIPT: |
              until [ -e WATCH ]; do sleep 0.1; done
              %AS_CHECKPOINT%; sleep 2; [ ! -e STEP ]; %AS_CHECKPOINT%
              until [ -e STEP ]; do sleep 0.1; done
              touch failing; exit 1
          WATCH: {SCRIPT: touch WATCH, DEPENDENCIES: {MAIN: {STATUS: RUNNING}}}
          STEP: {SCRIPT: touch STEP, DEPENDENCIES: {MAIN: {STATUS: RUNNING, FROM_STEP: 2}}}
          RESCUE: {SCRIPT: test -e failing, DEPENDENCIES: {MAIN: {STATUS: FAILED}}}
          WEAK: {SCRIPT: test -e failing, DEPENDENCIES: "MAIN?"}
          SALVAGE: {SCRIPT: test -e failing, DEPENDENCIES: {MAIN: {FROM_STEP: 2}}}
          TOO_FAR: {SCRIPT: 'true', DEPENDENCIES: {MAIN: {FROM_STEP: 3}}}
          PLAIN: {SCRIPT: 'true', DEPENDENCIES: MAIN}
    """)
    lab.run(status=1)
    unfinished = {name: state for name, state in lab.states().items() if state != "completed"}
    assert unfinished == {"MAIN": "failed", "TOO_FAR": "waiting", "PLAIN": "waiting"}
    assert (lab.work / "LOG_t/t_MAIN_CHECKPOINT_2").exists()


def test_a_handler_of_failures_is_skipped_when_nothing_fails(lab):
    lab.workflow("JOBS: {A: {SCRIPT: 'true'}, B: {SCRIPT: 'true', DEPENDENCIES: {A: {STATUS: FAILED}}}}")
    for _ in range(2):
        lab.run()
        assert lab.states() == {"A": "completed", "B": "skipped"}


def test_skippable_jobs_give_way_to_a_later_one(lab):
    lab.workflow("""
        EXPERIMENT: {NUMCHUNKS: 3}
        JOBS:
          PLOT: {SCRIPT: 'true', RUNNING: chunk, SKIPPABLE: true}
          END: {SCRIPT: 'true', DEPENDENCIES: PLOT}
    """)
    lab.run()
    assert list(lab.states().values()) == ["skipped", "skipped", "completed", "completed"]


def test_rerun_runs_only_the_listed_jobs_in_their_order(lab):
    lab.workflow("""
        EXPERIMENT: {DATELIST: 20000101, MEMBERS: a b, NUMCHUNKS: 3}
        RERUN: {RERUN: true, RERUN_JOBLIST: "END & SIM[20000101[C:1 3][M:b]]"}
        JOBS:
          SIM: {SCRIPT: 'echo %MEMBER%%CHUNK% >>order', RUNNING: chunk, DEPENDENCIES: SIM-1}
          END: {SCRIPT: 'echo end >>order', DEPENDENCIES: SIM}
    """)
    lab.run()
    assert (lab.work / "order").read_text().split() == ["b1", "b3", "end"]


def test_platforms_mix_and_local_jobs_run_outside_slurm(lab):
    lab.write(
        "workflow.yml",
        f"""
        DEFAULT: {{EXPID: t, HPCARCH: big}}
        PLATFORMS:
          big: {{TYPE: slurm, WALLCLOCK: "00:05", SCRATCH_DIR: {lab.folder}/scratch, PROJECT: p, USER: u}}
          small: {{TYPE: slurm, WALLCLOCK: "00:05", PARTITION: dtn}}
        JOBS:
          A: {{SCRIPT: 'echo "[$SLURM_JOB_ID]" >a', PLATFORM: LOCAL, WORKDIR: "%HPCROOTDIR%", SEAL: {{OUTPUTS: a}}}}
          B: {{SCRIPT: 'cat a; pwd', DEPENDENCIES: A}}
          C: {{SCRIPT: 'echo $SLURM_JOB_PARTITION', DEPENDENCIES: B, PLATFORM: Small}}
        """,
    )
    (lab.folder / "scratch/p/u/t").mkdir(parents=True)
    lab.run()
    assert lab.stint("logs", "run", "B").stdout == f"[]\n{lab.folder}/scratch/p/u/t\n"
    assert lab.stint("logs", "run", "C").stdout == "dtn\n"
    assert lab.jobs()["A"]["attempts"][0]["slurm_id"] is None


@pytest.mark.parametrize(
    "keys, line, words",
    [
        ("PARTITION: gpu", 5, ["Invalid partition name", "sinfo"]),
        ("WALLCLOCK: '49:00'", 5, ["the partition compute allows 48:00:00"]),
        ("THREADS: 99", 3, ["Slurm refuses B"]),
        ("NODES: 9", 3, ["Slurm refuses B"]),
    ],
)
def test_what_slurm_would_refuse_is_found_before_anything_is_made(lab, keys, line, words):
    lab.workflow(f"JOBS:\n  A: {{SCRIPT: x}}\n  B:\n    SCRIPT: x\n    {keys}\n")
    for result in (lab.run(status=2), lab.stint("check", "workflow.yml", "--slurm", status=2)):
        (message,) = result.stderr.splitlines()
        assert message.startswith(f"workflow.yml:{line}:") and all(word in message for word in words)
    assert not lab.run_dir.exists()


def test_a_refusal_in_mid_campaign_stops_submission(lab, chain):
    chain.define(members="a b c", chunks=1)
    lab.wrap("sbatch", '[ $1 = --parsable ] && echo >>calls && set -- "$@" -p gone; $real "$@"')
    assert "Invalid partition name specified" in lab.run(status=2).stderr
    assert (lab.folder / "calls").read_text() == "\n"
    (lab.folder / "bin/sbatch").unlink()
    lab.run()
    chain.check()


def test_without_slurm_on_path(lab):
    lab.workflow("JOBS: {A: {SCRIPT: x}}")
    lab.env["PATH"] = "/nowhere"
    assert "sbatch is not on PATH" in lab.run(status=2).stderr and not lab.run_dir.exists()


def test_wrong_names_get_the_nearest_right_one(lab):
    lab.workflow("JOBS: {SIM: {SCRIPT: 'true'}}", head="")
    lab.run()
    assert 'Did you mean "SIM"?' in lab.stint("logs", "run", "SIMM", status=2).stderr
    assert "no job's name matches" in lab.stint("jobs", "run", "X*", status=2).stderr
    assert f"such as {lab.run_dir}" in lab.stint("status", "runn", status=2).stderr
    assert 'Did you mean "status"?' in lab.stint("statsu", status=2).stderr


def test_each_command_has_an_example_and_a_place_in_the_manual(lab):
    listed = lab.stint("--help").stdout.split("Subcommands:")[1]
    commands = re.findall(r"^  ([a-z]+) ", listed, re.MULTILINE)
    manual = (REPOSITORY / "docs/commands.md").read_text()
    assert len(commands) > 25
    for command in commands:
        assert "Example: " in lab.stint(command, "--help").stdout
        assert f"`{command}`" in manual or f"`stint {command}" in manual, command
