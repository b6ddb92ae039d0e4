"""Campaigns on clusters that stint reaches only over SSH."""

import json
import re

import pytest
from journals import until_sealed
from lab import wait_for
from login_node import two_platforms
from slurm import in_namespace


def test_a_timeout_is_recovered_while_the_link_is_down_and_the_daemon_catches_up(lab, chain, remote, far):
    chain.define("diamond", chunks=3, platform=remote.platform())
    chain.hook("a_1_ATM", "write", "hang")
    daemon = lab.start()
    slurm_id = chain.reached("a_1_ATM")
    wait_for(lambda: lab.states()["a_3_ATM"] == "queued")
    far.kill()
    wait_for(lambda: re.search(r"C has been unreachable since \d{4}-", remote.notices()))
    assert "unreachable" in lab.stint("hold", "run", "a_3_ATM", status=2).stderr
    chain.time_out(slurm_id)
    wait_for(lambda: remote.journals.seal("a_1_ATM"))
    far.resume()
    lab.finish(daemon)
    chain.check(again={"a_1_ATM": 2}, work=remote.root())
    assert lab.outcomes("a_1_ATM") == ["timeout", "completed"]
    assert "moved" in lab.stint("logs", "run", "a_1_ATM").stdout


@pytest.mark.parametrize("pause", [0, 8], ids=["after sbatch", "before a slow sbatch"])
def test_a_drop_around_sbatch_submits_nothing_twice(lab, chain, remote, far, pause):
    chain.define(members="a b", chunks=2, platform=remote.platform())
    stand = f"touch {lab.folder}/stands; until [ -e {lab.folder}/dropped ]; do sleep 0.1; done; sleep {pause}"
    far.wrap(
        "sbatch",
        f"""[[ $1 == --parsable ]] || exec $real "$@"
        echo "$3" >>{lab.folder}/submitted
        [[ $3 == *b_SIM* ]] && mkdir {lab.folder}/once 2>/dev/null || exec $real "$@"
        {f'{stand}; $real "$@"' if pause else f'$real "$@"; {stand}'}""",
    )
    for member in "ab":
        chain.hook(f"{member}_INI", "step", "wait_for_gate")
    daemon = lab.start()
    wait_for((lab.folder / "stands").exists)
    far.kill(stays_down=False)
    lab.write("dropped", "")
    wait_for(lambda: len(lab.slots()) >= len(lab.jobs()))
    chain.open_gate()
    lab.finish(daemon)
    chain.check(work=remote.root())
    assert len((lab.folder / "submitted").read_text().split()) == len(lab.jobs())
    assert "found its slot in the queue" in lab.stint("events", "run").stdout


def test_sshd_is_killed_again_and_again(lab, chain, remote, far):
    chain.define(members="a b c", chunks=4, platform=remote.platform())
    daemon = lab.start()
    for done in range(1, 24, 2):
        wait_for(lambda done=done: len(remote.journals.entry_files("*", "sealed")) >= done)
        far.kill(stays_down=False)
    lab.finish(daemon)
    chain.check(work=remote.root())
    assert len(far.logins) > 2


def test_a_login_host_that_hangs_is_replaced_by_the_next(lab, chain, remote, far):
    remote.node("dead").kill()
    spare = remote.node("spare")
    chain.define(chunks=5, platform=remote.platform("far,dead,spare"))
    chain.hook("a_1_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_1_SIM")
    far.pause()
    chain.open_gate()
    assert "reachable again, through spare" in lab.finish(daemon) + lab.stint("events", "run").stdout
    chain.check(work=remote.root())
    assert spare.logins


@pytest.mark.parametrize("how", ["kill", "pause"])
def test_a_dead_platform_does_not_stall_another(lab, remote, far, how):
    remote.node("other")
    script = f"touch begun; until [ -e {lab.folder}/gate ]; do sleep 0.1; done"
    jobs = {name: {"PLATFORM": name, "SCRIPT": script, "DEPENDENCIES": f"{name}-1"} for name in ("far", "other")}
    two_platforms(lab, remote, jobs, chunks=6)
    daemon = lab.start()
    wait_for((remote.root() / "a/begun").exists)
    getattr(far, how)()
    lab.write("gate", "")
    wait_for(lambda: lab.states()["a_6_OTHER"] == "completed")
    assert lab.states()["a_6_FAR"] == "waiting"
    wait_for(lambda: "FAR has been unreachable" in remote.notices())
    assert "OTHER has been" not in remote.notices()
    far.resume()
    lab.finish(daemon)
    assert all(lab.outcomes(job) == ["completed"] for job in lab.jobs())


def test_a_damaged_restart_there_is_made_again(lab, chain, remote, far):
    chain.define(chunks=3, sim={"RETRIALS": 1}, platform=remote.platform())
    chain.hook("a_3_SIM", "step", until_sealed("a_2_POST", lab.run_dir))
    chain.hook("a_3_SIM", "write", "echo rot | LD_PRELOAD= tee SIM_2.rst; exit 1")
    lab.run()
    chain.check(again={"a_2_SIM": 2, "a_3_SIM": 2}, work=remote.root())


