"""What real centres have and the plain sandbox lacks: limits, bills, several clusters, memory and GPUs."""

import json
import os
import sqlite3
import time
from contextlib import closing

import pytest
from lab import wait_for
from slurm import Slurm

NOTIFY = "NOTIFY: {COMMAND: 'cat >>../told', DELAY: 1s, EVERY: 1s}\nCONFIG: {SAFETYSLEEPTIME: 1}\n"


def told(lab):
    return (lab.folder / "told").read_text() if (lab.folder / "told").exists() else ""


def test_a_partition_that_is_down_fails_the_check_and_is_told_until_it_is_back(lab, own_slurm):
    own_slurm()
    lab.workflow(NOTIFY + "JOBS: {A: {SCRIPT: 'true'}}\n")
    lab.command("scontrol", "update", "partition=compute", "state=down")
    assert "the partition compute is down" in lab.stint("check", "workflow.yml", "--slurm", status=2).stderr
    daemon = lab.start()
    wait_for(lambda: "its partition is down" in told(lab))
    assert "Ask the site when it is back" in lab.status()["notices"][0]
    lab.command("scontrol", "update", "partition=compute", "state=up")
    lab.finish(daemon)
    assert not lab.status()["notices"]


def test_under_accounting(lab, own_slurm):
    """One test for all, since a database takes long to set up."""
    slurm = own_slurm("PartitionName=gold Nodes=n[1-4] TRESBillingWeights=CPU=5", "PriorityType=priority/multifactor")
    slurm.add_accounting()

    def limit(*settings):
        slurm.command("sacctmgr", "-i", "modify", "account", "proj", "set", *settings)

    def fresh(jobs, platform=""):
        lab.command("rm", "-rf", "run", "told")
        head = f"DEFAULT: {{HPCARCH: c}}\nPLATFORMS: {{c: {{TYPE: slurm, WALLCLOCK: '00:10'{platform}}}}}\n"
        lab.workflow(f"{NOTIFY}JOBS: {jobs}\n", head=head)

    fresh("{A: {SCRIPT: sleep 1, PARTITION: gold, PROCESSORS: 2}}", ", PROJECT: proj")
    limit("MaxSubmitJobs=0")
    wait_for(lambda: "AssocMaxSubmit" in lab.stint("check", "workflow.yml", "--slurm", status=None).stderr, 30)
    assert "allocation is not spent" in lab.stint("check", "workflow.yml", "--slurm", status=2).stderr

    limit("MaxSubmitJobs=-1")
    wait_for(lambda: lab.stint("check", "workflow.yml", "--slurm", status=None).returncode == 0, 30)
    lab.command("scontrol", "update", "partition=gold", "state=down")
    daemon = lab.start()
    wait_for(lab.slots)
    limit("GrpTRESMins=cpu=0")
    wait_for(lambda: "cpu=0(" in lab.command("scontrol", "show", "assoc_mgr").stdout)
    lab.command("scontrol", "update", "partition=gold", "state=up")
    wait_for(lambda: "too few hours left" in told(lab), 60)
    assert "is spent" in lab.stint("check", "workflow.yml", "--slurm", status=2).stderr
    limit("GrpTRESMins=cpu=-1")
    lab.finish(daemon)
    attempt = lab.jobs()["A"]["attempts"][0]
    with closing(sqlite3.connect(lab.run_dir / "state.db")) as database:
        (milliseconds,) = database.execute("SELECT ended - started FROM attempts").fetchone()
    assert attempt["cores"] == 2 and lab.status()["core_hours"] == pytest.approx(10 * milliseconds / 3.6e6, rel=0.02)

    slurm.command("sacctmgr", "-i", "add", "cluster", "far")
    slurm.command("sacctmgr", "-i", "add", "account", "proj", "Cluster=far")
    slurm.command(
        "sacctmgr", "-i", "add", "user", lab.command("id", "-un").stdout.strip(), "Account=proj", "Cluster=far"
    )
    far = Slurm("ClusterName=far", f"AuthInfo=socket={slurm.folder}/run/munge.sock", *slurm.accounting)
    try:
        chain = "{A: {SCRIPT: 'echo $SLURM_CLUSTER_NAME >where; false'}, B: {DEPENDENCIES: A, SCRIPT: 'true'}}"
        fresh(chain, ", CLUSTER: far")
        lab.run(status=1)
        assert (lab.work / "where").read_text() == "far\n"
        assert far.command("squeue", "-h", "-t", "all", "-S", "i", "-o", "%T").split()[1] == "CANCELLED"
        fresh(chain, ", CLUSTER: nowhere")
        assert "Set CLUSTER to one" in lab.run(status=2).stderr
    finally:
        far.down()


