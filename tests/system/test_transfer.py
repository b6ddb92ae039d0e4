"""stint archive, verify and restore, with real rsync and a real sshd."""

import os
import re
import shutil

import pytest
from lab import wait_for
from transfer_lab import TransferLab, content, flip

ODD_NAMES = [
    "plain",
    "a b",
    "new\nline",
    "carriage\rreturn",
    "back\\slash",
    "\\#012",
    "-",
    "-u/-dash",
    "#hash",
    ";semi",
]
ODD_NAMES += ["*", "[a]", "it's", '"$(id)"', "caf\udce9", "café", " edge ", ".hidden", "..dots", "sub/SHA256SUMS"]
ODD_NAMES += ["long/" + "x" * 255, "ends\n/in\n"]


@pytest.fixture
def lab(tmp_path):
    lab = TransferLab(tmp_path)
    yield lab
    lab.close()


@pytest.mark.parametrize(
    "route, bundle",
    [(route, None) for route in ("here", "far", "from-jail")]
    + [(route, "1M") for route in ("here", "chatty", "jail")]
    + [("from-far", None), ("from-far", "1M")],
)
def test_every_odd_name_and_link_goes_there_and_back(lab, route, bundle):
    options = ["--bundle", bundle] if bundle else []
    lab.fill(ODD_NAMES)
    outside = lab.write("outside/keep", "mine")
    lab.write("from/nothing", b"")
    for name, target in {"out": outside.parent, "dangling": "nowhere", "relative": "plain", "loop": "loop"}.items():
        (lab.source / name).symlink_to(target)
    for name in ("hard", "sub/hard"):
        os.link(lab.source / "plain", lab.source / name)
    (lab.source / "empty").mkdir(mode=0o700)
    with (lab.source / "holes").open("wb") as holes:
        holes.truncate(4 << 20)
    expected = content(lab.source)
    os.mkfifo(lab.source / "fifo")

    purge = [] if route == "from-jail" else ["--purge"]
    report = lab.archive(*options, *purge, route=route)
    assert report["files"] == report["sent"] == len(ODD_NAMES) + 4 and "fifo" in report["notices"][0]
    if purge:
        assert report["purged"] == report["files"] and os.listdir(lab.source) == ["fifo"]
    assert outside.read_text() == "mine"
    assert route == "from-jail" or (lab.archive_dir / "holes").stat().st_blocks < 1000
    lab.check(expected)

    host = route.removeprefix("from-")
    assert lab.faults(host=host, status=0) == {}
    lab.stint("restore", *lab.on(host, "to"), "back")
    assert content(lab.folder / "back") == expected and not (lab.folder / "back/.stint").exists()
    assert [(lab.folder / top / "empty").stat().st_mode & 0o777 for top in ("to", "back")] == [0o700, 0o700]


@pytest.mark.parametrize("route", ["here", "far", "jail"])
def test_an_archive_is_added_to_and_never_overwritten(lab, route):
    lab.write("to/a", "first")
    lab.write("to/other", "other")
    lab.command("sh", "-c", "cd to && sha256sum a other >SHA256SUMS")
    lab.write("from/a", "second")
    lab.archive()
    expected = lab.fill()
    lab.source.chmod(0o700)
    lab.archive_dir.chmod(0o750)
    assert lab.archive(route=route)["replaced"] == 1 and lab.archive_dir.stat().st_mode & 0o777 == 0o750
    lab.check(expected | {"other": b"other"})
    replaced = lab.archive_dir / ".stint-replaced"
    assert content(replaced) == {"a": b"first", "a.1": b"second"}
    assert lab.command("sh", "-c", f"cd {replaced} && sha256sum --strict -c SHA256SUMS").stdout.count("OK") == 2


def test_concurrent_archives_merge_their_manifests(lab):
    for number in range(5):
        lab.write(f"from{number}/shared/{number}", str(number))
        lab.write(f"from{number}/same", "same")
    hosts = ["here", "far", "here", "far", "here"]
    ends = [[f"from{number}", *lab.on(host, "to")] for number, host in enumerate(hosts)]
    for process in [lab.spawn("stint", "archive", *words, "--purge") for words in ends]:
        lab.finish(process)
    lab.check({f"shared/{number}": str(number).encode() for number in range(5)} | {"same": b"same"})


def test_a_second_run_reads_nothing_unless_it_purges(lab):
    expected = lab.fill()
    lab.archive(route="far")
    lab.sshd.wrap("sha256sum", f'echo "$@" >>{lab.folder}/hashed; exec $real "$@"')
    assert lab.archive(route="far")["sent"] == 0 and "sub/c" not in (lab.folder / "hashed").read_text()
    assert lab.archive("--purge", route="far")["sent"] == 0 and "sub/c" in (lab.folder / "hashed").read_text()
    assert lab.archive("--purge", route="far")["files"] == 0
    lab.check(expected)
    (record,) = lab.archive_dir.glob(".stint/purged/*/*")
    first, *lines = record.read_text().splitlines()
    assert first == f"stint purge 1 {lab.source}" and sorted(line.split()[2] for line in lines) == sorted(expected)


