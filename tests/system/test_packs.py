"""Wrappers, arrays and CONCURRENT: several jobs in one Slurm job, or in one sbatch."""

import json
import os
import signal

import pytest
from lab import wait_for


def wrap(chain, **keys):
    file = chain.lab.folder / "workflow.yml"
    keys = {"JOBS_IN_WRAPPER": "SIM"} | keys
    file.write_text(json.dumps(json.loads(file.read_text()) | {"WRAPPERS": {"PACK": keys}}, indent=1))


def groups(lab, suffix="SIM"):
    """The jobs that completed in each Slurm job."""
    found = {}
    for name, job in lab.jobs().items():
        if name.endswith(suffix):
            found.setdefault(job["attempts"][-1]["slurm_id"], []).append(name.removesuffix("_SIM"))
    return sorted(" ".join(names) for names in found.values())


def record_sbatch(lab):
    lab.wrap("sbatch", f'[[ $1 == --test-only ]] || echo "$*" >>{lab.folder}/sbatch.calls\nexec $real "$@"')
    return lambda: (lab.folder / "sbatch.calls").read_text().splitlines()


def test_a_vertical_pack_retries_inside_and_the_next_makes_up_for_a_timeout_without_a_daemon(lab, chain):
    chain.define(chunks=6, sim={"RETRIALS": 1})
    wrap(chain, TYPE="vertical", MAX_WRAPPED=3)
    chain.hook("a_1_SIM", "write", "exit 3")
    chain.hook("a_3_SIM", "write", "hang")
    daemon = lab.start()
    first = chain.reached("a_3_SIM")
    assert [slot[4] for slot in lab.slots() if "_SIM." in slot[2]] == ["30:00", "30:00"]
    daemon.kill()
    chain.time_out(first)
    lab.wait_until_completed("a_6_SIM")
    lab.stint("run", "run")
    chain.check(again={"a_1_SIM": 2, "a_3_SIM": 2})
    assert groups(lab) == ["a_1 a_2", "a_3 a_4 a_5 a_6"]
    assert lab.outcomes("a_3_SIM") == ["timeout", "completed"]
    assert [attempt["slurm_id"] for attempt in lab.jobs()["a_1_SIM"]["attempts"]] == [first, first]


def test_a_remote_cluster_takes_packs_and_arrays(lab, chain, remote, far):
    chain.define(members="a b c d", chunks=2, platform=remote.platform())
    wrap(chain, TYPE="vertical")
    lab.run()
    chain.check(work=remote.root())
    assert groups(lab) == [f"{member}_1 {member}_2" for member in "abcd"]
    jobs = lab.jobs()
    assert [jobs[f"{member}_INI"]["attempts"][0]["slurm_id"].split("_")[1] for member in "abcd"] == [*"0123"]


def test_no_job_starts_that_cannot_fit_and_each_has_its_own_wall(lab, chain):
    chain.define(chunks=2, sim={"WALLCLOCK": "00:00:30"})  # Slurm grants whole minutes.
    wrap(chain, TYPE="vertical")
    chain.hook("a_1_SIM", "step", "hang")
    lab.run()
    chain.check(again={"a_1_SIM": 2})
    first, second = lab.jobs()["a_1_SIM"]["attempts"]
    assert first["outcome"] == "timeout" and first["slurm_id"] != second["slurm_id"]


@pytest.mark.parametrize("kind", ["vertical-horizontal", "horizontal-vertical"])
def test_hybrid_packs_hold_several_members_and_sections(lab, chain, kind):
    chain.define(members="a b", chunks=2)
    wrap(chain, TYPE=kind, JOBS_IN_WRAPPER="INI&SIM", MAX_WRAPPED_H=2, MAX_WRAPPED_V=3)
    shown = lab.stint("inspect", "workflow.yml", "a_INI").stdout
    assert "has up to 6 jobs" in shown and "#   -t 00:30:00\n#   -n 2\n" in shown
    # Neither can end unless the other runs.
    for member, other in ("ab", "ba"):
        chain.hook(f"{member}_2_SIM", "step", f"touch ../{member}.in; until [ -e ../{other}.in ]; do sleep 0.1; done")
    lab.run()
    chain.check()
    assert groups(lab) == ["a_1 a_2 b_1 b_2"]
    assert lab.jobs()["a_INI"]["attempts"][0]["slurm_id"] == lab.jobs()["b_2_SIM"]["attempts"][0]["slurm_id"]