def test_costs_count_cores_and_not_hardware_threads(lab, own_slurm):
    slurm = own_slurm()
    slurm.stop_controller()
    slurm.conf.write_text(
        slurm.conf.read_text().replace("CPUs=8", "CPUs=8 Sockets=1 CoresPerSocket=4 ThreadsPerCore=2")
    )
    slurm.start_controller()
    lab.workflow("JOBS: {A: {SCRIPT: 'true', NODES: 1, EXCLUSIVE: true}}\n")
    lab.run()
    assert lab.jobs()["A"]["attempts"][0]["cores"] == 4


def test_with_no_daemon_a_job_that_is_given_up_takes_the_slots_behind_it_along(lab):
    lab.workflow("""
        EXPERIMENT: {MEMBERS: a b, NUMCHUNKS: 3}
        JOBS:
          SIM:
            RUNNING: chunk
            DEPENDENCIES: SIM-1
            SCRIPT: until [ -e ../../gate ]; do sleep 0.1; done; [ %MEMBER% = b ]
          POST: {RUNNING: chunk, DEPENDENCIES: SIM, SCRIPT: "true"}
    """)
    lab.run("--once")
    lab.write("gate", "")
    wait_for(lambda: not lab.slots("pending,running,completing"))
    ends = [(slot[2].split("_")[1], slot[1]) for slot in lab.slots("all")]
    assert {state for member, state in ends if member == "b"} == {"COMPLETED"}
    assert sorted(state for member, state in ends if member == "a") == ["CANCELLED"] * 5 + ["FAILED"]


def test_what_a_slot_costs_beyond_its_attempts_is_in_the_stats(lab):
    lab.workflow("""
        JOBS: {SHORT: {SCRIPT: "true"}, LONG: {SCRIPT: sleep 3}}
        WRAPPERS: {W: {TYPE: horizontal, JOBS_IN_WRAPPER: SHORT LONG, MIN_WRAPPED: 2}}
    """)
    lab.run()
    assert json.loads(lab.stint("stats", "run", "--json").stdout)["idle_core_hours"] > 0
    assert "core-hours more, in slots with nothing to run" in lab.stint("stats", "run").stdout


MEET = """
#!/bin/bash
touch on.$1
for _ in $(seq 300); do [ $(ls on.* | wc -l) = 4 ] && exit 0; sleep 0.2; done; exit 1
"""


@pytest.mark.parametrize("keys", ["PROCESSORS: 2", "PROCESSORS: 2, GPUS: 1", "GPUS: 2", "PROCESSORS: 2, GPUS: 2"])
def test_the_jobs_of_a_pack_share_memory_and_get_gpus_of_their_own(lab, own_slurm, keys):
    slurm = own_slurm("SelectTypeParameters=CR_Core_Memory", "DefMemPerNode=4000", "GresTypes=gpu")
    slurm.add_gpus()
    lab.write("meet", MEET).chmod(0o755)
    lab.workflow(f"""
        EXPERIMENT: {{MEMBERS: a b c d}}
        WRAPPERS: {{W: {{TYPE: horizontal, JOBS_IN_WRAPPER: P}}}}
        JOBS:
          P:
            {{RUNNING: member, {keys}, SCRIPT: "srun --mpi=none bash -c 'echo $SLURMD_NODENAME $SLURM_STEP_GPUS
              >%MEMBER%; {lab.folder}/meet %MEMBER%'"}}
    """)
    lab.run()
    lines = [(lab.work / member).read_text().replace(",", " ").split() for member in "abcd"]
    gpus = {(node, gpu) for node, *own in lines for gpu in own}
    assert len(gpus) == (4 * int(keys[-1]) if "GPUS" in keys else 0)


