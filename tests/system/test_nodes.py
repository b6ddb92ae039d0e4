"""Nodes, ranks and runners that fail."""

import os
import signal

import pytest
from lab import wait_for


def node_of(lab, slurm_id):
    return lab.command("squeue", "-h", "-j", slurm_id, "-o", "%N").stdout.strip()


def test_a_node_failure_spends_no_retrials(lab, chain, own_slurm):
    own_slurm()
    chain.define(chunks=2)
    chain.hook("a_2_SIM", "write", "hang")
    daemon = lab.start()
    lab.wait_until_completed("a_1_POST")
    node = node_of(lab, chain.reached("a_2_SIM"))
    lab.command("scontrol", "update", f"node={node}", "state=down", "reason=test")
    lab.finish(daemon)
    chain.check(again={"a_2_SIM": 2})
    assert lab.outcomes("a_2_SIM") == ["node_fail", "completed"]


def test_a_script_that_writes_on_after_its_node_was_declared_dead_is_stopped_first(lab, chain, own_slurm):
    slurm = own_slurm("ReturnToService=0")  # Or a word from the surviving step brings the node back.
    chain.define(chunks=1)
    chain.hook("a_1_SIM", "write", "hang & while :; do echo zombie >$restart; sleep 0.1; done")
    daemon = lab.start()
    node = node_of(lab, chain.reached("a_1_SIM"))
    os.kill(int((slurm.folder / f"run/{node}.process").read_text().split()[0]), signal.SIGKILL)
    lab.command("scontrol", "update", f"node={node}", "state=down", "reason=test")
    lab.finish(daemon)
    chain.check(again={"a_1_SIM": 2})
    assert (lab.work / "a/SIM_1.rst").read_text() == (lab.work / "a/SIM_1.out").read_text()


def test_a_node_that_failed_a_job_twice_is_excluded(lab, chain, own_slurm):
    own_slurm()
    chain.define(chunks=1, sim={"RETRIALS": 2})
    chain.hook("a_1_SIM", "step", "[ $SLURMD_NODENAME != n1 ]", "any")
    lab.run()
    chain.check(again={"a_1_SIM": 3})
    assert [attempt["nodes"] for attempt in lab.jobs()["a_1_SIM"]["attempts"]] == ["n1", "n1", "n2"]


def test_the_only_node_of_a_partition_is_never_excluded(lab, chain):
    chain.define(chunks=1, sim={"RETRIALS": 2, "PARTITION": "dtn"})
    chain.hook("a_1_SIM", "step", "exit 1", 0)
    chain.hook("a_1_SIM", "step", "exit 1", 1)
    lab.run()
    chain.check(again={"a_1_SIM": 3})


def test_a_hung_rank_is_caught_long_before_the_wall_and_other_members_go_on(lab, chain):
    chain.define(members="a b", chunks=1, sim={"PROCESSORS": 2, "RECOVERY": {"STALL": "10s"}})
    chain.hook("a_1_SIM", "write", "srun bash -c '[ $SLURM_PROCID = 0 ] || sleep 600'")
    chain.hook("b_1_SIM", "write", "for i in $(seq 15); do echo slow but alive; sleep 1; done")
    lab.run()
    chain.check(again={"a_1_SIM": 2})
    assert lab.outcomes("a_1_SIM") == ["stalled", "completed"]


def test_a_dead_rank_does_not_leave_srun_waiting(lab, chain):
    chain.define(chunks=1, sim={"PROCESSORS": 2, "RETRIALS": 1})
    chain.hook("a_1_SIM", "write", "srun bash -c '[ $SLURM_PROCID = 0 ] && kill -SEGV $$; sleep 600'")
    lab.run()
    chain.check(again={"a_1_SIM": 2})


def test_running_out_of_memory_has_a_budget_of_its_own(lab, chain, own_slurm):
    polling = [
        "JobAcctGatherType=jobacct_gather/linux",
        "JobAcctGatherParams=OverMemoryKill",
        "JobAcctGatherFrequency=1",
    ]
    own_slurm(*polling, "SelectTypeParameters=CR_Core_Memory", "DefMemPerCPU=1000")
    chain.define(chunks=1, sim={"MEMORY": "400M"})
    chain.hook("a_1_SIM", "write", "head -c 800M /dev/zero | tail | sleep 600")
    lab.run()
    chain.check(again={"a_1_SIM": 2})
    assert lab.outcomes("a_1_SIM") == ["out_of_memory", "completed"]


def test_the_script_of_a_killed_runner_is_ended_before_the_next_attempt(lab, chain):
    chain.define(chunks=1)
    chain.hook("a_1_SIM", "write", "setsid sleep 600 & hang")
    daemon = lab.start()
    chain.reached("a_1_SIM")
    os.kill(lab.runner_of("a_1_SIM"), signal.SIGKILL)
    lab.finish(daemon)
    chain.check(again={"a_1_SIM": 2})
    assert lab.outcomes("a_1_SIM") == ["lost", "completed"]


@pytest.mark.parametrize("in_passes", [False, True])
def test_when_many_jobs_fail_alike_their_retries_are_saved(lab, chain, in_passes):
    members = [f"m{number}" for number in range(8)]
    chain.define(members=" ".join(members), chunks=1, config={"SAFETYSLEEPTIME": 1}, sim={"RETRIALS": 9})
    faults = [chain.hook(f"{member}_1_SIM", "step", "exit 127", "any") for member in members]
    if in_passes:
        wait_for(lambda: lab.run("--once").stdout.startswith("t: held"))
    else:
        assert "its retries are saved" in lab.run(status=1).stderr
    assert lab.status()["counts"]["held"] == 8
    failures = {f"{member}_1_SIM": chain.starts(f"{member}_1_SIM") for member in members}
    assert sum(failures.values()) < 40, "of 80 attempts"
    for fault in faults:
        fault.unlink()
    wait_for(lambda: not lab.slots())
    lab.run()
    chain.check(again={job: count + 1 for job, count in failures.items()})
