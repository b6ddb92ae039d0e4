"""The coupled, scaling and sweep workflows, the platform files, and stint stats --scaling."""

import csv
import json
import shutil

import pytest
from history import Attempt, freeze, invent
from lab import REPOSITORY, wait_for
from pytest import approx
from wall import tree

WORKFLOWS = REPOSITORY / "workflows"


def copy_and_check(lab, name):
    shutil.copytree(WORKFLOWS / name, lab.folder / name)
    assert "warning" not in lab.stint("check", name).stderr


def start_model(lab, folder):
    (lab.folder / folder).mkdir()
    script = f"""
        cd {folder}
        ebm init --start 19601101 --member fc0 --out restart/atmosphere_19601101.nc
        ebm remap --atmosphere restart/atmosphere_19601101.nc --out restart/ocean_19601101.nc \\
          --out-sst coupler/atmosphere_19601101.nc --out-flux coupler/ocean_19601101.nc
    """
    lab.command("bash", "-ec", script)


def component(name, start, end):
    files = f"--restart restart/{name}_{start}.nc --coupler coupler/{name}_{start}.nc"
    return f"ebm {name} --until {end} {files} --out restart/{name}_{end}.nc --history history/{name}_{start}.nc"


@pytest.mark.mpi
def test_one_mpi_world_in_a_heterogeneous_job_writes_the_bytes_of_separate_components(lab, own_slurm):
    # Only Slurm's backfill starts heterogeneous jobs, by default every 30 s.
    own_slurm("SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1")
    copy_and_check(lab, "coupled")
    assert "#SBATCH hetjob" in lab.stint("inspect", "coupled", "19601101_fc0_1_SIM").stdout
    small = [f"--set=EXPERIMENT.{key}" for key in ("MEMBERS=fc0", "NUMCHUNKS=2", "CHUNKSIZE=7")]
    daemon = lab.spawn("stint", "run", "coupled", "--run-dir", "run", *small)
    start_model(lab, "apart")
    # Only after twelve months does each component feel what the other sent.
    for start, end in (("19601101", "19610601"), ("19610601", "19620101")):
        script = f"""
            cd apart; export OMP_NUM_THREADS=1
            srun --mpi=pmix {component("atmosphere", start, end)}
            srun --mpi=pmix {component("ocean", start, end)}
            ebm couple --sst coupler/atmosphere_{start}.nc --flux coupler/ocean_{start}.nc \\
              --atmosphere history/atmosphere_{start}.nc --ocean history/ocean_{start}.nc \\
              --out-sst coupler/atmosphere_{end}.nc --out-flux coupler/ocean_{end}.nc
        """
        lab.command("bash", "-ec", script)
    lab.finish(daemon)
    assert tree(lab.work / "19601101/fc0") == tree(lab.folder / "apart")


@pytest.mark.parametrize(
    ("ocean", "message"),
    [
        ("", "needs both components"),
        (component("ocean", "19601101", "19610101"), "give each of them --out-coupler"),
        (component("ocean", "19601101", "19610201") + " --out-coupler b.nc", "at the same dates"),
    ],
    ids=["alone", "uncoupled", "later"],
)
@pytest.mark.mpi
def test_components_that_do_not_match_say_so_and_do_not_hang(lab, ocean, message):
    start_model(lab, "model")
    lab.write("model/ranks", f"0 {component('atmosphere', '19601101', '19610101')} --out-coupler a.nc\n")
    if ocean:
        with (lab.folder / "model/ranks").open("a") as ranks:
            ranks.write(f"1 {ocean}\n")
    result = lab.command(
        "bash", "-c", f"cd model; srun --mpi=pmix -n{2 if ocean else 1} --multi-prog ranks", status=None
    )
    assert result.returncode != 0 and message in result.stderr


def scaling(lab):
    return {
        study["name"]: study for study in json.loads(lab.stint("stats", "run", "--scaling", "--json").stdout)["scaling"]
    }


def column(study, name):
    return [size[name] for size in study["sizes"]]


