"""Kills, bad storage and bad requests. Whatever happens, no file is lost."""

import os
import re

import pytest
from lab import wait_for
from sshd import kill_family, program
from transfer_lab import FLIP, TransferLab, content, flip


@pytest.fixture
def lab(tmp_path):
    lab = TransferLab(tmp_path)
    yield lab
    lab.close()


def assert_nothing_is_lost(lab, expected):
    """Each file is in the source or can be restored, and the archive has no wrong copy under a real name."""
    lab.stint("restore", "to", "back", status=None)
    assert content(lab.folder / "back") | content(lab.source) == expected
    assert all(expected[name] == data for name, data in content(lab.archive_dir).items() if "bundles" not in name)


@pytest.mark.parametrize(
    "call, path, count",
    [
        ("syncfs", "to", 1),  # Sent, and not yet read back.
        ("renameat2", "to/sub", 1),  # Half placed.
        ("fsync", "to/.stint", 2),  # Between the records.
        ("fadvise64", "to/SHA256SUMS", 1),  # The manifest is not yet read back.
        ("unlinkat", "from", 1),
        ("unlinkat", "from", 2),
        ("unlinkat", "from", 4),  # Only folders are left.
    ],
)
@pytest.mark.parametrize("options", [[], ["--bundle", "1M"]], ids=["loose", "bundled"])
def test_a_kill_in_any_phase_loses_nothing(lab, call, path, count, options):
    expected = lab.fill(["a", "b", "e", "sub/c", "sub/deep/d"])
    if options and call == "renameat2":
        path = "to/stint-bundles"
    strace = [program("strace"), "-f", "-b", "execve", "-o", "trace", "-P", lab.folder / path]
    strace += ["-e", f"inject={call}:signal=KILL:when={count}"]
    lab.command(*strace, "stint", "archive", "from", "to", "--purge", *options, status=-9)
    assert_nothing_is_lost(lab, expected)
    lab.archive("--purge", *options)
    lab.check(expected)
    assert not os.listdir(lab.source)


@pytest.mark.parametrize(
    "route, name, words, victim",
    [
        ("far", "rsync", "--server", "server"),
        ("far", "sha256sum", "sub/c", "server"),
        ("far", "mv", "sub/c", "server"),
        ("far", "mv", "sub/c", "stint"),
        ("far", "mv", "SHA256SUMS", "server"),
        ("far", "mv", "SHA256SUMS", "stint"),
        ("from-far", "sha256sum", "sub/c", "server"),
        ("from-far", "rm", "./b", "server"),
        ("from-far", "rm", "./b", "stint"),
    ],
)
def test_a_kill_on_either_side_of_a_link_loses_nothing(lab, route, name, words, victim):
    expected = lab.fill()
    pause = f"mkdir {lab.folder}/once 2>/dev/null && touch {lab.folder}/paused && sleep 600"
    lab.sshd.wrap(name, f'[[ $* == *{words}* ]] && {pause}\nexec $real "$@"')
    process = lab.spawn("stint", "archive", *lab.ends(route), "--purge")
    wait_for(lambda: (lab.folder / "paused").exists() or process.poll() is not None)
    assert process.poll() is None, process.output()
    if victim == "stint":
        kill_family(process.pid)
        process.wait()
        lab.sshd.drop()
        assert_nothing_is_lost(lab, expected)
        lab.archive("--purge", route=route)
    else:
        lab.sshd.drop()
        assert "tried again" in lab.finish(process)
    lab.check(expected)
    assert not os.listdir(lab.source)


@pytest.mark.parametrize("route", ["here", "far", "from-far"])
def test_after_a_kill_it_goes_on_inside_the_file_and_redoes_no_proof(lab, route):
    lab.write("from/m1/done", os.urandom(4 << 20))
    lab.write("from/m2/restart", os.urandom(3 << 20))
    expected = content(lab.source)
    # The second file crawls, so that the kill cannot come too late.
    lab.wrap(
        "rsync",
        f"""
        [[ $* == *--partial-dir* ]] || exec $real "$@"
        mkdir {lab.folder}/first 2>/dev/null && exec $real "$@"
        mkdir {lab.folder}/second 2>/dev/null && exec $real --bwlimit=300 "$@"
        set -o pipefail; $real --stats "$@" | tee -a {lab.folder}/stats
        """,
    )
    process = lab.spawn("stint", "archive", *lab.ends(route), "--streams", "1")
    wait_for(lambda: any(path.stat().st_size for path in lab.archive_dir.glob(".stint/*/temporary/*/restart.*")))
    if lab.server:
        lab.sshd.drop()
    kill_family(process.pid)
    process.wait()
    plan = lab.archive("--dry-run", "--purge", route=route)
    assert (plan["send"], plan["compare"]) == (["m2/restart"], [])
    lab.archive("--purge", route=route)
    assert re.search(r"Matched data: [1-9]\d\d,\d\d\d|Matched data: \d+,\d+,", (lab.folder / "stats").read_text())
    lab.check(expected)


