"""The variables that a campaign keeps, and those that sbatch reads."""

import json

import pytest
from lab import wait_for

CHAIN = """
CONFIG: {LOOKAHEAD: 0}
EXPERIMENT: {NUMCHUNKS: 3}
JOBS: {SIM: {RUNNING: chunk, DEPENDENCIES: SIM-1, SCRIPT: 'echo "$(model) $SECRET $SSH_AUTH_SOCK" >%CHUNK%'}}
"""


def log_in(lab, name):
    lab.write(f"{name}/model", f"#!/bin/sh\necho {name}\n").chmod(0o755)
    lab.env |= {"PATH": f"{lab.folder}/{name}:{lab.env['PATH']}", "SECRET": f"{name}-key", "SSH_AUTH_SOCK": name}


def test_a_campaign_keeps_its_environment_until_a_reload_takes_another(lab):
    lab.workflow(CHAIN)
    log_in(lab, "first")
    lab.run("--once")
    lab.wait_until_completed("1_SIM")
    assert (lab.run_dir / "environment").stat().st_mode & 0o77 == 0
    assert b"SSH_AUTH_SOCK" not in (lab.run_dir / "environment").read_bytes()
    (lab.run_dir / "environment").unlink()  # As a purge would.
    log_in(lab, "second")
    wait_for(lambda: not lab.slots())
    lab.run("--once")
    lab.wait_until_completed("2_SIM")
    assert (lab.work / "2").read_text().split() == ["first", "first-key", "second"]

    shown = lab.stint("reload", "run", "--yes")
    assert "differs in PATH SECRET." in shown.stderr and "Nothing has changed" in shown.stdout
    taken = lab.stint("reload", "run", "--yes", "--environment")
    assert "SECRET" in taken.stdout and "-key" not in taken.stdout + shown.stderr
    log_in(lab, "third")
    assert "Yours has another PATH" in lab.run().stderr
    assert (lab.work / "3").read_text().split() == ["second", "second-key", "third"]


@pytest.mark.new_slurm
def test_a_real_scrontab_drives_a_campaign_in_the_environment_that_it_began_in(lab, own_slurm):
    own_slurm("ScronParameters=enable")
    lab.workflow(CHAIN, head="DEFAULT: {HPCARCH: c}\nPLATFORMS: {c: {TYPE: slurm, WALLCLOCK: '00:10'}}\n")
    log_in(lab, "first")
    lab.run("--once", "--set", "EXPERIMENT.NUMCHUNKS=2")
    lab.wait_until_completed("1_SIM")
    stint = lab.command("which", "stint").stdout.strip()
    lab.write("table", f"#SCRON -t 5 -o {lab.folder}/passes\n* * * * * {stint} run {lab.run_dir} --once\n")
    lab.command("scrontab", "table")
    lab.wait_until_completed("2_SIM")
    assert (lab.work / "2").read_text().split() == ["first", "first-key"]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [("", "from-shell dtn"), (", PROJ: own, CUSTOM_DIRECTIVES: '#SBATCH -p compute'", "own compute")],
)
def test_sbatch_variables_count_where_the_workflow_is_silent(lab, keys, expected):
    lab.env |= {"SBATCH_ACCOUNT": "from-shell", "SBATCH_PARTITION": "dtn", "SLURM_HINT": "nomultithread"}
    lab.env |= {"SBATCH_TIMELIMIT": "1", "SBATCH_ARRAY_INX": "1-3", "SBATCH_WAIT": "1"}
    script = "echo $SLURM_JOB_ACCOUNT $SLURM_JOB_PARTITION $SLURM_HINT $(squeue -hj $SLURM_JOB_ID -o %l) >asked"
    lab.workflow(f"JOBS: {{A: {{SCRIPT: {json.dumps(script.replace('%', '%%'))}{keys}}}}}\n")
    lab.run()
    assert (lab.work / "asked").read_text() == f"{expected} nomultithread 10:00\n"