def test_passes_alone_drive_it_and_commands_work_with_no_daemon(lab, chain, remote, far):
    chain.define(chunks=2, platform=remote.platform())
    chain.hook("a_1_SIM", "write", "hang")
    lab.run("--once")
    chain.reached("a_1_SIM")
    assert lab.states()["a_1_SIM"] == "running"
    lab.stint("cancel", "run", "a_1_SIM")
    wait_for(lambda: not lab.slots())
    (lab.run_dir / "state.db").unlink()
    lab.stint("retry", "run")
    wait_for(lambda: "completed (5 completed)" in lab.run("--once").stdout)
    chain.check(again={"a_1_SIM": 2}, work=remote.root())


def test_logs_follow_a_job_there_and_a_failure_shows_its_end(lab, remote, far):
    script = (
        f"echo first; until [ -e {lab.folder}/gate ]; do sleep 0.1; done; seq 300000; printf 'last \\377\\n'; false"
    )
    two_platforms(lab, remote, {"A": {"SCRIPT": script}}, chunks=1)
    daemon = lab.start()
    wait_for(lambda: remote.journals.file("a_1_A", "1.log"))
    follower = lab.spawn("stint", "logs", "run", "a_1_A", "-f")
    wait_for(lambda: "first" in follower.output())
    lab.write("gate", "")
    assert daemon.wait(300) == 1 and follower.wait(300) == 0
    assert lab.journals.file("a_1_A", "1.log").read_bytes() == remote.journals.file("a_1_A", "1.log").read_bytes()
    assert b"\n300000\nlast \xff\n" in (lab.folder / "process-1.log").read_bytes()
    assert "300000" in lab.stint("why", "run", "a_1_A").stdout


def test_a_login_node_runs_plain_processes_beside_its_slurm(lab, remote, far):
    jobs = {
        "BUILD": {"PLATFORM": "login", "SCRIPT": "echo ${SLURM_JOB_ID:-none} >exe", "SEAL": {"OUTPUTS": "exe"}},
        "SIM": {"DEPENDENCIES": "BUILD", "SCRIPT": "cat exe"},
    }
    two_platforms(lab, remote, jobs, chunks=1)
    lab.run("--set=PLATFORMS.login=" + json.dumps(remote.platform(TYPE="ps", WORKDIR="%MEMBER%")))
    assert lab.stint("logs", "run", "a_1_SIM").stdout == "none\n" and len(far.logins) == 1


def test_a_reload_extends_it_and_cannot_move_it(lab, chain, remote, far):
    chain.define(chunks=1, platform=remote.platform())
    lab.run()
    assert "would move its section" in lab.stint("reload", "run", "--set=PLATFORMS.c.HOST=localhost", status=2).stderr
    chain.define(chunks=2, platform=remote.platform())
    lab.stint("reload", "run", "--yes")
    lab.stint("run", "run")
    chain.check(work=remote.root())


def test_skip_and_clean_work_on_the_files_there(lab, remote, far):
    two_platforms(lab, remote, {"A": {"SCRIPT": "echo half >out; false", "SEAL": {"OUTPUTS": "out"}}}, chunks=1)
    lab.run(status=1)
    lab.stint("skip", "run", "a_1_A")
    moved = next(remote.root().glob(".stint/quarantine/*/a_1_A/1/out"))
    assert "Deleted 1 file" in lab.stint("clean", "run", "--yes").stdout
    assert not moved.exists() and not (remote.root() / "a/out").exists()


def test_an_archive_job_there_purges_and_restore_brings_it_back(lab, remote, far):
    store = {"DEPENDENCIES": "SIM", "ARCHIVE": {"FROM": ".", "TO": str(remote.scratch / "tape"), "PURGE": True}}
    jobs = {"SIM": {"SCRIPT": "echo data >out", "SEAL": {"OUTPUTS": "out"}}, "STORE": store}
    two_platforms(lab, remote, jobs, chunks=1)
    lab.run()
    assert not (remote.root() / "a/out").exists()
    lab.stint("restore", "run", "a_1_SIM")
    assert (remote.root() / "a/out").read_text() == "data\n"


def test_a_slow_squeue_on_one_cluster_does_not_stall_another(lab, remote, far):
    remote.node("other")
    wait = f"touch {lab.folder}/asked; until [ -e {lab.folder}/answer ]; do sleep 0.1; done; rm -f {lab.folder}/asked"
    far.wrap("squeue", f'if [[ $1 == --me ]]; then {wait}; touch {lab.folder}/answered; fi; exec $real "$@"')
    script = f"until [ -e {lab.folder}/asked ]; do sleep 0.1; done"
    jobs = {"A": {"SCRIPT": f"until [ -e {lab.folder}/answered ]; do sleep 0.1; done", "DEPENDENCIES": "A-1"}}
    two_platforms(lab, remote, jobs | {"B": {"PLATFORM": "other", "SCRIPT": script, "DEPENDENCIES": "B-1"}}, chunks=4)
    daemon = lab.start()
    lab.wait_until_completed("a_4_B")
    assert "Slurm does not answer" not in lab.stint("events", "run").stdout
    lab.write("answer", "")
    lab.finish(daemon)
    assert all(lab.outcomes(job) == ["completed"] for job in lab.jobs())


