"""Campaigns that the last release's own programs have begun."""

import json
import subprocess

import pytest
from lab import RELEASE, REPOSITORY, wait_for
from story import SIM, define, store

pytestmark = pytest.mark.large


@pytest.fixture(scope="module")
def old():
    folder = subprocess.check_output([REPOSITORY / "scripts/build-commit", RELEASE], text=True).strip()
    return f"{folder}/stint"


def released_fields(lab):
    added = ("section", "date", "member", "chunk")
    return [{key: value for key, value in job.items() if key not in added} for job in lab.jobs().values()]


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_campaign_with_slots_queued_and_running_goes_on(lab, chain, old, is_remote, request):
    remote = request.getfixturevalue("remote") if is_remote else None
    if remote:
        remote.node("far")
    chain.define(members="a b", chunks=4, sim={"RETRIALS": 1}, platform=remote and remote.platform())
    chain.hook("a_1_SIM", "write", "echo the first try; exit 1")
    chain.hook("a_2_SIM", "write", "wait_for_gate; touch half; stint_checkpoint half")
    lab.command(old, "run", "workflow.yml", "--run-dir", "run", "--once")
    lab.command(old, "hold", "run", "b_4_POST")
    daemon = lab.spawn(old, "run", "run")
    chain.reached("a_2_SIM")
    wait_for(lambda: (lab.states()["a_2_SIM"], lab.states()["a_3_SIM"]) == ("running", "queued"))
    assert "is being run by" in lab.run(status=2).stderr
    daemon.kill()
    daemon.wait()

    assert "older stint" in lab.stint("status", "run").stderr and lab.states()["a_2_SIM"] == "running"
    assert "older stint" in lab.stint("hold", "run", "a_4_SIM", status=2).stderr
    events = lab.command(old, "events", "run").stdout
    daemon = lab.start()
    wait_for(lambda: "to upgrade the run directory, waiting" in daemon.output())
    assert "has format 2" in lab.command(old, "run", "run", status=2).stderr
    chain.open_gate()
    wait_for(lambda: "has been upgraded" in daemon.output() and lab.states()["a_4_POST"] == "completed")
    assert lab.states()["b_4_POST"] == "held"
    lab.stint("release", "run")
    lab.finish(daemon)
    chain.check(again={"a_1_SIM": 2}, work=remote and remote.root())
    assert lab.stint("events", "run").stdout.startswith(events)
    assert "the first try" in lab.stint("logs", "run", "a_1_SIM", "--attempt", 1).stdout


def test_a_finished_remote_campaign_opens_whole(lab, chain, old, remote, far):
    chain.define(platform=remote.platform())
    lab.command(old, "run", "workflow.yml", "--run-dir", "run")
    before = json.loads(lab.command(old, "jobs", "run", "--json").stdout)
    wait_for(lambda: not lab.slots("pending,running,completing"))
    (lab.run_dir / "state.db").unlink()
    assert released_fields(lab) == before
    lab.stint("rerun", "run", "a_3_SIM")
    lab.run()
    chain.check(again={"a_3_SIM": 2, "a_3_POST": 2}, work=remote.root())


@pytest.mark.parametrize("call", ["rename", "unlink,unlinkat"])
def test_a_kill_at_any_point_of_the_conversion_loses_nothing(lab, old, call):
    define(lab, chunks=2, SIM=SIM, STORE=store(lab, "SIM", "chunk", SEALED="SIM"))
    lab.command(old, "run", "workflow.yml", "--run-dir", "run")
    before = json.loads(lab.command(old, "jobs", "run", "--json").stdout)
    lab.command("cp", "-a", "run", "saved")
    lab.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # It cannot work under a tracer.
    for count in range(1, 100):
        lab.command("bash", "-ec", "rm -rf run $XDG_STATE_HOME; cp -a saved run")
        kill = ["-e", f"trace={call}", "-e", f"inject={call}:signal=KILL:when={count}"]
        lab.command("strace", "-f", "-o", "trace", *kill, "stint", "status", "run", status=None)
        (lab.run_dir / "state.db").unlink()
        assert released_fields(lab) == before
        lab.stint("restore", "run", "1_SIM")
        assert (lab.work / "a/out_1").read_text() == "year 1\n"
        if "killed by SIGKILL" not in (lab.folder / "trace").read_text():
            break
    assert 10 < count < 99
