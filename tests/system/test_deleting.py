"""Purges, RETAIN and rollbacks take only what is the job's own, and no longer needed."""

import os
import subprocess

import pytest
from journals import until_sealed
from lab import wait_for
from sshd import Sshd
from story import GATE, SIM, YEARS, define, follow, gated, names, run_with, store

RETAINING = SIM | {"SEAL": SIM["SEAL"] | {"RETAIN": {"LAST": 1}}}
FOLDERS = {
    "RUNNING": "chunk",
    "DEPENDENCIES": "SIM-1",
    "SCRIPT": "mkdir r%CHUNK%; echo %CHUNK% >r%CHUNK%/ocean",
    "SEAL": {"RESTARTS": "r%CHUNK%/", "RETAIN": {"LAST": 1}},
}


@pytest.mark.parametrize("glob", ["r%CHUNK%/", "r%CHUNK%/*"])
def test_a_control_run_that_an_adopted_chunk_links_to_outlasts_retention_and_a_rerun(lab, glob):
    control = lab.write("control/r59/ocean", "the only copy")
    lab.work.mkdir(parents=True)
    (lab.work / "r1").symlink_to(control.parent)
    define(lab, SIM=FOLDERS | {"SEAL": FOLDERS["SEAL"] | {"RESTARTS": glob}})
    lab.stint("adopt", "workflow.yml", "--run-dir", "run")
    lab.run()
    assert control.exists() and not (lab.work / "r2/ocean").exists()
    lab.stint("rerun", "run", "1_SIM")
    assert control.read_text() == "the only copy"


def test_retention_spares_a_folder_that_was_moved_away_and_linked(lab):
    define(lab, SIM=gated(FOLDERS, 2))
    run_with(lab, "mv r1 ../../paper; ln -s ../../paper r1")
    assert (lab.folder / "paper/ocean").exists() and not (lab.work / "r2").exists()


def test_retention_spares_what_the_job_has_only_touched_or_moved_in(lab):
    os.utime(lab.write("initial", "mine"), (1e9, 1e9))
    lab.write("run/work/r1/notes", "mine")
    script = "mkdir -p r%CHUNK%; touch r%CHUNK%/ocean; [ %CHUNK% != 1 ] || { mv ../../initial r1; touch r1/notes; }"
    define(lab, SIM=FOLDERS | {"SCRIPT": script})
    lab.run()
    assert names(lab.work / "r1") == ["initial", "notes"] and not (lab.work / "r2").exists()


@pytest.mark.parametrize("own_glob", ["a/r_%CHUNK%_mean", "a/*_mean"], ids=["narrower", "crossing"])
def test_a_wide_glob_neither_seals_nor_rolls_back_nor_frees_another_jobs_file(lab, own_glob):
    wait = f"touch second; {until_sealed('POST')}; [ %FAIL_COUNT% = 1 ]"
    sim = RETAINING | {"SCRIPT": f"if [ %CHUNK% = 2 ]; then {wait}; fi; {SIM['SCRIPT']}", "RETRIALS": 1}
    post = {"DEPENDENCIES": {"SIM": {"CHUNKS_TO": 1}}, "SEAL": {"OUTPUTS": own_glob}}
    post["SCRIPT"] = "until [ -e second ]; do sleep 0.1; done; echo mean >a/r_1_mean"
    define(lab, chunks=4, SIM=sim | {"SEAL": sim["SEAL"] | {"RESTARTS": "a/r_*"}}, POST=post)
    lab.run()
    assert [name for name in names(lab.work / "a") if name.startswith("r_")] == ["r_1_mean", "r_4"]
    assert "mean" not in str(lab.journals.seal("2_SIM"))


def test_a_wide_glob_leaves_a_file_that_a_narrower_job_is_still_writing(lab):
    wide = "until [ -e b_part ]; do sleep 0.1; done; touch a_part; [ %FAIL_COUNT% = 1 ]"
    narrow = f"echo 1 >b_part; {until_sealed('A')}; echo 2 >>b_part"
    define(
        lab,
        A={"SCRIPT": wide, "RETRIALS": 1, "SEAL": {"OUTPUTS": "*_part"}},
        B={"SCRIPT": narrow, "SEAL": {"OUTPUTS": "b_part"}},
    )
    assert "A and B may run at once, and *_part also matches the second's b_part" in lab.run().stderr
    assert (lab.work / "b_part").read_text() == "1\n2\n" and "b_part" not in str(lab.journals.seal("A"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("SEAL: {OUTPUTS: out.nc}", "error: fc1_A and fc2_A may run at once, and both seal out.nc"),
        ("SEAL: {STATE: '*.nc'}", "error: fc1_A and fc2_A may run at once, and both seal *.nc"),
        ("SEAL: {OUTPUTS: '%MEMBER%*'}", "warning: fc1_A and fc10_A may run at once, and fc1* also matches"),
        ("SEAL: {OUTPUTS: '%MEMBER%_*'}", ""),
        ("SEAL: {OUTPUTS: '*.nc'}, WORKDIR: '%MEMBER%'", ""),
        ("SEAL: {OUTPUTS: '*.nc'}, DEPENDENCIES: A-1", ""),
        ("SEAL: {OUTPUTS: '*.nc'}, CONCURRENT: 1", ""),
    ],
)
def test_check_holds_globs_against_each_other(lab, keys, message):
    lab.workflow(f"EXPERIMENT: {{MEMBERS: 'fc[1-10]'}}\nJOBS: {{A: {{RUNNING: member, SCRIPT: x, {keys}}}}}")
    said = lab.stint("check", "workflow.yml", status=2 if "error" in message else 0).stderr
    assert message in said and ("workflow.yml:2:" in said) == bool(message)


