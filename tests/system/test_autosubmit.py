"""Experiments that were written for Autosubmit find its files, names and values."""

import json

import pytest
from lab import wait_for

CONFIGURATION = {
    "CONFIG": {"AUTOSUBMIT_VERSION": "4.2.0"},
    "DEFAULT": {"EXPID": "x000", "HPCARCH": "LOCAL"},
    "PROJECT": {"PROJECT_TYPE": "none"},
    "EXPERIMENT": {"DATELIST": "19900101", "MEMBERS": "a", "CHUNKSIZEUNIT": "day", "NUMCHUNKS": 2},
}
CHAIN = {"RUNNING": "chunk", "DEPENDENCIES": "SIM-1"}
GIT = {"PROJECT": {"PROJECT_TYPE": "git", "PROJECT_DESTINATION": "model"}, "GIT": {"PROJECT_ORIGIN": "/nowhere"}}


def experiment(lab, jobs, **groups):
    tree = {key: CONFIGURATION.get(key, {}) | groups.get(key, {}) for key in [*CONFIGURATION, *groups]}
    lab.write("x000/conf/all.yml", json.dumps(tree | {"JOBS": jobs}, indent=1))


def on_slurm(lab, **keys):
    platform = {"TYPE": "slurm", "HOST": "localhost", "USER": "me", "PROJECT": "grp", "WALLCLOCK": "00:10"}
    return {"DEFAULT": {"HPCARCH": "hpc"}, "PLATFORMS": {"HPC": platform | {"SCRATCH_DIR": str(lab.folder)} | keys}}


def run(lab, **options):
    return lab.stint("run", "x000", "--run-dir", "run", **options)


def warnings(lab):
    return [line for line in lab.stint("check", "x000").stderr.splitlines() if ": warning: " in line]


def test_jobs_find_their_files_and_names(lab):
    script = """
        test "$SLURM_JOB_NAME" = %JOBNAME%
        squeue -h -n %JOBNAME% -o '%%k' | grep '^mine '
        test "$job_name_ptrn" = %CURRENT_LOGDIR%/%JOBNAME%
        test %DEFAULT.HPCARCH% = HPC
        echo "result of $((%CHUNK% * 11))"
        test %CHUNK%%FAIL_COUNT% != 10
    """
    tidy = "ls x000_*_SIM* >../listed; tar cf ../logs.tar x000_*_SIM*"
    sim = CHAIN | {"SCRIPT": script, "RETRIALS": 1, "CUSTOM_DIRECTIVES": "#SBATCH --comment=mine"}
    experiment(lab, {"SIM": sim, "TIDY": {"DEPENDENCIES": "SIM", "SCRIPT": tidy}}, **on_slurm(lab))
    run(lab)
    root = lab.folder / "grp/me/x000"
    first, second, logs = "x000_19900101_a_1_SIM", "x000_19900101_a_2_SIM", root / "LOG_x000"
    expected = [f"{job}{end}" for job in (first, second) for end in (".cmd", "_COMPLETED")]
    for job, count in ((first, 0), (first, 1), (second, 0)):
        expected += [f"{job}.cmd.out.{count}", f"{job}.cmd.err.{count}", f"{job}_STAT_{count}"]
    assert sorted((root / "listed").read_text().split()) == sorted(expected)
    assert "result of 22" in lab.command("tar", "xOf", root / "logs.tar", f"{second}.cmd.out.0").stdout
    start, end = map(int, (logs / f"{second}_STAT_0").read_text().split())
    assert 1_600_000_000 < start <= end
    assert not any(path.stat().st_mode & 0o007 for path in logs.glob("*.cmd*"))

    lab.stint("rerun", "run", "19900101_a_2_SIM", "--yes")
    assert [path.name for path in logs.glob("*_COMPLETED")] == [f"{first}_COMPLETED"]
    lab.stint("run", "run")
    assert len(list(logs.glob("*_COMPLETED"))) == 3


