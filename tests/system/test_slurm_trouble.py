"""Slurm is away, slow, forgetful or full, or somebody else acts on our jobs."""

import os
import shutil
import signal
import time

from lab import wait_for


def start_at_gate(chain, job, **keys):
    chain.define(**keys)
    chain.hook(job, "write", "wait_for_gate")
    daemon = chain.lab.start()
    return daemon, chain.reached(job)


def test_the_controller_is_down_for_a_while(lab, chain, own_slurm):
    slurm = own_slurm("MessageTimeout=2")
    daemon, _ = start_at_gate(chain, "a_1_SIM", chunks=4)
    slurm.stop_controller()
    chain.open_gate()
    wait_for(lambda: "Slurm does not answer" in daemon.output() and "Unable to contact" in daemon.output())
    slurm.start_controller()
    lab.finish(daemon)
    chain.check()


def test_a_paused_controller_makes_the_job_that_sbatch_gave_up_on(lab, chain, own_slurm):
    slurm = own_slurm("MessageTimeout=2")
    daemon, _ = start_at_gate(chain, "a_1_SIM", chunks=3, config={"LOOKAHEAD": 0, "SAFETYSLEEPTIME": 30})
    os.kill(slurm.controller, signal.SIGSTOP)
    chain.open_gate()
    wait_for(lambda: "Socket timed out" in daemon.output())
    os.kill(slurm.controller, signal.SIGCONT)
    lab.finish(daemon)
    chain.check()


def test_the_backup_controller_takes_over(lab, chain, own_slurm):
    slurm = own_slurm()
    slurm.add_backup_controller()
    daemon, _ = start_at_gate(chain, "a_1_SIM", chunks=1, config={"LOOKAHEAD": 0})
    time.sleep(6)  # The controller saves its state every 5 s.
    slurm.stop_controller(signal.SIGKILL)
    chain.open_gate()
    lab.finish(daemon)
    chain.check()


def test_slurm_forgets_its_jobs_and_gives_their_ids_to_others(lab, chain, own_slurm):
    slurm = own_slurm("MessageTimeout=2")
    chain.define(chunks=2)
    lab.wrap("sbatch", 'if [ -e hold ]; then $real --hold "$@"; else $real "$@"; fi')
    hold = lab.write("hold", "")
    lab.run("--once")
    ids = [slot[0] for slot in lab.slots()]
    hold.unlink()
    slurm.stop_controller()
    shutil.rmtree(slurm.folder / "state")
    slurm.start_controller("-c")
    strangers = [slurm.command("sbatch", "--parsable", "--hold", "--wrap=true").strip() for _ in range(12)]
    assert set(ids) < set(strangers)
    lab.run()
    chain.check()
    assert slurm.command("squeue", "-h", "-t", "pending", "-S", "i", "-o", "%i").split() == strangers


def test_a_tie_to_a_job_that_slurm_has_purged_and_no_accounting(lab, chain, own_slurm):
    own_slurm("MinJobAge=2")
    chain.define(chunks=2, config={"LOOKAHEAD": 0}, sim={"RETRIALS": 1})
    chain.hook("a_1_SIM", "write", "exit 1")
    lab.run("--once")
    lab.wait_until_completed("a_INI")
    lab.run("--once")
    wait_for(lambda: lab.journals.ending("a_1_SIM") and not lab.slots("all"))
    lab.run()
    chain.check(again={"a_1_SIM": 2})


def test_a_qos_submit_limit_is_waited_out_and_accounting_names_a_silent_death(lab, chain, own_slurm):
    slurm = own_slurm("MinJobAge=2")
    slurm.add_accounting(most_submitted=2)
    daemon, slurm_id = start_at_gate(chain, "a_1_SIM", members="a b c", chunks=1, config={"HEARTBEAT": 1})
    wait_for(lambda: "QOSMaxSubmitJobPerUserLimit" in daemon.output())
    daemon.kill()
    daemon.wait()
    for slot in reversed(lab.slots("pending")):
        lab.command("scancel", "--state=PENDING", slot[0])
    lab.command("scancel", "--signal=KILL", "--full", slurm_id)
    wait_for(lambda: slurm_id not in [slot[0] for slot in lab.slots("all")])
    ended_as = slurm.command("sacct", "-nXP", "-j", slurm_id, "-o", "State").split()[0]
    lab.run()
    chain.check(again={"a_1_SIM": 2})
    assert (ended_as, lab.outcomes("a_1_SIM")) == ("CANCELLED", ["cancelled", "completed"])


def test_an_empty_or_failed_squeue_ends_no_running_job(lab, chain):
    lie = f"exit $(tee -a {lab.folder}/lies <{lab.folder}/lie)"
    lab.wrap("squeue", f'[ $1 = --me ] && [ -e {lab.folder}/lie ] && {lie}; $real "$@"')
    lies = lab.write("lies", "")
    daemon, _ = start_at_gate(chain, "a_1_SIM", config={"SAFETYSLEEPTIME": 1})
    for status in "10":
        lab.write("lie", status)
        wait_for(lambda status=status: lies.read_text().count(status) >= 9)
    (lab.folder / "lie").unlink()
    chain.open_gate()
    lab.finish(daemon)
    chain.check()


def test_scancel_of_a_running_slot(lab, chain):
    daemon, slurm_id = start_at_gate(chain, "a_1_SIM")
    lab.command("scancel", slurm_id)
    lab.finish(daemon)
    chain.check(again={"a_1_SIM": 2})
    assert lab.outcomes("a_1_SIM") == ["cancelled", "completed"]


