"""What the runner adds to a job in a real Slurm, and how fast it seals."""

import os
import shutil
from statistics import median

import campaigns
from campaigns import Keys
from harness import Bench, medians, output_of, seconds_of, with_sbatch

JOBS = 21
FILE_BYTES = 1 << 30


def added_seconds(bench: Bench, job: Keys) -> float:
    """From the runner's start to its exit, less the time that the script itself reports."""
    folder = bench.folder()
    timer = folder / "timer"
    timer.write_text(f'#!/bin/bash\nbegan=$EPOCHREALTIME\n"$@"\necho $began $EPOCHREALTIME >>{folder}/runners\n')
    timer.chmod(0o755)
    script = f"began=$EPOCHREALTIME\n{job['SCRIPT']}\necho $began $EPOCHREALTIME >>{folder}/scripts"
    campaigns.write(folder, 1, JOBS, {"SIM": campaigns.CHAIN | job | {"SCRIPT": script}})
    output_of(*campaigns.RUN, cwd=folder, env=with_sbatch(folder, f'sed "s|^exec |exec {timer} |" | $real "$@"'))

    def typical(name: str) -> float:
        lines = (folder / name).read_text().splitlines()
        return median(float(ended) - float(began) for began, ended in map(str.split, lines))

    return typical("runners") - typical("scripts")


def sealing_rates(bench: Bench, cores: int) -> tuple[float, float]:
    """From the script's end to the seal, and then `openssl dgst` on the same files, side by side.

    The script syncs and rereads its files, to keep the disk out of it.
    """
    script = f"""
        for n in $(seq {cores}); do head -c {FILE_BYTES} /dev/urandom >$n.out; done
        sync *.out
        cat *.out *.out >/dev/null
        touch ended
    """
    job = {"SCRIPT": script, "THREADS": cores, "SEAL": {"OUTPUTS": "*.out"}}
    folder = campaigns.write(bench.folder(), 1, 1, {"SIM": job})
    output_of(*campaigns.RUN, cwd=folder)
    seconds = (
        max(entry.stat().st_mtime for entry in folder.glob("run/jobs/*/SIM/*.entry"))
        - (folder / "run/work/ended").stat().st_mtime
    )
    openssl = seconds_of("bash", "-c", "ls *.out | xargs -P0 -n1 openssl dgst -sha256", cwd=folder / "run/work")
    shutil.rmtree(folder)
    return cores * FILE_BYTES / seconds, cores * FILE_BYTES / openssl


def openssl_rate(cores: int) -> float:
    speed = output_of("openssl", "speed", "-multi", str(cores), "-seconds", "1", "-bytes", "16384", "-evp", "sha256")
    return float(speed.split()[-1].removesuffix("k")) * 1000


def measure(bench: Bench) -> None:
    for what, job in (("a job", {"SCRIPT": "true"}), ("a chunk with a restart", campaigns.WITH_RESTART)):
        bench.report(f"What the runner adds to {what}", "ms", added_seconds(bench, job), "allowed", 0.025, 1)
    cores = len(os.sched_getaffinity(0))
    ours, on_files, in_memory = medians((*sealing_rates(bench, cores), openssl_rate(cores)) for _ in range(5))
    bench.report(f"Sealing {cores} files of 1 GiB", "MB/s", ours, "`openssl dgst` on them", on_files, least=0.85)
    bench.report("The same", "MB/s", ours, "`openssl speed`, in memory", in_memory, least=0.85)
