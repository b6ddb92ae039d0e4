"""A campaign belongs to its user, and to the group as far as the umask says."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from login_node import two_platforms

WORKFLOW = "JOBS: {A: {SCRIPT: 'echo secret >out', SEAL: {OUTPUTS: out}}}"


def mode(path):
    return stat.S_IMODE(path.lstat().st_mode)


def writable_by_all(folder):
    return [path for path in folder.rglob("*") if mode(path) & stat.S_IWOTH and not path.is_symlink()]


def run_with(lab, umask):
    return lab.command("sh", "-c", f"umask {umask:o} && exec stint run workflow.yml --run-dir run")


@pytest.mark.parametrize("umask", [0o000, 0o022, 0o077], ids=oct)
def test_others_are_shut_out_and_the_group_gets_what_the_umask_gives(lab, umask):
    lab.workflow(WORKFLOW)
    assert "closed" not in run_with(lab, umask).stderr
    assert mode(lab.run_dir) == 0o770 & ~umask and not writable_by_all(lab.run_dir)
    for path in (lab.run_dir / "campaign.json", lab.run_dir / "state.db", lab.record("A", "1.cmd"), lab.work / "out"):
        assert mode(path) & 0o060 == 0o060 & ~umask, path


def test_an_open_folder_is_closed_once_and_a_shared_one_is_refused(lab):
    lab.workflow(WORKFLOW, head="")
    lab.run_dir.mkdir()
    lab.run_dir.chmod(0o1777)
    assert "is open to other users" in lab.run(status=2).stderr
    assert mode(lab.run_dir) == 0o1777 and not any(lab.run_dir.iterdir())
    lab.run_dir.chmod(0o2777)
    assert "run is now closed" in lab.run().stderr and mode(lab.run_dir) == 0o2770
    lab.run_dir.chmod(0o755)
    lab.run()
    assert mode(lab.run_dir) == 0o755


def test_a_remote_clusters_records_are_closed_too(lab, remote, far):
    (far.folder / ".bashrc").write_text("umask 000\n")
    two_platforms(lab, remote, {"A": {"SCRIPT": "echo secret >out"}}, chunks=1)
    lab.run()
    assert mode(remote.root() / ".stint/run") == 0o770 and not writable_by_all(remote.root())


# Only root can be two users. For anyone else, the modes above say the same.
if os.geteuid() == 0:

    @pytest.mark.parametrize(
        ("umask", "group", "may_look", "may_command"),
        [(0o000, "nogroup", False, False), (0o022, "0", True, False), (0o002, "0", True, True)],
        ids=["a stranger", "a colleague who may look", "a colleague who may command"],
    )
    def test_another_user(lab, public_folder, umask, group, may_look, may_command):
        (public_folder / "bin").mkdir()
        for name in ("stint", "stint-runner"):
            shutil.copy(Path(shutil.which(name)), public_folder / "bin")
        lab.workflow(WORKFLOW, head="")
        run_with(lab, umask)

        def succeeds(*argv):
            other = ["setpriv", "--reuid=nobody", f"--regid={group}", "--clear-groups"]
            return lab.command(*other, *argv, status=None).returncode == 0

        assert succeeds("cat", "run/campaign.json") == succeeds("stint", "status", "run") == may_look
        assert succeeds("stint", "rerun", "run", "A", "--yes") == may_command
        assert lab.states() == {"A": "waiting" if may_command else "completed"}
        lab.run()
