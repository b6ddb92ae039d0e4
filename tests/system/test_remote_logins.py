"""How stint gets onto a cluster, and when it will not."""

import json
import os
import shutil
import subprocess
import tempfile

import pytest
from lab import wait_for
from login_node import USER, make_key

RUN = "stint", "run", "workflow.yml", "--run-dir", "run"


def one_job(remote, script="echo $SLURM_JOB_ID >out", **platform):
    workflow = {
        "DEFAULT": {"EXPID": "t", "HPCARCH": "c"},
        "CONFIG": {"HEARTBEAT": 2, "SAFETYSLEEPTIME": 2},
        "PLATFORMS": {"c": remote.platform(**platform)},
        "JOBS": {"A": {"SCRIPT": script, "SEAL": {"OUTPUTS": "out"}}},
    }
    remote.lab.write("workflow.yml", json.dumps(workflow))


def ran(remote, host="far"):
    return remote.lab.states() == {"A": "completed"} and int((remote.root(host) / "out").read_text()) > 0


def test_the_configuration_is_read_as_ssh_reads_it(lab, remote):
    node = remote.node("far")
    # libssh by itself would take this block for the host, and pass over the alias.
    remote.configure("f* !far", "Port 1")
    remote.configure("far", "HostKeyAlias alias")
    remote.known_hosts.write_text(f"alias {node.host_key}")
    lab.command("ssh-keygen", "-H", "-f", remote.known_hosts)
    one_job(remote)
    lab.run()
    assert ran(remote) and len(node.logins) == 1


@pytest.mark.parametrize("how", ["ProxyJump gate", "ProxyCommand ssh -F ssh_config -W %h:%p gate"])
def test_through_a_jump_host(lab, remote, how):
    gate = remote.node("gate")
    remote.node("far")
    remote.configure("far", how)
    one_job(remote)
    lab.run()
    assert ran(remote) and len(gate.logins) == 1


def test_with_a_key_that_only_the_agent_has(lab, remote):
    remote.node("far", key="none")
    socket = lab.folder / "agent"
    lab.spawn("ssh-agent", "-D", "-a", socket)
    wait_for(socket.exists)
    lab.env["SSH_AUTH_SOCK"] = str(socket)
    lab.command("ssh-add", "id")
    remote.configure("far", "IdentityAgent SSH_AUTH_SOCK")
    one_job(remote)
    lab.run()
    assert ran(remote)


def test_with_a_certificate(lab, remote):
    remote.client_key = "cert-authority " + make_key(lab.folder / "authority")
    lab.command("ssh-keygen", "-s", "authority", "-I", "me", "-n", USER, "id.pub")
    remote.node("far")
    one_job(remote)
    lab.run()
    assert ran(remote)


def test_a_passphrase_is_asked_once_and_serves_after_a_drop(lab, remote):
    remote.client_key = make_key(lab.folder / "locked", "open sesame")
    node = remote.node("far", key="locked")
    one_job(remote, f"touch begun; until [ -e {lab.folder}/gate ]; do sleep 0.1; done; echo 1 >out")
    assert "needs its passphrase" in lab.run(status=2).stderr
    terminal = remote.at_terminal(*RUN)
    terminal.answer("Passphrase for", "open sesame")
    wait_for((remote.root() / "begun").exists)
    node.kill(stays_down=False)
    lab.write("gate", "")
    shown = terminal.finish()
    assert ran(remote) and shown.count("Passphrase") == 1 and "sesame" not in shown


