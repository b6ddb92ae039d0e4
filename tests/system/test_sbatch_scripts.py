"""A script that was written for plain sbatch gets the same request, and ends as it would there."""

import json

import pytest
from lab import wait_for

HEADERS = """
-t 5
--cpus-per-task=1
-c1 -n2
-c 2 --ntasks 3
--cpus-per-t=2 --ntasks-per-n=2
-N 1 --ntasks-per-node=2 | --cpus-per-task=1
-N2
--nodes 2 --tasks-per-node 3
--nodes=1-2 -n 3
--nodes=2 --ntasks=5 # five ranks
--ntasks-per-node=2
--ntasks-per-socket=1 -n 2
--ntasks-per-core=1 -n 2
-n 2 | -n 4
-w n[1-2]
--nodelist=n3,n4 --ntasks-per-node=2
--exclude n1,n2 -N 2
--exclusive
--exclusive -N 2 -c 4
--exclusive=user -n 2
--mem=100M
--mem 1G -N 2
--mem-per-cpu=50 -c 2
--gres=gpu:2
--gres gpu:1 -N 2
-G 2 -N 1
--gpus=2 --ntasks-per-gpu=2
--gpus-per-node=1 -N 2
--gpus-per-task=1 -n 2
--gpus=1 --cpus-per-gpu=3
--gpus=1 --mem-per-gpu=100
--hint=nomultithread -n 2
--hint compute_bound
--threads-per-core=1 -c 2
-m cyclic -N 2 -n 4
--distribution=block:block -n 2
--mincpus=3
-O -N 1 -n 12
-p dtn -A proj
--partition compute --account="proj" --comment "two words"
--time=0-1:30 --nice=5
-n 1 | hetjob | -n 2 -c 2
""".strip().splitlines()
ASKED = """Partition Account Nice TimeLimit NumNodes NumCPUs NumTasks CPUs/Task ReqB:S:C:T TRES ReqTRES Socks/Node
    NtasksPerN:B:S:C NtasksPerTRES MinCPUsNode MinMemoryNode MinMemoryCPU MinMemoryTRES OverSubscribe Exclusive
    ReqNodeList ExcNodeList Comment TresPerJob TresPerNode TresPerTask CpusPerTres MemPerTres"""
# What names the job, or depends on the nodes that it happened to get; and what stint must set.
UNEQUAL = """JOBID JOB_ID JOB_NAME NODELIST TASK_PID TOPOLOGY JOB_GPUS START_TIME END_TIME SUBMIT_DIR NODENAME CPU_BIND
    SLUID DEPENDENCY EXPORT_ENV OPEN_MODE KILL_BAD_EXIT TASK_PROLOG"""


def seen_by(folder):
    fields = sorted(word for word in (folder / "job").read_text().split() if word.split("=")[0] in ASKED.split())
    variables = [line for line in (folder / "env").read_text().splitlines() if line.startswith("SLURM")]
    return fields, sorted(line for line in variables if not any(word in line.split("=")[0] for word in UNEQUAL.split()))


def test_slurm_is_asked_for_what_the_script_wrote(lab, own_slurm):
    # One job runs at a time, so that Slurm finds the same free nodes for both.
    slurm = own_slurm("GresTypes=gpu")
    slurm.add_gpus()
    jobs = {}
    for number, header in enumerate(HEADERS):
        lines = "".join(f"#SBATCH {line}\n" for line in ["-t 10", *header.split(" | ")])
        body = f'mkdir -p {number}\nscontrol show job "$SLURM_JOB_ID" >{number}/job\nenv >{number}/env\n'
        lab.write(f"{number}.sh", f"#!/bin/bash\n{lines}{body}")
        jobs[f"J{number}"] = {"FILE": f"{number}.sh", "DEPENDENCIES": f"J{number - 1}" if number else ""}
    (lab.folder / "plain").mkdir()
    after = []
    for number in range(len(HEADERS)):
        last = lab.command("sbatch", "--parsable", "-D", "plain", *after, f"{number}.sh").stdout.strip()
        after = [f"--dependency=afterany:{last}"]
    wait_for(lambda: not slurm.command("squeue", "-h"), 600)
    lab.workflow(f"JOBS: {json.dumps(jobs)}\n", head="DEFAULT: {HPCARCH: c}\nPLATFORMS: {c: {TYPE: slurm}}\n")
    lab.run(seconds=600)
    for number, header in enumerate(HEADERS):
        plain = seen_by(lab.folder / f"plain/{number}")
        assert len(plain[0]) > 10 and len(plain[1]) > 10
        assert seen_by(lab.work / str(number)) == plain, header


def test_the_script_keeps_its_job_name_and_its_count_of_tasks(lab):
    lab.write("job.sh", '#!/bin/bash\n#SBATCH -J first -J relax -n 2\necho "$SLURM_JOB_NAME $SLURM_NTASKS" >name')
    lab.workflow("JOBS: {A: {FILE: job.sh}}")
    lab.run("--set", "PLATFORMS.C.NODES=1")
    assert (lab.work / "name").read_text() == "relax 2\n"


@pytest.mark.parametrize(
    ("option", "tasks"), [("--array=0-2%2", "0 1 2"), ("-a 01-5:2,8", "1 3 5 8"), ("--arr 4,6", "4 6")]
)
def test_the_remedy_for_an_array_is_a_workflow_that_runs_its_tasks(lab, option, tasks):
    body = "touch task_$SLURM_ARRAY_TASK_ID\n"
    lab.write("job.sh", f"#!/bin/bash\n#SBATCH {option}\n{body}")
    lab.workflow("JOBS: {A: {FILE: job.sh}}", head="")
    said = lab.stint("check", "workflow.yml", status=2).stderr
    assert "job.sh:2" in said and ("CONCURRENT: 2" in said) == ("%" in option)
    lab.write("job.sh", f"#!/bin/bash\n{said.split('`')[1]}\n{body}")
    lab.workflow(said.split("in the workflow:\n")[1].rstrip() + "\n      FILE: job.sh\n", head="")
    lab.run()
    assert sorted(path.name[5:] for path in lab.work.glob("task_*")) == tasks.split()


