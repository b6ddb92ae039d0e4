"""Running and timing commands, and the table of results."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

UNITS = {"s": 1, "ms": 1e3, "µs": 1e6, "files": 1, "MB": 1e-6, "MB/s": 1e-6, "bytes": 1}


class Cost(NamedTuple):
    seconds: float
    peak_bytes: float


@dataclass
class Bench:
    root: Path
    has_missed: bool = False

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.root))

    def report(
        self, what: str, unit: str, ours: float, against: str, theirs: float, most: float = 0, least: float = 0
    ) -> None:
        """Prints a row. `most` or `least` limits the ratio of ours to theirs."""

        def shown(value: float) -> str:
            scaled = value * UNITS[unit]
            return f"{scaled:,.0f} {unit}" if scaled >= 100 else f"{scaled:.3g} {unit}"

        ratio = ours / theirs
        limit = f"at most {most:g}" if most else f"at least {least:g}" if least else ""
        if ratio < least or 0 < most < ratio:
            self.has_missed = True
            limit += ", **missed**"
        print(f"| {what} | {shown(ours)} | {against}: {shown(theirs)} | {ratio:.3g} | {limit} |", flush=True)


def medians(rounds: Iterable[Sequence[float]]) -> list[float]:
    return [median(column) for column in zip(*rounds, strict=True)]


def output_of(*argv: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    result = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"{argv} failed:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
    return result.stdout


def seconds_of(*argv: str | Path, cwd: Path | None = None) -> float:
    began = time.time()
    output_of(*argv, cwd=cwd)
    return time.time() - began


def cost_of(*argv: str | Path, cwd: Path, env: dict[str, str] | None = None) -> Cost:
    began = time.time()
    output_of("/usr/bin/time", "--format=%M", "--output=peak", *argv, cwd=cwd, env=env)
    return Cost(time.time() - began, int((cwd / "peak").read_text()) * 1024)


def memory_of(process: int, field: str) -> int:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def own_cpu_seconds(process: int) -> float:
    """Of all its threads, also those that have ended. The clock is the one that clock_getcpuclockid gives."""
    return time.clock_gettime(~process << 3 | 2)


def wait_for(condition: Callable[[], object], seconds: float = 600) -> None:
    deadline = time.time() + seconds
    while not condition():
        if time.time() > deadline:
            raise TimeoutError
        time.sleep(0.1)


def empty_queue() -> None:
    output_of("scancel", "--me")
    wait_for(lambda: not output_of("squeue", "--noheader"))


def with_sbatch(folder: Path, body: str) -> dict[str, str]:
    """An environment in which this script takes each real submission. In it, $real is sbatch."""
    script = folder / "bin/sbatch"
    script.parent.mkdir(exist_ok=True)
    script.write_text(
        f'#!/bin/bash\nreal={shutil.which("sbatch")}\n[[ $1 == --parsable ]] || exec $real "$@"\n{body}\n'
    )
    script.chmod(0o755)
    return os.environ | {"PATH": f"{script.parent}:{os.environ['PATH']}"}
