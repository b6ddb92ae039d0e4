"""TYPE: pool, on a real Slurm."""

import collections
import json
import os
import signal

import pytest
from lab import wait_for
from slurm import in_namespace


def pool(lab, jobs, members="t[01-40]", config="", **keys):
    keys = {"TYPE": "pool", "JOBS_IN_WRAPPER": "TASK", "MAX_PROCESSORS": 2, "WALLCLOCK": "00:20"} | keys
    jobs = {name: {"RUNNING": "member", "WALLCLOCK": "00:02"} | own for name, own in jobs.items()}
    head = f"CONFIG: {{HEARTBEAT: 1, {config}}}\nEXPERIMENT: {{MEMBERS: '{members}'}}\n"
    lab.workflow(f"{head}WRAPPERS: {json.dumps({'FARM': keys})}\nJOBS: {json.dumps(jobs)}\n")


def task(lab, script="", name="%MEMBER%.out"):
    """It appends, so that a task which is not rolled back shows."""
    start = f"mkdir -p {lab.folder}/starts; echo >>{lab.folder}/starts/%MEMBER%_%TASKTYPE%"
    return {"SCRIPT": f"{start}\necho said by %MEMBER%\necho %MEMBER% >>{name}\n{script}", "SEAL": {"OUTPUTS": name}}


def starts(lab):
    return {file.name: len(file.read_text()) for file in lab.folder.glob("starts/*")}


def again(lab):
    return {job: count for job, count in starts(lab).items() if count > 1}


def assert_whole(lab, count, work=None):
    files = list((work or lab.work).glob("t*.out"))
    assert len(files) == count and all(file.read_text() == file.stem + "\n" for file in files)


def hang_once(lab, member):
    """It exits 0 on TERM, with its file written."""
    mark = f"{lab.folder}/hung"
    return (
        f"if [[ %MEMBER% == {member} ]] && mkdir {mark} 2>/dev/null; then trap 'exit 0' TERM; "
        f"echo $STINT_SLURM_ID $PPID >{mark}/new; mv {mark}/new {mark}/at; sleep 600 & wait; fi"
    )


def hung(lab):
    return wait_for(lambda: [file.read_text().split() for file in lab.folder.glob("hung/at")])[0]


def test_tasks_cost_no_slurm_call_and_few_files_and_keep_their_records(lab):
    pool(lab, {"TASK": task(lab)}, "t[001-640]", "TOTALJOBS: 2")
    for program in ("srun", "squeue"):
        lab.wrap(program, f'echo >>{lab.folder}/calls; exec $real "$@"')
    lab.run()
    assert_whole(lab, 640)
    assert not again(lab) and len((lab.folder / "calls").read_text()) < 20
    assert sum(1 for path in lab.run_dir.rglob("*") if lab.work not in path.parents) < 128
    assert lab.stint("logs", "run", "t123_TASK").stdout == "said by t123\n"
    assert "echo t007 >>t007.out" in lab.stint("provenance", "run", "--output", "crate").stdout + "".join(
        file.read_text() for file in lab.folder.glob("crate/jobs/*/t007_TASK/1.cmd")
    )
    (lab.run_dir / "state.db").unlink()
    lab.stint("rerun", "run", "t123_TASK", "--yes")
    lab.stint("run", "run")
    assert_whole(lab, 640)
    assert again(lab) == {"t123_TASK": 2}


