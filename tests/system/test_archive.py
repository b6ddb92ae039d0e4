"""ARCHIVE jobs, with real rsync."""

import json
import os

import pytest
from journals import until_sealed
from lab import wait_for
from sshd import Sshd
from transfer_lab import content, flip

ODD_NAMES = ["plain", "a b", "new\nline", "back\\slash", "-", "-dash", "#hash", ";semi", "*", "caf\udce9", "sub/deep/x"]


@pytest.fixture
def source(lab):
    lab.workflow(
        f"""
        JOBS:
          STORE:
            PARTITION: dtn
            ARCHIVE: {{FROM: {lab.folder}/from, TO: {lab.folder}/to, PURGE: true, BWLIMIT: 50M, EXCLUDE: ["*.tmp"]}}
        """
    )
    for name in ODD_NAMES:
        lab.write(f"from/{name}", os.fsencode(name) * 100)
    return lab.folder / "from"


def names_in(folder):
    return sorted(content(folder))


def test_files_are_copied_listed_and_then_purged(lab, source):
    lab.write("from/sub/scratch.tmp", "left")
    outside = lab.write("outside/keep", "mine")
    (source / "link").symlink_to(outside.parent)
    (source / "empty").mkdir()
    lab.run()
    archive = lab.folder / "to"
    assert names_in(source) == ["sub/scratch.tmp"] and outside.read_text() == "mine"
    assert names_in(archive) == sorted([*ODD_NAMES, "link"]) and (archive / "empty").is_dir()
    assert all((archive / name).read_bytes() == os.fsencode(name) * 100 for name in ODD_NAMES)
    checked = lab.command("sh", "-c", "cd to && sha256sum --strict -c SHA256SUMS").stdout
    assert checked.count(": OK") == len(ODD_NAMES)
    assert lab.jobs()["STORE"]["attempts"][0]["nodes"] == "dtn1"


@pytest.mark.parametrize(
    "keys, message",
    [
        ("FROM: 'out/%MEMBER%', TO: /tmp/x", "%MEMBER% is empty for STORE"),
        ("FROM: out, TO: out/copy", "lies inside the other"),
        ("FROM: /, TO: /tmp/x", "lies inside the other"),
        ("FROM: '%ROOTDIR%', TO: /gdata, PURGE: true", "holds the run directory"),
        ("FROM: out", "ARCHIVE has no TO"),
        ("FROM: out, TO: $STORE/x", "no shell reads this path"),
        ("FROM: out, TO: /gdata, PURGE: true}, SEAL: {OUTPUTS: x", "cannot also seal"),
        ("FROM: 'a:/out', TO: 'b:/gdata'", "so TO cannot be"),
        ("FROM: out, TO: /gdata, BUNDLE: big", "Write a size"),
        ("FROM: out, TO: /gdata, SEALED: SIMM", 'Did you mean "SIM"?'),
        ("FROM: out, TO: /gdata, SEALED: SIM", "does not wait for SIM"),
    ],
)
def test_dangerous_archives_never_start(lab, keys, message):
    lab.workflow(f"JOBS: {{SIM: {{SCRIPT: 'true', SEAL: {{OUTPUTS: x}}}}, STORE: {{ARCHIVE: {{{keys}}}}}}}")
    assert message in lab.run(status=2).stderr


def add_store(lab, running="chunk", **keys):
    workflow = json.loads((lab.folder / "workflow.yml").read_text())
    archive = {"FROM": ".", "TO": f"{lab.folder}/to", "PURGE": True} | keys
    workflow["JOBS"]["STORE"] = {"RUNNING": running, "DEPENDENCIES": "POST", "PARTITION": "dtn", "ARCHIVE": archive}
    lab.write("workflow.yml", json.dumps(workflow))


def check_archived(lab, chain):
    archived = {name: text.decode().strip() for name, text in content(lab.folder / "to").items()}
    assert archived.items() >= chain.undisturbed("a").items()
    lab.stint("verify", "to")


