"""Small local campaigns, which a test stops at a gate to do something to their files."""

import json
import re

from lab import wait_for

# Each year's restart holds all the years before it.
SIM = {
    "RUNNING": "chunk",
    "DEPENDENCIES": "SIM-1",
    "SCRIPT": "mkdir -p a; cd a; (cat r_%CHUNK_PREVIOUS% 2>/dev/null || :; echo %CHUNK%) >r_%CHUNK%; "
    "echo year %CHUNK% >>out_%CHUNK%",
    "SEAL": {"RESTARTS": "a/r_%CHUNK%", "OUTPUTS": "a/out_%CHUNK%"},
}
GATE = "touch ../../at; until [ -e ../../gate ]; do sleep 0.1; done"
YEARS = "year 1\nyear 2\nyear 3\n"


def define(lab, chunks=3, members="", **sections):
    experiment = {"NUMCHUNKS": chunks} | ({"MEMBERS": members} if members else {})
    lab.write("workflow.yml", json.dumps({"EXPERIMENT": experiment, "JOBS": sections}, indent=1))


def gated(section, chunk):
    return section | {"SCRIPT": f"if [ %CHUNK% = {chunk} ]; then {GATE}; fi; {section['SCRIPT']}"}


def store(lab, parents, running="once", **keys):
    archive = {"FROM": "a", "TO": f"{lab.folder}/tape", "PURGE": True} | keys
    return {"RUNNING": running, "DEPENDENCIES": parents, "ARCHIVE": archive}


def run_with(lab, at_the_gate, status=0):
    """Runs the campaign, and a shell command in its work folder while a job stands at the gate."""
    daemon = lab.start()
    wait_for(lambda: (lab.folder / "at").exists() or daemon.poll() is not None)
    lab.command("bash", "-ec", f"cd run/work; {at_the_gate}")
    lab.write("gate", "")
    return lab.finish(daemon, status)


def follow(lab, message, command, status=0):
    """Types the first such command that the message names."""
    found = re.search(rf"(?:: |`)({command} [^`\n]*)", message)
    assert found, message
    return lab.command("bash", "-ec", found[1], status=status)


def runs(lab, job):
    return lab.outcomes(job).count("completed")


def names(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