def test_a_second_factor_is_asked_before_detaching_and_never_tried_again(lab, remote):
    node = remote.node("far", code="493817")
    one_job(remote, f"touch begun; until [ -e {lab.folder}/gate ]; do sleep 0.1; done; echo 1 >out")
    assert "nobody is at a terminal" in lab.run(status=2).stderr
    assert node.answers() == 0
    terminal = remote.at_terminal(*RUN, "--detach")
    terminal.answer("Password", "000000")
    assert "does not try again" in terminal.finish(2)
    terminal = remote.at_terminal(*RUN, "--detach")
    terminal.answer("Password", "493817")
    assert "493817" not in terminal.finish()
    wait_for((remote.root() / "begun").exists)

    # A link that only stands still for a while keeps its login.
    logins = len(node.logins)
    node.pause()
    wait_for(lambda: "C has been unreachable since" in remote.notices())
    node.resume()
    wait_for(lambda: not remote.notices())
    node.kill(stays_down=False)
    wait_for(lambda: "needs a password or a second factor" in remote.notices())
    lab.write("gate", "")
    wait_for(lambda: remote.journals.seal("A"))
    lab.stint("stop", "--keep-queued", "run")
    wait_for(lambda: not lab.status()["daemon"])
    lab.stint("run", "run", "--once", "--resume")
    assert len(node.logins) == logins
    assert lab.stint("events", "run").stdout.count("second factor") == 1

    terminal = remote.at_terminal("stint", "run", "run")
    terminal.answer("Password", "493817")
    terminal.finish()
    assert ran(remote) and node.answers() == 3
    kept = [path for path in lab.run_dir.rglob("*") if path.is_file() and path.parent.name != "bin"]
    assert not [path for path in kept if b"493817" in path.read_bytes()]


def test_a_jump_hosts_second_factor_is_asked_before_detaching(lab, remote):
    remote.node("gate", code="271828")
    remote.node("far")
    remote.configure("far", "ProxyJump gate")
    one_job(remote)
    assert "its proxy did not get in" in lab.run(status=2).stderr
    terminal = remote.at_terminal(*RUN, "--detach")
    terminal.answer("Password", "271828")
    terminal.finish()
    wait_for(lambda: lab.status()["state"] == "completed")
    assert ran(remote)


@pytest.mark.parametrize("how", ["ProxyCommand ssh -F ssh_config -W %h:%p gate", "ProxyJump gate,middle"])
def test_no_proxy_sends_an_empty_code_when_nobody_is_there(lab, remote, how):
    gate = remote.node("gate", code="271828")
    remote.node("middle")
    remote.node("far")
    remote.configure("far", how)
    one_job(remote)
    assert "nobody is at a terminal" in lab.run(status=2).stderr
    lab.write("data/x", "")
    lab.stint("archive", "data", f"far:{remote.scratch}/tape", "--ssh-config=ssh_config", status=1)
    assert len(gate.logins) == 2 and gate.answers() == 0


@pytest.mark.parametrize("asker", ["far", "gate"])
def test_what_is_typed_after_ctrl_c_is_not_taken_for_the_answer(lab, remote, asker):
    nodes = {name: remote.node(name, code="271828" if name == asker else None) for name in ("far", "gate")}
    remote.configure("far", "ProxyJump gate")
    one_job(remote)
    terminal = remote.at_terminal(*RUN, "--detach")
    wait_for(lambda: "Password" in terminal.read())
    terminal.process.terminate()
    terminal.process.wait()
    os.write(terminal.fd, b"ls -l\n")
    wait_for(lambda: "cannot be used" in (lab.run_dir / "daemon.log").read_text())
    assert nodes[asker].answers() == 0


@pytest.mark.parametrize("only", ["yes", "no"])
def test_the_configured_key_is_offered_first_of_the_agents_many(lab, remote, only):
    remote.client_key = make_key(lab.folder / "site")
    remote.node("far", key="site")
    lab.env["SSH_AUTH_SOCK"] = str(lab.folder / "agent")
    lab.spawn("ssh-agent", "-D", "-a", lab.folder / "agent")
    wait_for((lab.folder / "agent").exists)
    others = [f"other{n}" for n in range(7)]
    for name in others:
        make_key(lab.folder / name)
    lab.command("ssh-add", *others, "site")
    lab.command("ssh-keygen", "-p", "-P", "", "-N", "open sesame", "-f", "site")
    remote.configure("far", "IdentityAgent SSH_AUTH_SOCK", f"IdentitiesOnly {only}")
    one_job(remote)
    lab.run()
    assert ran(remote)


def test_an_unknown_host_key_is_asked_about_or_refused(lab, remote):
    remote.node("far", is_known=False)
    remote.configure("far", "StrictHostKeyChecking no")
    one_job(remote)
    assert "is not known" in lab.run(status=2).stderr
    for answer, status in (("no", 2), ("yes", 0)):
        assert not remote.root().exists()
        terminal = remote.at_terminal(*RUN)
        terminal.answer(r"SHA256:\S+\s+Trust it", answer)
        terminal.finish(status)
    lab.command("ssh", "-F", "ssh_config", "-oStrictHostKeyChecking=yes", "far", "true")
    assert ran(remote)