def test_chunks_are_archived_during_the_run_and_what_is_still_read_stays(lab, chain):
    chain.define()
    add_store(lab, SEALED=["SIM", "POST"])
    lab.write("run/work/a/namelist", "mine")
    chain.hook("a_3_SIM", "write", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_3_SIM")
    lab.wait_until_completed("a_1_STORE", "a_2_STORE")
    here = names_in(lab.work / "a")
    assert "SIM_2.rst" in here and not {"SIM_1.out", "SIM_1.rst", "POST_1.out", "POST_2.out"} & set(here)
    assert "SIM_3.out" not in names_in(lab.folder / "to")
    chain.open_gate()
    lab.finish(daemon)
    assert names_in(lab.work / "a") == ["INI_1.out", "SIM_0.rst", "SIM_3.rst", "namelist"]
    check_archived(lab, chain)

    assert "2 files that were archived" in lab.stint("rerun", "run", "a_2_SIM").stderr
    lab.run()
    assert [chain.starts(f"a_{chunk}_SIM") for chunk in (1, 2, 3)] == [1, 2, 2]
    check_archived(lab, chain)


@pytest.mark.parametrize("purges_restarts", [False, True])
def test_a_restart_under_one_name_is_purged_only_at_the_end_and_on_request(lab, chain, purges_restarts):
    chain.define("in_place")
    add_store(lab, SEALED="SIM POST", PURGE_RESTARTS=purges_restarts)
    lab.run()
    assert ("state.rst" in names_in(lab.work / "a")) != purges_restarts
    assert (lab.folder / "to/state.rst").read_text().strip() == chain.undisturbed("a")["SIM_3.out"]
    assert {chain.starts(f"a_{chunk}_SIM") for chunk in (1, 2, 3)} == {1}
    check_archived(lab, chain)


def test_files_without_a_seal_wait_for_the_end_of_their_member(lab, chain):
    chain.define(chunks=2)
    add_store(lab)
    lab.write("run/work/a/namelist", "mine")
    chain.hook("a_2_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_2_SIM")
    lab.wait_until_completed("a_1_STORE")
    assert {"namelist", "SIM_1.rst"} <= set(names_in(lab.work / "a")) and "namelist" in names_in(lab.folder / "to")
    chain.open_gate()
    lab.finish(daemon)
    assert names_in(lab.work / "a") == ["SIM_2.rst"]
    check_archived(lab, chain)


@pytest.mark.parametrize("keys", [{}, {"SEALED": "SIM POST"}])
def test_a_sealed_file_that_has_rotted_is_made_again_and_never_archived(lab, chain, keys):
    chain.define(chunks=2)
    add_store(lab, "member", **keys)
    chain.hook("a_2_POST", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_2_POST")
    lab.wait_until_completed("a_1_POST")
    flip(lab.work / "a/SIM_1.out")
    chain.open_gate()
    lab.finish(daemon)
    assert [chain.starts(job) for job in ("a_1_SIM", "a_1_POST", "a_2_SIM")] == [2, 1, 1]
    assert not (lab.folder / "to/.stint-replaced").exists()
    check_archived(lab, chain)


def test_an_archive_over_ssh_outlasts_its_wall_time(lab, chain):
    sshd = Sshd(lab.folder / "sshd", lab.folder)
    lab.workflow(f"""
        CONFIG: {{SAFETYSLEEPTIME: 2}}
        JOBS:
          A: {{SCRIPT: 'mkdir -p out; head -c 3M /dev/urandom >out/a', SEAL: {{OUTPUTS: "out/*"}}}}
          STORE:
            DEPENDENCIES: A
            RECOVERY: {{TIMEOUTS: 1}}
            ARCHIVE: {{FROM: out, TO: "far:{lab.folder}/to", PURGE: true, SSH_CONFIG: {sshd.config}}}
    """)
    lab.wrap(
        "rsync",
        f'[[ $* == *--partial-dir* ]] && mkdir {lab.folder}/once && exec $real --bwlimit=10 "$@"; exec $real "$@"',
    )
    try:
        daemon = lab.start()
        wait_for(lambda: lab.journals.entries("STORE", "marked"))
        chain.time_out(lab.journals.claim("STORE")["slurm_id"])
        lab.finish(daemon)
    finally:
        sshd.close()
    assert (lab.outcomes("A"), lab.outcomes("STORE")) == (["completed"], ["timeout", "completed"])
    assert names_in(lab.folder / "to") == ["a"] and not names_in(lab.work / "out")
    sealed = lab.journals.seal("A")["snapshot"]["files"][0]["sha256"]
    assert lab.command("sha256sum", "to/a").stdout.split()[0] == sealed


def test_a_purge_of_a_folder_that_members_share_is_refused(lab):
    lab.workflow("""
        EXPERIMENT: {DATELIST: 2000 2001, MEMBERS: a b}
        JOBS: {STORE: {RUNNING: member, ARCHIVE: {FROM: "%MEMBER%", TO: "/gdata/%SDATE%", PURGE: true}}}
    """)
    assert "which holds the files of 20010101_a_STORE too" in lab.run(status=2).stderr


def test_a_whole_folder_goes_by_the_seals_of_jobs_that_it_does_not_wait_for(lab):
    lab.workflow(
        f"""
        JOBS:
          SIDE: {{SCRIPT: 'mkdir -p out; echo side >out/side', SEAL: {{OUTPUTS: out/side}}}}
          GATE: {{SCRIPT: 'until test -e {lab.folder}/gate; do sleep 0.1; done'}}
          STORE: {{DEPENDENCIES: GATE, ARCHIVE: {{FROM: out, TO: {lab.folder}/to, PURGE: true}}}}
        """,
        head="",
    )
    daemon = lab.start()
    lab.wait_until_completed("SIDE")
    flip(lab.work / "out/side")
    lab.write("gate", "")
    lab.finish(daemon)
    assert (lab.folder / "to/side").read_text() == "side\n" and len(lab.outcomes("SIDE")) == 2
    assert "verified 1 file" in lab.stint("restore", "run", "SIDE").stdout


def test_after_a_rerun_an_archive_jobs_script_runs_again(lab):
    archive = f"FROM: pack, TO: {lab.folder}/to, PURGE: true, MOUNTED: {lab.folder}/up"
    lab.workflow(
        f"""
        JOBS:
          SIM: {{SCRIPT: 'cat {lab.folder}/input >o', SEAL: {{OUTPUTS: o}}}}
          STORE: {{DEPENDENCIES: SIM, SCRIPT: 'mkdir -p pack; cp o pack', ARCHIVE: {{{archive}}}}}
        """,
        head="",
    )
    lab.write("input", "old")
    lab.run(status=1)
    lab.write("input", "new")
    lab.write("up/mark", "")
    lab.stint("rerun", "run", "SIM")
    lab.run()
    assert (lab.folder / "to/o").read_text() == "new"


@pytest.mark.parametrize("keys", ["", "SEALED: SIM"])
def test_a_reader_that_is_run_again_keeps_its_input_from_a_purge_under_way(lab, keys):
    lab.workflow(
        f"""
        JOBS:
          SIM: {{SCRIPT: 'mkdir -p out; echo 1 >out/o; echo 2 >out/notes', SEAL: {{OUTPUTS: out/o}}}}
          PLOT: {{DEPENDENCIES: SIM, SCRIPT: 'cat out/o out/notes'}}
          GATE: {{DEPENDENCIES: SIM, SCRIPT: '{until_sealed("PLOT", "%ROOTDIR%")}'}}
          STORE:
            DEPENDENCIES: GATE
            SCRIPT: 'until test -e {lab.folder}/gate; do sleep 0.1; done'
            ARCHIVE: {{FROM: out, TO: {lab.folder}/to, PURGE: true, {keys}}}
        """,
        head="",
    )
    lab.start()
    wait_for(lambda: lab.journals.claim("STORE"))
    lab.stint("stop", "run")
    lab.stint("rerun", "run", "PLOT")
    lab.write("gate", "")
    lab.wait_until_completed("STORE")
    assert names_in(lab.work / "out") == ["notes", "o"]


def test_a_chunk_that_a_reload_adds_waits_for_its_purged_input(lab):
    lab.workflow(
        f"""
        EXPERIMENT: {{NUMCHUNKS: 1}}
        JOBS:
          INI: {{SCRIPT: 'echo 1 >forcing', SEAL: {{OUTPUTS: forcing}}}}
          SIM: {{RUNNING: chunk, DEPENDENCIES: INI, SCRIPT: 'cat forcing'}}
          STORE: {{DEPENDENCIES: SIM, ARCHIVE: {{FROM: ., TO: {lab.folder}/to, PURGE: true, SEALED: INI}}}}
        """,
        head="",
    )
    lab.run()
    lab.stint("reload", "run", "--set", "EXPERIMENT.NUMCHUNKS=2", "-y")
    assert f"stint restore {lab.run_dir} INI" in lab.stint("run", "run", status=1).stderr
    lab.stint("restore", "run", "INI")
    lab.stint("run", "run")


def test_a_restart_that_a_scratch_sweep_took_comes_back_from_the_archive(lab, chain):
    chain.define(chunks=1)
    add_store(lab, SEALED="SIM POST", PURGE=False)
    lab.run()
    (lab.work / "a/SIM_1.rst").unlink()
    lab.stint("reload", "run", "--set", "EXPERIMENT.NUMCHUNKS=2", "-y")
    assert f"stint restore {lab.run_dir} a_1_SIM" in lab.stint("run", "run", status=1).stderr
    assert "verified 1 file" in lab.stint("restore", "run", "a_1_SIM").stdout
    lab.stint("run", "run")
    assert [chain.starts(f"a_{chunk}_SIM") for chunk in (1, 2)] == [1, 1]


@pytest.mark.parametrize("to, message", [("/gdata", "replace each other"), ("tape/%MEMBER%", "beside the work")])
def test_a_doubtful_destination_gets_a_warning(lab, to, message):
    store = f"STORE: {{RUNNING: member, ARCHIVE: {{FROM: '%MEMBER%', TO: '{to}'}}}}"
    lab.workflow(f"EXPERIMENT: {{MEMBERS: a b}}\nJOBS: {{{store}}}")
    assert message in lab.stint("check", "workflow.yml").stderr


@pytest.mark.parametrize("seal", ["SEAL: {OUTPUTS: out/a}", "RETRIALS: 1"])
def test_a_script_does_not_run_again_when_its_archive_is_cut_short(lab, wall, seal):
    lab.wrap("rsync", f'mkdir {lab.folder}/once 2>/dev/null && exec hang; exec $real "$@"')
    script = "echo ran >>../../ran; mkdir -p out; echo a >out/a"
    lab.workflow(f"JOBS: {{A: {{SCRIPT: '{script}', {seal}, ARCHIVE: {{FROM: out, TO: {lab.folder}/to}}}}}}")
    wall.run()
    assert lab.outcomes("A") == ["timeout", "completed"] and (lab.folder / "ran").read_text() == "ran\n"
    assert (lab.folder / "to/a").read_text() == "a\n"


def test_sealed_files_behind_a_linked_folder_do_not_pass_for_archived(lab):
    (lab.folder / "disk").mkdir()
    lab.workflow(
        f"""
        JOBS:
          A: {{SCRIPT: 'mkdir m; ln -s {lab.folder}/disk m/out; echo a >m/out/a', SEAL: {{OUTPUTS: m/out/a}}}}
          STORE: {{DEPENDENCIES: A, ARCHIVE: {{FROM: m, TO: {lab.folder}/to, PURGE: true}}}}
        """,
        head="",
    )
    lab.run()
    assert "without the sealed files that it leads to: out" in lab.stint("logs", "run", "STORE").stdout
    assert (lab.work / "m/out/a").exists()
    assert "has been archived" in lab.stint("restore", "run", "A", status=2).stderr


def test_no_link_lets_a_purge_take_the_run_directory(lab, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "link").symlink_to(lab.folder)
    lab.workflow(f"JOBS: {{STORE: {{ARCHIVE: {{FROM: {elsewhere}/link, TO: {elsewhere}/to, PURGE: true}}}}}}", head="")
    assert "holds the run directory" in lab.run(status=1).stderr and not (elsewhere / "to").exists()


@pytest.mark.parametrize("key, value", [("STREAMS", 33), ("BUNDLE", "1K"), ("BWLIMIT", 0)])
def test_check_refuses_what_the_transfer_would(lab, key, value):
    lab.workflow(f"JOBS: {{STORE: {{ARCHIVE: {{FROM: out, TO: /tape, {key}: {value}}}}}}}")
    assert key in lab.stint("check", "workflow.yml", status=2).stderr


def test_a_script_whose_archive_found_nothing_gets_its_retry(lab):
    script = "mkdir -p out; [ %FAIL_COUNT% = 0 ] || echo a >out/a"
    store = f"{{FROM: out, TO: {lab.folder}/to, BUNDLE: 0}}"
    lab.workflow(f"JOBS: {{A: {{SCRIPT: '{script}', RETRIALS: 1, ARCHIVE: {store}}}}}", head="")
    lab.run()
    assert lab.outcomes("A") == ["failed", "completed"]
