"""Rollback, checkpoints and retention beside files that are not the attempt's own."""

import pytest


def chain(lab, script, seal, chunks=1, keys="", more=""):
    lab.write("job.sh", script)
    lab.workflow(
        f"""
        EXPERIMENT: {{NUMCHUNKS: {chunks}}}
        JOBS:
          SIM: {{RUNNING: chunk, DEPENDENCIES: SIM-1, FILE: job.sh, RETRIALS: 3, SEAL: {{{seal}}}, {keys}}}
          {more}
        """,
        head="",
    )


def test_originals_behind_a_new_link_to_a_folder_are_neither_rolled_back_nor_freed(lab):
    mesh = lab.write("ic/mesh", "mine")
    script = f"[ %CHUNK% != 1 ] || ln -s {mesh.parent} r_0; mkdir r_%CHUNK%; touch r_%CHUNK%/a; [ %FAIL_COUNT% = 1 ]"
    chain(lab, script, "RESTARTS: r_*/, RETAIN: {LAST: 1}", chunks=3)
    lab.run()
    assert mesh.read_text() == "mine" and not (lab.work / "r_1").exists()


def test_restarts_in_a_linked_folder_are_rolled_back_and_freed(lab):
    disk = lab.write("disk/.keep", "").parent
    lab.work.mkdir(parents=True)
    (lab.work / "r").symlink_to(disk)
    chain(lab, "touch r/%CHUNK%.%FAIL_COUNT%; [ %FAIL_COUNT% = 1 ]", "RESTARTS: r/, RETAIN: {LAST: 1}", chunks=3)
    lab.run()
    assert sorted(path.name for path in disk.iterdir()) == [".keep", "3.1"]


@pytest.mark.parametrize(
    ("script", "seal", "stays"),
    [
        (
            "[ %CHUNK% = 1 ] && mkdir r_1/g && touch r_1/g/a || ln -s ../r_1/g r_%CHUNK%/g",
            "RETAIN: {LAST: 1}",
            "r_1/g/a",
        ),
        ("ln -s ../r_%CHUNK_PREVIOUS%/a r_%CHUNK%/from", "RETAIN: {LAST: 1, EVERY: 2}", "r_1/a"),
        ("touch r_%CHUNK%/history", "OUTPUTS: r_%CHUNK%/history, RETAIN: {LAST: 1}", "r_1/history"),
        ("stint_declare --restart r_%CHUNK%", "DECLARED: true, RETAIN: {LAST: 1}", "r_1/notes"),
    ],
    ids=["linked folder", "linked from a kept chunk", "output", "older than its job"],
)
def test_retention_spares(lab, script, seal, stays):
    lab.write("run/work/r_1/notes", "mine")
    chain(
        lab, f"mkdir -p r_%CHUNK%; touch r_%CHUNK%/a r_%CHUNK%/own; {script}", f"RESTARTS: r_%CHUNK%/, {seal}", chunks=5
    )
    lab.run()
    assert (lab.work / stays).exists() and not (lab.work / "r_3/own").exists()


def test_retention_waits_for_a_branch_from_one_chunk(lab):
    # Restarts are freed after the seal, so only the slot's end will do.
    wait = "until grep -qs ran.4_SIM %ROOTDIR%/slots/*/*; do sleep 0.1; done"
    branch = f"BRANCH: {{DEPENDENCIES: {{SIM: {{CHUNKS_TO: 2}}}}, SCRIPT: '{wait}; cat r_2'}}"
    chain(lab, "touch r_%CHUNK%", "RESTARTS: r_%CHUNK%, RETAIN: {LAST: 1}", chunks=4, more=branch)
    lab.run()
    assert sorted(path.name for path in lab.work.glob("r_*")) == ["r_2", "r_4"]


