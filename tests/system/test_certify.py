"""stint certify finds what would break the promise, and stint diff compares two runs."""

import json
import signal
import threading

import pytest
from lab import wait_for
from story import SIM, define
from test_tracking import static_appender
from wall import tree

# A sound model, with places for a defect.
MODEL = """
{before}
state=$(cat restart_%CHUNK_PREVIOUS% namelist)
sed -i 's/$/+/' namelist
echo "$state" | sha256sum >>series
echo "took $RANDOM ms" >model.log
{{ echo "$state" | sha256sum; {inside} }} >restart_%CHUNK%
{after}
"""
IN_HALVES = """
if [ -z "$STINT_RESUME" ]; then echo 1 >half; echo first >>sum; stint_checkpoint half; fi
echo second >>sum; touch x y z
"""
OWN_CHECKPOINTS = """
for step in $(seq $((${STINT_RESUME:-0} + 1)) 3); do
  (cat c%CHUNK%_$((step - 1)) || :; seq ${step}000) >c%CHUNK%_$step
done
"""
LISTED = {"RESTARTS": "restart_%CHUNK%"}


def certify(lab, status, *argv, keys=None, before="", inside=":;", after=""):
    for name in ("restart_0", "namelist"):
        lab.write(f"data/{name}", "staged\n")
    script = MODEL.format(before=before, inside=inside, after=after).replace("LAB", str(lab.folder))
    sim = {
        "RUNNING": "chunk",
        "DEPENDENCIES": "SIM-1",
        "WORKDIR": f"{lab.folder}/data",
        "SCRIPT": script,
        "SEAL": "auto",
    }
    sim = {key: value for key, value in (sim | (keys or {})).items() if value is not None}
    define(lab, 50, SIM=sim)
    found = tree(lab.folder / "data")
    said = lab.stint("certify", "workflow.yml", "--chunks=2", *argv, status=status).stdout
    assert tree(lab.folder / "data") == found and not list(lab.folder.glob("*-certify"))
    return said


def test_a_sound_model_is_certified(lab):
    said = certify(lab, 0)
    assert "It repeats itself: yes" in said and "It recovers: yes, from 6 kills" in said
    assert 'SEAL: {AUTO: true, IGNORE: ["model.log"]}' in said


DEFECTS = {
    "a random seed": ({"inside": "echo $RANDOM$RANDOM;"}, "repeats itself: no. restart_1 of 1_SIM differs."),
    "a time stamp": ({"inside": "date +%T.%N;"}, "restart_1 of 1_SIM differs, but only in a time stamp"),
    "a name with a process id": ({"after": "touch out.$$"}, "of 1_SIM is only in the first run"),
    "no SEAL": ({"keys": {"SEAL": None}}, "recovers: no. After 6 kills, namelist of 1_SIM differs"),
    "ignored state": (
        {"keys": {"SEAL": {"AUTO": True, "IGNORE": "namelist"}}},
        "recovers: no. After 6 kills, restart_1",
    ),
    "a result outside": ({"after": "echo x >>LAB/table"}, "/table, which no rollback reaches"),
    "a lock outside": ({"before": "mkdir LAB/lock", "after": "touch x; rmdir LAB/lock"}, "File exists"),
    "a static program": ({"keys": {"SEAL": LISTED}, "after": "LAB/append unseen"}, 'STATE: ["unseen"]'),
    "a checkpoint that forgets a file": ({"keys": {"SEAL": LISTED}, "after": IN_HALVES}, "recovers: no."),
    "a check that passes half a checkpoint": (
        {
            "keys": {
                "SEAL": LISTED,
                "RECOVERY": {"CHECKPOINTS": {"GLOB": "c%CHUNK%_<TIME>", "VERIFY": "test -s c%CHUNK%_$1"}},
            },
            "after": "touch restart_%CHUNK%" + OWN_CHECKPOINTS,
        },
        "recovers: no.",
    ),
    "a glob that matches nothing": ({"keys": {"SEAL": {"OUTPUTS": "*.nc"}}}, "wrote no file that matches *.nc"),
}


@pytest.mark.parametrize(("defect", "finding"), DEFECTS.values(), ids=DEFECTS)
def test_it_names_the_defect(lab, defect, finding):
    static_appender(lab)
    assert finding in certify(lab, 1, **defect)


def test_it_lists_what_the_seal_forgets(lab):
    assert "SIM writes files that it does not seal: model.log, namelist, series" in certify(
        lab, 0, keys={"SEAL": LISTED}
    )


def test_a_fingerprint_leaves_the_time_stamp_out(lab):
    certify(
        lab,
        0,
        keys={"SEAL": {"AUTO": True, "FINGERPRINT": 'head -1 "$1"'}},
        after="date +%T.%N >>stamp_%CHUNK%",
        before="echo >stamp_%CHUNK%",
    )


