"""A change to a sealed file is not always damage."""

import json

import pytest
from journals import until_sealed
from story import SIM, define, follow, gated, run_with, runs, store

CYCLING = SIM | {"DEPENDENCIES": "SIM-1 DA-1"}
ANALYSIS = {"RUNNING": "chunk", "DEPENDENCIES": "SIM", "SCRIPT": "echo da%CHUNK% >>a/r_%CHUNK%"}
IN_PLACE = SIM | {"SCRIPT": "echo %CHUNK% >>state; [ %CHUNK% != 2 ] || grep mended state", "SEAL": {"STATE": "state"}}


def last_restart(lab):
    return (lab.work / "a/r_3").read_text().split()


ANALYSES = pytest.mark.parametrize(
    "keys",
    [{}, {"SEAL": {"OUTPUTS": "increment_%CHUNK%"}, "SCRIPT": "touch increment_%CHUNK%; " + ANALYSIS["SCRIPT"]}],
    ids=["no seal", "a seal of other files"],
)


@ANALYSES
def test_an_analysis_in_place_is_no_damage(lab, keys):
    define(lab, SIM=CYCLING, DA=ANALYSIS | keys, STORE=store(lab, "DA", PURGE=False))
    lab.run()
    lab.stint("rerun", "run", "3_SIM", "--yes")
    lab.run()
    assert last_restart(lab) == (lab.folder / "tape/r_3").read_text().split() == ["1", "da1", "2", "da2", "3", "da3"]
    assert runs(lab, "1_SIM") == runs(lab, "2_SIM") == 1


@ANALYSES
def test_an_analysis_that_is_not_tracked_is_asked_about_and_can_be_accepted(lab, keys):
    define(lab, SIM=CYCLING, DA=ANALYSIS | keys | {"RECOVERY": {"TRACK": False}})
    for chunk in (1, 2):
        said = lab.run(status=1).stderr
        assert f"has changed since {chunk}_SIM sealed it" in said and runs(lab, f"{chunk}_SIM") == 1
        follow(lab, said, "stint accept")
    follow(lab, lab.run(status=1).stderr, "stint accept")  # Only the check at the end meets the last restart.
    lab.run()
    assert last_restart(lab) == ["1", "da1", "2", "da2", "3", "da3"]


def test_an_analysis_that_empties_the_restart_is_asked_about_and_can_be_undone(lab):
    define(lab, chunks=2, SIM=CYCLING, DA=ANALYSIS | {"SCRIPT": ": >a/r_%CHUNK%"})
    said = follow(lab, lab.run(status=1).stderr, "stint run", status=1).stderr
    assert "r_2, which 2_SIM has sealed, has changed" in said
    assert (lab.work / "a/r_1").read_text() == "1\n"


@pytest.mark.parametrize("running, sealed", [("chunk", {"SEALED": "SIM"}), ("once", {"SEALED": "SIM"}), ("once", {})])
def test_an_analysis_that_seals_the_restart_anew_is_no_damage(lab, sealed, running):
    analysis = ANALYSIS | {"SEAL": {"STATE": "a/r_%CHUNK%"}}
    define(lab, SIM=CYCLING, DA=analysis, STORE=store(lab, "DA", running, **sealed))
    lab.run()
    assert (lab.folder / "tape/r_3").read_text().split() == ["1", "da1", "2", "da2", "3", "da3"]
    assert runs(lab, "1_SIM") == 1


def test_a_further_ancestors_newer_seal_counts(lab):
    define(
        lab,
        SIM={"SCRIPT": "echo raw >out", "SEAL": {"OUTPUTS": "out"}},
        FIX={"DEPENDENCIES": "SIM", "SCRIPT": "echo fixed >out", "SEAL": {"OUTPUTS": "out"}},
        CHECK={"DEPENDENCIES": "FIX", "SCRIPT": "true"},
        PLOT={"DEPENDENCIES": "SIM CHECK", "SCRIPT": "grep fixed out"},
    )
    lab.run()
    assert runs(lab, "SIM") == 1


def with_late_reader(lab, write, glob="md.trj", last_chunk=""):
    md = f"echo %CHUNK% >md.cpt; echo frames of %CHUNK% {write}md.trj; [ %CHUNK% != 3 ] || {{ :; {last_chunk} }}"
    define(
        lab,
        SIM=SIM | {"SCRIPT": md, "SEAL": {"RESTARTS": "md.cpt", "OUTPUTS": glob}},
        QUEUE={"SCRIPT": "until grep -s 'of 3' md.trj; do sleep 0.1; done"},
        ANA={"RUNNING": "chunk", "DEPENDENCIES": "SIM QUEUE", "SCRIPT": "grep 'of %CHUNK%' md.trj"},
    )


@pytest.mark.parametrize("glob", ["md.trj", "*.trj"])
@pytest.mark.parametrize("last_chunk", ["", f"{until_sealed('2_ANA')};"])
def test_a_trajectory_that_later_chunks_add_to_is_no_damage(lab, glob, last_chunk):
    with_late_reader(lab, ">>", glob, last_chunk)
    lab.run()
    assert [runs(lab, f"{chunk}_SIM") for chunk in (1, 2, 3)] == [1, 1, 1]


def test_an_output_that_a_later_chunk_has_overwritten_is_not_read_in_its_place(lab):
    with_late_reader(lab, ">")
    assert "md.trj has changed since 1_SIM sealed it" in lab.run(status=1).stderr
    assert lab.outcomes("1_ANA") == ["cancelled"] and runs(lab, "1_SIM") == 1