@pytest.mark.parametrize("blow", ["timeout", "scancel", "kill"])
def test_the_next_pool_rolls_back_what_was_cut_off_with_no_daemon(lab, blow):
    jobs = {"TASK": task(lab, hang_once(lab, "t17")), "POST": task(lab, "", "%MEMBER%.post") | {"DEPENDENCIES": "TASK"}}
    pool(lab, jobs, config="TOTALJOBS: 2", JOBS_IN_WRAPPER="TASK POST")
    daemon = lab.start()
    slurm_id, worker = hung(lab)
    wait_for(lambda: len(lab.slots()) == 2)
    daemon.kill()
    wait_for(lambda: len(list(lab.work.glob("*.post"))) == 39)
    if blow == "kill":
        for process in lab.command("pgrep", "-f", f"stint-runner pool {lab.run_dir} ").stdout.split():
            os.kill(int(process), signal.SIGKILL)
    else:
        lab.command(
            *(["scancel", slurm_id] if blow == "scancel" else ["scontrol", "update", f"job={slurm_id}", "TimeLimit=0"])
        )
    wait_for(lambda: (lab.work / "t17.post").exists() and not lab.slots())
    lab.stint("run", "run")
    assert_whole(lab, 40)
    assert again(lab).pop("t17_TASK") == 2 and len(again(lab)) <= (2 if blow == "kill" else 1)
    assert lab.outcomes("t17_TASK")[0] in {"timeout": ["timeout"], "scancel": ["cancelled"]}.get(blow, ["lost"])


def test_all_nodes_work_and_one_that_is_ended_seals_nothing_half_done(lab):
    wait = f"touch {lab.folder}/on.$SLURMD_NODENAME; until (($(ls {lab.folder}/on.* | wc -l) > 1)); do sleep 0.1; done"
    on_second = "[[ $SLURMD_NODENAME == $(scontrol show hostnames | head -n 1) ]] || " + "{ %s; }"
    script = f"{wait}\n" + on_second % hang_once(lab, "t*")
    pool(lab, {"TASK": task(lab, script)}, config="TOTALJOBS: 2", MAX_PROCESSORS=10, CUSTOM_DIRECTIVES="#SBATCH -N 2")
    daemon = lab.start()
    slurm_id, _ = hung(lab)
    lab.command("scancel", slurm_id)
    lab.finish(daemon)
    assert_whole(lab, 40)
    assert again(lab) and len({job["attempts"][0]["nodes"] for job in lab.jobs().values()}) >= 2


@pytest.mark.mpi
def test_threaded_and_mpi_tasks_share_a_pool_and_never_exceed_its_cores(lab):
    def busy(cores):
        return f"echo {cores} >>{lab.folder}/load; sleep 0.3; echo -{cores} >>{lab.folder}/load"

    ranks = "srun --mpi=pmix printenv SLURMD_NODENAME >>%MEMBER%.ranks; echo $SLURMD_NODENAME >>%MEMBER%.ranks"
    jobs = {
        "TASK": task(lab, busy(1)),
        "THREADED": task(lab, f"{busy(2)}; ((OMP_NUM_THREADS == 2))", "%MEMBER%.threaded") | {"THREADS": 2},
        "MPI": task(lab, f"{busy(3)}; {ranks}", "%MEMBER%.mpi") | {"PROCESSORS": 3, "DEPENDENCIES": "THREADED"},
    }
    keys = {"JOBS_IN_WRAPPER": "TASK THREADED MPI", "MAX_PROCESSORS": 6, "CUSTOM_DIRECTIVES": "#SBATCH -N 2"}
    pool(lab, jobs, "t[1-6]", "TOTALJOBS: 1", **keys)
    lab.run()
    changes = [int(line) for line in (lab.folder / "load").read_text().split()]
    assert 3 < max(sum(changes[:end]) for end in range(len(changes))) <= 6
    for file in lab.work.glob("*.ranks"):
        assert list(collections.Counter(file.read_text().split()).values()) == [4]


def test_each_task_has_gpus_of_its_own(lab, own_slurm):
    own_slurm("GresTypes=gpu").add_gpus()
    lock = f"{lab.folder}/gpu.$SLURMD_NODENAME.$CUDA_VISIBLE_DEVICES"
    script = (
        f"[[ $CUDA_VISIBLE_DEVICES == [0-3] ]]; mkdir {lock}; echo {lock} >>{lab.folder}/used; sleep 1; rmdir {lock}"
    )
    pool(lab, {"TASK": task(lab, script) | {"GPUS": 1}}, "t[01-24]", "TOTALJOBS: 1", MAX_PROCESSORS=6)
    lab.run()
    assert len(set((lab.folder / "used").read_text().split())) == 6


