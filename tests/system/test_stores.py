"""Archives behind put and get commands: rclone with an S3 server, and a folder for commands that misbehave."""

import json
import os
import socket
import subprocess

import pytest
from lab import REPOSITORY, wait_for
from wall import tree

RCLONE = ["--put", 'rclone copyto "$1" "s3:tape/$2"', "--get", 'rclone copyto "s3:tape/$1" "$2"']
PUT = 'mkdir -p "$(dirname "$STORE/$2")"; cp "$1" "$STORE/$2"'
GET = 'echo "$1" >>"$STORE.asked"; cp "$STORE/$1" "$2"'


@pytest.fixture
def s3(lab):
    lab.env["PATH"] = f"{REPOSITORY}/build/rclone/bin:{lab.env['PATH']}"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (lab.folder / "objects/tape").mkdir(parents=True)
    lab.spawn("rclone", "serve", "s3", "objects", "--addr", f"127.0.0.1:{port}", "--auth-key", "test,test")
    settings = {"TYPE": "s3", "PROVIDER": "Rclone", "ENDPOINT": f"http://127.0.0.1:{port}"}
    settings |= {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}
    lab.env |= {f"RCLONE_CONFIG_S3_{key}": value for key, value in settings.items()}
    lab.env |= {"RCLONE_CONFIG": "/dev/null", "NO_PROXY": "127.0.0.1", "RCLONE_LOW_LEVEL_RETRIES": "1"}
    lab.env.pop("AWS_CA_BUNDLE", None)
    wait_for(lambda: lab.command("rclone", "lsd", "s3:", status=None).returncode == 0, 60)


@pytest.fixture
def source(lab):
    lab.env["STORE"] = str(lab.folder / "store")
    for number in range(6):
        lab.write(f"out/{number % 2}/it's {number}.nc", os.urandom(10_000).hex())
    return tree(lab.folder / "out")


def test_an_archive_in_s3_goes_on_after_a_kill_and_shows_a_flipped_bit(lab, s3, source):
    command = ["stint", "archive", "out", "exp", "--purge", "--bundle", "50K", "--streams", "1", "--json"]
    third = f"if [[ $2 == *.tar ]] && ! mkdir 1 && ! mkdir 2; then kill -9 $PPID; exit; fi; {RCLONE[1]}"
    lab.command(*command, "--put", third, *RCLONE[2:], status=-9)
    assert tree(lab.folder / "out") == source
    report = json.loads(lab.command(*command, *RCLONE).stdout)
    assert (report["sent"], report["purged"]) == (2, 6)

    lab.env["XDG_STATE_HOME"] = str(lab.folder / "another-machine")
    lab.stint("verify", "exp", *RCLONE[2:])
    lab.stint("restore", "exp", "back", *RCLONE[2:])
    assert tree(lab.folder / "back") == source
    lab.command("rclone", "copy", "s3:tape/exp", "plain")
    subprocess.run(["sha256sum", "--quiet", "--strict", "-c", "SHA256SUMS"], cwd=lab.folder / "plain", check=True)

    bundle = next(lab.folder.glob("plain/stint-bundles/*.tar"))
    content = bytearray(bundle.read_bytes())
    content[1000] ^= 1
    bundle.write_bytes(content)
    lab.command("rclone", "copyto", "--ignore-times", bundle, f"s3:tape/exp/stint-bundles/{bundle.name}")
    changed = json.loads(lab.stint("verify", "exp", *RCLONE[2:], "--json", status=1).stdout)["changed"]
    assert len(changed) == 2 and changed[0].endswith(".nc") and changed[1].endswith(bundle.name)
    assert changed[0] in lab.stint("restore", "exp", "again", *RCLONE[2:], status=1).stderr


def test_a_campaign_archives_to_s3_and_gets_its_files_back(lab, s3):
    via = json.dumps({"PUT": RCLONE[1], "GET": RCLONE[3]})
    lab.workflow(
        "EXPERIMENT: {NUMCHUNKS: 2}\nJOBS:\n"
        "  SIM: {RUNNING: chunk, SCRIPT: mkdir -p out; echo %CHUNK% >out/%CHUNK%, SEAL: {OUTPUTS: out/%CHUNK%}}\n"
        "  STORE:\n    RUNNING: chunk\n    DEPENDENCIES: SIM\n"
        f"    ARCHIVE: {{FROM: out, TO: exp/t, SEALED: SIM, PURGE: true, VIA: {via}}}\n"
    )
    lab.run()
    assert not list(lab.work.glob("out/*"))
    assert "checked 2 files" in lab.stint("verify", "run").stdout
    lab.stint("restore", "run", "*_SIM")
    assert [(lab.work / f"out/{chunk}").read_text() for chunk in (1, 2)] == ["1\n", "2\n"]
    lab.stint("purge", "run")
    assert not list(lab.work.glob("out/*"))


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--put", "true", "--get", GET], "does not have"),
        (["--put", f'{PUT}; echo >>"$STORE/$2"', "--get", GET], "gives other bytes"),
        (["--put", "echo no tape >&2; false", "--get", "exit 0"], "no tape"),
        (["--put", "sleep 600", "--get", GET, "--timeout", "0:01"], "has not ended within"),
        (["--put", PUT, "--get", "false", "--sha256", 'sha256sum "$STORE/$1"'], "GET command exited"),
    ],
)
def test_nothing_is_purged_on_the_word_of_a_command(lab, source, options, says):
    assert says in lab.stint("archive", "out", "exp", "--purge", *options, status=1).stderr
    assert tree(lab.folder / "out") == source


def test_a_stores_own_hash_saves_the_reading_and_a_restore_asks_once(lab, source):
    options = ["--put", PUT, "--get", GET, "--sha256", 'sha256sum "$STORE/$1"']
    lab.stint("archive", "out", "exp", "--purge", "--bundle", "50K", *options)
    asked = lab.folder / "store.asked"
    assert ".tar" not in asked.read_text()
    lab.stint("restore", "exp", "out", "--get", GET)
    assert tree(lab.folder / "out") == source
    bundles = [name for name in asked.read_text().split() if name.endswith(".tar")]
    assert len(bundles) == len(set(bundles)) == 3


def test_a_get_that_fails_now_and_then_costs_the_store_no_list(lab, source):
    lab.stint("archive", "out", "exp", "--purge", "--put", PUT, "--get", GET)
    lab.write("out/later.nc", "later")
    lab.env["XDG_STATE_HOME"] = str(lab.folder / "another-machine")
    moody = f"if [[ $1 == *SHA256SUMS ]] && {{ mkdir 1 || mkdir 2; }}; then exit 1; fi; {GET}"
    lab.stint("archive", "out", "exp", "--put", PUT, "--get", moody)
    lab.env["XDG_STATE_HOME"] = str(lab.folder / "a-third-machine")
    lab.stint("restore", "exp", "back", "--get", GET)
    assert tree(lab.folder / "back") == source | {"later.nc": b"later"}


def test_a_bundled_archive_has_no_empty_folders_and_keeps_a_private_one_private(lab, source):
    (lab.folder / "out/1").chmod(0o700)
    lab.stint("archive", "out", "tape", "--bundle", "1M")
    assert sorted(path.name for path in lab.folder.glob("tape/[!.]*")) == ["1", "SHA256SUMS", "stint-bundles"]
    lab.stint("verify", "tape")
    lab.stint("restore", "tape", "back")
    assert tree(lab.folder / "back") == source and (lab.folder / "back/1").stat().st_mode & 0o777 == 0o700