WRITER = "{ echo first; sleep 3; echo second; } >%TASKTYPE%"
WHOLE = "printf 'first\\nsecond\\n' >%TASKTYPE%"
MONITOR = "while :; do date >>monitor.%TASKTYPE%; sleep 1; done"


def run_all(lab, scripts, status=0, more="", **keys):
    """Each script is a section, and seals the file of its name."""
    jobs = {name: {"SCRIPT": script, "SEAL": {"OUTPUTS": name}} | keys for name, script in scripts.items()}
    lab.workflow(f"JOBS: {json.dumps(jobs)}\n{more}")
    return lab.run(status=status).stderr


def test_work_in_the_background_is_waited_for_and_helpers_are_ended(lab):
    lab.write("home/.bash_logout", "false\n")
    lab.env["HOME"] = str(lab.folder / "home")
    scripts = {
        "PLAIN": f"{WRITER} &",
        "EXIT": f"{WRITER} & exit 0",
        "FORKED": f"bash -c '{WRITER} &'",
        "PYTHON": f"#!/usr/bin/python3\nimport subprocess\nsubprocess.Popen('{WRITER}', shell=True)",
        "LATE": f"{{ sleep 14; {WHOLE}; }} &",
        "STEP": f"srun bash -c '{WRITER}' &",
        "TEE": "exec > >(tee %TASKTYPE%) 2>&1; echo first; echo second",
        "FILTER": f"exec 2> >(grep noise); {WHOLE}",
        "SLEEPER": f"sleep 9999 & {WHOLE}",
        "MONITOR": f"{MONITOR} & {WHOLE}",
        "BOTH": f"exec > >(tee %TASKTYPE%) 2>&1; {MONITOR} & echo first; echo second",
        "BUFFERED": "exec > >(sort >%TASKTYPE%); sleep 9999 & echo second; echo first",
        "TRAP": f'{MONITOR} & trap "kill $!; {WHOLE}" EXIT',
        "KILLED": f"srun --overlap sleep 9999 & sleep 3; {WHOLE}; kill $!",
        "LOGIN": f"#!/bin/bash -l\n{WHOLE}",
        "LOGOUT": f"#!/bin/bash -l\n{WHOLE}; exit",
    }
    run_all(lab, scripts)
    for name in scripts:
        assert (lab.work / name).read_text() == "first\nsecond\n", name
        assert lab.journals.seal(name)["snapshot"]["files"][0]["size"] == 13, name
    assert "ended what the script left running, and took for a helper: sleep." in (
        lab.stint("logs", "run", "SLEEPER").stdout
    )


def test_a_background_job_that_fails_fails_the_attempt(lab):
    scripts = {
        "CRASH": "{ echo first; sleep 1; exit 3; } >%TASKTYPE% &",
        "EARLY": "(echo first >%TASKTYPE%; sleep 0.2; exit 1) &",
        "TERM": "{ echo first; sleep 6; kill $BASHPID; } >%TASKTYPE% & sleep 2",
        "STEP": "srun bash -c 'echo first >%TASKTYPE%; kill -9 $$' &",
        "LOGOUT": f"#!/bin/bash -l\n{WHOLE}; exit 4",
    }
    said = run_all(lab, scripts, status=1)
    assert set(lab.states().values()) == {"failed"}
    assert "srun, which the script left running, exited with status 137" in said and "with status 4" in said


def test_a_packed_script_that_runs_as_a_step_is_waited_for_too(lab):
    wrapper = "WRAPPERS: {W: {TYPE: horizontal, JOBS_IN_WRAPPER: A B, METHOD: srun, MIN_WRAPPED: 2}}"
    run_all(lab, {"A": f"{WRITER} & exit 0", "B": "{ echo first; sleep 1; exit 3; } >B &"}, status=1, more=wrapper)
    assert lab.states() == {"A": "completed", "B": "failed"} and (lab.work / "A").read_text() == "first\nsecond\n"


def test_under_auto_a_slow_writer_is_waited_for_and_the_files_of_helpers_are_not_sealed(lab):
    slow = "for line in {1..17}; do echo $line >>%TASKTYPE%; sleep 2; done &"
    run_all(lab, {"HELPED": f"sleep 9999 >server.log & {MONITOR} & sleep 2; {WHOLE}", "SLOW": slow}, SEAL="auto")
    for name, size in (("HELPED", 13), ("SLOW", 42)):
        sealed = [(file["path"], file["size"]) for file in lab.journals.seal(name)["snapshot"]["files"]]
        assert sealed == [(str(lab.work / name), size)]


def test_a_folder_with_a_time_in_its_name_is_no_host(lab):
    name = "wrfout_d01_2020-01-31_06:00:00"
    lab.write(f"{name}/a", "a")
    lab.stint("archive", name, f"kept_{name}")
    lab.stint("restore", f"kept_{name}", f"back_{name}")
    assert (lab.folder / f"back_{name}/a").read_text() == "a"
    archive = {"FROM": name, "TO": f"{lab.folder}/tape"}
    lab.workflow(f"JOBS: {json.dumps({'A': {'SCRIPT': f'mkdir {name}; touch {name}/b', 'ARCHIVE': archive}})}", head="")
    lab.run()
    assert (lab.folder / "tape/b").exists()
    lab.write("odd:name/a", "a")
    assert "Write ./odd:name" in lab.stint("archive", "odd:name", "kept", status=2).stderr
