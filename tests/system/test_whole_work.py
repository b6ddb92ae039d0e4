"""Only work that has ended by itself, with every file whole, is sealed."""

import pytest
from lab import wait_for
from slurm import in_namespace
from story import SIM, define


def model(lab, on_term):
    """Its first run waits for TERM, and a later one writes the whole restart."""
    text = f"""
        #!/bin/bash
        if mkdir {lab.folder}/once 2>/dev/null; then
          trap '{on_term}; exit 0' TERM
          sleep 1.5; echo $SLURM_JOB_ID >{lab.folder}/id; sleep 600 & wait
        fi
        echo whole >>restart
    """
    lab.write("model", text).chmod(0o755)
    return lab.folder / "model"


def slurm_id(lab):
    return wait_for(lambda: (lab.folder / "id").exists() and (lab.folder / "id").read_text().strip())


def test_a_chunk_that_exits_0_in_its_grace_time_runs_again(lab, own_slurm):
    own_slurm(
        "PreemptType=preempt/partition_prio",
        "PreemptMode=CANCEL",
        "PartitionName=low Nodes=n1 PriorityTier=1 GraceTime=20 PreemptMode=CANCEL",
        "PartitionName=high Nodes=n1 PriorityTier=9 PreemptMode=OFF",
    )
    script = f"srun --mpi=none {model(lab, 'echo early >restart')} 2>/dev/null"
    lab.workflow(f"JOBS: {{SIM: {{PARTITION: low, SCRIPT: {script}, SEAL: {{RESTARTS: restart}}}}}}")
    daemon = lab.start()
    slurm_id(lab)
    lab.command("sbatch", "-p", "high", "--exclusive", "-o", "/dev/null", "--wrap", "true")
    lab.finish(daemon)
    assert lab.outcomes("SIM") == ["preempted", "completed"] and (lab.work / "restart").read_text() == "whole\n"


@pytest.mark.parametrize("srun", ["srun --mpi=none {}", "srun --mpi=none {} >>own.log 2>&1", "srun -o own.log {}"])
def test_a_step_that_exits_0_on_a_signal_from_outside_runs_again(lab, srun):
    script = srun.format(model(lab, "echo early >restart"))
    lab.workflow(f"JOBS: {{SIM: {{SCRIPT: '{script}', SEAL: {{RESTARTS: restart}}}}}}")
    daemon = lab.start()
    lab.command("scancel", "--signal=TERM", slurm_id(lab))
    lab.finish(daemon)
    assert lab.outcomes("SIM") == ["cancelled", "completed"] and (lab.work / "restart").read_text() == "whole\n"


@pytest.mark.parametrize(
    "end", ["kill $!; wait $! || true", "scancel --signal=TERM $SLURM_JOB_ID; wait; stint_finished"]
)
def test_a_script_may_end_a_helper_step_of_its_own(lab, end):
    script = f"srun --mpi=none {model(lab, 'true')} & until [ -s ../../id ]; do sleep 0.1; done; {end}; touch out"
    lab.workflow(f"JOBS: {{SIM: {{SCRIPT: '{script}', SEAL: {{OUTPUTS: out}}}}}}")
    lab.run()
    assert lab.outcomes("SIM") == ["completed"]


@pytest.mark.parametrize("wrapper", ["", "WRAPPERS: {W: {TYPE: vertical, JOBS_IN_WRAPPER: SIM, MIN_WRAPPED: 1}}"])
def test_what_a_rank_writes_while_it_dies_is_rolled_back(lab, wrapper):
    script = f"srun --mpi=none -r1 -N1 -n1 {model(lab, 'sleep 6; echo late >>restart')}"
    lab.workflow(f"""
        EXPERIMENT: {{NUMCHUNKS: 2}}
        JOBS:
          SIM: {{RUNNING: chunk, DEPENDENCIES: SIM-1, NODES: 2, TASKS: 1, SCRIPT: {script}, SEAL: {{OUTPUTS: restart}}}}
        {wrapper}
    """)
    daemon = lab.start()
    lab.command("scancel", slurm_id(lab))
    lab.finish(daemon)
    assert (lab.work / "restart").read_text() == "whole\nwhole\n"
    assert next(lab.run_dir.glob("quarantine/*/1_SIM/2/restart")).read_text() == "late\n"