@pytest.mark.mpi
def test_the_scaling_workflow_does_the_same_work_at_each_size(lab):
    copy_and_check(lab, "scaling")
    lab.stint(
        "run",
        "scaling",
        "--run-dir",
        "run",
        "--set=EXPERIMENT.MEMBERS=a",
        "--set=MODEL.RANKS=[1, 2, 3]",
        "--set=MODEL.STEPS_PER_DAY=7",
    )
    study = scaling(lab)["ATM_*"]
    assert (column(study, "cores"), column(study, "jobs")) == ([1, 2, 3], [1, 1, 1])
    assert 0 <= study["serial_share"] <= 1
    assert tree(lab.work / "1") == tree(lab.work / "2") == tree(lab.work / "3")


def test_amdahls_law_finds_a_known_serial_share(lab):
    sizes = [4, 8, 16, 64]
    freeze(lab, {"MEMBERS": "a b c"}, {"SIM": {"RUNNING": "member", "FOR": {"NAME": sizes}}, "POST": {}})
    attempts = [Attempt("POST", 0, 0, 1, 1), Attempt("a_SIM_8", 0, 0, 50, 8, "timeout")]
    for cores in sizes:
        hours = 100 * (0.05 + 0.95 / cores)
        # The median is b, and neither the queue nor lost work counts.
        for member, factor in (("a", 0.9), ("b", 1), ("c", 3)):
            attempts.append(Attempt(f"{member}_SIM_{cores}", 50, 60, 60 + hours * factor, cores))
    invent(lab, attempts)

    ((name, study),) = scaling(lab).items()
    assert (name, study["sections"]) == ("SIM_*", [f"SIM_{cores}" for cores in sizes])
    assert (study["serial_share"], study["serial_seconds"], study["speedup_limit"]) == approx((0.05, 18000, 5.75))
    assert study["worst_misfit"] == approx(0, abs=1e-6)
    assert column(study, "core_hours") == approx([115, 135, 175, 415])
    assert column(study, "efficiency") == approx([1, 115 / 135, 115 / 175, 115 / 415])
    assert column(study, "speedup") == approx([1, 2 * 115 / 135, 4 * 115 / 175, 16 * 115 / 415])

    rows = list(csv.DictReader(lab.stint("stats", "run", "--scaling", "--format", "csv").stdout.splitlines()))
    for row, size in zip(rows, study["sizes"], strict=True):
        assert row.pop("name") == name
        assert {key: float(value) for key, value in row.items()} == approx(size | {"serial_share": 0.05})
    lines = lab.stint("stats", "run", "--scaling").stdout.splitlines()
    assert lines[-2].split() == ["64", "3", "23343.8", "23343.8", "4.43", "28%", "415.0", "3.61x"]
    assert lines[-1] == "Amdahl's law: 5% is serial, so the speed-up over 4 cores stays below 5.8."


def test_times_that_break_the_law_are_told_as_such(lab):
    times = {"SLOWER": [1, 2, 3], "CACHED": [8, 3, 1], "BENT": [8, 2, 4], "TWO": [3, 2]}
    freeze(lab, {"MEMBERS": "1 2 4"}, {"X": {"RUNNING": "member", "FOR": {"NAME": list(times)}}})
    invent(
        lab, [Attempt(f"{2**i}_X_{name}", 0, 0, hours, 2**i) for name in times for i, hours in enumerate(times[name])]
    )
    studies = scaling(lab)
    assert list(studies) == [f"X_{name}" for name in times]
    assert studies["X_SLOWER"]["serial_share"] == 1
    assert (studies["X_CACHED"]["serial_share"], studies["X_CACHED"]["speedup_limit"]) == (0, None)
    parts = lab.stint("stats", "run", "--scaling").stdout.split("\n\n")
    for part, words in zip(parts, ("not make it faster", "no serial part", "law misses", "Run a third"), strict=True):
        assert words in part


def test_scaling_needs_two_sizes(lab):
    freeze(lab, {"MEMBERS": "a b"}, {"SIM": {"RUNNING": "member"}, "POST": {}})
    assert "no job of t has completed on Slurm" in lab.stint("stats", "run", "--scaling", status=2).stderr
    resumed = [Attempt("b_SIM", 0, 0, 1, 8, "timeout", has_progressed=True), Attempt("b_SIM", 1, 1, 2, 16)]
    invent(lab, [Attempt("a_SIM", 0, 0, 2, 8), *resumed, Attempt("POST", 2, 2, 3, 1)])
    assert "only one size, such as SIM on 8 cores" in lab.stint("stats", "run", "--scaling", status=2).stderr