def test_scancel_in_the_middle_of_a_chain_releases_a_slot_that_does_no_harm(lab, chain):
    daemon, _ = start_at_gate(chain, "a_1_SIM")
    middle, last = wait_for(lambda: len(ids := [s[0] for s in lab.slots("pending") if "_SIM." in s[2]]) == 2 and ids)
    daemon.send_signal(signal.SIGSTOP)
    lab.command("scancel", middle)
    wait_for(lambda: last in [slot[0] for slot in lab.slots("completed")])
    daemon.send_signal(signal.SIGCONT)
    chain.open_gate()
    lab.finish(daemon)
    chain.check()


def test_a_requeued_slot(lab, chain):
    daemon, slurm_id = start_at_gate(chain, "a_1_SIM", chunks=2)
    lab.command("scontrol", "update", f"job={slurm_id}", "Requeue=1")
    lab.command("scontrol", "requeue", slurm_id)
    lab.finish(daemon)
    chain.check(again={"a_1_SIM": 2})
    assert lab.outcomes("a_1_SIM") == ["preempted", "completed"]


def test_preemption(lab, chain, own_slurm):
    urgent = "PartitionName=urgent Nodes=n[1-4] PriorityTier=9"
    slurm = own_slurm("PreemptType=preempt/partition_prio", "PreemptMode=CANCEL", urgent)
    daemon, _ = start_at_gate(chain, "a_1_SIM", chunks=2)
    slurm.command("sbatch", "-p", "urgent", "-n", "32", "-o", "/dev/null", "--wrap=true")
    lab.finish(daemon)
    chain.check(again={"a_1_SIM": 2})
    assert lab.outcomes("a_1_SIM") == ["preempted", "completed"]


def test_banners_cluster_suffixes_and_inherited_variables(lab, chain):
    chain.define(chunks=2, config={"SAFETYSLEEPTIME": 1})
    chain.hook("a_1_SIM", "step", "srun true; sleep 3")
    lab.wrap("sbatch", """echo Welcome; echo 'quota: 12' >&2; set -o pipefail; $real "$@" | sed 's/$/;sandbox/'""")
    lab.wrap("squeue", """echo '|| Maintenance | on | Monday ||'; $real "$@" """)
    lab.env |= {"SBATCH_JOB_NAME": "none", "SBATCH_ARRAY_INX": "1-3", "SBATCH_WAIT": "1", "SQUEUE_NAMES": "none"}
    lab.env |= {"SCANCEL_PARTITION": "none", "SLURM_MEM_PER_CPU": "1", "SLURM_MEM_PER_NODE": "1", "SLURM_NTASKS": "99"}
    assert "Slurm did not" not in lab.run().stderr
    chain.check()


def test_slots_that_cannot_start_their_runner_fail_the_job_with_the_cause(lab, chain):
    chain.define(chunks=1, config={"LOOKAHEAD": 0, "SAFETYSLEEPTIME": 1})
    lab.wrap("sbatch", """sed 's|/bin/stint-runner|/bin/not-mounted|' | $real "$@" """)
    output = lab.run(status=1).stderr
    assert "a_INI failed: 3 slots in a row ended without starting it" in output and "not-mounted" in output


def test_a_campaign_starts_while_the_nodes_are_down_for_maintenance(lab, chain, own_slurm):
    slurm = own_slurm()
    slurm.command("scontrol", "update", "node=n[1-4]", "state=drain", "reason=maintenance")
    chain.define(chunks=1)
    lab.run("--once")
    assert len(slurm.command("squeue", "-h").splitlines()) == 3
    slurm.command("scontrol", "update", "node=n[1-4]", "state=resume")
    lab.run()
    chain.check()


def test_an_unknown_error_that_passes_and_a_site_that_forbids_updates(lab, chain):
    chain.define("diamond", sim={"RETRIALS": 1})
    chain.hook("a_1_SIM", "write", "exit 1")
    lab.wrap("sbatch", 'if [ $1 = --parsable ] && mkdir once; then echo filter is down >&2; exit 1; fi; $real "$@"')
    lab.wrap("scontrol", "echo Access/permission denied >&2; exit 1")
    assert "filter is down" in lab.run().stderr
    chain.check(again={"a_1_SIM": 2})


def test_the_idle_twin_of_a_slot_is_cancelled_even_if_sbatch_named_it(lab, chain):
    chain.define(chunks=1)
    chain.hook("a_1_SIM", "step", "wait_for_gate")
    twice = 'script=$(cat); $real "$@" <<<"$script" >/dev/null; exec $real --hold "$@" <<<"$script"'
    lab.wrap("sbatch", f'[[ $* == *--parsable*_SIM.* ]] || exec $real "$@"\ntouch away\n{twice}')
    # If the daemon saw both waiting, it would cancel the one that can run and keep the one that is held.
    lab.wrap("squeue", '[[ -e away && -z $SLURM_JOB_ID ]] && exit 1; exec $real "$@"')
    daemon = lab.start()
    chain.reached("a_1_SIM")
    (lab.folder / "away").unlink()
    wait_for(lambda: not [slot for slot in lab.slots("pending") if "_SIM." in slot[2]])
    chain.open_gate()
    lab.finish(daemon)
    chain.check()
