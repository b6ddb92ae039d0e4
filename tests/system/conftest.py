import os
import shutil
import tempfile
from pathlib import Path

import pytest
from chain import Chain
from lab import Lab
from login_node import Remote
from slurm import Slurm
from wall import Wall

SLOWEST = ("slurm_is_asked", "real_models", "remote", "timeouts", "slurm_trouble", "nodes")


def pytest_addoption(parser):
    parser.addoption("--bin", required=True, help="the folder that holds stint, stint-runner and ebm")


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: needs the machine to itself")
    config.addinivalue_line(
        "markers", "large: builds stint again or needs OpenFOAM or Firefox, so only scripts/test --all runs it"
    )
    config.addinivalue_line("markers", "new_slurm: needs more than Debian 12's Slurm, so scripts/test-sites runs it")
    config.addinivalue_line("markers", "mpi: starts MPI ranks with srun, which needs Slurm's PMIx plug-in")
    config.addinivalue_line("markers", "guest: needs the NFS or the cgroups of scripts/on-nfs")
    if hasattr(config, "workerinput"):
        return
    # On a busy machine, any call to Slurm may seem to be under a rate limit.
    os.environ["STINT_SLURM_PATIENCE"] = "60"
    # The workers inherit all of this, so one Slurm serves them.
    os.environ["PATH"] = f"{Path(config.getoption('bin')).resolve()}:{os.environ['PATH']}:/usr/sbin:/sbin"
    reports = Path(tempfile.mkdtemp(prefix="stint-sanitizers-"))
    # Reports go to files, since nobody reads the output of a runner. A sandbox may preload its resolver.
    os.environ["ASAN_OPTIONS"] = f"log_path={reports}/report:verify_asan_link_order=0"
    os.environ["UBSAN_OPTIONS"] = f"log_path={reports}/report:print_stacktrace=1"
    config.sanitizer_reports = reports
    config.slurm = Slurm()
    os.environ.update(config.slurm.env)


def pytest_sessionfinish(session):
    config = session.config
    if hasattr(config, "workerinput"):
        return
    config.slurm.down()
    for report in config.sanitizer_reports.iterdir():
        text = report.read_text()
        report.unlink()
        if "SUMMARY" in text or "runtime error" in text:
            print(text)
            session.exitstatus = 1
    config.sanitizer_reports.rmdir()


def pytest_collection_modifyitems(items):
    # Those that wait longest start first.
    items.sort(key=lambda item: not any(word in item.nodeid for word in SLOWEST))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    item.has_failed = getattr(item, "has_failed", False) or report.failed
    # With a runner in each run directory, the tests' folders would add up to 50 GB.
    if report.when == "teardown" and not item.has_failed and hasattr(item, "folder"):
        shutil.rmtree(item.folder, ignore_errors=True)
        item.folder.mkdir(exist_ok=True)  # Or a later test gets this name, which an NFS client may remember.


@pytest.fixture
def lab(tmp_path, request):
    request.node.folder = tmp_path
    lab = Lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture
def public_folder(lab):
    """Moves the lab to where any user may enter, as a home with no stint and no Slurm."""
    folder = lab.folder = Path(tempfile.mkdtemp(prefix="stint-", dir="/tmp"))
    folder.chmod(0o777)
    del lab.env["SLURM_CONF"], lab.env["XDG_STATE_HOME"]
    lab.env |= {"PATH": f"{folder}/bin:/usr/bin:/bin", "STINT_SANDBOX_DIR": f"{folder}/slurm", "HOME": str(folder)}
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def chain(lab):
    return Chain(lab)


@pytest.fixture
def wall(lab):
    return Wall(lab)


@pytest.fixture
def remote(lab):
    remote = Remote(lab)
    yield remote
    lab.close()
    remote.close()


@pytest.fixture
def own_slurm(lab):
    """Starts a Slurm that the test may break, and points the lab at it."""
    started = []

    def start(*settings):
        started.append(Slurm(*settings))
        lab.env.update(started[-1].env)
        return started[-1]

    yield start
    lab.close()
    for slurm in started:
        slurm.down()


@pytest.fixture
def far(remote):
    return remote.node("far")