ON_SLURM = """
EXPERIMENT: {{MEMBERS: a b, NUMCHUNKS: 9}}
NOTIFY: {{COMMAND: touch {0}/told}}
JOBS:
  SIM: {{RUNNING: chunk, DEPENDENCIES: SIM-1 STORE-1, WORKDIR: "{0}/scratch/%MEMBER%", SEAL: auto, SCRIPT: '{1}'}}
  STORE: {{RUNNING: chunk, DEPENDENCIES: SIM, ARCHIVE: {{FROM: "{0}/scratch/%MEMBER%", TO: "{0}/tape/%MEMBER%"}}}}
"""


def test_on_slurm_it_states_its_cost_and_runs_one_member_without_its_archive(lab):
    lab.workflow(ON_SLURM.format(lab.folder, f'echo %JOBNAME% >>{lab.folder}/ran.log; srun sh -c "seq 99 >>out"'))
    said = lab.stint("certify", "workflow.yml", "--member=b", "--chunks=2").stdout
    assert said.startswith("The trial runs 4 jobs of SIM, STORE") and "at most 4.0 core-hours" in said
    assert set((lab.folder / "ran.log").read_text().split()) == {"t_b_1_SIM", "t_b_2_SIM"}
    assert sorted(path.name for path in lab.folder.iterdir()) == ["ran.log", "workflow.yml"]


def test_it_keeps_out_of_a_real_campaigns_folder(lab):
    lab.workflow(ON_SLURM.format(lab.folder, "echo x >>out"))
    lab.run("--set=EXPERIMENT.NUMCHUNKS=1")
    found = tree(lab.folder / "scratch")
    assert "so nothing is tried there" in lab.stint("certify", "workflow.yml", status=2).stderr
    assert tree(lab.folder / "scratch") == found


def test_an_interrupted_trial_puts_the_folders_back_and_leaves_a_persons_file(lab):
    staged = lab.write("scratch/a/staged", "staged\n")
    lab.workflow(ON_SLURM.format(lab.folder, "echo x >>staged; touch begun; sleep 300"))
    trial = lab.spawn("stint", "certify", "workflow.yml")
    wait_for((lab.folder / "scratch/a/begun").exists)
    lab.write("scratch/a/notes", "mine\n")
    trial.send_signal(signal.SIGINT)
    lab.finish(trial, 1)
    assert tree(staged.parent) == {"staged": b"staged\n", "notes": b"mine\n"}


@pytest.mark.parametrize(
    ("more", "status", "difference"),
    [
        ("true", 0, None),
        ("[ %CHUNK% != 2 ] || echo $RANDOM$RANDOM >>out_2", 1, {"job": "2_SIM", "file": "a/out_2", "kind": "bytes"}),
        ("date +%s.%N >>out_%CHUNK%", 1, {"job": "1_SIM", "file": "a/out_1", "kind": "time_stamp"}),
    ],
)
def test_diff_names_the_first_job_and_file(lab, more, status, difference):
    define(lab, SIM=SIM | {"SCRIPT": f"{SIM['SCRIPT']}; {more}"})
    lab.run()
    lab.stint("run", "workflow.yml", "--run-dir", "other")
    assert json.loads(lab.stint("diff", "run", "other", "--json", status=status).stdout)["difference"] == difference
    assert ("agree: 6 files of 3 jobs" if status == 0 else difference["file"]) in lab.stint(
        "diff", "run", "other", status=status
    ).stdout


@pytest.mark.parametrize("keys", [{}, {"SEAL": None}], ids=["auto", "no SEAL"])
def test_what_a_job_moves_in_goes_back(lab, keys):
    staged = lab.write("staged/forcing/f", "the only copy\n")
    move = "[ %CHUNK% != 1 ] || [ -e forcing ] || mv LAB/staged/forcing .; echo changed >forcing/f"
    certify(lab, 1 if keys else 0, keys=keys, before=move)
    assert staged.read_text() == "the only copy\n"


def test_a_kill_inside_sed_leaves_no_temporary_file(lab):
    certify(lab, 0, before="echo x >>trajectory; sed -i s/a/a/ namelist")


def test_a_file_that_a_person_removes_meanwhile_is_no_finding(lab):
    junk = lab.write("data/junk", "")
    threading.Thread(target=lambda: wait_for((lab.folder / "at").exists) and junk.unlink()).start()
    certify(lab, 0, before="! mkdir LAB/once 2>/dev/null || { touch LAB/at; while [ -e junk ]; do sleep 0.1; done; }")