@pytest.mark.parametrize("word", ["changed", "revoked"])
def test_a_changed_or_revoked_host_key_is_refused_even_at_a_terminal(lab, remote, word):
    node = remote.node("far", is_known=word == "revoked")
    line = f"@revoked * {node.host_key}" if word == "revoked" else f"[127.0.0.1]:{node.port} {remote.client_key}"
    remote.known_hosts.write_text(remote.known_hosts.read_text() + line)
    remote.configure("far", "StrictHostKeyChecking no")
    one_job(remote)
    assert word in remote.at_terminal(*RUN).finish(2)
    assert "Accepted" not in (node.folder / "log").read_text()


def test_through_the_users_master_connection_only(lab, remote, request):
    sockets = tempfile.TemporaryDirectory(dir="/tmp")  # A socket's path must be short.
    request.addfinalizer(sockets.cleanup)
    node = remote.node("far")
    remote.node("gate")
    remote.configure("far", "ProxyJump gate")
    remote.configure("far", f"ControlPath {sockets.name}/%C")
    remote.node("first")
    one_job(remote, SSH_MASTER=True, HOST="first,far")
    assert "there is no master connection" in lab.run(status=1).stderr
    assert not node.logins
    lab.spawn("ssh", "-F", "ssh_config", "-NM", "far")
    wait_for(lambda: lab.command("ssh", "-F", "ssh_config", "-O", "check", "far", status=None).returncode == 0)
    lab.run()
    assert ran(remote) and len(node.logins) == 1


def test_a_runner_that_cannot_run_there_is_found_before_any_job(lab, remote):
    remote.node("far")
    lab.write("other/stint-runner", b"\x7fELF for another machine").chmod(0o755)
    one_job(remote, STINT_PATH=str(lab.folder / "other"))
    assert "stint-runner cannot run there" in lab.run(status=2).stderr
    assert not list(remote.root().glob(".stint/run/[bj]*/*"))
    shutil.copy(shutil.which("stint-runner"), lab.folder / "other")
    lab.run()
    assert ran(remote)


def test_a_damaged_runner_is_sent_again(lab, remote):
    remote.node("far")
    one_job(remote)
    runner = lab.write(remote.root() / ".stint/run/bin/stint-runner", "#!/bin/sh\n")
    lab.run()
    assert ran(remote)
    subprocess.run(["cmp", runner, shutil.which("stint-runner")], check=True)


def test_another_campaigns_folder_is_refused(lab, remote):
    remote.node("far")
    one_job(remote)
    lab.run()
    assert "another campaign" in lab.stint("run", "workflow.yml", "--run-dir", "second", status=2).stderr


def test_slurm_there_is_asked_before_the_first_job(lab, remote):
    remote.node("far")
    one_job(remote, PARTITION="nowhere", SCRATCH_PROJECT_DIR="typo")
    assert "Slurm refuses A" in lab.run("--detach", status=2).stderr
    one_job(remote)
    lab.run()
    assert ran(remote)


@pytest.mark.parametrize("keys", [{"HOST": "-oProxyCommand=x"}, {"HOST": "a;b"}, {"USER": "$(x)"}])
def test_a_name_that_ssh_or_a_shell_would_act_on_is_refused(lab, remote, keys):
    one_job(remote, **keys)
    assert "Use letters, digits" in lab.run(status=2).stderr


def change_server(node, *lines):
    """The first value of a key counts."""
    config = node.folder / "sshd_config"
    config.write_text("\n".join([*lines, config.read_text()]))


def test_two_keys_are_given_where_two_are_wanted_and_their_paths_are_expanded(lab, remote):
    remote.client_key += make_key(lab.folder / "far.key")
    change_server(remote.node("far"), "AuthenticationMethods publickey,publickey")
    lab.env["KEYS"] = str(lab.folder)
    remote.configure("far", "IdentityFile ${KEYS}/%k.key")
    one_job(remote)
    lab.run()
    assert ran(remote)


def test_a_password_and_then_a_code(lab, remote):
    node = remote.node("far", code="493817")
    change_server(node, "PasswordAuthentication yes", "AuthenticationMethods password,keyboard-interactive")
    one_job(remote)
    terminal = remote.at_terminal(*RUN)
    for _ in range(2):
        terminal.answer("Password", "493817")
    terminal.finish()
    assert ran(remote) and node.answers() == 2
