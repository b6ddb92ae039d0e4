"""Real sshd processes on loopback, as the login nodes of clusters that stint can reach in no other way."""

import contextlib
import getpass
import json
import os
import pty
import queue
import re
import select
import shlex
import signal
import socket
import subprocess
import threading
import time

from journals import Journals
from lab import wait_for
from slurm import in_namespace
from sshd import family_of, kill_family, program

USER = getpass.getuser()


def make_key(path, passphrase="", kind="ed25519"):
    subprocess.run([program("ssh-keygen"), "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return path.with_name(path.name + ".pub").read_text()


def relay(source, target, delay):
    """Passes bytes on, each `delay` seconds after it came."""
    waiting = queue.SimpleQueue()

    def send():
        with contextlib.suppress(OSError):
            for due, data in iter(waiting.get, None):
                time.sleep(max(due - time.monotonic(), 0))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    threading.Thread(target=send, daemon=True).start()
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            waiting.put((time.monotonic() + delay, data))
    waiting.put(None)


class LoginNode:
    def __init__(self, folder, env, client_key, code=None, round_trip=0):
        self.folder, self.round_trip = folder, round_trip
        self.is_up, self.is_paused, self.logins = True, False, []
        (folder / "bin").mkdir(parents=True)
        self.host_key = make_key(folder / "host")
        (folder / "authorized_keys").write_text(client_key)
        (folder / "banner").write_text("Authorised users only\n")
        (folder / ".bashrc").write_text("echo Welcome; printf 'no line end'; echo quota >&2\n")
        passed = {name: env[name] for name in ("SLURM_CONF", "ASAN_OPTIONS", "UBSAN_OPTIONS") if name in env}
        passed |= {"PATH": f"{folder}/bin:{env['PATH']}", "HOME": folder}
        (folder / "sshd_config").write_text(f"""
            HostKey {folder}/host
            AuthorizedKeysFile {folder}/authorized_keys
            Banner {folder}/banner
            PasswordAuthentication no
            KbdInteractiveAuthentication {"yes" if code else "no"}
            UsePAM {"yes" if code else "no"}
            AuthenticationMethods publickey{",keyboard-interactive" if code else ""}
            PermitRootLogin yes
            KexAlgorithms curve25519-sha256
            PermitUserRC no
            StrictModes no
            SetEnv {" ".join(f"{name}={value}" for name, value in passed.items())}
        """)
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self.argv = [program("sshd"), "-i", "-f", folder / "sshd_config", "-E", folder / "log"]
        if code:
            self.ask_for(code)
        # We hold the port and start an sshd for each connection, so that no other test can take it in between.
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.lock = threading.Lock()
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def ask_for(self, code):
        """Gives this sshd alone a PAM stack that wants the code."""
        check = self.folder / "check"
        check.write_text(f'#!/bin/bash\necho >>{self.folder}/answers\n[ "$(tr -d "\\0")" = {code} ]\n')
        check.chmod(0o755)
        (self.folder / "pam").mkdir()
        rest = "".join(f"{kind} required pam_permit.so\n" for kind in ("auth", "account", "session"))
        (self.folder / "pam/sshd").write_text(f"auth requisite pam_exec.so expose_authtok {check}\n{rest}")
        cover = f'mount --bind {self.folder}/pam /etc/pam.d && exec "$@"'
        self.argv = [*in_namespace("--mount"), "sh", "-c", cover, "sh", *self.argv]

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self.round_trip:
                    outer, (inner, connection) = connection, socket.socketpair()
                    for ends in ((outer, inner), (inner, outer)):
                        threading.Thread(target=relay, args=(*ends, self.round_trip / 2), daemon=True).start()
                with connection, self.lock:
                    if self.is_up:
                        argv = ["sleep", "600"] if self.is_paused else self.argv
                        self.logins.append(subprocess.Popen(argv, stdin=connection, stdout=connection))

    def answers(self):
        """How many codes it has been sent, right or wrong."""
        return (self.folder / "answers").read_text().count("\n") if (self.folder / "answers").exists() else 0

    def wrap(self, name, body):
        """Puts a script in front of a program there. In it, $real is the program itself."""
        path = self.folder / "bin" / name
        path.write_text(f"#!/bin/bash\nreal={program(name)}\n{body}\n")
        path.chmod(0o755)

    def sshd_processes(self):
        with self.lock:
            family = [pid for login in self.logins if login.poll() is None for pid in family_of(login.pid)]
        for pid in family:
            with contextlib.suppress(OSError), open(f"/proc/{pid}/comm") as name:
                if name.read().startswith(("sshd", "sleep")):
                    yield pid

    def signal(self, number):
        for pid in list(self.sshd_processes()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill(self, stays_down=True):
        """Ends sshd, and not what it has started."""
        self.is_up = not stays_down
        self.signal(signal.SIGKILL)

    def pause(self):
        self.is_paused = True
        self.signal(signal.SIGSTOP)

    def resume(self):
        self.is_up, self.is_paused = True, False
        self.signal(signal.SIGCONT)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()
        for login in self.logins:
            if login.poll() is None:
                kill_family(login.pid)
            login.wait()


class Remote:
    """From now on, the lab's stint sees neither the clusters' folders nor Slurm."""

    def __init__(self, lab):
        self.lab, self.nodes, self.terminals = lab, [], []
        self.far_env = dict(lab.env)
        self.scratch = lab.folder / "scratch"
        self.scratch.mkdir()
        self.client_key = make_key(lab.folder / "id")
        self.known_hosts = lab.write("known_hosts", "")
        self.config = lab.write("ssh_config", "")
        self.configure("*", f"UserKnownHostsFile {self.known_hosts}", "GlobalKnownHostsFile none", "IdentityAgent none")
        blind = f'mount -t tmpfs -o ro none {self.scratch} && SLURM_CONF=/dev/null exec "$@"'
        lab.wrap("stint", f'exec {shlex.join(in_namespace("--mount"))} sh -c {shlex.quote(blind)} sh $real "$@"')

    def configure(self, pattern, *lines):
        """These lines win over earlier ones."""
        self.config.write_text("\n  ".join([f"Host {pattern}", *lines]) + "\n" + self.config.read_text())

    def node(self, name, is_known=True, key="id", env=None, **options):
        node = LoginNode(self.lab.folder / name, self.far_env | (env or {}), self.client_key, **options)
        self.nodes.append(node)
        self.configure(name, "Hostname 127.0.0.1", f"Port {node.port}", f"IdentityFile {self.lab.folder}/{key}")
        if is_known:
            self.known_hosts.write_text(self.known_hosts.read_text() + f"[127.0.0.1]:{node.port} {node.host_key}")
        return node

    def platform(self, host="far", **keys):
        place = {"SCRATCH_DIR": str(self.scratch), "SCRATCH_PROJECT_DIR": host.split(",")[0], "USER": USER}
        return {"TYPE": "slurm", "WALLCLOCK": "00:10", "HOST": host, "SSH_CONFIG": "ssh_config"} | place | keys

    def root(self, host="far"):
        return self.scratch / host / USER / "t"

    def journals_at(self, host):
        return Journals(self.root(host) / ".stint/run")

    @property
    def journals(self):
        return self.journals_at("far")

    def notices(self):
        return " ".join(self.lab.status()["notices"])

    def at_terminal(self, *argv):
        self.terminals.append(Terminal(self.lab, argv))
        return self.terminals[-1]

    def close(self):
        for terminal in self.terminals:
            os.close(terminal.fd)
        for node in self.nodes:
            node.close()
        # A detached daemon is no child of ours.
        for log in self.lab.folder.glob("run/daemon.log"):
            if daemon := log.with_name("state.db").exists() and self.lab.status()["daemon"]:
                os.kill(daemon["pid"], signal.SIGKILL)


def two_platforms(lab, remote, jobs, chunks=2):
    workflow = {
        "DEFAULT": {"EXPID": "t", "HPCARCH": "far"},
        "CONFIG": {"HEARTBEAT": 2, "SAFETYSLEEPTIME": 2},
        "EXPERIMENT": {"MEMBERS": "a", "NUMCHUNKS": chunks},
        "PLATFORMS": {name: remote.platform(name, WORKDIR="%MEMBER%") for name in ("far", "other")},
        "JOBS": {name: {"RUNNING": "chunk"} | keys for name, keys in jobs.items()},
    }
    lab.write("workflow.yml", json.dumps(workflow))


class Terminal:
    def __init__(self, lab, argv):
        self.fd, device = pty.openpty()
        self.shown, self.read_up_to = "", 0
        self.process = subprocess.Popen(argv, cwd=lab.folder, env=lab.env, stdin=device, stdout=device, stderr=device)
        lab.processes.append(self.process)
        os.close(device)

    def read(self):
        with contextlib.suppress(OSError):
            while select.select([self.fd], [], [], 0)[0]:
                self.shown += os.read(self.fd, 4096).decode()
        return self.shown

    def answer(self, question, text):
        wait_for(lambda: re.search(question, self.read()[self.read_up_to :]) or self.process.poll() is not None)
        assert self.process.poll() is None, self.read()
        self.read_up_to = len(self.shown)
        os.write(self.fd, text.encode() + b"\n")

    def finish(self, status=0):
        wait_for(lambda: self.read() is None or self.process.poll() is not None)
        assert self.process.returncode == status, self.read()
        return self.read()