def with_mean(lab, parents, store_after="POST", **seal):
    post = {"RUNNING": "chunk", "DEPENDENCIES": "SIM", "SCRIPT": "true"}
    wait = "" if "MEAN" in store_after else f"{until_sealed('3_STORE')}; "
    mean = {"DEPENDENCIES": parents, "SCRIPT": wait + "cat a/out_* >series || :", "SEAL": {"OUTPUTS": "series"} | seal}
    define(lab, SIM=SIM, POST=post, MEAN=mean, STORE=store(lab, store_after, "chunk", SEALED="SIM"))


@pytest.mark.parametrize("parents", ["POST", {"POST": {"CHUNKS_TO": 3}}], ids=["every chunk", "the last chunk"])
def test_a_purge_leaves_what_a_gathering_descendant_has_yet_to_read(lab, parents):
    with_mean(lab, parents)
    assert "MEAN may read the files of SIM, so STORE leaves them in place" in lab.run().stderr
    assert (lab.work / "series").read_text() == YEARS


@pytest.mark.parametrize("remedy", [{"READS": False}, {"store_after": "POST MEAN"}], ids=["READS", "DEPENDENCIES"])
def test_either_remedy_lets_the_purge_go_on(lab, remedy):
    with_mean(lab, "POST", **remedy)
    assert "may read" not in lab.run().stderr and names(lab.work / "a") == ["r_3"]


def test_a_purge_leaves_what_a_job_of_the_next_chunk_has_yet_to_read(lab):
    post = {"RUNNING": "chunk", "DEPENDENCIES": "SIM", "SCRIPT": "true"}
    late = f"[ %CHUNK% = 1 ] || {{ {until_sealed('1_STORE')}; cat a/out_%CHUNK_PREVIOUS%; }}"
    difference = post | {"DEPENDENCIES": "POST POST-1", "SCRIPT": late}
    define(lab, chunks=2, SIM=SIM, POST=post, DIFF=difference, STORE=store(lab, "DIFF", "chunk", SEALED="SIM"))
    lab.run()
    assert names(lab.work / "a") == ["r_2"]


def test_a_mount_that_one_section_has_filled_holds_back_another(lab):
    raw = store(lab, "SIM", TO=f"{lab.folder}/mount/raw", PURGE=False)
    gate = gated({"DEPENDENCIES": "RAW", "SCRIPT": "true"}, 1)
    define(lab, SIM=SIM, RAW=raw, GATE=gate, STORE=store(lab, "GATE", TO=f"{lab.folder}/mount/last"))
    assert "seems not to be mounted" in run_with(lab, "cd ../..; mv mount away; mkdir mount", status=1)


@pytest.mark.parametrize("reader", [{"RUNNING": "member"}, {}], ids=["of the member", "shared"])
def test_a_purge_waits_for_a_rerun_of_any_name(lab, reader):
    once_more = f"if ! mkdir first; then {GATE}; fi; cat a/plain"
    define(
        lab,
        members="m",
        SIM={"RUNNING": "member", "SCRIPT": "mkdir a; touch a/plain"},
        RESTORE=reader | {"DEPENDENCIES": "SIM", "SCRIPT": once_more},
        WAIT={
            "DEPENDENCIES": "SIM",
            "SCRIPT": until_sealed("*RESTORE"),
        },
        STORE=store(lab, "WAIT", "member") | {"SCRIPT": "touch storing; until [ -e ../../at ]; do sleep 0.1; done"},
    )
    daemon = lab.start()
    wait_for((lab.work / "storing").exists)
    lab.stint("rerun", "run", "*RESTORE")
    lab.wait_until_completed("m_STORE")
    lab.write("gate", "")
    lab.finish(daemon)


@pytest.mark.parametrize("is_far", [False, True])
def test_a_file_that_is_open_for_writing_is_not_purged(lab, is_far):
    sshd = Sshd(lab.folder / "sshd", lab.folder)
    out = lab.write("from/out", "first\n")
    archive = ["archive", f"far:{out.parent}" if is_far else "from", "to", "--purge", "--ssh-config", sshd.config]
    try:
        with out.open("a") as written:
            writer = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=written)
        assert "out is open for writing, so nothing was purged" in lab.stint(*archive, status=1).stderr
        writer.communicate(b"second\n")
        with out.open():
            lab.stint(*archive)
    finally:
        sshd.close()
    assert (lab.folder / "to/out").read_text() == "first\nsecond\n" and not out.exists()


@pytest.mark.parametrize("to", ["mount/exp", "mount/exp/%CHUNK%"])
@pytest.mark.parametrize("was_moved", [False, True])
def test_an_archive_that_comes_up_empty_holds_its_job(lab, to, was_moved):
    define(lab, SIM=gated(SIM, 2), STORE=store(lab, "SIM STORE-1", "chunk", TO=f"{lab.folder}/{to}", SEALED="SIM"))
    unmount = f"{until_sealed('1_STORE')}; cd ../..; mv mount away; mkdir mount"
    said = run_with(lab, unmount, status=1)
    assert "seems not to be mounted" in said and lab.states()["2_STORE"] == "held"
    assert (lab.work / "a/out_2").exists() and not names(lab.folder / "mount")
    if was_moved:
        lab.write(f"{to.replace('%CHUNK%', '1')}/SHA256SUMS", "")
    else:
        (lab.folder / "away").rename(lab.folder / "mount")
    follow(lab, said, "stint retry")
    lab.run()
    assert (lab.folder / to.replace("%CHUNK%", "3") / "out_3").exists() and not (lab.work / "a/out_3").exists()