@pytest.mark.parametrize("filler, message", [("before", "and has"), ("meanwhile", "No space left")])
def test_a_full_destination_purges_nothing_and_the_next_run_ends_the_work(lab, filler, message):
    lab.write("from/big", os.urandom(2 << 20))
    expected = lab.fill()
    fill = f"head -c 3M /dev/zero >{lab.folder}/disk/filler"
    lab.wrap("rsync", f'mkdir {lab.folder}/once 2>/dev/null && {fill}\nexec $real "$@"')
    script = f"""
        mkdir disk; mount -t tmpfs -o size=4m none disk
        {fill if filler == "before" else ""}
        if stint archive from disk/to --purge --streams 1; then exit 1; fi
        cp -a from kept; mkdir -p once; rm disk/filler
        stint archive from disk/to --purge; cp -a disk/to to
    """
    assert message in lab.command("unshare", "--map-root-user", "--mount", "sh", "-ec", script).stderr
    assert content(lab.folder / "kept") == expected and not os.listdir(lab.source)
    lab.check(expected)


@pytest.mark.parametrize("route", ["here", "far", "jail"])
def test_a_bit_that_flips_on_the_way_is_sent_again_and_that_file_only(lab, route):
    expected = lab.fill()
    folder = "to" if route == "jail" else "$stage"
    lab.after_rsync(f"echo $names >>sent; if mkdir once; then flip {folder}/a; fi")
    lab.archive("--purge", route=route)
    assert (lab.folder / "sent").read_text().splitlines()[1:] == ["./a"]
    lab.check(expected)


def test_a_bit_that_flipped_in_the_archive_is_mended(lab):
    expected = lab.fill()
    lab.archive()
    flip(lab.archive_dir / "b")
    report = lab.archive()
    assert (report["sent"], report["replaced"]) == (1, 1)
    lab.check(expected)


@pytest.mark.parametrize(
    "after_rsync, message",
    [
        ("flip $stage/a", "the copy of a does not stay right"),
        ("exit 11", "rsync ended with status 11"),
        ("echo more >>from/a", "a changed or vanished|copy of a"),
        ("truncate -s -1 from/a", "a changed or vanished|copy of a"),
    ],
)
def test_nothing_is_purged_unless_everything_is_proven(lab, after_rsync, message):
    expected = lab.fill()
    lab.after_rsync(after_rsync)
    assert re.search(message, lab.fails("--purge"))
    assert sorted(content(lab.source)) == sorted(expected) and not (lab.archive_dir / "a").exists()


def at_remote_step(lab, words, action):
    """Runs shell code in the lab just before the archive's host gives a record its name."""
    lab.sshd.wrap("mv", f'{FLIP}\n[[ $* == *{words}* ]] && (cd {lab.folder}; {action})\nexec $real "$@"')


@pytest.mark.parametrize("change", ["echo more >>from/a", "flip from/a"])
def test_a_source_that_changes_after_its_proof_stops_the_purge(lab, change):
    expected = lab.fill()
    at_remote_step(lab, "SHA256SUMS", change)
    assert "nothing was purged" in lab.fails("--purge", route="far")
    assert sorted(content(lab.source)) == sorted(expected)


@pytest.mark.parametrize("change", ["echo more >>from/a", "flip from/a", "flip to/a", "rm to/a"])
def test_each_file_is_checked_again_just_before_it_goes(lab, change):
    lab.fill()
    at_remote_step(lab, "purged", f"{change}; chmod 600 from/b; echo new >from/sub/new")
    lab.fails("--purge", route="far")
    assert sorted(content(lab.source)) == ["a", "sub/new"]


def test_a_link_never_leads_a_purge_outside(lab):
    expected = lab.fill()
    at_remote_step(lab, "purged", "mv from/sub outside; ln -s ../outside from/sub")
    assert lab.archive("--purge", route="far")["purged"] == 2
    assert content(lab.folder / "outside") == {"c": expected["sub/c"], "deep/d": expected["sub/deep/d"]}