def test_renamed_slots_are_still_known_to_a_daemon_without_its_database(lab):
    script = "touch ../up_%MEMBER%; until [ -e ../gate ]; do sleep 0.1; done"
    members = {"EXPERIMENT": {"MEMBERS": "m[1-4]"}, "CONFIG": {"SAFETYSLEEPTIME": 1, "HEARTBEAT": 1}}
    experiment(lab, {"SIM": {"RUNNING": "member", "SCRIPT": script}}, **members, **on_slurm(lab))
    root = lab.folder / "grp/me/x000"
    lab.stint("run", "x000", "--run-dir", "run", "--once")
    wait_for(lambda: len(list(root.glob("up_*"))) == 4)
    names = ",".join(f"x000_19900101_m{number}_SIM" for number in range(1, 5))
    assert sorted(lab.command("squeue", "-hr", "-n", names, "-o", "%j").stdout.split()) == names.split(",")
    (lab.run_dir / "state.db").unlink()
    lab.stint("run", "run", "--once")
    lab.stint("cancel", "run", "19900101_m1_SIM", "--yes")
    assert "RUNNING" not in lab.command("squeue", "-hr", "-n", "x000_19900101_m1_SIM", "-o", "%T").stdout
    (root / "gate").touch()
    lab.stint("run", "run", status=1)
    assert [lab.outcomes(f"19900101_m{number}_SIM") for number in (1, 2)] == [["cancelled"], ["completed"]]


def test_values_and_files_of_the_experiment(lab):
    script = """
        test "%CURRENT_ARCH% %CURRENT_HOST% %CURRENT_SCRATCH_DIR%" = "local localhost %ROOTDIR%/tmp"
        test "%CURRENT_ROOTDIR% %HPCROOTDIR%" = "%ROOTDIR% %ROOTDIR%/tmp"
        test "%CURRENT_METRIC_FOLDER%" = %CURRENT_LOGDIR%/%JOBNAME%
        test "%DEFAULT_EXPID% %MEMBER%" = "x000 None"
        test "%WORKFLOW_COMMIT%" = "$(git -C %PROJDIR% rev-parse HEAD)"
        grep -x "  NUMCHUNKS: 0" %ROOTDIR%/conf/metadata/experiment_data.yml
        grep -x "id: x000" %ROOTDIR%/tmp/settings_ONE
        cmp %ROOTDIR%/tmp/settings_ONE settings_ONE
    """
    lab.write("x000/proj/model/one.sh", script)
    lab.write("x000/proj/model/settings.yml", "id: %DEFAULT.EXPID%\n")
    git = ["git", "-C", "x000/proj/model", "-c", "user.name=t", "-c", "user.email=t@localhost"]
    for words in ("init -q", "add .", "commit -qm first"):
        lab.command(*git, *words.split())
    chunkless = {"NUMCHUNKS": 0, "CHUNKSIZE": 0, "CHUNKINI": 0}
    experiment(lab, {"ONE": {"FILE": "one.sh,settings.yml"}}, EXPERIMENT=chunkless, RERUN={"RERUN": "no"}, **GIT)
    assert warnings(lab) == []
    run(lab)
    lab.write("x000/proj/model/library.sh", "edited, and not committed")
    lab.stint("reload", "run", "--yes")
    assert (lab.run_dir / "proj/model/library.sh").exists()


def test_a_campaign_that_began_with_an_empty_member_keeps_its_folders(lab):
    experiment(lab, {"ONE": {"WORKDIR": "out/%MEMBER%", "SCRIPT": "echo %MEMBER% %CURRENT_ROOTDIR% >>said"}})
    lab.stint("run", "x000", "--run-dir", "run")
    # As the first release froze it.
    frozen = lab.run_dir / "campaign.json"
    frozen.write_text(frozen.read_text().replace('"keeps_old_values":false,', ""))
    lab.stint("reload", "run", "--yes", "--set", "JOBS.ONE.RETRIALS=1")
    lab.stint("rerun", "run", "ONE", "--yes")
    run(lab)
    assert (lab.run_dir / "tmp/out/None/said").read_text() == f"None {lab.run_dir}\n"
    assert (lab.run_dir / "tmp/out/said").read_text() == f"{lab.run_dir}/tmp\n"