def test_excluded_files_are_neither_sent_nor_purged(lab):
    expected = lab.fill()
    lab.fill(["x.tmp", "sub/y.tmp", "logs/z", "sub/deep/core"])
    lab.archive("--purge", "--exclude", "*.tmp", "--exclude", "logs", "--exclude", "sub/*/core")
    lab.check(expected)
    assert sorted(content(lab.source)) == ["logs/z", "sub/deep/core", "sub/y.tmp", "x.tmp"]


def test_a_dry_run_touches_nothing(lab):
    expected = lab.fill(["a", "b"])
    assert "send a\npurge a\n" in lab.stint("archive", "from", "to", "--dry-run", "--purge").stdout
    assert not lab.archive_dir.exists()
    lab.write("to/a", "old")
    plan = lab.archive("--dry-run", "--purge")
    assert (plan["send"], plan["compare"], plan["purge"]) == (["b"], ["a"], ["a", "b"])
    assert os.listdir(lab.archive_dir) == ["a"] and content(lab.source) == expected


def test_streams_share_the_bandwidth(lab):
    for number in range(4):
        lab.write(f"from/{number}", bytes(1 << 20))
    lab.after_rsync('echo "$@" >>calls')
    lab.archive("--bwlimit", "400M", "--streams", "2")
    assert re.findall(r"--bwlimit=(\d+)", (lab.folder / "calls").read_text()) == ["204800"] * 4


def test_progress_shows_bytes_rate_and_time_left(lab):
    lab.write("from/big", bytes(1 << 20))
    lab.after_rsync("until [ -e go ] || ! kill -0 $PPID; do sleep 0.1; done")
    process = lab.spawn("stint", "archive", "from", "to")
    wait_for(lambda: re.search(r"copying: .* of 1.0 MiB, .*B/s, .* left", process.output()))
    lab.write("go", "")
    lab.finish(process)


@pytest.mark.parametrize("host", ["here", "far", "jail"])
def test_verify_names_each_missing_changed_and_extra_file(lab, host):
    lab.fill()
    (lab.source / "link").symlink_to("a")
    lab.archive()
    flip(lab.archive_dir / "a")
    (lab.archive_dir / "sub/c").unlink()
    (lab.archive_dir / "link").unlink()
    (lab.archive_dir / "link").symlink_to("b")
    lab.write("to/sub/new", "")
    assert lab.faults(host=host) == {"changed": ["a", "link"], "missing": ["sub/c"], "extra": ["sub/new"]}
    assert lab.faults("sub", "b", "typo", host=host) == {"missing": ["sub/c", "typo"]}


def test_verify_sees_a_manifest_that_lost_lines_or_is_damaged(lab):
    lab.fill(["a", "b"])
    lab.archive()
    manifest = lab.archive_dir / "SHA256SUMS"
    first = manifest.read_text().splitlines(keepends=True)[0]
    manifest.write_text(first)
    assert lab.stint("verify", "to", status=1).stdout.startswith("extra b\n")
    for line in ("rubbish", first[:66] + "../from/a"):
        manifest.write_text(first + line)
        for argv in (["verify", "to"], ["restore", "to", "back"], ["archive", "from", "to", "--purge"]):
            assert "SHA256SUMS:2" in lab.stint(*argv, status=1).stderr
    manifest.unlink()
    assert len(content(lab.source)) == 2 and "has no SHA256SUMS" in lab.stint("verify", "to", status=1).stderr


def test_a_newer_format_is_refused_by_name(lab):
    lab.fill()
    lab.archive()
    lab.write("to/.stint/links-and-folders", "stint links-and-folders 2\n")
    assert "Use a newer stint" in lab.stint("verify", "to", status=1).stderr


def test_restore_keeps_what_it_displaces_and_gives_nothing_damaged(lab):
    expected = lab.fill()
    lab.archive()
    flip(lab.archive_dir / "b")
    lab.write("from/a", "newer")
    shutil.rmtree(lab.source / "sub")
    (lab.source / "b").unlink()
    assert lab.json("restore", "to", "from", "sub/deep")["files"] == 1
    assert "copy of b is missing or damaged" in lab.stint("restore", "to", "from", status=1).stderr
    del expected["b"]
    assert content(lab.source) == expected and (lab.source / ".stint-replaced/a").read_text() == "newer"
    assert "matches typo" in lab.stint("restore", "to", "from", "typo", status=2).stderr


def test_restore_follows_no_link(lab):
    lab.fill()
    lab.archive()
    lab.command("sh", "-c", "mkdir back outside; ln -s ../outside back/sub")
    lab.stint("restore", "to", "back", status=2)
    assert not os.listdir(lab.folder / "outside")


