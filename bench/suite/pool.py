"""Many short tasks on this machine's cores: from the first command until it returns."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import campaigns
from harness import Bench, empty_queue, medians, memory_of, output_of

CORES = len(os.sched_getaffinity(0))
FEW, MANY = 10_000, 100_000
PARSL = """
import parsl
from parsl.executors import HighThroughputExecutor

@parsl.bash_app
def task(number):
    return f"echo {{number}} >out/{{number}}"

executor = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node={cores})
with parsl.load(parsl.Config(executors=[executor], initialize_logging=False)):
    for future in [task(number) for number in range(1, {count} + 1)]:
        future.result()
"""


def write_pool(folder: Path, count: int, before: str = "") -> None:
    task = {"RUNNING": "chunk", "WALLCLOCK": "00:01", "WORKDIR": str(folder), "SEAL": {"OUTPUTS": "out/%CHUNK%"}}
    campaigns.write(folder, 1, count, {"TASK": task | {"SCRIPT": before + "echo %CHUNK% >out/%CHUNK%"}}, TOTALJOBS=2)
    pool = {"TYPE": "pool", "JOBS_IN_WRAPPER": "TASK", "MAX_PROCESSORS": CORES, "WALLCLOCK": "01:00"}
    file = folder / "workflow.yml"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"WRAPPERS": {"FARM": pool}}))


def with_stint(folder: Path, count: int) -> None:
    write_pool(folder, count)
    output_of(*campaigns.RUN, cwd=folder)


def with_xargs(folder: Path, count: int) -> None:
    (folder / "task").write_text("echo $1 >out/$1\n")
    output_of("bash", "-c", f"seq {count} | xargs -P {CORES} -n 1 bash task", cwd=folder)


def with_parallel(folder: Path, count: int) -> None:
    output_of("bash", "-c", f"seq {count} | parallel -j {CORES} --joblog log 'echo {{}} >out/{{}}'", cwd=folder)


def with_parsl(folder: Path, count: int) -> None:
    (folder / "tasks.py").write_text(PARSL.format(cores=CORES, count=count))
    programs = Path(__file__).resolve().parents[2] / "build/parsl/bin"
    output_of(
        programs / "python", "tasks.py", cwd=folder, env=os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    )


def timed(bench: Bench, engine: Callable[[Path, int], None], count: int) -> float:
    folder = bench.folder()
    (folder / "out").mkdir()
    began = time.time()
    engine(folder, count)
    seconds = time.time() - began
    empty_queue()
    if len(os.listdir(folder / "out")) != count:
        raise RuntimeError(f"{engine.__name__} has not run all {count} tasks")
    return seconds


def shared_memory_of(folder: Path) -> int:
    """Of the pool's processes, with the pages that they share counted once."""
    total = 0
    found = subprocess.run(["pgrep", "-f", f"^{folder}/run/bin/stint-runner"], capture_output=True, text=True).stdout
    for process in found.split():
        try:
            lines = Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()
        except OSError:
            continue
        total += sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))
    return total


def measure(bench: Bench) -> None:
    ours, xargs = medians([timed(bench, each, FEW) for each in (with_stint, with_xargs)] for _ in range(3))
    bench.report(f"{FEW:,} trivial sealed tasks in a pool", "s", ours, f"xargs -P {CORES}", xargs, 3)
    bench.report("The same", "s", ours, "GNU parallel", timed(bench, with_parallel, FEW), 1)
    bench.report("The same", "s", ours, "Parsl", timed(bench, with_parsl, FEW), 1)
    measure_busy(bench)
    measure_many(bench, ours)


def measure_many(bench: Bench, seconds_of_few: float) -> None:
    folder = bench.folder()
    (folder / "out").mkdir()
    write_pool(folder, MANY)
    began, peak = time.time(), 0
    command = ["/usr/bin/time", "--format=%M", "--output=peak", *campaigns.RUN]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as timer:
        while timer.poll() is None:
            with contextlib.suppress(OSError, StopIteration):  # The daemon may have just ended.
                for daemon in Path(f"/proc/{timer.pid}/task/{timer.pid}/children").read_text().split():
                    peak = max(peak, memory_of(int(daemon), "VmHWM") + shared_memory_of(folder))
            with contextlib.suppress(subprocess.TimeoutExpired):
                timer.wait(2)
    seconds, status = time.time() - began, timer.returncode
    # The daemon's last check comes after the pool has ended, and may fall between two looks.
    peak = max(peak, int((folder / "peak").read_text().split()[-1]) * 1024)
    if status != 0 or len(os.listdir(folder / "out")) != MANY:
        raise RuntimeError("the pool has not run all of its tasks")
    bench.report(f"{MANY:,} such tasks", "s", seconds, f"{FEW:,}", seconds_of_few, 11)
    bench.report("Their memory, daemon and pool together", "MB", peak, "limit", 100e6, 1)
    copy = Path(os.environ["XDG_STATE_HOME"], "stint/records").glob("*" + (folder / "run/id").read_text().strip() + "*")
    inodes = sum(1 for top in (folder / "run", *copy) for _ in top.rglob("*"))
    bench.report("Their inodes", "files", inodes, "0.02 a task", 0.02 * MANY, 1)
    shutil.rmtree(folder)


def measure_busy(bench: Bench) -> None:
    """The time in the scripts, by their own clocks, against that from the first start to the last end."""
    folder, count = bench.folder(), 150 * CORES
    (folder / "out").mkdir()
    write_pool(folder, count, "began=$EPOCHREALTIME; sleep 0.1; echo $began $EPOCHREALTIME >out/%CHUNK%.times\n")
    output_of(*campaigns.RUN, cwd=folder)
    spans = [[float(word) for word in file.read_text().split()] for file in folder.glob("out/*.times")]
    whole = CORES * (max(end for _, end in spans) - min(start for start, _ in spans))
    bench.report(
        "Cores busy with tasks of 100 ms", "s", sum(end - start for start, end in spans), "all", whole, least=0.95
    )