@pytest.mark.parametrize(
    ("keys", "is_refused"),
    [
        ({"SCRIPT": "rm -rf out/%MEMBER%/"}, True),
        ({"SCRIPT": 'rm -rf "out/%MEMBER%"'}, True),
        ({"SCRIPT": "rm %SDATE%/a"}, True),
        ({"SCRIPT": "rm out_%MEMBER%*"}, True),
        ({"SCRIPT": "rm -r %CURRENT_PLACE%", "PLACE": "out/%MEMBER%"}, True),
        ({"SCRIPT": "true", "SEAL": {"OUTPUTS": "out/%MEMBER%/"}}, True),
        ({"SCRIPT": "rm out/log_%MEMBER%.txt; echo %MEMBER%\n# as in out/%MEMBER%/"}, False),
        ({"SCRIPT": "rm -rf out/%MEMBER%/", "RUNNING": "member"}, False),
    ],
)
def test_stints_own_dialect_refuses_a_path_that_an_absent_axis_widens(lab, keys, is_refused):
    lab.workflow(f"EXPERIMENT: {{MEMBERS: a b}}\nJOBS: {json.dumps({'TIDY': keys})}", head="")
    said = lab.stint("check", "workflow.yml", status=2 if is_refused else 0).stderr
    assert ("workflow.yml:2:" in said and "is empty for TIDY" in said) == is_refused


def test_adoption_goes_on_in_the_experiments_own_folders(lab):
    lab.write("x000/proj/model/sim.sh", "cd %HPCROOTDIR%; cat state.%CHUNK_PREVIOUS% %PROJDIR%/built >state.%CHUNK%")
    lab.write("x000/proj/model/built", "step\n")
    lab.write("x000/tmp/state.1", "start\n")
    lab.write("x000/tmp/LOG_x000/x000_19900101_a_1_SIM_COMPLETED", "")
    lab.write("x000/tmp/x000_19900101_a_1_SIM_COMPLETED", "")
    lab.write("x000/tmp/LOG_x000/x000_19900101_a_2_SIM.cmd.err.0", "why it failed")
    own = lab.write("x000/conf/metadata/experiment_data.yml", "MINE: 1\n")
    experiment(lab, {"SIM": CHAIN | {"FILE": "sim.sh"}}, **GIT)
    on_scratch = ["--set", "DEFAULT.HPCARCH=hpc", "--set", f"PLATFORMS.HPC={{TYPE: ps, SCRATCH_DIR: {lab.folder}}}"]
    assert "stint adopt x000" in lab.stint("run", "x000", *on_scratch, status=2).stderr
    lab.stint("adopt", "x000")
    assert "has changed" not in lab.stint("run", "x000").stderr
    assert own.read_text() == "MINE: 1\n"
    lab.stint("reload", "x000-run", "--yes", "--set", "EXPERIMENT.NUMCHUNKS=3")
    lab.stint("run", "x000-run")
    assert (lab.folder / "x000/tmp/state.3").read_text() == "start\nstep\nstep\n"
    assert "NUMCHUNKS: 3" in own.read_text()
    assert next(lab.folder.glob("x000/tmp/LOG_x000/*.err.0.earlier")).read_text() == "why it failed"
    lab.stint("rerun", "x000-run", "19900101_a_1_SIM", "--yes")
    assert "no more jobs" in lab.stint("adopt", "x000", "--dry-run", status=2).stderr


def test_a_late_template_is_read_if_it_is_there(lab):
    lab.write("x000/proj/model/job.sh", "echo %JOBNAME% %NO.SUCH%")
    experiment(lab, {"ONE": {"FILE": "job.sh,later.yml", "CHECK": "on_submission"}}, **GIT)
    (warning,) = warnings(lab)
    assert "job.sh:1:" in warning and "%NO.SUCH%" in warning
    assert "later.yml does not exist yet" in lab.stint("check", "x000").stderr
    shown = lab.stint("inspect", "x000", "ONE").stdout
    assert "echo x000_ONE" in shown and "later.yml does not exist yet" in shown


