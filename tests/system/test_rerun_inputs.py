"""A rerun starts from the files that the first run met, or is refused with nothing changed."""

import json

import pytest
from story import SIM, YEARS, define, follow, gated, names, run_with, runs, store
from wall import tree

POST = {"RUNNING": "chunk", "DEPENDENCIES": "SIM", "SCRIPT": "cat a/out_%CHUNK% >>post_%CHUNK%"}
POST["SEAL"] = {"OUTPUTS": "post_%CHUNK%"}


def tidy(script, output):
    seal = {"CONSUMES": "a/out_%CHUNK%", "OUTPUTS": output}
    return {"RUNNING": "chunk", "DEPENDENCIES": "POST", "SCRIPT": script, "SEAL": seal}


MOVING = tidy("mkdir -p old; mv a/out_%CHUNK% old/year_%CHUNK%", "old/year_%CHUNK%")


def rerun(lab, *jobs):
    lab.stint("rerun", "run", *jobs)
    lab.stint("run", "run")


@pytest.mark.parametrize("is_purged", [False, True])
@pytest.mark.parametrize("job", ["2_POST", "2_TIDY"])
def test_an_input_that_was_moved_and_perhaps_purged_comes_back(lab, job, is_purged):
    define(lab, SIM=SIM, POST=POST, TIDY=MOVING, STORE=store(lab, "TIDY", FROM="old", SEALED="TIDY", PURGE=is_purged))
    lab.run()
    first = tree(lab.work)
    assert "out_2" in lab.stint("rerun", "run", job, "--dry-run").stderr and tree(lab.work) == first
    lab.stint("rerun", "run", job)
    lab.stint("clean", "run")
    lab.stint("run", "run")
    assert tree(lab.work) == first and runs(lab, job) == 2 and runs(lab, "2_SIM") == 1


def test_an_input_that_was_consumed_for_good_refuses_the_rerun(lab):
    define(lab, SIM=SIM, POST=POST, TIDY=tidy("gzip -n a/out_%CHUNK%", "a/out_%CHUNK%.gz"))
    lab.run()
    first = tree(lab.work)
    assert "Rerun from 2_SIM" in lab.stint("rerun", "run", "2_POST", status=2).stderr
    assert tree(lab.work) == first and set(lab.states().values()) == {"completed"}
    rerun(lab, "2_SIM")
    assert tree(lab.work) == first


def test_nothing_is_reset_while_the_archive_is_away(lab):
    define(lab, SIM=SIM, POST=POST, STORE=store(lab, "POST"))
    lab.run()
    (lab.folder / "tape").rename(lab.folder / "away")
    assert "no job was reset" in lab.stint("rerun", "run", "2_POST", status=1).stderr
    assert (lab.work / "post_2").exists() and set(lab.states().values()) == {"completed"}


def test_a_gathering_job_gets_its_further_ancestors_outputs_and_unsealed_files_back(lab):
    lab.write("run/work/a/weights", "weights\n")
    mean = {"DEPENDENCIES": "POST", "SCRIPT": "cat a/out_* a/weights >series || :", "SEAL": {"OUTPUTS": "series"}}
    define(lab, SIM=SIM, POST=POST, MEAN=mean, STORE=store(lab, "MEAN"))
    lab.run()
    assert names(lab.work / "a") == ["r_3"]
    rerun(lab, "MEAN")
    assert (lab.work / "series").read_text() == YEARS + "weights\n"
    rerun(lab, "MEAN", "--only-sealed-inputs")
    assert (lab.work / "series").read_text() == YEARS


@pytest.mark.parametrize("since", ["touch a/*", "echo edited >>a/out_2", "stint restore .. '*SIM'"])
def test_its_own_old_output_goes_whatever_has_happened_to_it(lab, since):
    define(lab, SIM=SIM, STORE=store(lab, "SIM", PURGE="restore" in since))
    lab.run()
    lab.command("bash", "-ec", f"cd run/work; {since}")
    rerun(lab, "2_SIM")
    assert [(lab.folder / f"tape/out_{chunk}").read_text() for chunk in (2, 3)] == ["year 2\n", "year 3\n"]


@pytest.mark.parametrize("glob", ["trajectory", "traj*"])
def test_a_file_that_each_chunk_adds_to_is_cut_back_though_no_copy_is_kept(lab, glob):
    seal = {"RESTARTS": "r_%CHUNK%", "OUTPUTS": glob}
    define(lab, chunks=5, SIM=SIM | {"SCRIPT": "touch r_%CHUNK%; echo %CHUNK% >>trajectory", "SEAL": seal})
    lab.run()
    rerun(lab, "2_SIM")
    assert (lab.work / "trajectory").read_text().split() == [*"12345"] and runs(lab, "1_SIM") == 1


def test_an_older_version_of_a_restart_under_one_name_comes_from_the_archive(lab):
    sim = SIM | {"SCRIPT": "mkdir -p a; echo %CHUNK% >>a/state", "SEAL": {"RESTARTS": "a/state", "KEEP": 1}}
    define(lab, SIM=sim | {"DEPENDENCIES": "SIM-1 STORE-1"}, STORE=store(lab, "SIM", "chunk", SEALED="SIM"))
    lab.run()
    lab.stint("clean", "run")
    (lab.work / "a/state").write_text("overwritten\n")
    rerun(lab, "2_SIM")
    assert (lab.work / "a/state").read_text().split() == [*"123"]


def test_an_edited_input_refuses_the_rerun_until_it_is_accepted(lab):
    define(lab, SIM=SIM)
    lab.run()
    (lab.work / "a/r_1").write_text("perturbed\n")
    follow(lab, lab.stint("rerun", "run", "2_SIM", status=2).stderr, "stint accept")
    rerun(lab, "2_SIM")
    assert (lab.work / "a/r_3").read_text().split() == ["perturbed", "2", "3"]


def test_a_missing_declared_input_refuses_the_rerun(lab):
    forcing = lab.write("forcing", "")
    define(lab, A={"SCRIPT": "touch out", "SEAL": {"OUTPUTS": "out", "INPUTS": str(forcing)}})
    lab.run()
    forcing.unlink()
    assert "Put it back" in lab.stint("rerun", "run", "A", status=2).stderr and (lab.work / "out").exists()


def test_a_repair_takes_no_finished_jobs_files_until_that_job_can_run(lab):
    define(lab, SIM=gated(SIM, 3), MEAN={"DEPENDENCIES": "SIM", "SCRIPT": "true"})
    run_with(lab, "rm a/out_2; mv a/r_1 .; echo edited >a/r_1", status=1)
    assert lab.states()["2_SIM"] == "held" and (lab.work / "a/r_2").exists()


@pytest.mark.parametrize("harm", ["rm a/out_2", "touch -r a/out_2 t; printf X 1<>a/out_2; touch -r t a/out_2"])
def test_clean_spares_the_last_copy_of_a_sealed_file(lab, harm):
    define(lab, SIM=SIM)
    lab.run()
    rerun(lab, "2_SIM")
    lab.command("bash", "-ec", f"cd run/work; {harm}")
    result = lab.stint("clean", "run", "--json")
    left = [path for path in (lab.run_dir / "quarantine").rglob("*") if path.is_file()]
    assert [path.read_text() for path in left] == ["year 2\n"] and "only sound copy" in result.stderr
    assert json.loads(result.stdout)["spared"] == [str(left[0])]
