"""The example model, and the workflow that runs it."""

import shutil

import pytest
from lab import REPOSITORY

START = "20000101"


def integrate(lab, folder, dates, launcher="", member="fc0"):
    """Runs the coupled model in one chunk for each date, and gives the folder."""
    lines = [
        f"mkdir {folder}; cd {folder}; export OMP_WAIT_POLICY=passive",
        f"ebm init --start {START} --member {member} --out atmosphere.nc",
        "ebm remap --atmosphere atmosphere.nc --out ocean.nc --out-sst to_atmosphere.nc --out-flux to_ocean.nc",
        "ebm budget --atmosphere atmosphere.nc --ocean ocean.nc --flux to_ocean.nc >budget",
    ]
    for date in dates:
        for part in ("atmosphere", "ocean"):
            files = f"--restart {part}.nc --coupler to_{part}.nc --out {part}.nc --history {part}_history.nc"
            lines.append(f"srun --mpi=pmix {launcher} ebm {part} --until {date} {files} >>{part}.log")
        lines.append(
            "ebm couple --sst to_atmosphere.nc --flux to_ocean.nc --out-sst to_atmosphere.nc --out-flux to_ocean.nc"
            " --atmosphere atmosphere_history.nc --ocean ocean_history.nc"
        )
    lines.append("ebm budget --atmosphere atmosphere.nc --ocean ocean.nc --flux to_ocean.nc >>budget")
    lab.command("bash", "-ec", "\n".join(lines))
    return lab.folder / folder


def final_state(folder):
    names = ("atmosphere.nc", "ocean.nc", "to_atmosphere.nc", "to_ocean.nc", "atmosphere.log", "ocean.log")
    return [(folder / name).read_bytes() for name in names]


@pytest.mark.mpi
def test_results_are_bit_identical_however_the_run_is_chunked_or_decomposed(lab):
    whole = integrate(lab, "whole", ["20010101", "20010301"], "-n1 env OMP_NUM_THREADS=1")
    cut = integrate(lab, "cut", ["20000201", "20000901", "20010301"], "-N2 -n3 env OMP_NUM_THREADS=2")
    assert final_state(whole) == final_state(cut)


@pytest.mark.mpi
def test_the_energy_budget_closes_and_the_climate_is_earthly(lab):
    folder = integrate(lab, "run", ["20010101", "20020101", "20020601"], "-n1 env OMP_NUM_THREADS=1")
    stored, received, stored_later, received_later = map(float, (folder / "budget").read_text().split()[1::2])
    assert abs(received_later - received) > 1e7
    assert stored_later - stored == pytest.approx(received_later - received, rel=1e-8)
    assert all(280 < float(line.split()[3]) < 295 for line in (folder / "atmosphere.log").read_text().splitlines())


@pytest.mark.mpi
def test_members_differ(lab):
    one, other = (integrate(lab, name, ["20000201"], "-n1 env OMP_NUM_THREADS=1", name) for name in ("fc0", "fc1"))
    assert (one / "atmosphere.log").read_text() != (other / "atmosphere.log").read_text()


@pytest.mark.mpi
def test_stopped_early_by_the_warning_it_resumes_to_the_same_bytes(lab):
    shutil.copytree(REPOSITORY / "workflows/decadal", lab.folder, dirs_exist_ok=True)
    small = [f"--set=EXPERIMENT.{key}" for key in ("DATELIST=19601101", "MEMBERS=fc0", "NUMCHUNKS=1", "CHUNKSIZE=6")]
    calm = lab.spawn("stint", "run", "workflow.yml", "--run-dir", "calm", *small)
    lab.run(
        *small,
        "--set=MODEL.OPTIONS=--pace 5",
        "--set=JOBS.ATM.RECOVERY.WARN=580s",
        "--set=JOBS.ATM.RECOVERY.TIMEOUTS=1",
    )
    lab.finish(calm)
    outcomes = lab.outcomes("19601101_fc0_1_ATM")
    assert len(outcomes) > 1 and set(outcomes[:-1]) == {"timeout"}
    manifests = [(lab.folder / run / "archive/19601101/fc0/SHA256SUMS").read_text() for run in ("run", "calm")]
    assert manifests[0] == manifests[1]
    name = "cmip/tas_Amon_EBM_dcppA-hindcast_s1960-r1i1p1f1_gn_196011-196104.nc"
    header = lab.command("ncdump", "-h", f"run/archive/19601101/fc0/{name}").stdout
    assert all(line in header for line in ('"air_temperature"', '"CF-1.8"', '"time: mean"', "time = 6 ;", '"noleap"'))


@pytest.mark.parametrize("kind", ["classic", "64-bit offset", "cdf5", "netCDF-4"])
def test_every_kind_of_netcdf_is_held_against_its_header(lab, kind):
    variables = "double fixed(x); short a(t, x); byte b(t);"
    lab.write("f.cdl", f"netcdf f {{ dimensions: t = UNLIMITED; x = 3; variables: {variables} data: b = 1, 2, 3; }}")
    lab.command("ncgen", "-k", kind, "-o", "whole.nc", "f.cdl")
    lab.workflow(
        f"""
        EXPERIMENT: {{MEMBERS: whole 4 20 tiny}}
        JOBS:
          A:
            RUNNING: member
            SEAL: {{OUTPUTS: "%MEMBER%"}}
            SCRIPT: |
              cp {lab.folder}/whole.nc %MEMBER%
              case %MEMBER% in whole) ;; tiny) truncate -s 40 tiny ;; *) truncate -s -%MEMBER% %MEMBER% ;; esac
        """,
        head="",
    )
    lab.run(status=1)
    assert [job["attempts"][0]["outcome"] for job in lab.jobs().values()] == ["completed"] + ["invalid_output"] * 3