def test_retries_checkpoints_and_commands_work_in_a_pool(lab):
    script = f"""
    case %MEMBER% in
      t01) ((%FAIL_COUNT% > 0)) ;;
      t02) [[ -e {lab.folder}/mended ]] ;;
      t03) stint_checkpoint t03.out ;;
      t04 | t05) until [[ -e {lab.folder}/go ]]; do sleep 0.1; done ;;
    esac"""
    pool(lab, {"TASK": task(lab, script) | {"RETRIALS": 1}}, config="TOTALJOBS: 1")
    daemon = lab.start()
    wait_for(lambda: "t04_TASK" in starts(lab) and "t05_TASK" in starts(lab))
    assert "takes its turn in the pool FARM" in lab.stint("why", "run", "t30_TASK").stdout
    assert lab.stint("logs", "run", "t04_TASK").stdout == "said by t04\n"
    lab.stint("hold", "run", "t30_TASK")
    lab.stint("skip", "run", "t31_TASK", "--yes")
    lab.stint("cancel", "run", "t05_TASK", "--yes")
    lab.write("go", "")
    wait_for(lambda: lab.status()["counts"]["completed"] == 36 and not lab.slots())
    assert not {"t30_TASK", "t31_TASK"} & set(starts(lab))
    assert [lab.states()[f"t{n}_TASK"] for n in ("02", "05", "30", "31")] == ["failed", "failed", "held", "skipped"]
    lab.write("mended", "")
    lab.stint("retry", "run", "t02_TASK", "t05_TASK")
    lab.stint("release", "run", "t30_TASK")
    lab.finish(daemon)
    assert_whole(lab, 39)
    assert again(lab) == {"t01_TASK": 2, "t02_TASK": 3, "t05_TASK": 2}


def test_a_stop_and_a_reload_reach_tasks_that_have_not_started(lab):
    wait = f"[[ %MEMBER% < t10 ]] || until [[ -e {lab.folder}/go ]]; do sleep 0.1; done"
    pool(lab, {"TASK": task(lab, wait)}, config="TOTALJOBS: 1")
    daemon = lab.start()
    wait_for(lambda: "t11_TASK" in starts(lab))
    lab.stint("stop", "run")
    lab.write("go", "")
    daemon.wait(120)
    wait_for(lambda: not lab.slots())
    begun = len(starts(lab))
    assert begun < 20
    pool(lab, {"TASK": task(lab, "touch %MEMBER%.new")}, config="TOTALJOBS: 1")
    lab.stint("reload", "run", "--yes")
    lab.stint("run", "run")
    assert_whole(lab, 40)
    assert len(list(lab.work.glob("*.new"))) == 40 - begun and not again(lab)


def test_a_pool_goes_by_the_time_that_it_is_granted(lab):
    jobs = {"TASK": task(lab), "LONG": task(lab, "", "%MEMBER%.long") | {"WALLCLOCK": "00:10"}}
    pool(lab, jobs, "t[1-3]", "TOTALJOBS: 1", JOBS_IN_WRAPPER="TASK LONG", MIN_WALLCLOCK="00:05")
    # As backfill would, but only once, and below what was asked for.
    cut = f'if [[ $1 == --parsable ]] && mkdir {lab.folder}/cut; then exec $real "$@" --time=5 --time-min=5; fi'
    lab.wrap(
        "sbatch", f'script=$(cat); echo "$script" >>{lab.folder}/scripts; exec <<<"$script"\n{cut}\nexec $real "$@"'
    )
    lab.run()
    assert "#SBATCH --time-min=00:11:00" in (lab.folder / "scripts").read_text()
    ids = {name: job["attempts"][0]["slurm_id"] for name, job in lab.jobs().items()}
    assert not {ids[f"t{n}_TASK"] for n in "123"} & {ids[f"t{n}_LONG"] for n in "123"}