@pytest.mark.parametrize("size", ["PROCESSORS: 2, MEMORY: 100M", "NODES: 1, TASKS: 2"])
def test_side_by_side_each_srun_gets_its_own_share(lab, own_slurm, size):
    own_slurm("SelectTypeParameters=CR_Core_Memory", "DefMemPerCPU=100")
    lab.workflow(f"""
        EXPERIMENT: {{MEMBERS: a b c}}
        WRAPPERS: {{W: {{TYPE: horizontal, JOBS_IN_WRAPPER: SIM}}}}
        JOBS:
          SIM:
            <<: {{RUNNING: member, {size}}}
            SCRIPT: |
              srun bash -c 'touch rank.%MEMBER%.$SLURM_PROCID; until (($(ls rank.* | wc -l) >= 6)); do sleep 0.1; done'
              echo own log of %MEMBER% %PACKED%
        """)
    lab.run()
    assert sorted(path.name for path in lab.work.glob("rank.*")) == [f"rank.{m}.{n}" for m in "abc" for n in (0, 1)]
    assert groups(lab) == ["a b c"]
    assert lab.stint("logs", "run", "b_SIM").stdout.endswith("own log of b True\n")
    assert [job["attempts"][0]["cores"] for job in lab.jobs().values()] == [2, 2, 2]


def test_with_the_method_srun_serial_jobs_spread_over_the_nodes(lab):
    lab.workflow("""
        EXPERIMENT: {MEMBERS: a b}
        WRAPPERS: {W: {TYPE: horizontal, JOBS_IN_WRAPPER: SIM, METHOD: srun}}
        JOBS:
          SIM:
            RUNNING: member
            NODES: 1
            SCRIPT: touch on.$SLURMD_NODENAME; until (($(ls on.* | wc -l) == 2)); do sleep 0.1; done
        """)
    lab.run()
    assert len(list(lab.work.glob("on.*"))) == 2 and groups(lab) == ["a b"]


def test_one_job_of_a_pack_is_cancelled_or_killed_and_the_others_go_on(lab, chain):
    chain.define(members="a b c", chunks=1)
    wrap(chain, TYPE="horizontal", MIN_WRAPPED=3, POLICY="mixed", EXTEND_WALLCLOCK=1)
    for member in "abc":
        chain.hook(f"{member}_1_SIM", "write", "wait_for_gate")
    daemon = lab.start()
    (pack,) = {chain.reached(f"{member}_1_SIM") for member in "abc"}
    lab.stint("cancel", "run", "a_1_SIM")
    os.kill(int(lab.command("pgrep", "-f", f"stint-runner inner {lab.run_dir} .* b_1_SIM").stdout), signal.SIGKILL)
    wait_for(lambda: chain.starts("b_1_SIM") == 2)
    chain.open_gate()
    lab.finish(daemon, status=1)
    assert lab.outcomes("a_1_SIM") == ["cancelled"] and lab.outcomes("b_1_SIM") == ["lost", "completed"]
    assert [attempt["slurm_id"] for attempt in lab.jobs()["c_1_SIM"]["attempts"]] == [pack]
    lab.stint("retry", "run")
    lab.stint("run", "run")
    chain.check(again={"a_1_SIM": 2, "b_1_SIM": 2})


