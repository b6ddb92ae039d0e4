"""Jobs that do next to nothing, on a real Slurm: from the first command until the last script has run."""

import time
from collections.abc import Callable
from pathlib import Path

import campaigns
import peers
from harness import Bench, empty_queue, medians, output_of, wait_for

Engine = Callable[[Path, int, bool], None]

CHAIN, INDEPENDENT = 30, 200
SNAKEMAKES_CHAIN = 3


def script(folder: Path) -> str:
    return f"echo $EPOCHREALTIME >>{folder}/ends"


def ends(folder: Path) -> list[float]:
    return [float(word) for word in (folder / "ends").read_text().split()]


def with_stint(folder: Path, count: int, is_chain: bool) -> None:
    job = campaigns.CHAIN | campaigns.WITH_RESTART if is_chain else {"RUNNING": "chunk", "SCRIPT": "true"}
    campaigns.write(folder, 1, count, {"SIM": job | {"SCRIPT": f"{job['SCRIPT']}\n{script(folder)}"}})
    output_of(*campaigns.RUN, cwd=folder)


def with_sbatch(folder: Path, count: int, is_chain: bool, then: str = "") -> None:
    (folder / "job").write_text(f"#!/bin/bash\n{script(folder)}\n{then}\n")
    after: list[str] = []
    for _ in range(count):
        job = output_of("sbatch", "--parsable", *after, "job", cwd=folder).strip()
        after = [f"--dependency=afterany:{job}"] if is_chain else []
    wait_for(lambda: len(ends(folder)) == count)


def with_sbatch_and_squeue(folder: Path, count: int, is_chain: bool) -> None:
    """Each job also asks whether Slurm is ending it, as stint's runner must before it seals."""
    with_sbatch(folder, count, is_chain, "squeue --local --jobs=$SLURM_JOB_ID")


def with_ecflow(folder: Path, count: int, is_chain: bool) -> None:
    peers.write_suite(folder, peers.ecflow_jobs(count, is_chain), script(folder))
    output_of("ecflow_client", "--restart")
    peers.load_and_begin(folder)
    wait_for(lambda: len(ends(folder)) == count)


def with_snakemake(folder: Path, count: int, is_chain: bool) -> None:
    needs = "[f'job.{int(w.n) - 1}'] if w.n != '0' else []" if is_chain else "[]"
    peers.write_snakefile(folder, f"['job.' + str(n) for n in range({count})]", {"job.{n}": needs}, script(folder))
    output_of("snakemake", "--cluster=sbatch", f"--jobs={count}", cwd=folder)


def timed(bench: Bench, engine: Engine, count: int, is_chain: bool) -> float:
    folder = bench.folder()
    (folder / "ends").write_text("")
    began = time.time()
    engine(folder, count, is_chain)
    empty_queue()
    if len(ends(folder)) != count:
        raise RuntimeError(f"{len(ends(folder))} scripts ran, not {count}")
    return max(ends(folder)) - began


def measure(bench: Bench) -> None:
    for what, count, is_chain, rounds, most in (
        (f"A chain of {CHAIN} chunks, each with a restart", CHAIN, True, 3, 1.1),
        (f"{INDEPENDENT} independent jobs", INDEPENDENT, False, 9, 1.15),
    ):
        engines: list[Engine] = [with_stint, with_sbatch]
        if not is_chain:
            engines.append(with_sbatch_and_squeue)
        ours, plain, *asking = medians([timed(bench, each, count, is_chain) for each in engines] for _ in range(rounds))
        bench.report(what, "s", ours, "plain sbatch", plain, most)
        if asking:
            bench.report("The same", "s", ours, "plain sbatch, with a squeue in each job", asking[0])
        with peers.ecflow_server(bench.folder()):
            bench.report("The same", "s", ours, "ecFlow", timed(bench, with_ecflow, count, is_chain))
    ours, snakemake = (timed(bench, engine, SNAKEMAKES_CHAIN, True) for engine in (with_stint, with_snakemake))
    bench.report(f"A chain of {SNAKEMAKES_CHAIN} chunks", "s", ours, "Snakemake", snakemake)