def test_a_late_retry_leaves_what_others_have_written_since(lab):
    lab.workflow(
        """
        JOBS:
          A: {SCRIPT: 'mkdir -p out; touch out/a%FAIL_COUNT%; [ %FAIL_COUNT% = 1 ]', SEAL: {OUTPUTS: out/}}
          B: {SCRIPT: touch out/b, DEPENDENCIES: "A?", SEAL: {OUTPUTS: out/}}
        """,
        head="",
    )
    lab.run(status=1)
    lab.write("run/work/out/mine", "")
    lab.stint("retry", "run")
    lab.stint("run", "run")
    assert sorted(path.name for path in (lab.work / "out").iterdir()) == ["a1", "b", "mine"]


def test_a_consumers_rollback_returns_unsealed_files_too(lab):
    tidy = (
        "TIDY: {RUNNING: chunk, DEPENDENCIES: SIM, RETRIALS: 1, SEAL: {CONSUMES: out/*, OUTPUTS: old/}, "
        "SCRIPT: 'mkdir -p old; mv out/* old; [ %FAIL_COUNT% = 1 ]'}"
    )
    chain(lab, "mkdir out; echo a >out/a; echo log >out/log", "OUTPUTS: out/a", more=tidy)
    lab.run()
    assert (lab.work / "old/log").read_text() == "log\n"


OWN = "RECOVERY: {CHECKPOINTS: {GLOB: r_<TIME>, VERIFY: 'true'%s}}"


@pytest.mark.parametrize(("call", "keys"), [("stint_checkpoint diag r_1", ""), ("true", OWN % "")])
def test_staged_state_outlasts_a_resume_and_a_rerun(lab, call, keys):
    diag = lab.write("run/work/diag", "header\n")
    first = f'[ -n "$STINT_RESUME" ] || {{ echo 1 >>diag; sleep 0.02; touch r_1; {call}; }}'
    chain(lab, f"{first}; [ -e ../again ] || {{ touch ../again; exit 1; }}; echo 2 >>diag", "STATE: diag", keys=keys)
    lab.run()
    assert "resuming" in lab.stint("logs", "run", "1_SIM").stdout and diag.read_text() == "header\n1\n2\n"
    lab.stint("rerun", "run", "1_SIM", "--yes")
    lab.stint("run", "run")
    assert diag.read_text() == "header\n1\n2\n"


@pytest.mark.parametrize(("call", "keys"), [("stint_checkpoint r_1", ""), ("true", OWN % "")])
def test_a_resume_brings_back_no_state_that_the_model_had_deleted(lab, call, keys):
    lab.write("run/work/cold", "")
    first = f'[ -n "$STINT_RESUME" ] || {{ rm cold; touch r_1; {call}; }}'
    chain(lab, f"{first}; [ %FAIL_COUNT% = 1 ]; [ ! -e cold ]", "STATE: cold", keys=keys)
    lab.run()
    assert lab.outcomes("1_SIM") == ["failed", "completed"]


@pytest.mark.parametrize(("pointers", "resumed"), [("", ""), (", POINTERS: pointer", "1")])
def test_a_pointer_that_is_written_after_each_set(lab, pointers, resumed):
    lab.write("run/work/pointer", "0")
    script = 'echo -n "$STINT_RESUME" >../told; touch r_1; sleep 0.02; echo 1 >pointer; [ %FAIL_COUNT% = 1 ]'
    chain(lab, script, "STATE: pointer", keys=OWN % pointers)
    lab.run()
    assert (lab.run_dir / "told").read_text() == resumed


def test_a_stop_file_from_an_earlier_warning_seals_no_short_chunk(lab):
    lab.write("run/work/STOP", "")
    keys = "RECOVERY: {WARN: 1m, WARN_COMMAND: touch STOP}"
    chain(lab, "touch r_1; [ -e STOP ] || stint_finished", "RESTARTS: r_*", keys=keys)
    assert "exited 0 without stint_finished" in lab.run(status=1).stderr


def test_a_folder_can_be_declared_before_it_is_made(lab):
    chain(lab, "stint_declare out; mkdir out; touch out/a; [ %FAIL_COUNT% = 1 ]", "DECLARED: true")
    lab.run()
    assert "/out/a" in str(lab.journals.seal("1_SIM"))