def test_one_warning_for_each_line_and_none_for_a_switch(lab):
    files = "%ROOTDIR%/plots-%OPTIONS.PLOTS%.yml,%ROOTDIR%/stats-%OPTIONS.UNSET%.yml,%ROOTDIR%/typo.yml"
    groups = on_slurm(lab, PROCESSORS_PER_NODE=64)
    groups["DEFAULT"]["CUSTOM_CONFIG"] = files
    tool = {"FOR": {"NAME": ["a", "b", "c"]}, "NODES": 1, "TASKS": 1, "SCRIPT": "true"}
    experiment(lab, {"TOOL": tool}, OPTIONS={"PLOTS": False}, **groups)
    missing, idle = warnings(lab)
    assert "typo.yml" in missing and "like it" not in missing
    assert "cores idle" in idle and "2 more like it" in idle


def test_an_emptied_value_replaces_the_platforms_directives(lab):
    jobs = {"LIGHT": {"CUSTOM_DIRECTIVES": "%CURRENT_FEW%", "SCRIPT": "true"}, "USUAL": {"SCRIPT": "true"}}
    experiment(lab, jobs, **on_slurm(lab, CUSTOM_DIRECTIVES="['#SBATCH --hint=nomultithread']", FEW=""))
    assert ["--hint" in lab.stint("inspect", "x000", job).stdout for job in jobs] == [False, True]


def test_the_trial_experiment_sleeps_but_a_typo_in_a_real_one_is_refused(lab):
    experiment(lab, {"FIRST": {"FILE": "first.sh"}, "SECOND": {"FILE": "second.sh", "DEPENDENCIES": "FIRST"}})
    assert "will only sleep" in run(lab).stderr
    assert lab.states() == {"FIRST": "completed", "SECOND": "completed"}
    lab.write("x000/conf/first.sh", "true")
    assert "second.sh, which does not exist" in lab.stint("check", "x000", status=2).stderr


def test_only_the_chosen_members_run_and_a_reload_adds_more(lab):
    jobs = {
        "SIM": CHAIN | {"SCRIPT": "touch %MEMBER%_%CHUNK%_of_%NUMMEMBERS%"},
        "MEAN": {"DEPENDENCIES": "SIM", "SCRIPT": "echo m*_of_* >mean"},
    }
    experiment(lab, jobs, EXPERIMENT={"MEMBERS": "m[1-40]", "RUN_ONLY_MEMBERS": "m2, m40", "CHUNKINI": 0})
    run(lab)
    mean = lab.run_dir / "tmp/LOG_x000/mean"
    assert mean.read_text() == "m2_1_of_40 m2_2_of_40 m40_1_of_40 m40_2_of_40\n"
    lab.stint("reload", "run", "--yes", "--set", "EXPERIMENT.RUN_ONLY_MEMBERS=m[1-2] m40")
    lab.stint("run", "run")
    assert len(mean.read_text().split()) == 6 and lab.outcomes("19900101_m2_1_SIM") == ["completed"]
    assert "no member" in lab.stint("check", "x000", "--set", "EXPERIMENT.RUN_ONLY_MEMBERS=m41", status=2).stderr
    alone = ["--set", "JOBS.SIM.DEPENDENCIES={INI: {MEMBERS_TO: m1}}", "--set", "JOBS.INI={RUNNING: member, SCRIPT: a}"]
    assert "without its parent 19900101_m1_INI" in lab.stint("check", "x000", *alone).stderr


def test_a_process_on_another_machine_is_said_to_start_there(lab, remote, far):
    front = remote.platform(TYPE="ps", SSH_CONFIG=str(lab.folder / "ssh_config"))
    experiment(lab, {"ONE": {"SCRIPT": "true"}}, DEFAULT={"HPCARCH": "FRONT"}, PLATFORMS={"FRONT": front})
    assert "ONE started on far" in run(lab).stderr
    (marker,) = lab.folder.glob("**/x000_ONE_COMPLETED")
    lab.stint("rerun", "run", "ONE", "--yes")
    assert not marker.exists()
