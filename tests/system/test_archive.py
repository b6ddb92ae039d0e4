"""ARCHIVE jobs, with real rsync."""

import os

import pytest

ODD_NAMES = ["plain", "a b", "new\nline", "back\\slash", "-", "-dash", "#hash", ";semi", "*", "caf\udce9", "sub/deep/x"]


@pytest.fixture
def source(lab):
    lab.workflow(
        f"""
        JOBS:
          STORE:
            PARTITION: dtn
            ARCHIVE: {{FROM: {lab.folder}/from, TO: {lab.folder}/to, PURGE: true, BWLIMIT: 50M, EXCLUDE: ["*.tmp"]}}
        """
    )
    for name in ODD_NAMES:
        lab.write(f"from/{name}", os.fsencode(name) * 100)
    return lab.folder / "from"


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())


def test_files_are_copied_listed_and_then_purged(lab, source):
    lab.write("from/sub/scratch.tmp", "left")
    outside = lab.write("outside/keep", "mine")
    (source / "link").symlink_to(outside.parent)
    (source / "empty").mkdir()
    lab.run()
    archive = lab.folder / "to"
    assert names_in(source) == ["sub/scratch.tmp"] and outside.read_text() == "mine"
    assert names_in(archive) == sorted([*ODD_NAMES, "SHA256SUMS", "link"]) and (archive / "empty").is_dir()
    assert all((archive / name).read_bytes() == os.fsencode(name) * 100 for name in ODD_NAMES)
    checked = lab.command("sh", "-c", "cd to && sha256sum --strict -c SHA256SUMS").stdout
    assert checked.count(": OK") == len(ODD_NAMES)
    assert lab.jobs()["STORE"]["attempts"][0]["nodes"] == "dtn1"


def test_a_copy_that_went_wrong_once_is_sent_again(lab, source):
    spoil = f"cd {lab.folder}; printf X | dd of=to/plain conv=notrunc; touch -r from/plain to/plain"
    lab.wrap("rsync", f'$real "$@" || exit; if mkdir {lab.folder}/once; then {spoil}; fi')
    lab.run()
    assert (lab.folder / "to/plain").read_text() == "plain" * 100 and not names_in(source)


@pytest.mark.parametrize(
    "after_rsync, message",
    [
        ("printf X | dd of=to/plain conv=notrunc", "still wrong after 3 tries"),
        ("exit 11", "rsync ended with status 11"),
        ("echo more >>from/plain", "changed while it was archived"),
        ("touch -r from/plain t; printf X | dd of=from/plain conv=notrunc; touch -r t from/plain", "changed while"),
    ],
)
def test_nothing_is_purged_unless_everything_is_proven(lab, source, after_rsync, message):
    lab.wrap("rsync", f'$real "$@" || exit; cd {lab.folder}; {after_rsync}')
    assert message in lab.run(status=1).stderr
    assert names_in(source) == sorted(ODD_NAMES)


def test_an_earlier_archive_is_added_to_and_never_overwritten(lab, source):
    lab.write("to/plain", "older")
    lab.write("to/other", "other")
    lab.command("sh", "-c", "cd to && sha256sum plain other >SHA256SUMS")
    lab.run()
    assert (lab.folder / "to/.stint-replaced/plain").read_text() == "older"
    assert "other: OK" in lab.command("sh", "-c", "cd to && sha256sum --strict -c SHA256SUMS").stdout


@pytest.mark.parametrize("trap", ["ln -s from to", "ln -s from/sub to", "mkdir to; ln -s ../from/sub to/sub"])
def test_a_destination_that_leads_back_into_the_source_is_refused(lab, source, trap):
    lab.command("sh", "-ec", trap)
    lab.run(status=1)
    assert names_in(source) == sorted(ODD_NAMES)


@pytest.mark.parametrize(
    "keys, message",
    [
        ("FROM: 'out/%MEMBER%', TO: /tmp/x", "%MEMBER% is empty for STORE"),
        ("FROM: out, TO: out/copy", "lies inside the other"),
        ("FROM: /, TO: /tmp/x", "lies inside the other"),
        ("FROM: '%ROOTDIR%', TO: /gdata, PURGE: true", "holds the run directory"),
        ("FROM: out", "ARCHIVE has no TO"),
        ("FROM: out, TO: $STORE/x", "no shell reads this path"),
        ("FROM: out, TO: /gdata, PURGE: true}, SEAL: {OUTPUTS: x", "cannot also seal"),
        ("FROM: out, TO: 'tape:/gdata'", "on another host"),
    ],
)
def test_dangerous_archives_never_start(lab, keys, message):
    lab.workflow(f"JOBS: {{STORE: {{ARCHIVE: {{{keys}}}}}}}")
    assert message in lab.run(status=2).stderr


def test_a_purge_that_is_cut_short_goes_on_and_redoes_no_parent(lab):
    lab.workflow(f"""
        JOBS:
          A: {{SCRIPT: 'mkdir -p out; echo 1 >out/a; echo 2 >out/b', SEAL: {{OUTPUTS: "out/*"}}}}
          STORE: {{DEPENDENCIES: A, ARCHIVE: {{FROM: out, TO: {lab.folder}/to, PURGE: true}}}}
    """)
    # It leaves what a kill in the middle of the purge would.
    cut = f"(cd {lab.folder}/to; sha256sum a b >SHA256SUMS); rm out/a; scancel $SLURM_JOB_ID; sleep 600"
    lab.wrap("rsync", f'$real "$@"; {cut}')
    lab.run()
    assert (lab.outcomes("A"), lab.outcomes("STORE")) == (["completed"], ["cancelled", "completed"])
    assert names_in(lab.folder / "to") == ["SHA256SUMS", "a", "b"] and not names_in(lab.work / "out")
