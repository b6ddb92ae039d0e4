"""The daemon dies, meets another, or loses its database or its disk."""

import json
import random
import resource
import signal
import sqlite3
import time

import pytest
from lab import wait_for
from slurm import in_namespace

ON_ANOTHER_NODE = [*in_namespace("--uts"), "sh", "-c", 'hostname login2 && exec "$@"', "sh"]


def test_ctrl_c_leaves_the_jobs_running_and_the_same_command_resumes(lab, chain):
    chain.define(chunks=5)
    chain.hook("a_1_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_1_SIM")
    wait_for(lambda: len(lab.slots()) == 6)
    daemon.send_signal(signal.SIGINT)
    assert "to resume" in lab.finish(daemon, 1)
    chain.open_gate()
    wait_for(lambda: not lab.slots("pending,running,completing"))
    status = lab.status()
    assert (status["state"], status["counts"]["completed"]) == ("stopped", 7)
    lab.run()
    chain.check()


def test_sigkill_at_random_instants(lab, chain):
    chain.define(members="a b", chunks=6)
    dice = random.Random(1)
    for _ in range(25):
        daemon = lab.start()
        time.sleep(dice.uniform(0.05, 1.2))
        daemon.kill()
        daemon.wait()
    lab.run()
    chain.check()


def test_a_slot_accepted_just_before_sigkill_is_adopted(lab, chain):
    chain.define(chunks=1, config={"LOOKAHEAD": 0})
    chain.hook("a_INI", "step", "wait_for_gate")
    # Held, so that only Slurm's queue can tell of it.
    lab.wrap("sbatch", 'if [ $1 = --parsable ] && mkdir once; then $real -H "$@"; kill -9 $PPID; else $real "$@"; fi')
    lab.run(status=-signal.SIGKILL)
    daemon = lab.start()
    wait_for(lambda: "found its slot in the queue" in daemon.output())
    (slot,) = lab.slots()
    lab.command("scontrol", "release", slot[0])
    assert chain.reached("a_INI") == slot[0]
    chain.open_gate()
    lab.finish(daemon)
    chain.check()


def test_of_daemons_started_at_once_one_runs(lab, chain):
    chain.define(chunks=1)
    chain.hook("a_INI", "step", "wait_for_gate")
    daemons = [lab.start() for _ in range(3)]
    daemons.append(lab.spawn(*ON_ANOTHER_NODE, "stint", "run", "workflow.yml", "--run-dir", "run"))
    wait_for(lambda: sum(daemon.poll() == 2 for daemon in daemons) == 3)
    assert all("is being run by process" in daemon.output() for daemon in daemons if daemon.poll())
    chain.open_gate()
    assert sorted(daemon.wait(300) for daemon in daemons) == [0, 2, 2, 2]
    chain.check()


def test_a_stale_lease_of_another_node_is_taken_over_and_its_holder_stops(lab, chain):
    chain.define(chunks=2)
    chain.hook("a_1_SIM", "step", "wait_for_gate")
    frozen = lab.spawn(*ON_ANOTHER_NODE, "stint", "run", "workflow.yml", "--run-dir", "run")
    chain.reached("a_1_SIM")
    wait_for(lambda: lab.states()["a_1_SIM"] == "running")
    assert "on login2" in lab.run(status=2).stderr
    frozen.send_signal(signal.SIGSTOP)
    successor = lab.start()
    wait_for(lambda: (lab.status()["daemon"] or {}).get("pid") == successor.pid)
    frozen.send_signal(signal.SIGCONT)
    assert "another daemon has taken this campaign over" in lab.finish(frozen, 2)
    chain.open_gate()
    lab.finish(successor)
    chain.check()


def test_single_passes_drive_a_whole_campaign(lab, chain):
    chain.define(members="a b", chunks=4, config={"TOTALJOBS": 3}, sim={"RETRIALS": 1})
    chain.hook("a_2_SIM", "write", "exit 1")
    wait_for(lambda: lab.run("--once").stdout.startswith("t: completed"))
    chain.check(again={"a_2_SIM": 2})