CYCLIC = "--distribution=block:cyclic"
# Each platform's file, and the lines of a parallel job and of a serial one.
PLATFORMS = {
    "MN5_GPP": ("marenostrum5", f"--qos=gp_ehpc --ntasks-per-node=56 --cpus-per-task=2 {CYCLIC}", "--qos=gp_ehpc"),
    "MN5_ACC": (
        "marenostrum5",
        f"--qos=acc_ehpc --ntasks-per-node=4 --cpus-per-task=20 --gres=gpu:4 {CYCLIC}",
        "--qos=gp_ehpc",
    ),
    "LUMI_C": ("lumi", f"--partition=standard --ntasks-per-node=128 {CYCLIC}", "--partition=small"),
    "LUMI_G": (
        "lumi",
        "--partition=standard-g --ntasks-per-node=8 --cpus-per-task=7 --gres=gpu:8",
        "--partition=small",
    ),
    "GENERIC": ("generic", f"--exclusive --ntasks-per-node=48 --cpus-per-task=4 {CYCLIC}", ""),
}


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_platform_file_fills_its_nodes_and_keeps_serial_jobs_small(lab, platform):
    file, parallel, serial = PLATFORMS[platform]
    shutil.copytree(WORKFLOWS / "platforms", lab.folder / "platforms")
    lab.workflow(
        f"""
        DEFAULT: {{EXPID: t, HPCARCH: {platform}, CUSTOM_CONFIG: platforms/{file}.yml}}
        SITE: {{PROJECT: p1}}
        JOBS:
          SIM: {{SCRIPT: srun model, NODES: 2, WALLCLOCK: "02:00"}}
          POST: {{SCRIPT: plot, DEPENDENCIES: SIM, WALLCLOCK: "02:00"}}
        """,
        head="",
    )
    assert "warning" not in lab.stint("check", "workflow.yml").stderr

    def directives(job):
        lines = lab.stint("inspect", "workflow.yml", job).stdout.splitlines()
        return {line.removeprefix("#SBATCH ") for line in lines if line.startswith("#SBATCH ")}

    both = {"--no-requeue", "-t 02:00:00", "-A p1"}
    assert directives("SIM") == {"-J t_SIM", "--nodes=2", *both, *parallel.split()}
    assert directives("POST") == {"-J t_POST", "-n 1", *both, *serial.split()}
    assert "MAX_WALLCLOCK" in lab.stint("check", "workflow.yml", "--set=JOBS.SIM.WALLCLOCK=73:00", status=2).stderr


def test_the_openfoam_sweep_has_fifty_cases(lab):
    copy_and_check(lab, "openfoam-sweep")
    assert len(json.loads(lab.stint("graph", "openfoam-sweep", "--format", "json").stdout)["jobs"]) == 51
    assert "angle 45; speed 5; relaxation 0.9; ranks 2;" in lab.stint("inspect", "openfoam-sweep", "case50_CASE").stdout


@pytest.mark.large
def test_openfoam_cases_run_in_turn_with_no_daemon_and_one_diverges_alone(lab):
    copy_and_check(lab, "openfoam-sweep")
    cases = lab.folder / "openfoam-sweep/cases.csv"
    lines = cases.read_text().splitlines(keepends=True)
    cases.write_text("".join(lines[number] for number in (0, 21, 23, 25)))
    lab.stint("run", "openfoam-sweep", "--run-dir", "run", "--once")
    wait_for(lambda: not lab.slots())
    assert (lab.work / "cases/case25/result.csv").exists()

    lab.stint("run", "run", status=1)
    jobs = lab.jobs()
    assert [job["state"] for job in jobs.values()] == ["completed", "failed", "completed", "completed"]
    times = [attempt[key] for job in jobs.values() for attempt in job["attempts"] for key in ("started", "ended")]
    assert times == sorted(times)
    level, diverged, tilted = csv.DictReader((lab.work / "results.csv").read_text().splitlines())
    assert (diverged["case"], diverged["drag"], diverged["outcome"]) == ("case23", "", "failed in simpleFoam")
    assert float(level["lift"]) == approx(0, abs=0.02) and float(tilted["lift"]) > 0.2
    assert 0.5 < float(level["drag"]) < float(tilted["drag"]) < 1.5
    assert (lab.work / f"cases/case25/{tilted['iterations']}/U").exists()