def test_a_link_that_a_killed_run_staged_is_not_written_through(lab):
    outside = lab.write("outside/c", "mine")
    lab.fill(["a"])
    (lab.source / "sub").symlink_to(outside.parent)
    lab.after_rsync("if mkdir once; then exit 11; fi")
    lab.fails()
    (lab.source / "sub").unlink()
    expected = lab.fill()
    lab.archive()
    assert outside.read_text() == "mine"
    lab.check(expected)


def test_a_link_never_leads_a_remote_purge_outside(lab):
    lab.fill()
    swap = f"cd {lab.folder}; mv from/sub outside; ln -s ../outside from/sub"
    lab.sshd.wrap("rm", f'[[ $* == *./a ]] && ({swap})\nexec $real "$@"')
    lab.fails("--purge", route="from-far")
    assert sorted(content(lab.folder / "outside")) == ["c", "deep/d"]


AS_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []


def test_a_source_that_is_read_only_is_archived_and_restored(lab):
    expected = lab.fill()
    lab.command("chmod", "-R", "a-w", "from")
    lab.command(*AS_USER, "stint", "archive", "from", "to")
    lab.command(*AS_USER, "stint", "restore", "to", "back")
    lab.command("chmod", "-R", "u+w", "from")
    assert content(lab.folder / "back") == expected


@pytest.mark.parametrize("name, options", [("b", []), ("b", ["--bundle", "1M"]), ("sub", [])])
def test_what_cannot_be_read_is_named_and_stops_the_purge(lab, name, options):
    expected = lab.fill()
    (lab.source / name).chmod(0)
    errors = lab.command(*AS_USER, "stint", "archive", "from", "to", "--purge", *options, status=1).stderr
    (lab.source / name).chmod(0o700)
    assert ("b cannot be read" if name == "b" else "from/sub: Permission denied") in errors
    assert content(lab.source) == expected
    assert lab.archive("--purge", *options)["sent"] == (1 if name == "b" else 4)
    lab.check(expected)


@pytest.mark.parametrize(
    "setup, source, host, target",
    [
        (":", "from", "here", "from"),
        (":", "from", "here", "from/sub/../new/archive"),
        (":", "from/sub", "here", "from"),
        ("ln -s from to", "from", "here", "to"),
        ("ln -s from/sub to", "from", "here", "to/new"),
        ("mkdir to; mount --bind from to", "from", "here", "to"),
        ("mkdir to; mount --bind from/sub to", "from", "here", "to/deep"),
        ("mkdir to; ln -s ../from/sub to/sub", "from", "here", "to"),
        ("mkdir to; ln from/a to/a", "from", "here", "to"),
        (":", "from", "far", "from"),
        (":", "from", "far", "from/sub/new"),
        (":", "from", "jail", "from"),
        (":", "/", "here", "to"),
        (":", "/", "far", "to"),
        (":", "", "here", "to"),
        (":", "from", "here", ""),
        (":", "typo", "here", "to"),
    ],
)
def test_a_destination_that_is_not_apart_is_refused(lab, setup, source, host, target):
    expected = lab.fill()
    before = set(lab.source.rglob("*"))
    # If the refusal of / ever breaks, this test must not purge the machine.
    action = "--dry-run" if source == "/" else "--purge"
    argv = ["stint", "archive", source, *lab.on(host, target), action]
    lab.command("unshare", "--map-root-user", "--mount", "sh", "-ec", f'{setup}; exec "$@"', "sh", *argv, status=2)
    assert content(lab.source) == expected and set(lab.source.rglob("*")) == before
    assert setup != ":" or not lab.archive_dir.exists()


@pytest.mark.parametrize(
    "route, options, status, message",
    [
        ("here", ["--exclude", "*"], 2, "nothing to archive"),
        ("here", ["--bwlimit", "fast"], 2, "such as 500M"),
        ("here", ["--bundle", "big"], 2, "such as 2G"),
        ("here", ["--partition", "dtn"], 2, "Add --submit"),
        ("here", ["--submit", "--partition", "typo"], 2, "Slurm refuses"),
        ("here", ["--mounted", "tape"], 1, "not to be mounted"),
        ("stranger", [], 1, "cannot log in"),
        ("from-jail", [], 2, "has no shell"),
    ],
)
def test_a_bad_request_fails_before_the_first_byte(lab, route, options, status, message):
    expected = lab.fill()
    assert message in lab.fails("--purge", *options, route=route, status=status)
    assert content(lab.source) == expected and not lab.archive_dir.exists()


def test_a_source_cannot_replace_the_manifest(lab):
    lab.fill(["a", "SHA256SUMS"])
    assert "exclude /SHA256SUMS" in lab.fails(status=2)
    assert lab.archive("--exclude", "/SHA256SUMS")["files"] == 1