def test_detach_returns_and_the_campaign_ends(lab, chain):
    chain.define(chunks=1)
    chain.hook("a_INI", "step", "wait_for_gate")
    lab.run("--detach")
    assert lab.status()["state"] == "running"
    lab.run("--detach", status=2)
    chain.open_gate()
    wait_for(lambda: lab.status()["state"] == "completed" and not lab.status()["daemon"])
    chain.check()


@pytest.mark.parametrize("harm", ["deleted", "overwritten", "emptied"])
def test_a_lost_database_is_rebuilt_from_the_records(lab, chain, harm):
    chain.define(chunks=5, sim={"RETRIALS": 1})
    chain.hook("a_1_SIM", "write", "exit 1")
    chain.hook("a_3_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_3_SIM")
    daemon.kill()
    daemon.wait()
    database = lab.run_dir / "state.db"
    if harm == "deleted":
        database.unlink()
    else:
        # A kill during a commit leaves a journal, from which SQLite would mend the pages.
        (lab.run_dir / "state.db-journal").write_bytes(b"")
        database.write_bytes(b"" if harm == "emptied" else database.read_bytes()[:4096] + b"\xa5" * 40000)
    daemon = lab.start()
    wait_for(lambda: "rebuilding the database" in daemon.output())
    chain.open_gate()
    lab.finish(daemon)
    chain.check(again={"a_1_SIM": 2})
    assert lab.outcomes("a_1_SIM") == ["failed", "completed"]


def test_a_daemon_that_cannot_write_pauses_and_submits_nothing(lab, chain):
    chain.define(chunks=3, config={"LOOKAHEAD": 0})
    chain.hook("a_1_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_1_SIM")
    # A limit on file size stands in for the quota: the database is past it, and the daemon's own log is not.
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    chain.open_gate()
    wait_for(lambda: "paused" in daemon.output() and not lab.slots())
    time.sleep(6)
    assert chain.starts("a_2_SIM") == 0 and not lab.slots()
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    lab.finish(daemon)
    chain.check()


def test_a_job_that_fills_the_disk_waits_for_room_and_spends_no_retry(lab, chain):
    disk = lab.folder / "disk"
    disk.mkdir()
    holder = lab.spawn(
        *in_namespace("--mount"), "sh", "-c", "mount -t tmpfs -o size=4m none disk; echo up; exec sleep 600"
    )
    wait_for(holder.output)
    work = lab.folder / f"/proc/{holder.pid}/root{disk}"
    chain.define(chunks=2, platform={"WORKDIR": f"{work}/%MEMBER%"})
    chain.hook("a_2_SIM", "write", "wait_for_gate; cat /dev/zero >../hog")
    daemon = lab.start()
    lab.wait_until_completed("a_1_POST")
    chain.open_gate()
    wait_for(lambda: "is full" in daemon.output())
    with sqlite3.connect(lab.run_dir / "state.db", timeout=30) as database:
        wait_for(lambda: database.execute("SELECT * FROM events WHERE text LIKE '%is still full'").fetchall())
    (work / "hog").unlink()
    lab.finish(daemon)
    chain.check(again={"a_2_SIM": 2}, work=work)


@pytest.mark.parametrize("name", ["campaign.json", "state.db"])
def test_a_newer_format_is_refused_by_name(lab, name):
    lab.workflow("JOBS: {A: {SCRIPT: 'true'}}", head="")
    lab.run()
    file = lab.run_dir / name
    if name == "state.db":
        with sqlite3.connect(file) as database:
            database.execute("PRAGMA user_version = 99")
    else:
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    assert f"{name} has format 99" in lab.stint("run", "run", status=2).stderr


def test_a_pass_inside_a_slurm_job_outlasts_its_local_jobs(lab):
    lab.workflow("JOBS: {A: {SCRIPT: sleep 2}}", head="")
    lab.command("sbatch", "--wait", "-o", "/dev/null", "--wrap", "stint run workflow.yml --run-dir run --once")
    assert lab.outcomes("A") == ["completed"]
