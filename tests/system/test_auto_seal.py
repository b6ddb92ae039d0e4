"""SEAL: auto, which seals what a job has written."""

import json
import re

import pytest
from journals import until_sealed
from story import define, names, run_with, runs, store
from wall import tree

CHAIN = {"RUNNING": "chunk", "DEPENDENCIES": "SIM-1", "RETRIALS": 1, "SEAL": "auto"}
MODEL = (
    "mkdir -p a; cd a; [ -e grid ] || echo grid >grid; echo chunk %CHUNK% >model.log; "
    "(cat grid r_%CHUNK_PREVIOUS% 2>/dev/null || :; echo %CHUNK%) >r_%CHUNK%; echo year %CHUNK% >out_%CHUNK%"
)
SIM = CHAIN | {"SCRIPT": MODEL}


def sealed(lab, job):
    return sorted(file["path"].rsplit("/", 1)[1] for file in lab.journals.seal(job)["snapshot"].get("files", []))


def test_the_setting_for_all_passes_over_lists_archives_and_untracked_sections(lab):
    jobs = {
        "A": {"SCRIPT": "touch a1 a2 gone; rm gone"},
        "B": {"SCRIPT": "touch b1 b2", "SEAL": {"OUTPUTS": "b1"}},
        "C": {"SCRIPT": "touch c", "RECOVERY": {"TRACK": False}},
        "D": {"SCRIPT": "touch d", "SEAL": {"AUTO": False}},
        "STORE": {"DEPENDENCIES": "A B C D", "ARCHIVE": {"FROM": ".", "TO": f"{lab.folder}/tape", "PURGE": True}},
    }
    lab.write("workflow.yml", json.dumps({"JOBS": jobs}))
    lab.run("--set", "CONFIG.SEAL=auto")
    assert [sealed(lab, job) for job in "ABCD"] == [["a1", "a2"], ["b1"], [], []]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("SEAL: auto, RECOVERY: {TRACK: false}", "needs to see what the job writes"),
        ("SEAL: {AUTO: true, RETAIN: {LAST: 2}}", "RETAIN has no effect without SEAL.RESTARTS"),
        ("SEAL: {IGNORE: a}", "IGNORE has no effect without files under SEAL"),
        ("SEAL: automatic", "unless it is auto or a mapping"),
    ],
)
def test_check_names_what_cannot_work(lab, keys, message):
    lab.workflow(f"JOBS: {{A: {{SCRIPT: 'true', {keys}}}}}")
    assert re.search(f"workflow.yml:1:.*{message}", lab.stint("check", "workflow.yml", status=2).stderr)


def test_a_zarr_store_that_each_chunk_adds_to(lab):
    script = """
        mkdir -p s.zarr/t
        shape=$(cat s.zarr/t/.zarray || echo 0)
        echo %CHUNK% >>s.zarr/t/$((shape / 2))
        echo $((shape + 1)) >s.zarr/t/.new; mv s.zarr/t/.new s.zarr/t/.zarray
        [ %FAIL_COUNT% != 0 ]
    """
    define(lab, 4, SIM=CHAIN | {"SCRIPT": script})
    lab.run()
    expected = {".zarray": b"4\n", "0": b"1\n2\n", "1": b"3\n4\n"}
    assert tree(lab.work / "s.zarr/t") == expected
    lab.stint("rerun", "run", "4_SIM", "--yes")
    lab.run()
    assert tree(lab.work / "s.zarr/t") == expected


def test_a_restart_that_rots_is_made_again(lab):
    gate = "touch ../../at; until [ -e ../../gate ]; do sleep 0.1; done"
    queue = {"RUNNING": "chunk", "SCRIPT": f"[ %CHUNK% != 3 ] || {{ {until_sealed('2_SIM')}; {gate}; }}"}
    define(lab, SIM=SIM | {"DEPENDENCIES": "SIM-1 QUEUE"}, QUEUE=queue)
    run_with(lab, "cp -p a/r_2 ../../was; sed -i s/2/7/ a/r_2; touch -r ../../was a/r_2")
    assert runs(lab, "2_SIM") == 2 and "7" not in (lab.work / "a/r_3").read_text()


def test_later_jobs_may_replace_and_remove_what_it_has_sealed(lab):
    post = {"RUNNING": "chunk", "DEPENDENCIES": "SIM", "SEAL": "auto", "SCRIPT": "gzip -n a/out_%CHUNK%"}
    late = {"RUNNING": "chunk", "DEPENDENCIES": "SIM ALL", "SCRIPT": "test -e a/r_%CHUNK%"}
    define(
        lab,
        SIM=SIM | {"DEPENDENCIES": "SIM-1 POST-1"},
        POST=post,
        ALL={"DEPENDENCIES": "POST", "SCRIPT": "true"},
        LATE=late,
        STORE=store(lab, "LATE", PURGE=False),
    )
    lab.run()
    assert names(lab.folder / "tape") == sorted(["SHA256SUMS", *names(lab.work / "a")])
    assert all(lab.outcomes(job) == ["completed"] for job in lab.jobs())


