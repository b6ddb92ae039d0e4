"""Stops a job at a chosen point, and lets Slurm's time limit fall on it there."""

from lab import wait_for


class Wall:
    def __init__(self, lab):
        self.lab = lab
        self.folder = lab.folder / "wall"
        self.folder.mkdir()
        lab.write("bin/hang", f"#!/bin/bash\necho $STINT_SLURM_ID >{self.folder}/at.$STINT_SLURM_ID\nexec sleep 600\n")
        (lab.folder / "bin/hang").chmod(0o755)
        # `tee FILE` writes a part and hangs, once for each line of the list.
        lab.wrap(
            "tee",
            f"""
            if grep -qsxF -- "$1" {self.folder}/list && mkdir "{self.folder}/${{1//\\//_}}" 2>/dev/null; then
              head -c 20 >"$1"; exec hang
            fi
            exec $real "$@"
            """,
        )

    def stop_while_writing(self, *files):
        (self.folder / "list").write_text("".join(f"{file}\n" for file in files))

    def fall(self, daemon):
        """Waits for a job to hang, and times it out."""
        found = wait_for(
            lambda: daemon.poll() is not None or [mark for mark in self.folder.glob("at.*") if mark.read_text()]
        )
        assert found is not True, daemon.output()
        slurm_id = found[0].read_text().strip()
        found[0].unlink()
        self.lab.command("scontrol", "update", f"job={slurm_id}", "TimeLimit=0")

    def run(self, *argv, timeouts=1, status=0):
        daemon = self.lab.start(*argv)
        for _ in range(timeouts):
            self.fall(daemon)
        return self.lab.finish(daemon, status)


def tree(folder, but=()):
    """Every file's bytes, every link's text and every folder, by name."""

    def content(path):
        return str(path.readlink()) if path.is_symlink() else None if path.is_dir() else path.read_bytes()

    paths = (path for path in folder.rglob("*") if not any(path.match(glob) for glob in but))
    return {str(path.relative_to(folder)): content(path) for path in paths}
