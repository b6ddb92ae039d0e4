"""Jobs that gather or archive files hold them against the seals."""

import pytest
from journals import until_sealed
from story import SIM, YEARS, define, follow, gated, names, run_with, runs, store

MEAN = {"DEPENDENCIES": "SIM", "SCRIPT": "cat a/out_* >series", "SEAL": {"OUTPUTS": "series"}}
HARM = "rm a/out_1; truncate -s 2 a/out_2"


@pytest.mark.parametrize("keys", [{}, {"RUNNING": "chunk", "FREQUENCY": 3}], ids=["once", "every third chunk"])
def test_a_gathering_job_has_missing_and_truncated_outputs_made_again(lab, keys):
    define(lab, SIM=gated(SIM, 3), MEAN=MEAN | keys)
    run_with(lab, HARM)
    assert (lab.work / "series").read_text() == YEARS
    assert [runs(lab, f"{chunk}_SIM") for chunk in (1, 2, 3)] == [2, 2, 1]


def test_it_reads_only_the_outputs_whose_stamps_differ_and_copies_none(lab):
    define(lab, SIM=gated(SIM, 3), MEAN=MEAN | {"SCRIPT": "touch a/out_all", "SEAL": {"OUTPUTS": "a/out_*"}})
    run_with(lab, "touch a/out_1; touch -r a/out_2 stamp; printf X 1<>a/out_2; touch -r stamp a/out_2")
    assert runs(lab, "1_SIM") == runs(lab, "2_SIM") == 1 and not list(lab.run_dir.glob("kept/*/MEAN"))


def test_every_chunk_checks_what_a_job_without_a_chunk_has_made(lab):
    mesh = {"SCRIPT": "echo mesh >mesh", "SEAL": {"OUTPUTS": "mesh"}}
    sim = SIM | {"DEPENDENCIES": "MESH SIM-1", "SCRIPT": "[ %CHUNK% = 1 ] || cat mesh; " + SIM["SCRIPT"]}
    define(lab, MESH=mesh, SIM=gated(sim, 1))
    said = run_with(lab, "rm mesh", status=1)
    assert "mesh has changed since MESH sealed it, and 1_SIM may have" in said
    follow(lab, said, "stint run")
    assert runs(lab, "MESH") == 2


def test_a_job_that_reads_nothing_checks_nothing(lab):
    define(lab, SIM=gated(SIM, 3), MAIL={"DEPENDENCIES": "SIM", "SCRIPT": "true", "SEAL": {"READS": False}})
    assert "Every job has ended, but" in run_with(lab, HARM, status=1)
    assert runs(lab, "1_SIM") == 1 and lab.states()["MAIL"] == "completed"


def test_a_gathering_job_gets_back_what_a_job_beside_it_has_consumed(lab):
    tidy = {"RUNNING": "chunk", "DEPENDENCIES": "SIM", "SCRIPT": "mkdir -p old; mv a/out_%CHUNK% old"}
    tidy["SEAL"] = {"CONSUMES": "a/out_%CHUNK%", "OUTPUTS": "old/out_%CHUNK%"}
    queue = {"SCRIPT": f"for c in 1 2 3; do {until_sealed('${c}_TIDY')}; done"}
    define(lab, SIM=SIM, TIDY=tidy, QUEUE=queue, MEAN=MEAN | {"DEPENDENCIES": "SIM QUEUE"})
    lab.run()
    assert (lab.work / "series").read_text() == YEARS and runs(lab, "1_SIM") == 1


@pytest.mark.parametrize("keys", [{}, {"SEALED": "SIM"}])
def test_an_archive_has_missing_and_truncated_files_made_again_before_it_purges(lab, keys):
    define(lab, SIM=gated(SIM, 3), STORE=store(lab, "SIM", **keys))
    run_with(lab, HARM + "; : >a/r_1")
    tape = lab.folder / "tape"
    assert "".join((tape / f"out_{chunk}").read_text() for chunk in (1, 2, 3)) == YEARS
    assert (tape / "r_1").read_text() == "1\n" and names(lab.work / "a") == ["r_3"]


@pytest.mark.parametrize("keys", [{}, {"SEALED": "SIM"}])
@pytest.mark.parametrize("lost, remedy", [("4.entry", "adopt"), ("", "adopt"), ("4.entry", "rerun")])
def test_an_archive_is_held_for_a_lost_seal(lab, keys, lost, remedy):
    between = {"DEPENDENCIES": "SIM", "SCRIPT": "true"}
    define(
        lab, SIM=SIM, POST=between, PLOT=gated(between | {"DEPENDENCIES": "POST"}, 1), STORE=store(lab, "PLOT", **keys)
    )
    # The second copy goes in one step, since the daemon may be writing there.
    lose = f"rm -r ../jobs/*/2_SIM/{lost}; mv $XDG_STATE_HOME/stint/records/*/recent ../../lost"
    said = run_with(lab, lose, status=1)
    assert "the seal of 2_SIM is lost" in said and lab.states()["STORE"] == "held" and len(names(lab.work / "a")) == 6
    lab.stint(remedy, "run", "2_SIM")
    lab.run()
    assert (lab.folder / "tape/out_2").read_text() == "year 2\n"


def test_an_archive_does_not_wait_for_the_seal_of_a_skipped_job(lab):
    post = {"RUNNING": "chunk", "DEPENDENCIES": "SIM", "SCRIPT": "[ %CHUNK% != 2 ]; touch a/mean_%CHUNK%"}
    define(lab, SIM=SIM, POST=post | {"SEAL": {"OUTPUTS": "a/mean_%CHUNK%"}}, STORE=store(lab, "POST"))
    lab.run(status=1)
    lab.stint("skip", "run", "2_POST")
    lab.run()
    assert names(lab.work / "a") == ["r_3"]


@pytest.mark.parametrize("lost, status", [(5, 0), (6, 1)])
def test_many_lost_outputs_are_made_again_together_up_to_max_redo(lab, lost, status):
    define(lab, chunks=7, SIM=gated(SIM, 7), MEAN=MEAN)
    said = run_with(lab, f"rm a/out_[1-{lost}]", status=status)
    if status:
        assert runs(lab, "1_SIM") == 1
        follow(lab, said, "stint run")
    assert len((lab.work / "series").read_text().splitlines()) == 7
    assert lab.outcomes("MEAN") == ["cancelled", "completed"]
