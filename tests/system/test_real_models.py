"""The workflows of workflows/models, each timed out on Slurm and held against an undisturbed run."""

import re
import shutil

import pytest
from lab import REPOSITORY, wait_for
from wall import tree


def undisturbed(lab, model, *sets, is_auto=False):
    shutil.copytree(REPOSITORY / "workflows/models" / model, lab.folder / "model")
    if is_auto:
        workflow = lab.folder / "model/workflow.yml"
        workflow.write_text(re.sub(r"    SEAL:\n(      .*\n)+", "    SEAL: auto\n", workflow.read_text()))
    assert "warning" not in lab.stint("check", "model").stderr
    lab.stint("run", "model", "--run-dir", "calm", *sets)
    return lab.folder / "calm/work"


def start(lab, *sets):
    return lab.spawn("stint", "run", "model", "--run-dir", "run", *sets)


def repeated(lab):
    return {name: lab.outcomes(name) for name, job in lab.jobs().items() if len(job["attempts"]) > 1}


def stop_inside_write(lab, program, file, number, seconds=600):
    """Has the real program stand still before its n-th write(2) to the file, in its job's first attempt."""
    stop = f'-P "$PWD/{file}" -e trace=write -e inject=write:delay_enter={seconds}s:when={number}'
    lab.wrap(program, f'[[ $STINT_ATTEMPT != */1 ]] || exec strace -o /dev/null {stop} $real "$@"\nexec $real "$@"')


def time_out_once_begun(lab, path, job=None):
    wait_for(lambda: path.exists() and path.stat().st_size > 0)
    cut = path.read_bytes()
    slot = wait_for(lambda: lab.jobs()[job]["attempts"])[0]["slurm_id"] if job else lab.slots("running")[-1][0]
    lab.command("scontrol", "update", f"job={slot}", "TimeLimit=0")
    return cut


@pytest.mark.mpi
def test_lammps_ends_in_the_same_state_after_a_timeout_inside_its_restart(lab):
    sets = "--set=EXPERIMENT.MEMBERS=101", "--set=EXPERIMENT.NUMCHUNKS=4"
    calm = undisturbed(lab, "lammps", *sets) / "101"
    stop_inside_write(lab, "lmp", "restart/003/melt.1", 2)
    daemon = start(lab, *sets)
    cut = time_out_once_begun(lab, lab.work / "101/restart/003/melt.1")
    lab.finish(daemon)
    assert len(cut) < (calm / "restart/003/melt.1").stat().st_size
    assert repeated(lab) == {"101_3_MD": ["timeout", "completed"]}
    assert tree(lab.work / "101", but=["log.lammps"]) == tree(calm, but=["log.lammps"])
    assert sorted(path.name for path in (calm / "restart").iterdir()) == ["003", "004"]


def final_fields(case):
    fields = {name: content for name, content in tree(case).items() if re.fullmatch(r"processor./0\.5/(U|p|phi)", name)}
    assert len(fields) == 6
    return fields


@pytest.mark.large
def test_openfoam_goes_on_from_its_last_whole_time_to_the_same_fields(lab):
    one = "--set=EXPERIMENT.MEMBERS=0.01"
    calm = undisturbed(lab, "openfoam", one) / "0.01"
    stop_inside_write(lab, "icoFoam", "processor1/0.3/U", 1)  # The field goes out by writev, and then the rest.
    daemon = start(lab, one)
    cut = time_out_once_begun(lab, lab.work / "0.01/processor1/0.3/U")
    lab.finish(daemon)
    assert repeated(lab) == {"0.01_SOLVE": ["timeout", "completed"]}
    assert "resuming from 0.2\n" in lab.journals.file("0.01_SOLVE", "2.log").read_text()
    assert "Time = 0.1\n" not in (lab.work / "0.01/log.icoFoam").read_text()
    assert next(lab.run_dir.glob("quarantine/*/*/2/processor1/0.3/U")).read_bytes().startswith(cut)
    assert len(cut) < (calm / "processor1/0.5/U").stat().st_size
    assert final_fields(lab.work / "0.01") == final_fields(calm)


@pytest.mark.large
def test_openfoam_stops_at_the_warning_and_goes_on_to_the_same_fields(lab):
    one = "--set=EXPERIMENT.MEMBERS=0.01"
    calm = undisturbed(lab, "openfoam", one) / "0.01"
    stop_inside_write(lab, "icoFoam", "processor1/0.1/U", 1, seconds=30)  # So that the warning finds it under way.
    lab.finish(start(lab, one, "--set=JOBS.SOLVE.RECOVERY.WARN=575s"))
    first = lab.jobs()["0.01_SOLVE"]["attempts"][0]
    assert (first["outcome"], first["exit_code"]) == ("timeout", 0)
    assert "resuming from 0." in lab.journals.file("0.01_SOLVE", "2.log").read_text()
    assert final_fields(lab.work / "0.01") == final_fields(calm)


def test_ec_earth4_is_timed_out_in_its_first_leg_a_later_one_and_cmor(lab, wall):
    calm = undisturbed(lab, "ec-earth4") / "fc0"
    wall.stop_while_writing("ece4_00011680_restart_0002.nc", "restart/004/rstos.nc", "cmor/oce_1m_1991.nc")
    daemon = start(lab)
    for _ in range(3):
        wall.fall(daemon)
    lab.finish(daemon)
    again = ["timeout", "completed"]
    assert repeated(lab) == {f"19900101_fc0_{job}": again for job in ("1_LEG", "3_LEG", "2_CMOR")}
    logs = ["ocean.output", "NODE.001_01"]
    assert tree(lab.work / "fc0", but=logs) == tree(calm, but=logs)
    assert sorted(path.name for path in (calm / "restart").iterdir()) == ["005", "006"]

    # The last leg's rcf and links must not steer the first.
    lab.stint("rerun", "run", "*_SETUP", "--yes")
    lab.stint("run", "run")
    assert tree(lab.work / "fc0", but=logs) == tree(calm, but=logs)


