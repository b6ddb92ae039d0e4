"""Commands that look at a remote cluster's Slurm and files by themselves."""

import json
import shutil

import pytest
from login_node import two_platforms

ADOPT = ("adopt", "workflow.yml", "--run-dir", "run")


@pytest.fixture
def half_finished(chain, remote, far):
    """The files of two and a half chunks, made there without stint."""
    chain.define(platform=remote.platform())
    made = chain.undisturbed("a")
    files = {name: made[name] for name in ("SIM_1.out", "POST_1.out", "SIM_2.out")}
    files |= {f"SIM_{chunk}.rst": made[f"SIM_{chunk}.out"] for chunk in (1, 2)}
    (remote.root() / "a").mkdir(parents=True)
    for name, text in (files | {"SIM_3.out": "half", "SIM_3.rst": "half"}).items():
        (remote.root() / "a" / name).write_text(text + "\n")
    return ["a_INI", "a_1_SIM", "a_1_POST", "a_2_SIM"]


def test_adopt_seals_the_files_there_and_the_rest_runs(lab, chain, remote, half_finished):
    plan = json.loads(lab.stint(*ADOPT, "--json", "--dry-run").stdout)
    assert sorted(plan["jobs"]) == sorted(half_finished) and not lab.run_dir.exists()
    assert plan["doubts"] == ["a_3_SIM is not adopted: its restarts are smaller than those of a_2_SIM"]
    lab.stint(*ADOPT)
    assert next(remote.root().glob(".stint/quarantine/*/a_3_SIM/0/SIM_3.rst")).read_text() == "half\n"
    shutil.rmtree(remote.root() / ".stint/quarantine")
    lab.stint("run", "run")
    chain.check(again=dict.fromkeys(half_finished, 0), work=remote.root())


def test_a_restart_adopted_there_is_guarded(lab, chain, remote, half_finished):
    lab.stint(*ADOPT)
    (remote.root() / "a/SIM_2.rst").write_text("0" * 64 + "\n")
    lab.stint("run", "run")
    chain.check(again=dict.fromkeys(half_finished[:3], 0), work=remote.root())


def test_adopt_leaves_another_campaigns_folder_alone(lab, remote, half_finished):
    lab.stint(*ADOPT, "--chunk", "1")
    newer = remote.root() / "a/SIM_2.rst"
    newer.write_text("half\n")
    refused = lab.stint("adopt", "workflow.yml", "--run-dir", "second", status=2)
    assert "holds the files of another campaign" in refused.stderr
    assert not remote.journals.seal("a_2_SIM") and newer.exists()


def test_an_adopted_job_still_has_its_results_fetched(lab, remote, far):
    stage = {"IN": {"FROM": str(lab.write("forcing/co2", "400\n").parent), "TO": "in"}, "OUT": "out"}
    sim = {"SCRIPT": "mkdir -p out; cp in/co2 out/%CHUNK%", "SEAL": {"OUTPUTS": "out/%CHUNK%"}, "STAGE": stage}
    two_platforms(lab, remote, {"SIM": sim | {"DEPENDENCIES": "SIM-1"}})
    (remote.root() / "a/out").mkdir(parents=True)
    (remote.root() / "a/out/1").write_text("old\n")
    lab.stint(*ADOPT)
    lab.stint("run", "run")
    assert [(lab.work / "a/out" / chunk).read_text() for chunk in "12"] == ["old\n", "400\n"]


def test_check_asks_the_slurm_there_only_when_told_to(lab, remote, far):
    two_platforms(lab, remote, {"A": {"SCRIPT": "true", "PARTITION": "nowhere"}})
    lab.stint("check", "workflow.yml")
    assert not far.logins
    said = lab.stint("check", "workflow.yml", "--slurm", status=2).stderr
    assert "workflow.yml:1:" in said and "nowhere" in said
    two_platforms(lab, remote, {"A": {"SCRIPT": "true"}})
    lab.stint("check", "workflow.yml", "--slurm")
    assert not list(lab.folder.glob("*run")) and not (remote.root() / ".stint/run/id").exists()
    far.kill()
    assert "FAR is unreachable" in lab.stint("check", "workflow.yml", "--slurm", status=1).stderr


def test_reload_asks_the_slurm_there(lab, remote, far):
    two_platforms(lab, remote, {"A": {"SCRIPT": "true"}}, chunks=1)
    lab.run()
    two_platforms(lab, remote, {"A": {"SCRIPT": "true", "PARTITION": "nowhere"}})
    assert "nowhere" in lab.stint("reload", "run", "--yes", status=2).stderr
    assert lab.status()["total"] == 1


def test_rerun_refuses_to_start_from_a_restart_that_is_gone_there(lab, chain, remote, far):
    chain.define(chunks=2, platform=remote.platform())
    lab.run()
    lab.stint("rerun", "run", "a_2_SIM", "--dry-run")
    (remote.root() / "a/SIM_1.rst").unlink()
    shutil.rmtree(remote.root() / ".stint/kept", ignore_errors=True)
    assert "Rerun from a_1_SIM" in lab.stint("rerun", "run", "a_2_SIM", "--yes", status=2).stderr
    far.kill()
    assert "cannot look for the files" in lab.stint("rerun", "run", "a_2_SIM", "--dry-run").stderr