def test_time_spent_suspended_does_not_count_against_a_packed_job(lab, own_slurm):
    own_slurm()
    lab.workflow("""
        EXPERIMENT: {NUMCHUNKS: 2}
        WRAPPERS: {W: {TYPE: vertical, JOBS_IN_WRAPPER: SIM}}
        JOBS:
          SIM:
            RUNNING: chunk
            DEPENDENCIES: SIM-1
            WALLCLOCK: "00:00:20"
            SCRIPT: echo $SLURM_JOB_ID >id; until [ -e gate ]; do sleep 0.1; done; sleep 1
    """)
    daemon = lab.start()
    slurm_id = wait_for(lambda: (lab.work / "id").exists() and (lab.work / "id").read_text().strip())
    lab.command("scontrol", "suspend", slurm_id)
    time.sleep(24)
    lab.write("run/work/gate", "")
    lab.command("scontrol", "resume", slurm_id)
    lab.finish(daemon)


def test_warn_goes_by_the_time_that_the_site_has_granted(lab):
    # A site's filter cuts the limit. Before 23.02, Slurm does not set these two.
    lab.wrap("sbatch", 'SLURM_JOB_START_TIME=$EPOCHSECONDS SLURM_JOB_END_TIME=$((EPOCHSECONDS + 120)) $real "$@" -t 2')
    lab.workflow("""
        JOBS:
          A:
            SCRIPT: until [ -e warned ]; do sleep 0.1; done; stint_finished
            RECOVERY: {WARN: 115s, WARN_COMMAND: touch warned}
    """)
    lab.run()
    assert lab.outcomes("A") == ["completed"]


def test_a_job_that_accounting_shows_as_running_for_ever_is_found_dead(lab, chain, own_slurm):
    own_slurm("MinJobAge=2")
    lab.wrap("sacct", f"cat {lab.folder}/runaway")
    chain.define(chunks=1, config={"HEARTBEAT": 1, "LOOKAHEAD": 0})
    chain.hook("a_1_SIM", "write", "hang")
    daemon = lab.start()
    slurm_id = chain.reached("a_1_SIM")
    daemon.kill()
    lab.write("runaway", "".join(f"{slot[0]}|RUNNING|0:0|{slot[2]}\n" for slot in lab.slots("running")))
    lab.command("scancel", "--signal=KILL", "--full", slurm_id)
    wait_for(lambda: slurm_id not in [slot[0] for slot in lab.slots("all")])
    lab.run()
    chain.check(again={"a_1_SIM": 2})


def test_a_slurm_that_sleeps_under_its_rate_limit_holds_neither_nodes_nor_commands(lab, chain):
    del lab.env["STINT_SLURM_PATIENCE"]
    for program in ("squeue", "sbatch", "scontrol", "scancel"):
        lab.wrap(
            program, f'while [ -e {lab.folder}/limited ]; do touch {lab.folder}/asleep; sleep 0.1; done; $real "$@"'
        )
    chain.define(chunks=2, config={"SAFETYSLEEPTIME": 1})
    chain.hook("a_1_SIM", "write", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_1_SIM")
    lab.write("limited", "")
    wait_for((lab.folder / "asleep").exists)
    # Each call would otherwise last for its whole minute.
    lab.stint("hold", "run", "a_2_SIM", seconds=40)
    chain.open_gate()
    wait_for(lambda: lab.journals.seal("a_1_SIM"), seconds=40)
    lab.stint("release", "run", "a_2_SIM", seconds=40)
    (lab.folder / "limited").unlink()
    lab.finish(daemon)
    chain.check()


def test_a_submitted_archive_asks_for_no_more_than_the_partition_has(lab):
    lab.write("out/t.nc", "data")
    lab.stint("archive", "out", "tape", "--submit", "--partition", "dtn")
    wait_for((lab.folder / "tape/SHA256SUMS").exists)
    assert "allows" in lab.stint("archive", "out", "tape", "--submit", "--partition=dtn", "--time=9-0", status=2).stderr


def test_doctor_checks_two_nodes_of_a_remote_platform(lab, chain, remote, far):
    chain.define(platform=remote.platform())
    found = json.loads(lab.stint("doctor", "--workflow", "workflow.yml", "--job", "--json").stdout)
    assert {each["topic"] for each in found if each["level"] == "ok"} >= {"two nodes", "tracking", "inodes"}
    assert not any(name.startswith(".stint-doctor") for _, names, _ in os.walk(remote.root()) for name in names)
