"""Two campaigns never work on the same files."""

import shutil

import pytest
from lab import ON_SLURM, wait_for
from story import follow


def in_scratch(lab, script, seal, head="", folder="scratch"):
    lab.workflow(
        f"""
        EXPERIMENT: {{NUMCHUNKS: 2}}
        CO2: 280
        JOBS:
          SIM: {{RUNNING: chunk, DEPENDENCIES: SIM-1, WORKDIR: {lab.folder}/{folder}, SCRIPT: '{script}', {seal}}}
        """,
        head=head,
    )


def second(lab, *argv, status=0):
    return lab.stint("run", "workflow.yml", "--run-dir", "second", *argv, status=status).stderr


@pytest.mark.parametrize("seal", ["SEAL: {OUTPUTS: out_%CHUNK%}", "SEAL: {OUTPUTS: 'out*'}", ""])
@pytest.mark.parametrize("how", ["same user", "other user", "through a link"])
def test_a_second_campaign_in_one_folder_is_refused(lab, seal, how):
    in_scratch(lab, "echo %CO2% >out_%CHUNK%", seal)
    lab.run()
    if how == "other user":
        lab.env["XDG_STATE_HOME"] = str(lab.folder / "other-state")
    if how == "through a link":
        (lab.folder / "link").symlink_to("scratch")
        in_scratch(lab, "echo %CO2% >out_%CHUNK%", seal, folder="link")
    assert f"scratch holds the files of another campaign, the one in {lab.run_dir}" in second(
        lab, "--set=CO2=560", status=2
    )
    assert (lab.folder / "scratch/out_1").read_text() == "280\n" and not (lab.folder / "second").exists()


def test_so_is_one_in_a_folder_above_and_a_reload_into_the_others_files(lab):
    in_scratch(lab, "touch out_%CHUNK%", "SEAL: {OUTPUTS: out_%CHUNK%}", folder="scratch/a")
    lab.run()
    in_scratch(lab, "touch b_%CHUNK%", "SEAL: {OUTPUTS: a/}")
    assert "another campaign" in second(lab, status=2)
    in_scratch(lab, "touch b_%CHUNK%", "SEAL: {OUTPUTS: b_%CHUNK%}")
    second(lab)
    assert "another campaign" in lab.stint("reload", "second", "-y", "--set=JOBS.SIM.SEAL.OUTPUTS=*/*", status=2).stderr


def test_a_campaign_that_was_put_aside_cannot_take_its_successors_files(lab):
    in_scratch(lab, "echo %CO2% >out_%CHUNK%", "SEAL: {OUTPUTS: out_%CHUNK%}")
    lab.run()
    lab.command("mv", "run", "aside")
    second(lab, "--set=CO2=560")
    lab.command("mv", "aside", "run")
    for command in (["rerun", "run", "1_SIM"], ["run", "run"]):
        assert "another campaign" in lab.stint(*command, status=2).stderr
    assert (lab.folder / "scratch/out_1").read_text() == "560\n"
    second(lab)


def test_campaigns_whose_files_cannot_meet_share_a_folder(lab):
    in_scratch(lab, "touch %DEFAULT.EXPID%_%CHUNK%", "SEAL: {OUTPUTS: '%DEFAULT.EXPID%_%CHUNK%'}")
    lab.run("--set=DEFAULT.EXPID=one")
    second(lab, "--set=DEFAULT.EXPID=two")


@pytest.mark.parametrize("answer", ["remove", "keep"])
def test_the_state_that_a_deleted_trial_has_left_is_not_taken_up_unasked(lab, answer):
    in_scratch(lab, "echo %CO2% >>series", "SEAL: {STATE: series}")
    lab.run()
    shutil.rmtree(lab.run_dir)
    said = second(lab, "--set=CO2=560", status=2)
    series = lab.folder / "scratch/series"
    follow(lab, said, "rm") if answer == "keep" else series.unlink()
    second(lab, "--set=CO2=560")
    assert series.read_text().split() == ["280"] * 2 * (answer == "keep") + ["560"] * 2


@pytest.mark.parametrize("head", ["\nCONFIG: {HEARTBEAT: 1}", ON_SLURM], ids=["local", "Slurm"])
def test_a_new_start_ends_the_jobs_of_the_deleted_campaign(lab, head):
    script = "touch ../at_%CO2%; while [ %CO2% = 280 ]; do sleep 0.1; date >../alive; done; echo %CO2% >r_%CHUNK%"
    in_scratch(lab, script, "SEAL: {RESTARTS: r_%CHUNK%}", head=head)
    daemon = lab.start()
    wait_for((lab.folder / "alive").exists)
    daemon.kill()
    daemon.wait()
    lab.command("mv", "run", "deleted")
    lab.run("--set=CO2=560")
    assert (lab.folder / "alive").stat().st_mtime <= (lab.folder / "at_560").stat().st_mtime
    assert (lab.folder / "scratch/r_2").read_text() == "560\n" and lab.outcomes("1_SIM") == ["completed"]


def test_a_job_that_outlives_its_campaign_writes_nothing_into_the_next(lab):
    script = f"touch {lab.folder}/at_%N%; until [ -e {lab.folder}/go_%N% ]; do sleep 0.1; done"
    lab.workflow(f"CONFIG: {{HEARTBEAT: 600}}\nJOBS: {{A: {{SCRIPT: '{script}'}}}}")
    daemon = lab.start("--set=N=old")
    wait_for((lab.folder / "at_old").exists)
    (old,) = lab.slots()
    daemon.kill()
    daemon.wait()
    shutil.rmtree(lab.run_dir)
    lab.env["XDG_STATE_HOME"] = str(lab.folder / "other-state")
    daemon = lab.start("--set=N=new")
    wait_for((lab.folder / "at_new").exists)
    lab.write("go_old", "")
    wait_for(lambda: not lab.command("squeue", "-h", "-j", old[0]).stdout)
    assert not lab.journals.seal("A") and not lab.journals.ending("A")
    lab.write("go_new", "")
    lab.finish(daemon)