@pytest.mark.parametrize("answer", ["accept", "remove"])
def test_a_restart_that_was_mended_after_a_failure_is_not_put_back_unasked(lab, answer):
    define(lab, SIM=IN_PLACE)
    lab.run(status=1)
    state = lab.write("run/work/state", "mended\n")
    lab.stint("retry", "run")
    assert "somebody may have done that on purpose" in lab.run(status=1).stderr and state.read_text() == "mended\n"
    if answer == "remove":
        state.unlink()
        lab.stint("retry", "run")
        lab.run(status=1)
        assert state.read_text() == "1\n2\n"
        return
    lab.stint("accept", "run", "run/work/state", "--why", "it blew up")
    lab.run()
    assert state.read_text().split() == ["mended", "2", "3"] and runs(lab, "1_SIM") == 1
    assert "it blew up" in lab.stint("events", "run").stdout and "it blew up" in lab.stint("provenance", "run").stdout


def test_the_same_holds_for_an_initial_state_that_no_job_has_sealed(lab):
    state = lab.write("run/work/state", "staged\n")
    define(lab, chunks=1, SIM=IN_PLACE | {"SCRIPT": "echo 1 >>state; grep mended state"})
    lab.run(status=1)
    state.write_text("mended\n")
    lab.stint("retry", "run")
    follow(lab, lab.run(status=1).stderr, "stint accept")
    lab.run()
    assert state.read_text() == "mended\n1\n"


def test_an_edit_during_a_hold_is_asked_about(lab):
    define(lab, SIM=gated(SIM, 1))
    edit = f"touch ../../gate; {until_sealed('2_SIM')}; : >a/r_2"
    said = run_with(lab, f"stint hold .. 3_SIM; {edit}; stint release ..", status=1)
    assert "somebody may have done that on purpose" in said and runs(lab, "2_SIM") == 1


def test_an_accepted_file_that_goes_missing_is_not_made_again_unasked(lab):
    define(lab, chunks=2, SIM=SIM)
    lab.run()
    restart = lab.write("run/work/a/r_2", "perturbed\n")
    lab.stint("accept", "run", restart)
    restart.unlink()
    lab.stint("reload", "run", "-y", "--set=EXPERIMENT.NUMCHUNKS=3")
    assert "would undo the changes that were accepted" in lab.stint("run", "run", status=1).stderr


def test_a_rerun_names_the_accepted_change_that_it_undoes(lab):
    define(lab, chunks=2, SIM=SIM)
    lab.run()
    restart = lab.write("run/work/a/r_1", "perturbed\n")
    lab.stint("accept", "run", restart)
    assert "accepted" not in lab.stint("rerun", "run", "2_SIM", "--dry-run").stderr
    assert f"accepted to {restart}" in lab.stint("rerun", "run", "1_SIM", "--dry-run").stderr


def test_accept_takes_a_removal_and_refuses_a_file_without_a_seal(lab):
    define(lab, SIM=SIM, MEAN={"DEPENDENCIES": "SIM", "SCRIPT": "true"})
    lab.run()
    (lab.work / "a/out_1").unlink()
    assert "no seal of this campaign lists out_1" in lab.stint("accept", "run", "out_1", status=2).stderr
    result = lab.stint("accept", "run", "run/work/a/out_1", "run/work/a/out_2", "--json")
    assert json.loads(result.stdout)["changed"] == 1 and "out_1 is gone" in result.stderr
    assert "If they should see the change: stint rerun run 2_SIM 3_SIM MEAN" in result.stderr
    lab.stint("rerun", "run", "MEAN")
    lab.run()
    assert runs(lab, "1_SIM") == 1


@pytest.mark.parametrize("last", ["archive", "gather"])
def test_outputs_that_a_later_step_has_removed_are_asked_about_and_accepted_together(lab, last):
    pack = {"RUNNING": "chunk", "DEPENDENCIES": "SIM", "SCRIPT": "gzip a/out_%CHUNK%"}
    end = store(lab, "PACK") if last == "archive" else {"DEPENDENCIES": "SIM PACK", "SCRIPT": "zcat a/*.gz"}
    define(lab, SIM=SIM, PACK=pack, END=end)
    said = lab.run(status=1).stderr
    assert "(with 2 other files) has changed since 1_SIM sealed it, and 1_PACK may have" in said
    assert follow(lab, said, "stint accept").stdout == "Accepted 3 files.\n"
    lab.run()
    assert [runs(lab, f"{chunk}_SIM") for chunk in (1, 2, 3)] == [1, 1, 1]


def harm_trajectory(lab, glob, chunk, harm, status=0):
    """Between that chunk and the next, which is the last."""
    seal = {"RESTARTS": "r_%CHUNK%", "OUTPUTS": glob}
    sim = {"RUNNING": "chunk", "DEPENDENCIES": "SIM-1 QUEUE", "SEAL": seal}
    wait = f"[ %CHUNK% != {chunk + 1} ] || {until_sealed(f'{chunk}_SIM')}"
    queue = gated({"RUNNING": "chunk", "SCRIPT": "true"}, chunk + 1)
    queue["SCRIPT"] = f"{wait}; {queue['SCRIPT']}"
    define(lab, chunk + 1, SIM=sim | {"SCRIPT": "touch r_%CHUNK%; echo year %CHUNK% >>md.trj"}, QUEUE=queue)
    return run_with(lab, f"{harm} md.trj", status)


@pytest.mark.parametrize("glob, chunk, harm", [("md.trj", 1, "truncate -s 3"), ("md.trj", 2, "rm"), ("*.trj", 2, "rm")])
def test_a_damaged_trajectory_is_made_again_before_the_next_chunk_adds_to_it(lab, glob, chunk, harm):
    harm_trajectory(lab, glob, chunk, harm)
    assert (lab.work / "md.trj").read_text() == "".join(f"year {year}\n" for year in range(1, chunk + 2))
