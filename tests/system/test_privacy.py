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
    for path in (
        lab.run_dir / "campaign.json",
        lab.run_dir / "state.db",
        lab.journals.file("A", "1.cmd"),
        lab.work / "out",
    ):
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


def test_filled_files_are_closed_to_others_and_a_crate_holds_no_secret(lab):
    lab.write("db.cfg", "password=%DB.PASSWORD%")
    lab.write("job.sh", "echo %DB.PASSWORD% %AS_ENV_PIN% %DB.PIN% 1.15; touch out_%DB.PASSWORD%")
    lab.workflow(
        f"""
        DEFAULT: {{HPCARCH: c}}
        PLATFORMS: {{c: {{TYPE: ps, SCRATCH_DIR: {lab.folder}/scratch, PROJECT: p, USER: me}}}}
        DB: {{PASSWORD: "%AS_ENV_PW%", PIN: "%AS_ENV_PIN^^%"}}
        CHAT: {{TOKEN: SECRET-TOKEN}}
        NOTIFY: {{COMMAND: "true -H 'Bearer %CHAT.TOKEN%' https://chat.example.org/SECRET-HOOK"}}
        JOBS: {{A: {{FILE: "job.sh, db.cfg", SEAL: {{OUTPUTS: "out_*"}}}}}}
        """,
        head="",
    )
    lab.env |= {"AS_ENV_PW": "SECRET+PW", "AS_ENV_UNUSED": "SECRET-UNUSED", "AS_ENV_PIN": "q7q", "AS_ENV_N": "1"}
    run_with(lab, 0o022)
    lab.stint("reload", "run", "-y", "--set=NOTIFY.COMMAND=true https://chat.example.org/SECRET-NEW")
    (filled,) = (lab.folder / "scratch").rglob("db_A")
    assert filled.read_text() == "password=SECRET+PW" and mode(filled) == 0o640

    lab.command(
        "sh", "-c", "umask 022; stint provenance run --output crate >crate.out; stint provenance run >crate.out"
    )
    exported = [path for path in lab.folder.glob("crate*/**/*") if path.is_file()] + [lab.folder / "crate.out"]
    assert len(exported) == 5 and mode(lab.folder / "crate") == 0o750
    for path in exported:
        assert "SECRET" not in path.read_text() and "q7q" not in path.read_text().lower(), path
    lab.command("sh", "-c", "umask 022; stint report run --output report.html")
    assert mode(lab.folder / "report.html") == 0o640
    assert (
        "echo %AS_ENV_PW% %AS_ENV_PIN% %AS_ENV_PIN^^% 1.15" in next(lab.folder.glob("crate/jobs/*/A/1.cmd")).read_text()
    )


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