def test_a_strict_wrapper_reports_a_deadlock_and_a_flexible_one_goes_on(lab, chain):
    chain.define(members="a b", chunks=2)
    wrap(chain, TYPE="horizontal", MIN_WRAPPED=3, POLICY="strict")
    assert "waits for more jobs than can become ready" in lab.run(status=1).stderr
    assert lab.status()["state"] == "held"
    assert "MIN_WRAPPED" in lab.stint("why", "run", "a_2_POST").stdout
    wrap(chain, TYPE="horizontal", MIN_WRAPPED=3)
    lab.stint("reload", "run", "--yes")
    lab.stint("run", "run")
    chain.check()
    assert groups(lab) == ["a_1", "a_2", "b_1", "b_2"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("TYPE: vertical, MIN_WRAPPED: 7", "the shortest pack of W takes 01:10:00, but MAX_WALLCLOCK is 01:00:00"),
        ("TYPE: vertical, WALLCLOCK: '02:00'", "W asks for 02:00, but MAX_WALLCLOCK is 01:00"),
        ("TYPE: horizontal, MIN_WRAPPED: 3", "the narrowest pack of W takes 12 cores, but it may have 8"),
        ("TYPE: horizontal, MIN_WRAPPED: 2, MAX_WRAPPED: 1", "can have no more than 1"),
        ("TYPE: diagonal", "Write one of vertical"),
        ("TYPE: vertical, JOBS_IN_WRAPPER: SIMM", 'Did you mean "SIM"'),
    ],
)
def test_a_pack_that_can_never_be_made_is_refused_with_its_line(lab, keys, words):
    lab.workflow(
        f"""
        JOBS: {{SIM: {{SCRIPT: x, PROCESSORS: 4, WALLCLOCK: "00:10"}}}}
        WRAPPERS: {{JOBS_IN_WRAPPER: SIM, W: {{{keys}}}}}
        """,
        head="DEFAULT: {HPCARCH: c}\nPLATFORMS: {c: {MAX_WALLCLOCK: '01:00', MAX_PROCESSORS: 8}}",
    )
    said = lab.stint("check", "workflow.yml", status=2).stderr
    assert words in said and "workflow.yml:2:" in said


def test_slurm_is_asked_about_a_whole_pack_before_anything_is_made(lab):
    lab.workflow("""
        EXPERIMENT: {MEMBERS: "m[1-9]"}
        WRAPPERS: {W: {TYPE: horizontal, JOBS_IN_WRAPPER: SIM}}
        JOBS: {SIM: {RUNNING: member, NODES: 1, SCRIPT: x}}
        """)
    assert "MAX_PROCESSORS" in lab.run(status=2).stderr
    assert not lab.run_dir.exists()


def test_alike_jobs_go_as_arrays_within_the_limit_and_recover_one_by_one(lab, chain, own_slurm):
    own_slurm("MaxArraySize=3")
    calls = record_sbatch(lab)
    chain.define(members="a b c d e", chunks=1)
    chain.hook("b_INI", "write", "hang")
    chain.hook("c_INI", "step", 'test -z "$SLURM_ARRAY_TASK_ID"')
    daemon = lab.start()
    lab.command("scancel", chain.reached("b_INI"))
    lab.finish(daemon)
    chain.check(again={"b_INI": 2})
    assert [call.split()[-1] for call in calls() if "--array" in call][:2] == ["--array=0-2", "--array=0-1"]
    assert lab.jobs()["e_INI"]["attempts"][0]["slurm_id"].endswith("_1")
    assert lab.outcomes("b_INI") == ["cancelled", "completed"]