def test_a_purge_leaves_what_later_chunks_may_read_and_the_newest_files(lab):
    sim = SIM | {"DEPENDENCIES": "SIM-1 STORE-2", "SCRIPT": f"[ %CHUNK% = 1 ] || test -e a/grid; {MODEL}"}
    define(lab, 5, SIM=sim, STORE=store(lab, "SIM STORE-1", "chunk", SEALED="SIM"))
    lab.run()
    assert names(lab.work / "a") == ["grid", "model.log", "out_5", "r_5"]
    assert {"grid", "out_1", "out_5", "r_5"} <= set(names(lab.folder / "tape"))


def test_a_rerun_from_an_old_chunk_starts_from_what_that_met(lab):
    define(lab, 6, SIM=SIM)
    lab.run()
    before = tree(lab.work)
    lab.stint("rerun", "run", "2_SIM", "--yes")
    lab.run()
    assert tree(lab.work) == before and runs(lab, "1_SIM") == 1


def test_a_rerun_is_refused_once_the_restart_that_it_needs_is_no_longer_kept(lab):
    define(lab, 5, SIM=CHAIN | {"SCRIPT": "echo $(cat state || :) %CHUNK% >state"})
    lab.run()
    assert "Rerun from 1_SIM" in lab.stint("rerun", "run", "2_SIM", "--yes", status=2).stderr
    lab.stint("rerun", "run", "4_SIM", "--yes")
    lab.run()
    assert (lab.work / "state").read_text() == "1 2 3 4 5\n"


@pytest.mark.parametrize("seal", ["auto", {"OUTPUTS": "done"}], ids=str)
def test_what_was_finished_before_a_checkpoint_stays(lab, seal):
    script = """
        if [ -z "$STINT_RESUME" ]; then echo set up >>mesh; rm staged; echo 1 >step; stint_checkpoint step; fi
        echo after >>late; [ %FAIL_COUNT% = 2 ]; touch done
    """
    lab.write("run/work/staged", "")
    define(lab, A={"RETRIALS": 2, "SCRIPT": script, "SEAL": seal})
    lab.run()
    assert tree(lab.work) == {"mesh": b"set up\n", "step": b"1\n", "late": b"after\n", "done": b""}


def test_an_autosubmit_experiment_recovers_with_one_setting(lab, wall):
    lab.write(
        "a000/conf/jobs.yml",
        f"""
        CONFIG: {{AUTOSUBMIT_VERSION: 4.1.11, RETRIALS: 0}}
        DEFAULT: {{EXPID: a000, HPCARCH: c}}
        EXPERIMENT: {{DATELIST: 20000101, MEMBERS: fc0, CHUNKSIZEUNIT: month, CHUNKSIZE: 1, NUMCHUNKS: 3}}
        PROJECT: {{PROJECT_TYPE: local, PROJECT_DESTINATION: p}}
        LOCAL: {{PROJECT_PATH: {lab.folder}/project}}
        PLATFORMS: {{c: {{TYPE: slurm, SCRATCH_DIR: {lab.folder}/scratch, PROJECT: p, USER: u}}}}
        JOBS: {{SIM: {{FILE: sim.sh, RUNNING: chunk, DEPENDENCIES: SIM-1, WALLCLOCK: "00:10"}}}}
        """,
    )
    lab.write("project/sim.sh", "cd %CURRENT_ROOTDIR%\necho %CHUNK% >>series\nsha256sum series | tee restart_%CHUNK%\n")
    wall.stop_while_writing("restart_2")
    daemon = lab.spawn("stint", "run", "a000", "--run-dir", "run", "--set", "CONFIG.SEAL=auto")
    wall.fall(daemon)
    lab.finish(daemon)
    assert (lab.folder / "scratch/p/u/a000/series").read_text() == "1\n2\n3\n"


def test_members_that_add_to_one_file_each_run_once(lab):
    define(lab, 8, members="a b c", SIM=CHAIN | {"SCRIPT": "echo %MEMBER%%CHUNK% >>summary"})
    lab.run()
    assert sorted((lab.work / "summary").read_text().split()) == [m + c for m in "abc" for c in "12345678"]


def test_a_step_beside_the_chain_is_not_held_for_what_a_failed_chunk_has_left(lab):
    sim = CHAIN | {"RETRIALS": 0, "SCRIPT": "echo %CHUNK% >pointer; touch out_%CHUNK%; [ %CHUNK% = 1 ]"}
    post = {"RUNNING": "chunk", "DEPENDENCIES": "SIM", "SCRIPT": "touch mean_%CHUNK%", "SEAL": "auto"}
    define(
        lab,
        2,
        SIM=sim,
        POST=post | {"DEPENDENCIES": "SIM LATE"},
        LATE={"SCRIPT": until_sealed("2_SIM").replace("seale[d]", "ende[d]")},
    )
    lab.run(status=1)
    assert lab.outcomes("1_POST") == ["completed"]
