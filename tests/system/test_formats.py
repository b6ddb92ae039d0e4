"""Campaigns of every release go on, and what a later release has written is refused by name."""

import hashlib
import json
import re
import shutil
import sqlite3
import tarfile
from pathlib import Path

import pytest
from lab import RELEASE, REPOSITORY
from slurm import in_namespace
from transfer_lab import TransferLab

STOPPED = sorted((REPOSITORY / "tests/data/stopped-campaigns").glob("*.tar.gz"))
RESUME = """
mount --bind . /var/local && cd /var/local
trap 'stint sandbox down' EXIT
eval "$(stint sandbox up)"
stint status run --json >before.json
stint run run --once
stint release run
stint run run
stint jobs run --json >after.json
stint verify archive
stint events run >events
stint logs run a_2_SIM >log
stint restore run a_1_SIM
"""


def test_the_last_release_has_a_stopped_campaign_that_names_no_real_machine():
    assert f"{RELEASE}.tar.gz" in [path.name for path in STOPPED]
    for path in STOPPED:
        with tarfile.open(path) as fixture:
            text = b"".join(fixture.extractfile(member).read() for member in fixture if member.isfile())
        assert not re.search(rb"/(home|root|tmp)/", text)
        assert set(re.findall(rb'"(?:host|user)":"([^"]+)"', text)) == {b"login1", b"nobody"}


@pytest.mark.parametrize("fixture", STOPPED, ids=lambda path: path.name)
def test_a_campaign_that_a_release_left_half_done_is_finished(lab, public_folder, fixture):
    lab.command("tar", "--extract", "--no-same-owner", "--file", fixture)
    (public_folder / "bin").symlink_to(Path(shutil.which("stint")).parent)
    lab.command(*in_namespace("--mount"), "bash", "-ec", RESUME)

    before = json.loads((public_folder / "before.json").read_text())["counts"]
    assert (before["completed"], before["held"], before["skipped"]) == (2, 1, 1)
    jobs = json.loads((public_folder / "after.json").read_text())
    outcomes = {job["name"]: [attempt["outcome"] for attempt in job["attempts"]] for job in jobs}
    assert outcomes["a_1_SIM"] == ["failed", "completed"] and outcomes["a_2_SIM"] == ["lost", "completed"]
    assert outcomes["a_1_STORE"] == outcomes["HELD"] == ["completed"] and outcomes["SKIPPED"] == []
    assert (public_folder / "run/work/starts").read_text().split()[1::2] == ["1", "1", "2", "2", "3"]
    assert (public_folder / "archive/3").read_text() == "chunk 1\nchunk 2\nchunk 3\n"
    assert (public_folder / "run/work/out/1").read_text() == "chunk 1\n"
    assert "ran `stint skip`" in (public_folder / "events").read_text()
    assert "resumes from /var/local/run/work/half" in (public_folder / "log").read_text()


def make_newer(file):
    if file.name == "state.db":
        with sqlite3.connect(file) as database:
            database.execute("PRAGMA user_version = 99")
    else:
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))


def test_each_file_of_a_campaign_from_a_later_release_is_refused(lab):
    platform = f"PLATFORMS: {{c: {{TYPE: ps, SCRATCH_DIR: {lab.folder}/scratch}}}}\nDEFAULT: {{EXPID: t, HPCARCH: c}}"
    lab.workflow("JOBS: {A: {SCRIPT: 'true'}, B: {SCRIPT: 'false'}, C: {SCRIPT: 'false'}}\n", head=platform)
    lab.run(status=1)
    lab.stint("skip", "run", "C", "--yes")
    records = ["control.json", "jobs/*/A/3.entry", "jobs/*/B/2.entry"]
    for pattern in ["state.db", "campaign.json", "decisions.json", "lease/[0-9]*", *records]:
        file = max(lab.run_dir.glob(pattern))
        before = file.read_bytes()
        make_newer(file)
        newer = file.read_bytes()
        assert f"{file} has format 99" in lab.stint("run", "run", status=2).stderr
        assert file.read_bytes() == newer
        file.write_bytes(before)
        # The records are read only to rebuild it.
        (lab.run_dir / "state.db").unlink(missing_ok=True)
    lab.run(status=1)
    for name in ("requests/1", "inbox/1"):
        file = lab.write(f"run/{name}", '{"format": 99}')
        assert "has format 99" in lab.run(status=2).stderr
        file.unlink()

    make_newer(owner := next(lab.folder.glob("scratch/**/.stint/owner.json")))
    assert f"{owner} has format 99" in lab.stint("run", "workflow.yml", "--run-dir", "other", status=2).stderr
    make_newer(entry := next(lab.folder.parent.glob(f"{lab.folder.name}-state/stint/campaigns/*")))
    assert f"{entry} has format 99" in lab.stint("list").stderr


def test_a_stage_from_a_later_release_is_refused(tmp_path):
    lab = TransferLab(tmp_path)
    lab.fill()
    lab.archive()
    key = next(lab.archive_dir.glob(".stint/journal-*")).name.removeprefix("journal-")
    lab.write(f"to/.stint/stage-{key}/temporary/0/names", "stint sending 99\n")
    lab.fill(["new"])
    assert "is a sending of format 99" in lab.fails()
    lab.close()


@pytest.mark.parametrize("pattern", ["stint-bundles/*.index", ".stint/journal-*/*", ".stint/links-and-folders"])
def test_each_file_of_an_archive_from_a_later_release_is_refused(tmp_path, pattern):
    lab = TransferLab(tmp_path)
    lab.fill()
    (tmp_path / "from/empty").mkdir()
    lab.archive("--bundle", "1M")
    file = next(lab.archive_dir.glob(pattern))
    before, manifest = file.read_bytes(), lab.archive_dir / "SHA256SUMS"
    file.write_bytes(before.replace(b" 1\n", b" 99\n", 1))
    # An index that differs from the manifest is merely damaged.
    hashes = (hashlib.sha256(text).hexdigest() for text in (before, file.read_bytes()))
    manifest.write_text(manifest.read_text().replace(*hashes))
    said = lab.fails("--bundle", "1M")
    assert file.name in said and "format 99" in said and "Use a newer stint" in said
    lab.close()
