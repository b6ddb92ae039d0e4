"""`stint verify` on a campaign, beside the same command on an archive of the same files. Both read from the disk."""

import shutil

import campaigns
from harness import Bench, medians, output_of, seconds_of


def measure(bench: Bench) -> None:
    for what, count, size in (("8 files of 128 MiB", 8, 128 << 20), ("20,000 files of 16 KiB", 20_000, 16 << 10)):
        script = f"head -c {count * size} /dev/urandom | split -d -a 5 -b {size} - field"
        folder = campaigns.write(bench.folder(), 1, 1, {"SIM": {"SCRIPT": script, "SEAL": {"OUTPUTS": "field*"}}})
        output_of(*campaigns.RUN, cwd=folder)
        output_of("stint", "archive", "run/work", "tape", cwd=folder)
        ours, archive = medians(
            [count * size / seconds_of("stint", "verify", place, cwd=folder) for place in ("run", "tape")]
            for _ in range(5)
        )
        bench.report(f"Verifying a campaign with {what}", "MB/s", ours, "its archive", archive, least=0.85)
        shutil.rmtree(folder)
