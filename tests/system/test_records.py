"""A campaign's records through packing, a scratch purge, a backup and a move."""

import json
import os
import re
import shutil

import pytest
from lab import wait_for
from story import SIM, YEARS, define, follow, gated, run_with, runs, store


def inodes(folder):
    return sum(len(folders) + len(files) for _, folders, files in os.walk(folder))


def tasks(lab, count, head=""):
    jobs = "JOBS: {A: {RUNNING: member, SCRIPT: 'echo log of %MEMBER%', TOTALJOBS: 6}}\n"
    lab.workflow(f"EXPERIMENT: {{MEMBERS: 'm[1-{count}]'}}\n{jobs}", head=head)


def test_a_live_job_has_few_kinds_of_file(lab):
    script = "echo 1 >r; stint_checkpoint r; as_checkpoint; sleep 2; [ %FAIL_COUNT% = 1 ]"
    lab.workflow(f"""
        CONFIG: {{HEARTBEAT: 1, RETRIALS: 1}}
        JOBS: {{A: {{SCRIPT: '{script}', LOCAL_SCRATCH: true, SEAL: {{RESTARTS: r, FINGERPRINT: 'cat "$1"'}}}}}}
    """)
    lab.run()
    kinds = {path.name.split(".")[-1] for path in lab.journals.file("A", "1.log").parent.iterdir()}
    assert kinds == {"entry", "log", "cmd", "beat", "extras", "helpers"}


def test_finished_jobs_are_packed_and_every_command_finds_them(lab):
    tasks(lab, 250)
    lab.run("--once")
    wait_for(lambda: lab.status()["counts"]["completed"] == 6)
    lab.command("cp", "-a", "run", "backup")
    lab.run()
    assert inodes(lab.run_dir) <= 25 and inodes(lab.env["XDG_STATE_HOME"]) <= 25
    assert lab.stint("logs", "run", "m17_A").stdout == "log of m17\n"
    assert "echo log of m17" in lab.stint("logs", "run", "m17_A", "--script").stdout
    lab.stint("provenance", "run", "--output", "crate")
    assert "echo log of m250" in next(lab.folder.glob("crate/jobs/*/m250_A/1.cmd")).read_text()
    lab.stint("rerun", "run", "m17_A")
    lab.run()
    (lab.run_dir / "state.db").unlink()
    assert lab.outcomes("m17_A") == ["completed"] * 2 and lab.status()["counts"]["completed"] == 250
    assert [lab.stint("logs", "run", "m17_A", "--attempt", n).stdout for n in (1, 2)] == ["log of m17\n"] * 2

    lab.command("cp", "-a", "backup/.", "run")
    assert "250 completed" in lab.run().stdout and lab.outcomes("m1_A") == ["completed"]

    for file in lab.run_dir.rglob("*"):
        if file.is_file():
            file.unlink()
    assert "250 completed" in lab.run().stdout and lab.outcomes("m17_A") == ["completed"] * 2


def test_a_chain_of_sealed_chunks_leaves_a_tenth_of_an_inode_for_each(lab):
    sim = SIM | {"SCRIPT": "echo %CHUNK% >>state; stint_checkpoint state", "SEAL": {"RESTARTS": "state"}}
    define(lab, chunks=60, members="a b c d", SIM=sim | {"WORKDIR": "%MEMBER%"})
    lab.run()
    # Each member keeps the restarts that its last two chunks began with.
    assert inodes(lab.run_dir / "kept") <= 4 * 2 * 3
    assert inodes(lab.run_dir) - inodes(lab.work) - inodes(lab.run_dir / "kept") <= 24


def test_a_remote_machine_packs_its_records_too(lab, remote, far):
    platforms = json.dumps({"c": remote.platform(TYPE="ps")})
    tasks(lab, 100, head=f"DEFAULT: {{EXPID: t, HPCARCH: c}}\nPLATFORMS: {platforms}\n")
    lab.run()
    there = remote.journals.run_dir
    assert inodes(there / "jobs") + inodes(there / "slots") + inodes(lab.run_dir / "jobs") == 0
    assert lab.stint("logs", "run", "m17_A").stdout == "log of m17\n"
    # A purge there takes the segments, and the mirror has what the rerun needs.
    shutil.rmtree(there / "packed")
    lab.stint("rerun", "run", "m17_A")
    lab.run()
    assert lab.outcomes("m17_A") == ["completed"] * 2


PURGE = "find .. -type f ! -path '../work/*' ! -path '../kept/*' ! -path '*/3_SIM/*' -delete"


@pytest.mark.parametrize("has_daemon", [True, False])
def test_a_purge_loses_no_finished_work_and_freezes_no_edit(lab, has_daemon):
    define(lab, SIM=gated(SIM, 3), END={"DEPENDENCIES": "SIM", "SCRIPT": "cat a/out_? >all"})
    daemon = lab.start("--set", "CONFIG.HEARTBEAT=1")
    wait_for((lab.folder / "at").exists)
    if not has_daemon:
        daemon.kill()
    lab.command("bash", "-ec", f"cd run/work; {PURGE}")
    define(lab, SIM=SIM, END={"DEPENDENCIES": "SIM", "SCRIPT": "echo edited >all"})
    if has_daemon:
        wait_for((lab.run_dir / "campaign.json").exists)
    lab.write("gate", "")
    lab.finish(daemon) if has_daemon else lab.run()
    assert (lab.work / "all").read_text() == YEARS and [runs(lab, f"{n}_SIM") for n in (1, 2, 3)] == [1, 1, 1]


