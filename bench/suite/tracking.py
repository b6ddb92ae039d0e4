"""What it costs to see a job's writes. A job's script runs the same work with the library and without, in turns."""

import os
import shutil
from pathlib import Path
from statistics import median

import campaigns
from campaigns import Keys
from harness import Bench, output_of

SOURCES = Path(__file__).parent
MODELS = SOURCES.parents[1] / "workflows/models"
CALLS = 5000


def in_job(folder: Path, work: str, rounds: int, keys: Keys | None = None) -> tuple[list[list[float]], ...]:
    """The numbers that `work` prints in each round, with the library and without. It starts in a new folder."""
    script = f"""
        work() {{ {work}
        }}
        export -f work
        library=$LD_PRELOAD
        for round in $(seq {rounds}); do
          for way in $((round % 2)) $((1 - round % 2)); do
            mkdir $round.$way
            (cd $round.$way; [ $way = 1 ] || library=; LD_PRELOAD=$library bash -ec work) >>{folder}/way.$way
          done
        done
        ls ../tracking/*SIM.*/*.log >{folder}/logs
        touch done
    """
    job = {"SCRIPT": script, "SEAL": {"OUTPUTS": "done"}} | (keys or {})
    output_of(*campaigns.RUN, cwd=campaigns.write(folder, 1, 1, {"SIM": job}))
    ways = ((folder / f"way.{way}").read_text().splitlines() for way in (1, 0))
    return tuple([list(map(float, line.split())) for line in lines] for lines in ways)


def model(bench: Bench, name: str, before: str, command: str) -> None:
    work = f"""
        {{ {before}; }} >before.log
        began=$EPOCHREALTIME
        {{ {command}; }} >model.log
        echo $began $EPOCHREALTIME
    """
    ways = in_job(bench.folder(), work, 15, {"PROCESSORS": 2})
    tracked, plain = ([ended - began for began, ended in rounds] for rounds in ways)
    # The machine's speed drifts, so each run is held against its neighbour.
    ratio = median(ours / theirs for ours, theirs in zip(tracked, plain, strict=True))
    bench.report(f"{name} on 2 ranks", "s", ratio * median(plain), "without the library", median(plain), 1.01)


def calls(bench: Bench) -> None:
    program = bench.root / "file_calls"
    output_of("gcc", "-O2", "-o", program, SOURCES / "file_calls.c")

    def added(older_files: int) -> list[float]:
        folder = bench.folder()
        (folder / "run/work/full").mkdir(parents=True)
        for number in range(older_files):
            os.mknod(folder / f"run/work/full/older.{number}")
        ways = in_job(folder, f'{program} {CALLS} "../full/${{PWD##*/}}"', 9)
        shutil.rmtree(folder)
        columns = zip(*(zip(*rounds, strict=True) for rounds in ways), strict=True)
        return [
            median(ours - theirs for ours, theirs in zip(tracked, plain, strict=True)) for tracked, plain in columns
        ]

    new, again, passing = added(0)
    bench.report("Added to the open of a new file", "µs", new, "allowed", 10e-6, 1)
    bench.report("Added to a further open for writing", "µs", again, "allowed", 10e-6, 1)
    bench.report("Added to a write and a read", "µs", max(passing, 0), "one open's allowance", 10e-6, 0.01)
    bench.report("The open of a new file beside 100,000 others", "µs", added(100_000)[0], "allowed", 10e-6, 1)


def logs(bench: Bench) -> None:
    folder = bench.folder()
    in_job(folder, "srun sh -c 'echo >$SLURM_PROCID'", 1, {"PROCESSORS": 8})
    bench.report("Logs of 8 ranks", "files", len((folder / "logs").read_text().split()), "host names", 1, 1)


def measure(bench: Bench) -> None:
    calls(bench)
    logs(bench)
    variables = "-var seed 1 -var chunk 1 -var from none -var to ."
    longer = f"sed 's/^run .*/run 1500/' {MODELS}/lammps/melt.in >melt.in"
    model(bench, "LAMMPS", longer, f"srun lmp -in melt.in -screen none {variables}")
    case = f"""
        export WM_PROJECT_DIR=/usr/share/openfoam; cp -r {MODELS}/openfoam/case/* .
        foamDictionary system/controlDict -entry endTime -set 2; blockMesh; decomposePar"""
    model(bench, "OpenFOAM", case, "srun icoFoam -parallel")
    start = """
        export OMP_NUM_THREADS=1; ebm init --start 20000101 --member fc0 --out a.nc
        ebm remap --atmosphere a.nc --out o.nc --out-sst sst.nc --out-flux flux.nc"""
    year = "srun --mpi=pmix ebm atmosphere --until 20010101 --restart a.nc --coupler sst.nc --out b.nc --history h.nc"
    model(bench, "`ebm`", start, year)
