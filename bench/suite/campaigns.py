"""The campaigns that are measured, in stint's language. peers.py has them in the others'."""

import json
from pathlib import Path
from typing import Any

Keys = dict[str, Any]

RUN = ("stint", "run", "workflow.yml", "--run-dir", "run")

ENSEMBLE: Keys = {
    "INI": {"RUNNING": "member"},
    "SIM": {"RUNNING": "chunk", "DEPENDENCIES": "INI SIM-1"},
    "POST": {"RUNNING": "chunk", "DEPENDENCIES": "SIM"},
    "CLEAN": {"RUNNING": "chunk", "DEPENDENCIES": "POST"},
    "TRANSFER": {"RUNNING": "member", "DEPENDENCIES": "CLEAN"},
}
CHAIN: Keys = {"RUNNING": "chunk", "DEPENDENCIES": "SIM-1"}
WITH_RESTART: Keys = {"SCRIPT": "echo >%MEMBER%.%CHUNK%.restart", "SEAL": {"RESTARTS": "%MEMBER%.%CHUNK%.restart"}}


def write(folder: Path, members: int, chunks: int, jobs: Keys, **config: int) -> Path:
    document = {
        "DEFAULT": {"EXPID": "bench", "HPCARCH": "cluster"},
        "CONFIG": config,
        "PLATFORMS": {"cluster": {"TYPE": "slurm", "WALLCLOCK": "01:00"}},
        "EXPERIMENT": {
            "DATELIST": "20000101",
            "MEMBERS": f"m[0-{members - 1}]",
            "CHUNKSIZEUNIT": "day",
            "NUMCHUNKS": chunks,
        },
        "JOBS": {name: {"SCRIPT": "echo %JOBNAME%"} | keys for name, keys in jobs.items()},
    }
    (folder / "workflow.yml").write_text(json.dumps(document, indent=1))
    return folder
