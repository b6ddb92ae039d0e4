"""STAGE: files that travel between platforms."""

import json

import pytest
from lab import wait_for
from login_node import two_platforms
from transfer_lab import flip


def test_one_workflow_simulates_on_one_cluster_and_post_processes_on_another(lab, remote, far, own_slurm):
    remote.node("other", env=own_slurm().env)
    lab.env["PATH"] = f"{lab.folder}/bin:{lab.env['PATH']}"
    lab.write("forcing/co2", "400\n")
    sim = {
        "DEPENDENCIES": "SIM-1",
        "SCRIPT": "mkdir -p out; cat in/co2 >out/%CHUNK%; date +%N >>out/%CHUNK%; touch out/unsealed",
        "SEAL": {"OUTPUTS": "out/%CHUNK%", "INPUTS": "in/co2"},
        "STAGE": {"IN": {"FROM": str(lab.folder / "forcing"), "TO": "in"}, "OUT": "out"},
    }
    post = {
        "PLATFORM": "other",
        "DEPENDENCIES": "SIM",
        "SCRIPT": "mkdir -p means; cp out/%CHUNK% means",
        "SEAL": {"OUTPUTS": "means/%CHUNK%"},
        "STAGE": {"IN": "out", "OUT": "means"},
    }
    plot = {"PLATFORM": "LOCAL", "DEPENDENCIES": "POST", "SCRIPT": "cat a/means/%CHUNK%"}
    two_platforms(lab, remote, {"SIM": sim, "POST": post, "PLOT": plot})
    lab.run()
    first = (remote.root() / "a/out/2").read_text()
    assert lab.stint("logs", "run", "a_2_PLOT").stdout == first and first.startswith("400\n")
    assert not (lab.work / "a/out/unsealed").exists()
    parents = remote.journals_at("other").seal("a_2_POST")["snapshot"]["parents"]
    assert {
        "job": "a_2_SIM",
        "digest": remote.journals.seal("a_2_SIM")["digest"],
    } in parents

    lab.stint("rerun", "run", "a_2_SIM", "--yes")
    lab.stint("run", "run")
    assert first != lab.stint("logs", "run", "a_2_PLOT").stdout == (remote.root() / "a/out/2").read_text()
    assert next(remote.root().glob(".stint/quarantine/*/a_2_SIM/1/out/2")).read_text() == first


def test_a_file_that_differs_from_its_seal_is_not_fetched_but_made_again(lab, remote, far):
    sim = {"SCRIPT": "mkdir -p out; echo good >out/x", "SEAL": {"OUTPUTS": "out/x"}, "STAGE": {"OUT": "out"}}
    two_platforms(lab, remote, {"SIM": sim}, chunks=1)
    daemon = lab.start("--set=JOBS.SIM.SCRIPT=mkdir -p out; echo good >out/x; until [ -e ../gate ]; do sleep 0.1; done")
    wait_for((remote.root() / "a/out/x").exists)
    lab.stint("hold", "run", "*STAGE_OUT")
    (remote.root() / "gate").touch()
    lab.wait_until_completed("a_1_SIM")
    flip(remote.root() / "a/out/x")
    lab.stint("release", "run")
    lab.finish(daemon)
    assert (lab.work / "a/out/x").read_text() == "good\n" and lab.outcomes("a_1_SIM") == ["completed"] * 2


def test_a_copy_that_rots_between_the_platforms_is_fetched_again(lab, remote, far):
    remote.node("other")
    jobs = {
        "SIM": {"SCRIPT": "mkdir -p out; echo good >out/x", "SEAL": {"OUTPUTS": "out/x"}, "STAGE": {"OUT": "out"}},
        "GATE": {"PLATFORM": "LOCAL", "SCRIPT": f"until [ -e {lab.folder}/gate ]; do sleep 0.1; done"},
        "POST": {"PLATFORM": "other", "DEPENDENCIES": "SIM GATE", "SCRIPT": "cat out/x", "STAGE": {"IN": "out"}},
        "PLOT": {"PLATFORM": "LOCAL", "DEPENDENCIES": "SIM GATE", "SCRIPT": "cat a/out/x"},
    }
    two_platforms(lab, remote, jobs, chunks=1)
    daemon = lab.start()
    lab.wait_until_completed("a_1_SIM_STAGE_OUT")
    (lab.work / "a/out/x").write_text("evil\n")
    lab.write("gate", "")
    lab.finish(daemon)
    assert [lab.stint("logs", "run", job).stdout for job in ("a_1_POST", "a_1_PLOT")] == ["good\n"] * 2
    assert lab.outcomes("a_1_SIM") == ["completed"]


