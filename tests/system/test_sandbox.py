"""The private Slurm, and the demo that uses it."""

import re
import shutil
from pathlib import Path

import pytest
from lab import REPOSITORY
from slurm import AS_ORDINARY_USER, in_namespace

TWO_NODES = """
eval "$(stint sandbox up)"
trap 'stint sandbox down' EXIT
stint sandbox status
if sshare 2>&1 | grep getaddrinfo; then exit 1; fi
ebm init --start 20000101 --member m --out a.nc
ebm remap --atmosphere a.nc --out o.nc --out-sst s.nc --out-flux f.nc
sbatch --wait -N2 -o log --wrap 'setsid sleep 600 &
  OMP_NUM_THREADS=1 srun --mpi=pmix ebm atmosphere --restart a.nc --coupler s.nc \
    --until 20000201 --out b.nc --history h.nc'
ss -Hltnp | grep -E "pid=($(cut -d' ' -f1 "$STINT_SANDBOX_DIR"/run/*.process | paste -sd'|'))," >listening
"""


def processes_of(folder):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [environment] if f"STINT_SANDBOX_PROCESS={folder}".encode() in environment.read_bytes() else []
        except OSError:
            continue
    return found


@pytest.fixture
def open_folder(public_folder):
    """With a copy of the programs."""
    build = Path(shutil.which("stint")).parents[1]
    shutil.copytree(build / "lib", public_folder / "lib")
    (public_folder / "bin").mkdir()
    for name in ("stint", "ebm"):
        shutil.copy(build / "bin" / name, public_folder / "bin")
    return public_folder


def named(host):
    return [*in_namespace("--uts"), "sh", "-c", f'hostname {host} && exec "$@"', "sh"]


OFFLINE = [*in_namespace("--net"), "sh", "-c", '/bin/ip link set lo up && exec "$@"', "sh"]


@pytest.mark.parametrize(
    "setting",
    # 2130706689 is the number of 127.0.1.1, which Debian gives a laptop's own name.
    [AS_ORDINARY_USER, named("2130706689"), OFFLINE + named("nameless.invalid")],
    ids=["ordinary user", "name is not 127.0.0.1", "offline and nameless"],
)
@pytest.mark.mpi
def test_mpi_crosses_two_nodes_on_loopback_and_nothing_is_left(lab, open_folder, setting):
    lab.command(*setting, "bash", "-ec", TWO_NODES)
    assert "200001 mean tas" in (open_folder / "log").read_text()
    addresses = re.findall(r"(\S+):\d+ +\S+:\*", (open_folder / "listening").read_text())
    assert addresses == ["127.0.0.1"] * 6
    assert not processes_of(open_folder / "slurm")
    lab.command(*setting, "stint", "sandbox", "status", status=1)


def test_a_folder_that_holds_other_files_is_left_alone(lab, open_folder):
    precious = lab.write("slurm/log/precious", "x")
    assert "is no sandbox" in lab.stint("sandbox", "up", status=2).stderr and precious.exists()


@pytest.mark.alone
def test_the_demo(lab):
    output = lab.command(REPOSITORY / "scripts/demo", "--bin", Path(shutil.which("stint")).parent, "--in", "demo")
    assert "19601101_fc1_2_ATM attempt 1 ended" in output.stderr and "bit for bit" in output.stdout
    assert "DUE TO TIME LIMIT" in "".join(log.read_text() for log in lab.folder.glob("demo/*/slots/*/*.log"))
    assert len(list(lab.folder.glob("demo/campaign/archive/*/*/cmip/*.nc"))) == 2 * 2 * 3 * 3
    left = [path for path in (lab.folder / "demo/campaign/work").rglob("*") if path.is_file()]
    assert len(left) == 2 * 2 * 4 and all(path.name.endswith(("_19611101.nc", "_19661101.nc")) for path in left)
    assert not processes_of(re.search(r"Slurm is up in (\S+),", output.stderr)[1])
