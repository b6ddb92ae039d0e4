"""A sandbox, with the means to break it."""

import contextlib
import getpass
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from lab import wait_for

AS_ORDINARY_USER = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] if os.geteuid() == 0 else []


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_gone(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    return True


class Slurm:
    def __init__(self, *settings):
        self.folder = Path(tempfile.mkdtemp(prefix="stint-slurm-", dir="/tmp"))
        self.conf = self.folder / "slurm.conf"
        options = [f"--set={line}" for line in settings]
        subprocess.run(["stint", "sandbox", "up", "--dir", self.folder, *options], check=True, capture_output=True)
        self.env = {"SLURM_CONF": str(self.conf), "PATH": f"{self.folder}/bin:{os.environ['PATH']}"}
        self.controller = int((self.folder / "run/slurmctld.process").read_text().split()[0])
        self.children = []

    def down(self):
        subprocess.run(["stint", "sandbox", "down", "--dir", self.folder], check=True)
        for child in self.children:
            child.wait()
        shutil.rmtree(self.folder)

    def command(self, *argv, check=True):
        return subprocess.run(argv, env=os.environ | self.env, check=check, capture_output=True, text=True).stdout

    def start(self, *argv, env=None):
        """Starts a daemon with the sandbox's mark, so that it ends with the sandbox."""
        own = {"STINT_SANDBOX_PROCESS": str(self.folder)}
        if (resolver := self.folder / "bin/loopback.so").exists():
            own["LD_PRELOAD"] = str(resolver)
        with (self.folder / "log/started.out").open("a") as log:
            child = subprocess.Popen(argv, env=os.environ | self.env | own | (env or {}), stdout=log, stderr=log)
        self.children.append(child)
        return child.pid

    def stop_controller(self, how=signal.SIGTERM):
        os.kill(self.controller, how)
        wait_for(lambda: is_gone(self.controller))

    def start_controller(self, *options):
        self.controller = self.start("slurmctld", "-D", *options)
        wait_for(lambda: "is UP" in self.command("scontrol", "ping", check=False))

    def add_backup_controller(self):
        # A controller binds what its host is called, and this name is the number of 127.0.0.2.
        name = "2130706434"
        self.stop_controller()
        text = re.sub("SlurmctldHost=.*\n", rf"\g<0>SlurmctldHost={name}(127.0.0.2)\n", self.conf.read_text())
        self.conf.write_text(text + "SlurmctldTimeout=10\n")
        self.start_controller()
        self.command("scontrol", "reconfigure")
        own_conf = self.folder / "backup.conf"
        own_conf.write_text(self.conf.read_text().replace("slurmctld.pid", "backup.pid"))
        rename = f"hostname {name} && unset LD_PRELOAD && exec slurmctld -D -f {own_conf}"
        self.start(*in_namespace("--uts"), "sh", "-c", rename)
        wait_for(lambda: self.command("scontrol", "ping", check=False).count("is UP") == 2)

    def add_gpus(self):
        """Four on each compute node. Any device files will do."""
        devices = "".join(f"NodeName=n[1-4] Name=gpu File=/dev/{name}\n" for name in ("null", "zero", "full", "random"))
        (self.folder / "gres.conf").write_text(devices)
        self.stop_controller()
        self.conf.write_text(self.conf.read_text().replace("CPUs=8", "CPUs=8 Gres=gpu:4"))
        self.start_controller()
        for node in ("n1", "n2", "n3", "n4"):
            old = int((self.folder / f"run/{node}.process").read_text().split()[0])
            os.kill(old, signal.SIGKILL)
            wait_for(lambda old=old: is_gone(old))
            self.start("slurmd", "-D", "-N", node)
        self.command("scontrol", "update", "node=n[1-4]", "state=resume", check=False)
        wait_for(lambda: self.command("sinfo", "-hN", "-p", "compute", "-o", "%t").split() == ["idle"] * 4)

    def add_accounting(self, most_submitted=-1):
        user, port, database = getpass.getuser(), free_port(), self.folder / "run/db.sock"
        data = ["--no-defaults", f"--user={user}", f"--datadir={self.folder}/db", "--innodb-log-file-size=8M"]
        self.command("mariadb-install-db", *data, "--skip-test-db")
        self.start("mariadbd", *data, f"--socket={database}", "--skip-networking")
        wait_for(database.exists)
        shared = re.findall("(?m)^(?:Auth|SlurmUser|Communication).*", self.conf.read_text())
        own = [f"DbdHost={socket.gethostname().split('.')[0]}", "DbdAddr=127.0.0.1", f"DbdPort={port}"]
        storage = ["StorageType=accounting_storage/mysql", "StorageHost=localhost", f"StorageUser={user}"]
        dbd_conf = self.folder / "slurmdbd.conf"
        dbd_conf.write_text("\n".join([*shared, *own, *storage, f"PidFile={self.folder}/run/slurmdbd.pid\n"]))
        dbd_conf.chmod(0o600)
        preload = self.folder / "bin/columns.so"
        self.command("cc", "-shared", "-fPIC", "-o", preload, Path(__file__).with_name("mariadb_columns.c"))
        libraries = ":".join(map(str, self.folder.glob("bin/*.so")))
        self.start("slurmdbd", "-D", env={"MYSQL_UNIX_PORT": str(database), "LD_PRELOAD": libraries})
        self.stop_controller()
        settings = {"Type": "accounting_storage/slurmdbd", "Host": "127.0.0.1", "Port": port}
        settings |= {"Pass": f"{self.folder}/run/munge.sock", "Enforce": "associations,limits,qos"}
        with self.conf.open("a") as conf:
            conf.writelines(f"AccountingStorage{key}={value}\n" for key, value in settings.items())
        wait_for(lambda: "normal" in self.command("sacctmgr", "-n", "show", "qos", check=False))
        for change in ("add cluster sandbox", "add account proj", f"add user {user} Account=proj DefaultAccount=proj"):
            self.command("sacctmgr", "-i", *change.split())
        self.command("sacctmgr", "-i", "modify", "qos", "normal", "set", f"MaxSubmitJobsPerUser={most_submitted}")
        (self.folder / "state/clustername").unlink()  # The database gives the cluster another id.
        self.start_controller()
        self.accounting = [f"AccountingStorage{key}={value}" for key, value in settings.items()]


def in_namespace(*kinds):
    """The words before a command that give it namespaces of its own, also for an ordinary user."""
    return ["unshare", *kinds] if os.geteuid() == 0 else ["unshare", "--map-current-user", "--keep-caps", *kinds]