@pytest.mark.parametrize("then", ["it answers", "it refuses", "the link drops"])
@pytest.mark.parametrize("members", ["a", "a b c d e f g h i j"], ids=["singly", "as an array"])
def test_a_slow_sbatch_on_one_cluster_does_not_stall_another(lab, remote, far, members, then):
    remote.node("other")
    wait = f"touch {lab.folder}/asked; until [ -e {lab.folder}/answer ]; do sleep 0.1; done"
    refuse = "echo 'sbatch: error: invalid partition specified: x' >&2; exit 1" if then == "it refuses" else ":"
    far.wrap("sbatch", f'if [[ $1 == --parsable ]]; then {wait}; {refuse}; fi; exec $real "$@"')
    script = f"until [ -e {lab.folder}/asked ]; do sleep 0.1; done"
    jobs = {
        "A": {"SCRIPT": "true", "RUNNING": "member"},
        "Z": {"SCRIPT": "true", "DEPENDENCIES": "A", "RUNNING": "once"},
    }
    jobs["B"] = {"PLATFORM": "other", "SCRIPT": script, "DEPENDENCIES": "B-1", "SYNCHRONIZE": "member"}
    two_platforms(lab, remote, jobs, chunks=4)
    daemon = lab.start(f"--set=EXPERIMENT.MEMBERS={members}")
    lab.wait_until_completed("4_B")
    assert lab.states()["a_A"] != "completed"
    if then == "the link drops":
        far.kill(stays_down=False)
    lab.write("answer", "")
    if then == "it refuses":
        assert daemon.wait(300) == 2 and "invalid partition" in daemon.output()
        return
    lab.finish(daemon)
    assert all(lab.outcomes(job) == ["completed"] for job in lab.jobs())


def test_two_logins_to_one_folder_leave_each_other_alone(lab, remote, far):
    remote.node("spare")
    two_platforms(lab, remote, {"A": {"SCRIPT": "true"}, "B": {"PLATFORM": "other", "SCRIPT": "true"}})
    shared = "HOST=spare,far", "SCRATCH_PROJECT_DIR=far"
    said = lab.run(*(f"--set=PLATFORMS.other.{key}" for key in shared)).stderr
    assert "taken over" not in said and (remote.root() / ".stint/run-OTHER/id").exists()


@pytest.mark.parametrize("fault", ["read-only", "no key"])
def test_a_login_host_that_is_of_no_use_is_passed_over(lab, remote, far, fault):
    spare = remote.node("spare")
    two_platforms(lab, remote, {"A": {"SCRIPT": "true", "DEPENDENCIES": "A-1"}}, chunks=4)
    lab.run("--once", "--set=PLATFORMS.far.HOST=far,spare")
    if fault == "no key":
        (far.folder / "authorized_keys").write_text("")
    else:
        cover = f'mount --bind {remote.scratch}{{,}} && mount -o remount,ro,bind {remote.scratch} && exec "$@"'
        far.argv = [*in_namespace("--mount"), "bash", "-c", cover, "bash", *far.argv]
    lab.stint("run", "run")
    assert spare.logins and set(lab.states().values()) == {"completed"}


def test_a_long_log_is_fetched_whole_with_no_daemon(lab, remote, far):
    script = f"until [ -e {lab.folder}/gate ]; do sleep 0.1; done; seq 300000"
    two_platforms(lab, remote, {"A": {"SCRIPT": script}}, chunks=1)
    lab.run("--once")
    lab.write("gate", "")
    wait_for(lambda: remote.journals.ending("a_1_A"))
    assert lab.stint("logs", "run", "a_1_A").stdout.split() == [str(n + 1) for n in range(300000)]


def test_a_reload_may_move_a_platform_that_has_run_nothing(lab, remote, far):
    gate = {"PLATFORM": "LOCAL", "SCRIPT": f"touch {lab.folder}/at; until [ -e {lab.folder}/gate ]; do sleep 0.1; done"}
    two_platforms(lab, remote, {"GATE": gate, "A": {"DEPENDENCIES": "GATE", "SCRIPT": "touch ran"}}, chunks=1)
    daemon = lab.start()
    wait_for((lab.folder / "at").exists)
    lab.stint("reload", "run", "--yes", "--set=PLATFORMS.far.SCRATCH_PROJECT_DIR=new")
    lab.write("gate", "")
    lab.finish(daemon)
    assert (remote.root("new") / "a/ran").exists()