def test_bundles_have_the_stated_size_and_tar_reads_them(lab):
    for number in range(60):
        lab.write(f"from/{'deep/' * 30}{number}", os.urandom(4000))
    lab.write("from/large", os.urandom(40_000))
    expected = content(lab.source)
    lab.archive("--bundle", "64K", "--bwlimit", "1G")
    bundles = list(lab.archive_dir.glob("stint-bundles/*.tar"))
    assert len(bundles) > 3 and all(bundle.stat().st_size <= 64 << 10 for bundle in bundles)
    plain = lab.write("plain/large", (lab.archive_dir / "large").read_bytes()).parent
    for bundle in bundles:
        lab.command("tar", "-C", plain, "-xf", bundle)
    assert content(plain) == expected
    assert lab.archive("--purge")["sent"] == 0
    lab.check(expected)


def test_the_newest_version_of_a_bundled_file_counts(lab):
    expected = lab.fill()
    for text, options in (
        ("1", ["--bundle=1M"]),
        ("2", ["--bundle=1M"]),
        ("1", ["--bundle=1M"]),
        ("2", ["--bundle=1M"]),
    ):
        lab.write("from/a", text)
        lab.archive(*options)
        lab.check(expected | {"a": text.encode()})
    for text, options in (("3", []), ("4", ["--bundle=1M"])):
        lab.write("from/a", text)
        assert lab.archive(*options)["sent"] == 1
        lab.check(expected | {"a": text.encode()})


@pytest.mark.parametrize("host", ["here", "far"])
def test_one_member_is_verified_or_restored_alone(lab, host):
    expected = lab.fill()
    lab.archive("--bundle", "1M")
    (bundle,) = lab.archive_dir.glob("stint-bundles/*.tar")
    flip(bundle, bundle.read_bytes().index(expected["b"]))
    assert lab.faults(host=host) == {"changed": ["b", f"stint-bundles/{bundle.name}"]}
    assert lab.faults("a", host=host, status=0) == {}
    lab.stint("restore", *lab.on(host, "to"), "back", "sub/c")
    lab.stint("restore", *lab.on(host, "to"), "back", "b", status=1)
    assert content(lab.folder / "back") == {"sub/c": expected["sub/c"]}
    assert lab.archive("--bundle", "1M", "--purge")["replaced"] == 1
    lab.check(expected)


def test_a_submitted_archive_goes_on_in_its_next_job_and_leaves_none(lab):
    expected = lab.fill()
    lab.after_rsync("echo $SLURM_JOB_PARTITION >>tries; if mkdir once; then exit 11; fi")
    job = lab.archive("--submit", "--partition", "dtn", "--time", "5", "--streams", "1", "--purge")
    ids = ",".join(job["slurm_ids"])

    def states():
        return lab.command("squeue", "-h", "-t", "all", "-j", ids, "-S", "i", "-o", "%T").stdout.split()

    wait_for(lambda: not {"PENDING", "RUNNING", "COMPLETING"} & set(states()))
    assert states() == ["FAILED", "COMPLETED", "CANCELLED"] and (lab.folder / "tries").read_text() == "dtn\ndtn\n"
    assert "purged 4" in (lab.folder / job["log"]).read_text()
    lab.check(expected)


def test_a_remote_folders_name_is_no_pattern(lab):
    expected = lab.fill()
    lab.stint("archive", "from", "m1")
    lab.write("m1/.stint/mine", "")
    before = sorted((lab.folder / "m1").rglob("*"))
    lab.sshd.config.write_text(lab.sshd.config.read_text() + "RemoteCommand tmux\n")
    lab.stint("archive", "from", *lab.on("far", "m[1]"))
    assert content(lab.folder / "m[1]") == expected and sorted((lab.folder / "m1").rglob("*")) == before
    lab.write("run[1]/only", "here")
    lab.write("run1/only", "beside")
    lab.stint("archive", *lab.on("far", "run[1]"), "to")
    assert (lab.folder / "to/only").read_text() == "here"


@pytest.mark.parametrize("route", ["here", "far"])
def test_a_file_gets_the_group_and_the_default_acl_that_rsync_would_give_it(lab, route):
    lab.fill(["plain", "shared/a", "shared/deep/b"])
    group = next((each for each in os.getgroups() if each != os.getegid()), 4321 if os.geteuid() == 0 else os.getegid())
    for folder in (lab.folder / "to/shared", lab.folder / "by-rsync/shared"):
        folder.mkdir(parents=True)
        os.chown(folder, -1, group)
        folder.chmod(0o2770)
        lab.command("setfacl", "--default", "--modify", "user:nobody:r", folder)
    lab.command("rsync", "-rlpt", "--no-implied-dirs", "-R", "from/./plain", "from/./shared/a", "by-rsync/")
    for program in ("getfacl", "setfacl") if route == "far" else ():
        (lab.sshd.folder / "bin" / program).symlink_to(shutil.which(program))
    lab.archive(route=route)
    ours, theirs = (lab.command("env", "-C", top, "getfacl", "plain", "shared/a").stdout for top in ("to", "by-rsync"))
    assert ours == theirs and "user:nobody:r" in ours
    assert (lab.folder / "to/shared/deep/b").stat().st_gid == group
