"""What the tests of archive, verify and restore share. The source is `from` and the archive is `to`."""

import json
import os
import tempfile
from pathlib import Path

from lab import Lab
from sshd import Sshd


def content(folder):
    """Each file's bytes and each link's text, without what stint keeps for itself."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".stint")]
        for path in (Path(parent, name) for name in folders + files):
            name = str(path.relative_to(folder))
            if path.is_symlink():
                found[name] = os.readlink(path)
            elif path.is_file() and name != "SHA256SUMS":
                found[name] = path.read_bytes()
    return found


def flip(path, offset=0):
    """Changes one bit, and keeps the size and the time."""
    before = path.stat()
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


# The same for a shell.
FLIP = (
    'flip() { touch -r "$1" "$1.t"; printf X | dd of="$1" conv=notrunc status=none; touch -r "$1.t" "$1"; rm "$1.t"; }'
)


class TransferLab(Lab):
    def __init__(self, folder):
        super().__init__(folder)
        self.source = folder / "from"
        self.archive_dir = folder / "to"
        # What a killed stint leaves goes with the test. The path is short enough for a socket.
        self.temporary = tempfile.TemporaryDirectory(prefix="t", dir="/tmp", ignore_cleanup_errors=True)
        self.env["TMPDIR"] = self.temporary.name
        self.server = None

    @property
    def sshd(self):
        self.server = self.server or Sshd(self.folder / "sshd", self.folder)
        return self.server

    def fill(self, names=("a", "b", "sub/c", "sub/deep/d")):
        for name in names:
            self.write(f"from/{name}", os.fsencode(name) * 100)
        return content(self.source)

    def on(self, host, name):
        """The words that name a folder of the lab as seen through one of the server's hosts."""
        if host == "here":
            return [name]
        path = name if host == "jail" else self.folder / name
        return [f"{host}:{path}", "--ssh-config", str(self.sshd.config)]

    def ends(self, route):
        """A route is a host for the archive, or `from-` and a host for the source."""
        if route.startswith("from-"):
            return [*self.on(route.removeprefix("from-"), "from"), "to"]
        return ["from", *self.on(route, "to")]

    def json(self, *argv, **options):
        return json.loads(self.stint(*argv, "--json", **options).stdout)

    def archive(self, *argv, route="here"):
        return self.json("archive", *self.ends(route), *argv)

    def fails(self, *argv, route="here", status=1):
        return self.stint("archive", *self.ends(route), *argv, status=status).stderr

    def faults(self, *argv, host="here", status=1):
        found = self.json("verify", *self.on(host, "to"), *argv, status=status)
        return {kind: names for kind, names in found.items() if isinstance(names, list) and names}

    def after_rsync(self, body):
        """Runs shell code in the lab after each rsync here that sends users' files: $names, to $stage."""
        self.wrap(
            "rsync",
            f"""
            [[ $* == *--info=progress2* ]] || exec $real "$@"
            names=$(tr '\\0' '\\n')
            tr '\\n' '\\0' <<<"$names" | $real "$@" || exit
            cd {self.folder}; stage=$(echo to/.stint/stage-*/files); {FLIP}
            {body}
            """,
        )

    def check(self, expected):
        """The archive holds just this, by stint's word and by that of coreutils, and no work is left in it."""
        self.stint("verify", "to")
        self.command("sh", "-c", "cd to && sha256sum --strict --quiet -c SHA256SUMS")
        folder = self.archive_dir
        if (folder / "stint-bundles").exists():
            folder = Path(tempfile.mkdtemp(dir=self.folder))
            self.stint("restore", "to", folder)
        assert content(folder) == expected
        assert not [*self.archive_dir.glob(".stint/stage-*"), *self.archive_dir.rglob(".stint-partial")]

    def close(self):
        super().close()
        if self.server:
            self.server.close()
        self.temporary.cleanup()