def test_with_no_second_copy_a_purged_workflow_is_not_frozen_anew(lab):
    define(lab, SIM=SIM)
    lab.run()
    lab.forget_second_copy()
    frozen = (lab.run_dir / "campaign.json").rename(lab.folder / "saved")
    for said in (lab.run(status=2).stderr, lab.stint("status", "run", status=2).stderr):
        assert "campaign.json is gone" in said and "stint adopt" in said
    frozen.rename(lab.run_dir / "campaign.json")
    lab.run()


def test_an_archive_goes_on_once_a_lost_seal_is_back(lab):
    define(lab, SIM=SIM, PLOT=gated({"DEPENDENCIES": "SIM", "SCRIPT": "true"}, 1), STORE=store(lab, "PLOT"))
    run_with(lab, "rm -r ../jobs/*/2_SIM")
    assert (lab.folder / "tape/out_2").read_text() == "year 2\n" and runs(lab, "2_SIM") == 1


@pytest.mark.parametrize("works_inside", [False, True])
def test_a_backup_that_is_put_back_is_recognised(lab, works_inside):
    define(lab, SIM=gated(SIM, 2) | ({} if works_inside else {"WORKDIR": f"{lab.folder}/data/work"}))
    daemon = lab.start()
    wait_for((lab.folder / "at").exists)
    lab.command("cp", "-a", "run", "backup")
    assert "is a copy of the campaign" in lab.stint("run", "backup", status=2).stderr
    lab.write("gate", "")
    lab.finish(daemon)
    lab.command("bash", "-ec", "rm -r run; cp -a backup run")
    said = lab.run(status=2 if works_inside else 0).stderr
    assert "older than its campaign" in said
    if works_inside:
        follow(lab, said, "rm -r")
        lab.run("--set", "CONFIG.HEARTBEAT=1")
    work = lab.work if works_inside else lab.folder / "data/work"
    assert "".join((work / f"a/out_{n}").read_text() for n in (1, 2, 3)) == YEARS


def test_a_backup_from_before_a_rerun_is_not_taken_for_its_result(lab):
    define(lab, A={"SCRIPT": "cat ../../input >out", "SEAL": {"OUTPUTS": "out"}})
    lab.write("input", "old")
    lab.run()
    lab.command("bash", "-ec", "cp -a run backup; sleep 1.1; echo new >input; stint rerun run A; stint run run")
    lab.command("bash", "-ec", "rm -r run; cp -a backup run")
    assert "older than its campaign" in lab.run(status=2).stderr


def test_a_backup_from_before_a_reload_goes_on_with_the_later_workflow(lab):
    define(lab, A={"RUNNING": "chunk", "SCRIPT": "true"})
    lab.run()
    lab.command("cp", "-a", "run", "backup")
    for chunks in (4, 5):
        lab.stint("reload", "run", "--yes", "--set", f"EXPERIMENT.NUMCHUNKS={chunks}")
    lab.command("bash", "-ec", "rm -r run; cp -a backup run")
    assert "5 completed" in lab.stint("run", "run").stdout


def test_the_runner_on_a_remote_machine_comes_back_after_a_purge(lab, chain, remote, far):
    chain.define(chunks=2, config={"LOOKAHEAD": 0}, platform=remote.platform())
    chain.hook("a_1_SIM", "step", "wait_for_gate")
    daemon = lab.start()
    chain.reached("a_1_SIM")
    runner = remote.journals.run_dir / "bin/stint-runner"
    runner.unlink()
    wait_for(runner.exists)
    chain.open_gate()
    lab.finish(daemon)
    chain.check(work=remote.root())


@pytest.mark.parametrize("leaves_link", [False, True])
def test_a_campaign_goes_on_where_it_has_been_moved_to(lab, leaves_link):
    define(lab, chunks=2, SIM=SIM | {"SCRIPT": SIM["SCRIPT"] + "; echo %ROOTDIR% >root"})
    lab.stint("run", "workflow.yml", "--run-dir", "old")
    lab.command("bash", "-ec", "cp -a old run; rm -r old" + ("; ln -s run old" if leaves_link else ""))
    lab.stint("reload", "old" if leaves_link else "run", "--yes", "--set", "EXPERIMENT.NUMCHUNKS=3")
    lab.stint("rerun", "run", "2_SIM")
    lab.stint("run", "run")
    assert (lab.work / "a/r_3").read_text() == "1\n2\n3\n" and (lab.work / "a/out_2").read_text() == "year 2\n"
    assert (lab.work / "a/root").read_text() == f"{lab.run_dir}\n" and runs(lab, "1_SIM") == 1
    assert (lab.folder / "old").exists() == leaves_link and len(json.loads(lab.stint("list", "--json").stdout)) == 1


def test_a_job_reads_no_more_after_a_larger_rerun(lab):
    def reads(chunks):
        count = f"grep syscr /proc/$PPID/io >../../reads_{chunks}_%CHUNK%"
        hang = f"if [ %CHUNK% = {chunks} ] && mkdir ../../hangs_{chunks}; then sleep 600; fi"
        define(lab, chunks, SIM=SIM | {"SCRIPT": f"{count}; {hang}; {SIM['SCRIPT']}"})
        run = f"run{chunks}"
        daemon = lab.spawn("stint", "run", "workflow.yml", "--run-dir", run, "--set", "CONFIG.HEARTBEAT=1")
        wait_for((lab.folder / f"hangs_{chunks}").exists)
        lab.stint("rerun", run, "1_SIM")
        lab.finish(daemon)
        return int(re.search(r"\d+", (lab.folder / f"reads_{chunks}_{chunks - 1}").read_text())[0])

    assert reads(16) <= reads(4) + 4