def test_a_pool_on_another_machine(lab, remote, far):
    pool(lab, {"TASK": task(lab) | {"PLATFORM": "far"}}, "t[1-8]")
    file = lab.folder / "workflow.yml"
    file.write_text(file.read_text().replace("PLATFORMS: {", f"PLATFORMS: {{far: {json.dumps(remote.platform())}, "))
    lab.run()
    assert_whole(lab, 8, remote.root())
    assert lab.stint("logs", "run", "t3_TASK").stdout == "said by t3\n"


@pytest.mark.parametrize(
    ("keys", "own", "words"),
    [
        ({"MAX_PROCESSORS": ""}, {}, "has no size"),
        ({"WALLCLOCK": "00:02"}, {}, "at least a minute shorter"),
        ({}, {"THREADS": 4}, "takes 4 cores"),
        ({}, {"NODES": 2}, "several nodes"),
        ({"MIN_WALLCLOCK": "05:00"}, {}, "MIN_WALLCLOCK is more"),
    ],
)
def test_a_pool_that_could_not_work_is_refused(lab, keys, own, words):
    pool(lab, {"TASK": task(lab) | own}, **keys)
    said = lab.stint("check", "workflow.yml", status=2).stderr
    assert words in said and "workflow.yml:" in said


def test_tasks_side_by_side_have_scratch_folders_of_their_own(lab):
    meet = f"echo $STINT_SCRATCH >>{lab.folder}/met; until (($(wc -l <{lab.folder}/met) > 1)); do sleep 0.1; done"
    pool(lab, {"TASK": task(lab, meet) | {"LOCAL_SCRATCH": True}}, "t1 t2")
    lab.run()
    assert len(set((lab.folder / "met").read_text().split())) == 2


@pytest.mark.parametrize("hog", ["cat /dev/zero >hog", "mkdir hog; touch hog/{1..99}"])
def test_a_task_whose_write_was_refused_is_not_sealed(lab, hog):
    (lab.folder / "disk").mkdir()
    mount = "mount -t tmpfs -o size=4m,nr_inodes=60 none disk; echo up; exec sleep 600"
    holder = lab.spawn(*in_namespace("--mount"), "sh", "-ec", mount)
    wait_for(holder.output)
    work = lab.folder / f"/proc/{holder.pid}/root{lab.folder}/disk"
    script = f"set +e; echo >%MEMBER%.a; [[ %MEMBER%%FAIL_COUNT% != t60 ]] || ! mkdir {lab.folder}/once || {{ {hog}; }}"
    own = {"SCRIPT": f"{script}; echo %MEMBER% >%MEMBER%.out; true", "WORKDIR": str(work)}
    pool(lab, {"TASK": own | {"SEAL": {"OUTPUTS": "%MEMBER%.*"}}}, "t[1-6]", MAX_PROCESSORS=1)
    daemon = lab.start()
    wait_for(lambda: "is full" in daemon.output() or daemon.poll() is not None)
    assert not lab.journals.seal("t6_TASK") and lab.states()["t6_TASK"] != "completed"
    lab.command("rm", "-r", work / "hog")
    lab.finish(daemon)
    assert_whole(lab, 6, work)


def test_check_suggests_a_pool(lab):
    lab.workflow("EXPERIMENT: {MEMBERS: 't[1-2000]'}\nJOBS: {TASK: {RUNNING: member, SCRIPT: 'true'}}\n")
    assert "TYPE: pool, JOBS_IN_WRAPPER: TASK" in lab.stint("check", "workflow.yml").stderr


def test_each_node_of_a_job_hashes_its_share(lab):
    lab.workflow(
        """
        JOBS:
          A: {NODES: 2, SCRIPT: "for n in 1 2; do echo $n >big.$n; truncate -s 1G big.$n; done", SEAL: {OUTPUTS: big.*}}
          B: {NODES: 2, DEPENDENCIES: A, SCRIPT: 'true'}
        """
    )
    lab.run()
    for job in "AB":
        assert lab.stint("logs", "run", job).stdout.count("read 1.0 GiB") == 2
    sealed = {file["sha256"] for file in lab.journals.seal("A")["snapshot"]["files"]}
    assert sealed == set(lab.command("sha256sum", *lab.work.glob("big.*")).stdout.split()[::2])