def without_times(work, logs=()):
    files = tree(work, but=["*.log.*", *logs])
    return files | {name: re.sub(rb"created .*", b"", data) for name, data in files.items() if isinstance(data, bytes)}


def test_cesm_is_timed_out_between_two_components_restarts(lab, wall):
    calm = undisturbed(lab, "cesm")
    wall.stop_while_writing("b1850.clm2.r.0001-11-01-00000.nc", "b1850.cpl.r.0002-01-01-00000.nc")
    daemon = start(lab)
    for _ in range(2):
        wall.fall(daemon)
    lab.finish(daemon)
    assert repeated(lab) == {f"00011001_001_{chunk}_RUN": ["timeout", "completed"] for chunk in (1, 3)}
    assert without_times(lab.work) == without_times(calm)
    assert "001/archive/hist/b1850.clm2.h2.0001.nc" in without_times(calm)

    # Its restart has been moved to the short-term archive since.
    lab.stint("rerun", "run", "*_5_RUN", "--yes")
    lab.stint("run", "run")
    assert without_times(lab.work) == without_times(calm)
    assert lab.outcomes("00011001_001_4_RUN") == ["completed"]


def test_wrf_goes_on_from_its_own_restarts_twice_in_one_day(lab, wall):
    calm = undisturbed(lab, "wrf") / "control"
    wall.stop_while_writing("wrfrst_d01_2024-01-02_12:00:00_0001", "wrfrst_d01_2024-01-03_00:00:00_0000")
    daemon = start(lab, "--set=JOBS.WRF.RECOVERY.TIMEOUTS=1")
    for _ in range(2):
        wall.fall(daemon)
    lab.finish(daemon)
    job = "20240101_control_2_WRF"
    assert repeated(lab) == {job: ["timeout", "timeout", "completed"]}
    assert "resuming from 2024-01-02_06:00:00\n" in lab.journals.file(job, "2.log").read_text()
    assert "resuming from 2024-01-02_18:00:00\n" in lab.journals.file(job, "3.log").read_text()
    assert tree(lab.work / "control", but=["rsl.*"]) == tree(calm, but=["rsl.*"])


@pytest.mark.parametrize(
    ("model", "file", "job"),
    [
        ("ec-earth4", "restart/004/rstos.nc", "19900101_fc0_3_LEG"),
        ("cesm", "b1850.cpl.r.0002-01-01-00000.nc", "00011001_001_3_RUN"),
        ("wrf", "wrfrst_d01_2024-01-02_12:00:00_0001", "20240101_control_2_WRF"),
    ],
)
def test_an_imitation_recovers_with_auto_for_its_lists(lab, wall, model, file, job):
    calm = undisturbed(lab, model, is_auto=True)
    wall.stop_while_writing(file)
    daemon = start(lab)
    wall.fall(daemon)
    lab.finish(daemon)
    assert repeated(lab) == {job: ["timeout", "completed"]}
    logs = ["ocean.output", "NODE.001_01", "rsl.*"]
    assert without_times(lab.work, logs) == without_times(calm, logs)


@pytest.mark.mpi
def test_lammps_recovers_with_auto_for_its_lists(lab):
    sets = "--set=EXPERIMENT.MEMBERS=101", "--set=EXPERIMENT.NUMCHUNKS=3"
    calm = undisturbed(lab, "lammps", *sets, is_auto=True)
    stop_inside_write(lab, "lmp", "restart/002/melt.1", 2)
    daemon = start(lab, *sets)
    time_out_once_begun(lab, lab.work / "101/restart/002/melt.1")
    lab.finish(daemon)
    assert repeated(lab) == {"101_2_MD": ["timeout", "completed"]}
    assert tree(lab.work, but=["log.lammps"]) == tree(calm, but=["log.lammps"])


@pytest.mark.large
def test_openfoam_recovers_with_auto_for_its_lists(lab):
    one = "--set=EXPERIMENT.MEMBERS=0.01"
    calm = undisturbed(lab, "openfoam", one, is_auto=True) / "0.01"
    stop_inside_write(lab, "icoFoam", "processor1/0.3/U", 1)
    daemon = start(lab, one)
    time_out_once_begun(lab, lab.work / "0.01/processor1/0.3/U")
    lab.finish(daemon)
    assert repeated(lab) == {"0.01_SOLVE": ["timeout", "completed"]}
    assert final_fields(lab.work / "0.01") == final_fields(calm)


@pytest.mark.mpi
def test_decadal_recovers_with_auto_for_its_lists(lab):
    sets = [f"--set=EXPERIMENT.{key}" for key in ("DATELIST=19601101", "MEMBERS=fc0", "NUMCHUNKS=2", "CHUNKSIZE=1")]
    undisturbed(lab, "../decadal", *sets, is_auto=True)
    job = "19601101_fc0_2_ATM"
    daemon = start(lab, *sets, f"--set=MODEL.HANG_IN={job}")
    time_out_once_begun(lab, lab.work / "19601101/fc0/restart/atmosphere_19610101.nc", job)
    lab.finish(daemon)
    assert repeated(lab) == {job: ["timeout", "completed"]}
    assert "The seals agree" in lab.stint("diff", "calm", "run").stdout
    manifests = [(lab.folder / run / "archive/19601101/fc0/SHA256SUMS").read_text() for run in ("run", "calm")]
    assert manifests[0] == manifests[1]
