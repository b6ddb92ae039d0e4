"""The parts of bench/performance, which gives them their PATH and network."""

import os
import sys
import tempfile
from pathlib import Path

import daemon
import flow
import pool
import runner
import start
import tracking
import verify
from harness import Bench, output_of

PARTS = {
    "start": start.ensemble,
    "shapes": start.shapes,
    "flow": flow.measure,
    "pool": pool.measure,
    "runner": runner.measure,
    "tracking": tracking.measure,
    "verify": verify.measure,
    "daemon": daemon.measure,
    "soak": daemon.soak,
}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(PARTS):
        sys.exit(f"There is no part {unknown.pop()}. The parts are: {' '.join(PARTS)}")
    with tempfile.TemporaryDirectory(prefix="stint-bench-") as folder:
        bench = Bench(Path(folder))
        sandbox = f"{folder}/slurm"
        output_of("stint", "sandbox", "up", "--dir", sandbox)
        os.environ.update(
            SLURM_CONF=f"{sandbox}/slurm.conf", PATH=f"{sandbox}/bin:{os.environ['PATH']}", XDG_STATE_HOME=folder
        )
        try:
            print("| What | stint | Against | Ratio | Limit |\n|---|---|---|---|---|")
            for name in names or PARTS:
                PARTS[name](bench)
        finally:
            output_of("stint", "sandbox", "down", "--dir", sandbox)
    return 1 if bench.has_missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