def test_a_job_that_overwrites_an_output_waits_until_it_is_fetched(lab, remote, far):
    sim = {"DEPENDENCIES": "SIM-1", "SCRIPT": "mkdir -p out; echo %CHUNK% >out/x", "SEAL": {"OUTPUTS": "out/x"}}
    two_platforms(lab, remote, {"SIM": sim | {"STAGE": {"OUT": {"FROM": "out", "TO": "got/%CHUNK%"}}}})
    lab.run("--once")
    assert not remote.journals.entries("a_2_SIM", "ordered")
    lab.stint("run", "run")
    assert [(lab.work / f"a/got/{chunk}/x").read_text() for chunk in (1, 2)] == ["1\n", "2\n"]


def test_inputs_of_two_chunks_cannot_share_a_folder(lab, remote):
    stage = {"IN": {"FROM": "/forcing/%CHUNK%", "TO": "in"}}
    two_platforms(lab, remote, {"SIM": {"DEPENDENCIES": "SIM-1", "SCRIPT": "true", "STAGE": stage}})
    assert "could read another's input" in lab.run(status=2).stderr


def test_a_purge_there_waits_for_the_pull(lab, remote, far):
    sim = {"SCRIPT": "mkdir -p out; echo 1 >out/x", "SEAL": {"OUTPUTS": "out/x"}, "STAGE": {"OUT": "out"}}
    store = {"DEPENDENCIES": "POST", "ARCHIVE": {"FROM": ".", "TO": str(remote.scratch / "tape"), "PURGE": True}}
    jobs = {"SIM": sim, "POST": {"DEPENDENCIES": "SIM", "SCRIPT": "true"}, "STORE": store}
    two_platforms(lab, remote, jobs, chunks=1)
    lab.run("--once")
    assert not remote.journals.entries("a_1_STORE", "ordered")
    lab.stint("run", "run")
    assert (lab.work / "a/out/x").exists() and not (remote.root() / "a/out/x").exists()


def push(lab, remote):
    lab.write("forcing/co2", "400")
    stage = {"IN": {"FROM": str(lab.folder / "forcing"), "TO": "in"}}
    gate = {"PLATFORM": "LOCAL", "SCRIPT": f"touch {lab.folder}/at; until [ -e {lab.folder}/gate ]; do sleep 0.1; done"}
    two_platforms(lab, remote, {"GATE": gate, "SIM": {"DEPENDENCIES": "GATE", "SCRIPT": "true", "STAGE": stage}}, 1)


@pytest.mark.parametrize("asker", ["far", "gate"])
def test_a_site_with_a_second_factor_needs_a_master(lab, remote, asker):
    nodes = {name: remote.node(name, code="271828" if name == asker else None) for name in ("far", "gate")}
    remote.configure("far", "ProxyJump gate")
    push(lab, remote)
    terminal = remote.at_terminal("stint", "run", "workflow.yml", "--detach")
    terminal.answer("Password", "271828")
    assert "SSH_MASTER: true" in terminal.finish(2) and nodes[asker].answers() == 1


def test_with_a_master_a_transfer_never_logs_in(lab, remote, far, tmp_path_factory):
    socket = tmp_path_factory.mktemp("m") / "s"
    remote.configure("far", f"ControlPath {socket}")
    push(lab, remote)
    lab.spawn("ssh", "-F", "ssh_config", "-NM", "far")
    wait_for(socket.exists)
    daemon = lab.start("--set=PLATFORMS.far.SSH_MASTER=true")
    wait_for((lab.folder / "at").exists)
    away = socket.rename(socket.with_name("away"))
    lab.write("gate", "")
    wait_for(lambda: lab.journals.ending("a_1_SIM_STAGE_IN"))
    away.rename(socket)
    lab.finish(daemon)
    assert len(far.logins) == 1 and (remote.root() / "a/in/co2").exists()


@pytest.mark.parametrize("parent, options", [("A", "{FAIL_OK: false, FROM_STEP: 0}"), ("A-1", "{}")])
def test_any_plain_edge_to_another_platform_waits_for_the_pull(lab, parent, options):
    lab.workflow(
        f"""
        PLATFORMS: {{far: {{TYPE: slurm, HOST: far, USER: me, PROJECT: p, SCRATCH_DIR: /scratch, WALLCLOCK: "00:10"}}}}
        JOBS:
          {parent}: {{PLATFORM: far, SCRIPT: 'true', STAGE: {{OUT: out}}}}
          B: {{PLATFORM: LOCAL, SCRIPT: 'true', DEPENDENCIES: {{{parent}: {options}}}}}
        """,
        head="",
    )
    edges = json.loads(lab.stint("graph", "workflow.yml", "--format", "json").stdout)["edges"]
    assert [f"{parent}_STAGE_OUT", "B"] in edges