def test_restarts_on_a_full_disk_wait_for_room(lab):
    (lab.folder / "small").mkdir()
    script = f"yes | head -c 3000000 >{lab.folder}/small/restart || true"
    job = f"{{SCRIPT: '{script}', SEAL: {{RESTARTS: {lab.folder}/small/restart}}}}"
    lab.workflow(f"CONFIG: {{HEARTBEAT: 1}}\nJOBS: {{SIM: {job}}}", head="")
    story = """
        mount -t tmpfs -o size=8m small small; head -c 7000000 /dev/zero >small/others
        stint run workflow.yml --run-dir run &
        until stint events run 2>/dev/null | grep -q 'is full'; do kill -0 $!; sleep 0.1; done
        rm small/others; wait $!; stat -c %s small/restart
    """
    assert lab.command(*in_namespace("--mount"), "bash", "-ec", story).stdout.endswith("\n3000000\n")
    assert lab.outcomes("SIM") == ["lost", "completed"]


SPOIL = """
import struct, subprocess, sys
kind, chunk = sys.argv[1:]
if kind in ("empty", "zeros"):
    subprocess.run(["ncgen", "-o", "whole"], input=b"netcdf x {dimensions: n=9; variables: int t(n);}", check=True)
    data = open("whole", "rb").read()
elif kind == "grib":
    data = b"GRIB\\0\\0\\0\\2" + struct.pack(">Q", 4020) + b"x" * 4000 + b"7777"
else:
    data = struct.pack("<i", 4000) + b"x" * 4000 + struct.pack("<i", 4000)
spoilt = {"empty": b"", "zeros": bytes(len(data))}.get(kind, data[: len(data) // 2])
open(f"restart_{chunk}", "wb").write(spoilt if chunk == "2" else data)
"""


def test_a_restart_that_is_cut_short_is_not_sealed_and_the_last_good_one_stays(lab):
    kinds = ["empty", "zeros", "grib", "fortran"]
    lab.workflow(
        f"""
        EXPERIMENT: {{MEMBERS: {kinds}, NUMCHUNKS: 2}}
        JOBS:
          SIM:
            RUNNING: chunk
            DEPENDENCIES: SIM-1
            WORKDIR: "%MEMBER%"
            SCRIPT: python3 {lab.write("spoil.py", SPOIL)} %MEMBER% %CHUNK%
            SEAL: {{RESTARTS: restart_%CHUNK%, RETAIN: {{LAST: 1}}}}
        """,
        head="",
    )
    lab.run(status=1)
    jobs = lab.jobs()
    for kind in kinds:
        assert "restart_2 is not whole" in jobs[f"{kind}_2_SIM"]["note"] and (lab.work / kind / "restart_1").exists()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exec 7>new; echo half >&7; stint_checkpoint new", "new is still open for writing"),
        ("echo more >>old; stint_declare old", "old is older than this job, and has been changed already"),
    ],
)
def test_a_call_at_the_wrong_moment_is_refused(lab, script, message):
    lab.write("run/work/old", "mine\n")
    lab.workflow(f"JOBS: {{A: {{SCRIPT: '{script}', SEAL: {{DECLARED: true}}}}}}", head="")
    assert message in lab.run(status=1).stderr


def test_a_writer_that_the_script_leaves_behind_is_waited_for(lab):
    script = "bash -c '(echo half; sleep 3; echo rest) >out & sleep 600 >helper.log &'; until [ -s out ]; do :; done"
    define(lab, A={"SCRIPT": script, "SEAL": {"OUTPUTS": "out"}})
    lab.run()
    assert (lab.work / "out").read_text() == "half\nrest\n"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"SCRIPT": "model\nsbatch next.sh"}, "calls sbatch"),
        ({"RECOVERY": {"CHECKPOINTS": {"GLOB": "r<TIME>", "COUNT": 1}}}, "mentions STINT_RESUME"),
        ({"RECOVERY": {"CHECKPOINTS": {"GLOB": "r<TIME>", "COUNT": 1, "POINTERS": "p"}}}, "Add a RECOVERY.ROLLBACK"),
    ],
)
def test_check_warns_of_a_script_that_would_defeat_recovery(lab, keys, message):
    define(lab, SIM=SIM | keys)
    assert message in lab.stint("check", "workflow.yml").stderr
