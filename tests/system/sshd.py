"""A real sshd on loopback. Its sessions find nothing on their PATH but sh, rsync and coreutils."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

PROGRAMS = ["sh", "rsync", "chmod", "dd", "head", "mkdir", "mv", "readlink", "rm", "rmdir", "sha256sum", "stat"]
PROGRAMS += ["sync", "tail", "touch", "chgrp", "id"]


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not installed"
    return path


def family_of(pid):
    family = [pid]
    for member in family:
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{member}/task").iterdir():
                family += map(int, (thread / "children").read_text().split())
    return family


def kill_family(pid):
    """SIGKILL for a process and its descendants, stopped first so that none can tidy up after another."""
    family = family_of(pid)
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for member in family:
            with contextlib.suppress(ProcessLookupError):
                os.kill(member, number)


class Sshd:
    """Serves the hosts `far`, `chatty` (its login prints), `jail` (rrsync, in `root`) and `stranger` (refused)."""

    def __init__(self, folder, root):
        self.folder = folder
        self.config = folder / "ssh_config"
        self.logins = []
        (folder / "bin").mkdir(parents=True)
        for name in PROGRAMS:
            (folder / "bin" / name).symlink_to(program(name))
        (folder / "bin/python3").symlink_to(sys.executable)  # Some builds of rrsync look for it on PATH.
        for key in ("host", "far", "chatty", "jail", "stranger"):
            subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        public = {path.stem: path.read_text() for path in folder.glob("*.pub")}
        (folder / "authorized_keys").write_text(
            public["far"]
            + f'command="echo Welcome; eval \\"$SSH_ORIGINAL_COMMAND\\"" {public["chatty"]}'
            + f'command="{program("rrsync")} {root}" {public["jail"]}'
        )
        (folder / "known_hosts").write_text(f"far {public['host']}")
        # We hold the port and start an sshd for each connection, so that no other test can take it in between.
        self.listener = socket.create_server(("127.0.0.1", 0))
        (folder / "sshd_config").write_text(f"""
            HostKey {folder}/host
            AuthorizedKeysFile {folder}/authorized_keys
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            KexAlgorithms curve25519-sha256
            PermitUserRC no
            StrictModes no
            SetEnv PATH={folder}/bin HOME={folder}
        """)
        self.config.write_text(f"""
            IdentityFile {folder}/%n
            Hostname 127.0.0.1
            Port {self.listener.getsockname()[1]}
            HostKeyAlias far
            UserKnownHostsFile {folder}/known_hosts
            IdentitiesOnly yes
            IdentityAgent none
        """)
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self.argv = [program("sshd"), "-i", "-f", folder / "sshd_config", "-E", folder / "log"]
        self.lock = threading.Lock()
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with connection, self.lock:
                    self.logins.append(subprocess.Popen(self.argv, stdin=connection, stdout=connection))

    def wrap(self, name, body):
        """Puts a script in front of a program on the far side. In it, $real is the program itself."""
        path = self.folder / "bin" / name
        path.unlink()
        head = f"#!/bin/bash\nreal={program(name)}\nPATH={os.defpath}\n"
        path.write_text(f"{head}{textwrap.dedent(body)}\n")
        path.chmod(0o755)

    def drop(self):
        """Kills every session, as a crash of the far side would."""
        with self.lock:
            for login in self.logins:
                if login.poll() is None:
                    kill_family(login.pid)
                    login.wait()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()
        self.drop()
