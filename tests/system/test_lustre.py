"""Lustre's whole seconds and weak locks, with a preloaded library that stands in for it."""

import re
import sqlite3
from contextlib import closing

import pytest
from lab import REPOSITORY
from transfer_lab import TransferLab

IN_PLACE = """
EXPERIMENT: {NUMCHUNKS: 4}
JOBS: {A: {RUNNING: chunk, DEPENDENCIES: A-1, SCRIPT: 'echo %CHUNK% >restart', SEAL: {RESTARTS: restart}}}
"""


@pytest.fixture
def lab(tmp_path):
    lab = TransferLab(tmp_path)
    lab.command("cc", "-shared", "-fPIC", "-o", "lustre.so", REPOSITORY / "tests/system/like_lustre.c")
    lab.env["LD_PRELOAD"] = str(tmp_path / "lustre.so")
    yield lab
    lab.close()


@pytest.mark.parametrize("locks", ["local", "none"])
def test_a_restart_may_be_rewritten_within_a_second_and_the_database_needs_no_locks(lab, locks):
    lab.env["LUSTRE_LOCKS"] = locks
    lab.workflow(IN_PLACE, head="")
    assert lab.run(seconds=90) and lab.status()["counts"]["completed"] == 4


def test_a_file_that_is_rewritten_within_its_second_is_not_purged(lab):
    lab.after_rsync("echo new >from/a")
    just_after_a_second = "sleep 0.$(printf %09d $((999999999 - 10#$(date +%N))))"
    archive = f"mkdir from; {just_after_a_second}; sleep 0.02; echo old >from/a; stint archive from to --purge"
    assert "changed or vanished" in lab.command("bash", "-c", archive, status=1).stderr
    assert (lab.source / "a").read_text() == "new\n"


def test_a_reader_on_another_client_leaves_a_commit_alone(lab):
    lab.workflow("JOBS: {A: {SCRIPT: 'true'}}", head="")
    lab.run()
    lab.env["LUSTRE_LOCKS"] = "local"
    # Whoever may not write in the lease's folder cannot become the writer.
    (lab.run_dir / "lease").rename(lab.folder / "lease")
    with closing(sqlite3.connect(lab.run_dir / "state.db")) as writer:
        writer.execute("PRAGMA cache_size = 1")
        writer.executemany("INSERT INTO facts VALUES (?, ?)", [(f"x{n}", "x" * 1000) for n in range(200)])
        refused = lab.stint("status", "run", status=None)
        writer.commit()
        assert writer.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert "in the middle of a change" in refused.stderr and lab.status()["state"] == "completed"


def test_the_commit_of_a_killed_daemon_is_undone_by_the_next_command(lab):
    lab.workflow("JOBS: {A: {SCRIPT: 'true'}}", head="")
    lab.run()
    die = """
import os, sqlite3
writer = sqlite3.connect("run/state.db")
writer.execute("PRAGMA cache_size = 1")
writer.execute("UPDATE facts SET value = 'failed' WHERE key = 'state'")
writer.executemany("INSERT INTO facts VALUES (?, ?)", [(f"x{n}", "x" * 1000) for n in range(200)])
os._exit(0)
"""
    lab.command("/usr/bin/python3", "-c", die)
    assert lab.status()["state"] == "completed" and "rebuilding" not in lab.stint("events", "run").stdout


@pytest.mark.parametrize("kind", ["AS_LUSTRE", "AS_GPFS"])
def test_each_copy_is_synced_by_itself_and_on_gpfs_read_past_the_cache(lab, kind):
    lab.env |= {kind: "1", "ASAN_OPTIONS": lab.env["ASAN_OPTIONS"] + ":detect_leaks=0"}
    names = [f"file{number}" for number in range(9)]
    lab.fill(names)
    lab.command("strace", "-fy", "-o", "calls", "-e", "trace=fsync,fcntl", "stint", "archive", "from", "to", "--purge")
    calls = (lab.folder / "calls").read_text()
    for name in names:
        assert re.search(rf"fsync\(\d+<[^>]*/to/[^>]*{name}>", calls) and (lab.folder / "to" / name).exists()
        assert bool(re.search(rf"/to/[^>]*{name}>, F_SETFL, O_RDONLY.O_DIRECT", calls)) == (kind == "AS_GPFS")