def test_a_pack_whose_first_job_is_held_says_so_and_blames_no_other(lab, chain):
    chain.define(chunks=1)
    wrap(chain, TYPE="vertical", JOBS_IN_WRAPPER="INI SIM")
    lab.wrap("sbatch", 'exec $real "$@" --hold')
    lab.run("--once")
    pack = lab.slots()[0][0]
    lab.wrap("scancel", "exit 1")
    lab.wrap("scontrol", '[[ $1 == update ]] || exec $real "$@"')
    lab.stint("hold", "run", "a_INI")
    lab.command("scontrol", "release", pack)
    notes = wait_for(
        lambda: [text for note in lab.run_dir.glob("inbox/[!.]*") if "has_ended" in (text := note.read_text())]
    )
    note = json.loads(notes[0])
    assert note["is_excused"] and note["why_empty"].startswith("a_INI may not be tried now")


def test_a_task_of_an_array_heeds_slurms_word_on_itself_alone(lab):
    lab.wrap("squeue", """set -o pipefail; $real "$@" | sed 's/_0|RUNNING|/_0|COMPLETING|/'""")
    lab.workflow("EXPERIMENT: {MEMBERS: a b c d}\nJOBS: {A: {RUNNING: member, RETRIALS: 1, SCRIPT: srun true}}")
    lab.run()
    assert [lab.outcomes(f"{member}_A") for member in "abcd"] == [["cancelled", "completed"]] + [["completed"]] * 3


@pytest.mark.parametrize("trouble", ["refused", "unanswered"])
def test_an_array_that_is_turned_down_or_gets_no_answer_runs_each_job_once(lab, chain, trouble):
    answer = {
        "refused": "echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2",
        "unanswered": "$real \"$@\" >/dev/null; echo 'Socket timed out on send/recv operation' >&2",
    }[trouble]
    lab.wrap("sbatch", f'if [[ $* == *--array* ]]; then {answer}; exit 1; fi\nexec $real "$@"')
    chain.define(members="a b c d", chunks=1)
    lab.run()
    chain.check()
    assert ("_" in lab.jobs()["d_INI"]["attempts"][0]["slurm_id"]) == (trouble == "unanswered")


@pytest.mark.parametrize("most", [1, 2])
def test_concurrent_jobs_are_all_queued_and_take_turns_without_a_daemon(lab, most):
    lab.workflow(f"""
        EXPERIMENT: {{MEMBERS: "m[1-6]"}}
        JOBS:
          CASE:
            RUNNING: member
            CONCURRENT: {most}
            SCRIPT: |
              until [ -e gate ]; do sleep 0.1; done
              echo + >>turns; sleep 0.5; echo - >>turns
              test %MEMBER% != m2
          TABLE: {{DEPENDENCIES: "CASE?", SCRIPT: touch table}}
        """)
    lab.run("--once")
    assert [slot[3] != "(null)" for slot in lab.slots()] == [False] * most + [True] * (6 - most)
    lab.run("--once")
    lab.wrap("squeue", "exit 1")
    assert "the slots ahead of it have not ended" in lab.stint("why", "run", "m6_CASE").stdout
    (lab.folder / "bin/squeue").unlink()
    lab.stint("hold", "run", "m3_CASE")
    lab.write("run/work/gate", "")
    wait_for(lambda: not lab.slots())
    turns = (lab.work / "turns").read_text().split()
    assert len(turns) == 10
    assert max(turns[:end].count("+") - turns[:end].count("-") for end in range(10)) <= most
    lab.stint("release", "run", "m3_CASE")
    lab.stint("run", "run", status=1)
    assert lab.status()["counts"]["completed"] == 6 and (lab.work / "table").exists()


def test_a_wide_barrier_makes_no_dependency_list(lab):
    calls = record_sbatch(lab)
    lab.workflow("""
        EXPERIMENT: {MEMBERS: "m[1-70]"}
        JOBS:
          A: {RUNNING: member, SCRIPT: touch %MEMBER%.a}
          B: {RUNNING: member, FREQUENCY: 14, DEPENDENCIES: {A: {MEMBERS_TO: all}}, SCRIPT: (($(ls *.a | wc -l) == 70))}
        """)
    lab.run()
    assert [call.split()[-1] for call in calls()] == ["--array=0-69", "--array=0-4"]
