"""Real time limits, enforced by Slurm."""

import os
import signal

import pytest
from lab import wait_for


@pytest.mark.parametrize("daemon_lives", [True, False])
@pytest.mark.parametrize("shape", ["chain", "diamond"])
def test_a_timeout_mid_step_mid_write_or_mid_hash_is_recovered(lab, chain, shape, daemon_lives):
    model = "ATM" if shape == "diamond" else "SIM"
    stepping, writing, hashing = (f"{member}_1_{model}" for member in "abc")
    chain.define(shape, members="a b c", chunks=3)
    chain.hook(stepping, "step", "hang")
    # Many models exit 0 when they are told to stop.
    chain.hook(writing, "write", "trap 'exit 0' TERM; hang & wait; exit 0")
    chain.hook(hashing, "end", f"truncate -s 3G {model}_1.rst.big; wait_for_gate")
    daemon = lab.start(f"--set=JOBS.{model}.SEAL.RESTARTS={model}_%CHUNK%.rst*")
    ids = {job: chain.reached(job) for job in (stepping, writing, hashing)}
    wait_for(lambda: len([slot for slot in lab.slots() if f"_{model}." in slot[2]]) == 9)
    queued = {slot[0] for slot in lab.slots("pending")}

    runner = lab.runner_of(hashing)
    chain.open_gate()
    wait_for(lambda: lab.journals.entries(hashing, "exited"))
    os.kill(runner, signal.SIGSTOP)  # Slurm wakes it with the TERM.
    if not daemon_lives:
        daemon.kill()
    for slurm_id in ids.values():
        chain.time_out(slurm_id)
    if not daemon_lives:
        lab.wait_until_completed(*ids)
        daemon = lab.spawn("stint", "run", "run")
    lab.finish(daemon)

    chain.check(again={stepping: 2, writing: 2})
    for job in ids:
        assert lab.outcomes(job) == ["timeout", "completed"]
        assert lab.jobs()[job]["attempts"][1]["slurm_id"] in queued
    assert next(lab.run_dir.glob(f"quarantine/*/{writing}/2/{model}_1.rst")).read_text() == "half\n"


def test_timeouts_spend_no_retrials_and_stop_at_their_own_limit(lab, chain):
    chain.define(members="a b", chunks=2, sim={"RETRIALS": 5, "RECOVERY": {"TIMEOUTS": 2}})
    chain.hook("a_1_SIM", "step", "hang", "any")
    daemon = lab.start()
    for _ in range(2):
        chain.time_out(chain.reached("a_1_SIM"))
    output = lab.finish(daemon, 1)
    assert lab.outcomes("a_1_SIM") == ["timeout", "timeout"]
    assert "2 times in a row without progress. Raise WALLCLOCK" in output
    assert lab.states()["b_2_POST"] == "completed" and not lab.slots("pending")


def test_wallclock_growth_replaces_the_queued_slots_with_longer_ones(lab, chain):
    chain.define(chunks=2, sim={"RECOVERY": {"WALLCLOCK_GROWTH": 2}}, platform={"MAX_WALLCLOCK": "00:15"})
    chain.hook("a_1_SIM", "step", "hang")
    chain.hook("a_1_SIM", "step", "wait_for_gate", 1)
    daemon = lab.start()
    chain.time_out(chain.reached("a_1_SIM"))
    second = chain.reached("a_1_SIM")
    assert [slot[4] for slot in lab.slots() if slot[0] == second] == ["15:00"]
    chain.open_gate()
    lab.finish(daemon)
    chain.check(again={"a_1_SIM": 2})


def test_without_a_seal_a_timeout_spends_retrials(lab, chain):
    lab.workflow(f"JOBS: {{A: {{SCRIPT: 'echo $SLURM_JOB_ID >{lab.folder}/at/A; sleep 600'}}}}")
    assert "without a SEAL, A cannot be rolled back" in lab.stint("check", "workflow.yml").stderr
    daemon = lab.start()
    chain.time_out(chain.reached("A"))
    assert "With a SEAL it would have been rolled back" in lab.finish(daemon, 1)
    assert lab.outcomes("A") == ["timeout"]


def test_a_checkpoint_survives_a_timeout_and_counts_as_progress(lab, chain):
    chain.define("in_place", chunks=2, sim={"RECOVERY": {"TIMEOUTS": 1}})
    # It checkpoints under the one name that it then half overwrites.
    chain.hook("a_2_SIM", "step", 'echo "$inputs" >state.rst; echo halfway >mark; stint_checkpoint state.rst mark')
    chain.hook("a_2_SIM", "write", "rm mark; hang")
    chain.hook("a_2_SIM", "step", 'echo "$STINT_RESUME" >told; cat mark >>told', 1)
    daemon = lab.start()
    chain.time_out(chain.reached("a_2_SIM"))
    lab.finish(daemon)
    chain.check(again={"a_2_SIM": 2})
    assert (lab.work / "a/told").read_text().split() == [f"{lab.work}/a/state.rst", f"{lab.work}/a/mark", "halfway"]


def test_an_exit_0_after_the_warning_is_no_finished_chunk(lab, chain):
    chain.define(chunks=1, sim={"WALLCLOCK": "00:10:00", "RECOVERY": {"WARN": "580s"}})
    # The shell waits in the foreground, and the half-written files that it leaves match the globs.
    chain.hook("a_1_SIM", "write", """srun bash -c 'trap "exit 0" USR1; while :; do sleep 0.1; done'; exit 0""")
    lab.run()
    chain.check(again={"a_1_SIM": 2})
    first = lab.jobs()["a_1_SIM"]["attempts"][0]
    assert (first["outcome"], first["exit_code"]) == ("timeout", 0)


def test_a_local_job_is_held_to_its_wall_time_and_recovered(lab, chain):
    chain.define(chunks=2, platform={"TYPE": "ps"}, sim={"WALLCLOCK": "00:00:15"})
    chain.hook("a_2_SIM", "write", "sleep 600")
    lab.run()
    chain.check(again={"a_2_SIM": 2})
    assert lab.outcomes("a_2_SIM") == ["timeout", "completed"]


def test_a_wall_time_that_grows_past_the_partitions_limit_fails_only_its_job(lab, chain):
    chain.define(members="a b", chunks=1, sim={"WALLCLOCK": "40:00", "RECOVERY": {"WALLCLOCK_GROWTH": 2}})
    chain.hook("a_1_SIM", "step", "hang")
    # Slurm names the limit only at its next scheduling pass, and says PartitionConfig until then.
    lab.wrap(
        "sbatch",
        """
        [[ $* == *--parsable* ]] || exec $real "$@"
        id=$($real "$@") || exit
        while [[ $(squeue -h -j "$id" -o %r) == PartitionConfig ]]; do sleep 0.1; done
        echo "$id"
        """,
    )
    daemon = lab.start()
    chain.time_out(chain.reached("a_1_SIM"))
    assert "has grown to 80:00:00, which Slurm does not grant (PartitionTimeLimit)" in lab.finish(daemon, 1)
    assert lab.states()["b_1_POST"] == "completed" and not lab.slots("pending")


def test_a_model_in_the_background_may_take_its_time_after_the_warning(lab):
    lab.write("model", "trap 'sleep 5; touch saved; exit' USR1; while :; do sleep 0.1; done")
    script = "if [ -e saved ]; then exit; fi; bash ../../model &"
    lab.workflow(f"JOBS: {{A: {{SCRIPT: '{script}', RETRIALS: 1, WALLCLOCK: '00:10', RECOVERY: {{WARN: 597s}}}}}}")
    lab.run()
    assert lab.outcomes("A") == ["timeout", "completed"]
