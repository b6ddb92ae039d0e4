"""Each way to install stint, as docs/install.md tells it, outside the checkout and as an ordinary user."""

import json
import os
import re
import shutil
import textwrap
from pathlib import Path

import pytest
from lab import REPOSITORY
from manual import blocks_of, follow
from slurm import AS_ORDINARY_USER

HOUR = 3600
HELLO = """
    eval "$(stint sandbox up)"
    stint run "$(dirname "$(command -v stint)")/../share/stint/workflows/hello"
    stint sandbox down
"""
# No daemon runs and nothing is installed while the second member's first chunk goes through.
UNINSTALLED = """
    eval "$(stint sandbox up)"
    scontrol update partition=compute state=down
    stint run ~/opt/stint/share/stint/workflows/hello --run-dir left --once
    mv ~/opt/stint ~/opt/moved
    scontrol update partition=compute state=up
    timeout 180 sh -c 'until grep -qs entry.:.seale[d] left/jobs/*/blue_1_COUNT/*.entry; do sleep 0.2; done'
    ~/opt/moved/bin/stint run left
"""


def steps(heading):
    return blocks_of("docs/install.md", heading)


def campaign(commands):
    return [(textwrap.dedent(commands), "hello: completed (6 completed)")]


@pytest.fixture
def home(lab, public_folder):
    yield public_folder
    lab.command(*AS_ORDINARY_USER, "sh", "-c", "for s in opt/*/bin/stint; do $s sandbox down; done", status=None)


def check_contents(lab, prefix):
    for name in ("bin/stint-runner", "lib/libstint-loopback.so", "share/doc/stint/docs/tutorial.md"):
        assert (prefix / name).exists()
    assert (prefix / "share/bash-completion/completions/stint").exists() and any(prefix.glob("share/zsh/*/_stint"))
    schema = json.loads(lab.command(prefix / "bin/stint", "schema").stdout)
    assert json.loads((prefix / "share/stint/schema.json").read_text()) == schema
    lab.command(prefix / "bin/stint", "check", prefix / "share/stint/workflows/hello")


def test_cmake_installs_a_whole_stint_whose_man_page_has_every_option(lab):
    prefix = lab.folder / "a prefix"
    lab.command("cmake", "--install", Path(shutil.which("stint")).parents[1], "--prefix", prefix)
    check_contents(lab, prefix)
    page = lab.command("groff", "-ww", "-man", "-Tascii", "-P-cbou", prefix / "share/man/man1/stint.1")
    assert page.stderr == ""
    sections = dict(re.findall(r"^   stint ([a-z]+(?: [a-z]+)?)\b(.*?)(?=^   stint |\Z)", page.stdout, re.M | re.S))
    commands = re.findall(r"^  ([a-z]+) ", lab.stint("--help").stdout.split("Subcommands:")[1], re.M)
    assert set(commands) < set(sections)
    for command in ("run", "archive", "sandbox up"):
        options = re.findall(r"^  (--[a-z-]+)", lab.stint(*command.split(), "--help").stdout, re.M)
        assert options and all(option in sections[command] for option in options)


def libssh_of(lab, prefix):
    """The file that a login loads."""
    config = lab.write("login/ssh_config", "ProxyCommand false\n")
    platform = f"{{TYPE: ps, HOST: far, USER: me, PROJECT: p, SCRATCH_DIR: /scratch, SSH_CONFIG: {config}}}"
    lab.write("login/workflow.yml", f"PLATFORMS: {{p: {platform}}}\nJOBS: {{A: {{PLATFORM: p, SCRIPT: 'true'}}}}")
    run = (prefix / "bin/stint", "run", "login/workflow.yml", "--run-dir", "login/run")
    said = lab.command("env", "LD_DEBUG=files", *run, status=None).stderr
    return Path(re.search(r"calling init: (\S*/libssh\S*)", said)[1]).resolve()


@pytest.mark.large
def test_the_tarball_runs_campaigns_that_outlive_it(lab, request):
    tarball = lab.command(REPOSITORY / "scripts/release", seconds=HOUR).stdout.strip()
    home = request.getfixturevalue("home")
    shutil.copy(tarball, home)
    unpack, module = steps("From the tarball")
    follow(lab, [unpack, *campaign(HELLO)], AS_ORDINARY_USER)

    prefix = home / "opt/stint"
    check_contents(lab, prefix)
    for library in ("libssh", "openssl", "krb5", "fmt"):
        assert any((prefix / "share/doc/stint/licences" / library).iterdir())
    loaded = re.findall(r"=> (\S+)", lab.command("ldd", prefix / "bin/stint").stdout)
    assert not any(path.startswith(str(REPOSITORY)) for path in loaded)
    assert libssh_of(lab, prefix).parent == prefix / "lib/stint"

    modules = ("source /usr/share/lmod/lmod/init/bash\n", "")
    man = ("man -w stint\n", f"{prefix}/share/man/man1/stint.1")
    follow(lab, [modules, module, man, *campaign(UNINSTALLED)], AS_ORDINARY_USER)


@pytest.mark.large
def test_a_clone_builds_without_mpi_and_installs_and_makes_a_deb(lab, home):
    lab.command("git", "clone", "--bare", "--no-local", REPOSITORY, "stint.git")
    if os.geteuid() == 0:
        lab.command("chown", "-R", "nobody", "stint.git")
    clone = (f"git clone file://{home}/stint.git\ncd stint\n", "")
    unpack = ("dpkg-deb --extract build/stint_*.deb ~/deb\ndpkg-deb --field build/stint_*.deb Depends\n", "libssh")
    leave = ("cp build/engine/CMakeCache.txt ~\ncd\nrm -rf stint\n", "")
    blocks = [clone, *steps("From source"), *steps("As a .deb"), unpack, leave, *campaign(HELLO)]
    said = follow(lab, blocks, AS_ORDINARY_USER, seconds=HOUR)
    assert not re.search("^(MPI|NETCDF)_", (home / "CMakeCache.txt").read_text(), re.M) and "libopenmpi" not in said
    check_contents(lab, home / "opt/stint")
    check_contents(lab, home / "deb/usr")
