"""verify, files, trace and purge on a campaign; BRANCH; DISK_BUDGET."""

import csv
import io
import json
import os
import shutil

import pytest
from lab import wait_for
from login_node import two_platforms
from slurm import in_namespace

HERE = "DEFAULT: {EXPID: t}\nCONFIG: {HEARTBEAT: 1, SAFETYSLEEPTIME: 1}\n"
ARCHIVED = """
    EXPERIMENT: {DATELIST: 20000101, MEMBERS: a b, NUMCHUNKS: 3}
    JOBS:
      SIM:
        RUNNING: chunk
        DEPENDENCIES: SIM-1
        WORKDIR: "%MEMBER%"
        SCRIPT: for kind in rst out raw; do echo $kind %MEMBER% %CHUNK% >%CHUNK%.$kind; done
        SEAL: {RESTARTS: "%CHUNK%.rst", OUTPUTS: ["%CHUNK%.out", "%CHUNK%.raw"]}
      POST:
        RUNNING: chunk
        DEPENDENCIES: SIM
        WORKDIR: "%MEMBER%"
        SCRIPT: mv %CHUNK%.raw %CHUNK%.done
        SEAL: {CONSUMES: "%CHUNK%.raw", OUTPUTS: "%CHUNK%.done"}
      STORE:
        RUNNING: chunk
        DEPENDENCIES: POST STORE-1
        ARCHIVE: {FROM: "%MEMBER%", TO: "TAPE/%MEMBER%", SEALED: [SIM, POST], PURGE: true, MORE}
    """


def run_archived(lab, more=""):
    lab.workflow(ARCHIVED.replace("TAPE", f"{lab.folder}/tape").replace(", MORE", more), HERE)
    lab.run()


def files(lab, *selection):
    rows = json.loads(lab.stint("files", "run", *selection, "--json").stdout)
    return {os.path.relpath(row["path"], lab.work): row for row in rows}


def faults(lab, *options, status=1):
    found = json.loads(lab.stint("verify", "run", "--json", *options, status=status).stdout)["faults"]
    return {(fault["kind"], os.path.relpath(fault["location"], lab.folder)): fault["remedy"] for fault in found}


def flip_a_bit(path, at=0):
    stamp, content = path.stat(), bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))


def test_the_catalogue_tells_where_each_file_is_now(lab):
    run_archived(lab)
    found = files(lab, "--member", "a")
    assert [found[name]["state"] for name in ("a/1.out", "a/1.raw", "a/3.rst")] == ["archived", "moved", "in_place"]
    assert found["a/1.raw"]["location"] == f"{lab.folder}/tape/a/1.done"
    assert all(os.path.exists(row["location"]) for row in found.values()) and len(found) == 12
    place = {"section": "SIM", "date": "20000101", "member": "a", "chunk": 2}
    assert found["a/2.out"].items() >= place.items() and lab.jobs()["20000101_a_2_SIM"].items() >= place.items()
    rows = list(csv.DictReader(io.StringIO(lab.stint("files", "run", "--csv").stdout)))
    assert [row["location"] for row in rows] == [row["location"] for row in files(lab).values()]
    assert f"{lab.folder}/tape/a/1.out" in lab.stint("provenance", "run").stdout


def test_verify_finds_each_fault_and_its_remedy_mends_it(lab):
    run_archived(lab)
    assert faults(lab, status=0) == {}
    flip_a_bit(lab.work / "a/3.rst")
    flip_a_bit(lab.folder / "tape/b/3.rst")
    lab.write("forged/2.out", "other bytes")
    lab.stint("archive", "forged", "tape/a")
    assert list(faults(lab, "--quick")) == [("displaced", "tape/a/2.out")]
    found = faults(lab)
    assert set(found) == {("changed", "run/work/a/3.rst"), ("changed", "tape/b/3.rst"), ("displaced", "tape/a/2.out")}
    assert list(faults(lab, "--member", "b")) == [("changed", "tape/b/3.rst")]
    for remedy in found.values():
        lab.command("bash", "-c", remedy)
    assert faults(lab, status=0) == {}
    (lab.folder / "tape/b/1.out").unlink()
    assert faults(lab, "--sample", "1") == {("missing", "tape/b/1.out"): "stint rerun run 20000101_b_1_SIM"}


def test_verify_looks_into_bundles_and_resumes(lab):
    run_archived(lab, ", BUNDLE: 1M")
    bundle = next(tar for tar in lab.folder.glob("tape/a/stint-bundles/*.tar") if b"out a 2" in tar.read_bytes())
    flip_a_bit(bundle, bundle.read_bytes().index(b"out a 2"))
    lab.write("run/verified", "20000101_a_2_SIM\n")
    assert "cut short" in lab.stint("verify", "run").stderr
    assert list(faults(lab)) == [("changed", "tape/a/2.out")]


def test_verify_as_a_slurm_job(lab):
    run_archived(lab)
    log = lab.folder / json.loads(lab.stint("verify", "run", "--submit", "--slots", "1", "--json").stdout)["log"]
    wait_for(lambda: log.exists() and "checked 18 files" in log.read_text() and "0 faults" in log.read_text())


def test_a_campaign_does_not_complete_with_a_sealed_file_gone(lab):
    lab.workflow(
        f"JOBS:\n  A: {{SCRIPT: echo >a.out, SEAL: auto}}\n"
        f"  B: {{SCRIPT: 'until [[ -e {lab.folder}/go ]]; do sleep 0.1; done'}}\n",
        HERE,
    )
    daemon = lab.start()
    lab.wait_until_completed("A")
    (lab.work / "a.out").unlink()
    lab.write("go", "")
    lab.finish(daemon, 1)
    assert lab.status()["state"] == "held" and "stint rerun run A" in daemon.output()
    lab.stint("rerun", "run", "A")
    lab.stint("run", "run")
    assert lab.status()["notices"] == []


@pytest.mark.parametrize("gone", ["run/work/state", "tape/2.out"])
def test_nor_with_the_last_version_of_a_file_gone_or_the_only_copy_of_one(lab, gone):
    lab.workflow(
        f"""
        EXPERIMENT: {{NUMCHUNKS: 2}}
        JOBS:
          SIM:
            RUNNING: chunk
            DEPENDENCIES: SIM-1
            SCRIPT: echo %CHUNK% | tee state >%CHUNK%.out
            SEAL: {{STATE: state, OUTPUTS: "%CHUNK%.out"}}
          STORE:
            DEPENDENCIES: SIM
            ARCHIVE: {{FROM: ., TO: {lab.folder}/tape, SEALED: SIM, PURGE: true, EXCLUDE: state}}
          LAST: {{DEPENDENCIES: STORE, SCRIPT: 'until [[ -e {lab.folder}/go ]]; do sleep 0.1; done; touch ended'}}
        """,
        HERE,
    )
    daemon = lab.start()
    wait_for(lambda: lab.journals.file("LAST", "1.log"))
    (lab.folder / gone).unlink()
    lab.write("go", "")
    said = lab.finish(daemon, 1)
    assert f"{gone}, which 2_SIM has sealed, is missing" in said
    lab.command("bash", "-c", "stint accept" + said.split("`stint accept")[1].split("`")[0])
    lab.stint("run", "run")
    assert files(lab)["1.out"]["state"] == "archived" and faults(lab, status=0) == {}


def test_a_file_that_chunks_add_to_is_purged_once_the_lane_has_finished(lab):
    lab.workflow(
        f"""
        EXPERIMENT: {{NUMCHUNKS: 3}}
        JOBS:
          SIM: {{RUNNING: chunk, DEPENDENCIES: SIM-1, SCRIPT: echo %CHUNK% >>series; seq %CHUNK% >state, SEAL: auto}}
          STORE:
            RUNNING: chunk
            DEPENDENCIES: SIM STORE-1
            ARCHIVE: {{FROM: ., TO: {lab.folder}/tape, SEALED: SIM, PURGE: true}}
        """,
        HERE,
    )
    lab.run()
    assert (lab.folder / "tape/series").read_text() == "1\n2\n3\n"
    assert not (lab.work / "series").exists() and (lab.work / "state").exists()


def test_files_and_verify_reach_a_remote_platform(lab, remote, far):
    store = {"FROM": ".", "TO": str(remote.scratch / "tape"), "SEALED": "SIM", "PURGE": True}
    sim = {"SCRIPT": "echo data | tee rst >out", "SEAL": {"RESTARTS": "rst", "OUTPUTS": "out"}}
    two_platforms(lab, remote, {"SIM": sim, "STORE": {"DEPENDENCIES": "SIM", "ARCHIVE": store}}, chunks=1)
    lab.run()
    assert sorted(row["state"] for row in files(lab).values()) == ["archived", "in_place"]
    assert faults(lab, status=0) == {}
    flip_a_bit(remote.root() / "a/rst")
    (remote.scratch / "tape/out").unlink()
    assert sorted((kind, os.path.basename(place)) for kind, place in faults(lab)) == [
        ("changed", "rst"),
        ("missing", "out"),
    ]


def test_trace_takes_a_path_or_a_copy(lab):
    run_archived(lab)
    shutil.copy(lab.folder / "tape/a/3.out", lab.folder / "figure.dat")
    for file in ("figure.dat", "run/work/a/3.out", "tape/a/3.out"):
        found = json.loads(lab.stint("trace", "run", file, "--json").stdout)
        assert found["job"] == "20000101_a_3_SIM" and "echo $kind a 3" in found["script"]
        assert [step["job"] for step in found["ancestors"]] == ["20000101_a_2_SIM", "20000101_a_1_SIM"]
    assert "no job of this campaign has sealed" in lab.stint("trace", "run", "workflow.yml", status=2).stderr
    flip_a_bit(lab.work / "a/3.rst")
    assert "has changed since" in lab.stint("trace", "run", "run/work/a/3.rst", status=1).stderr


def test_restored_files_are_purged_again_only_with_a_sound_copy(lab):
    run_archived(lab)
    lab.stint("restore", "run", "*_a_1_SIM")
    flip_a_bit(lab.folder / "tape/a/1.out")
    lab.stint("purge", "run")
    assert [file.name for file in (lab.work / "a").glob("[0-9]*")] == ["3.rst"]
    assert (lab.folder / "tape/a/1.out").read_text() == "out a 1\n"


def branch(lab, job, status=0):
    lab.write(
        "child.yml",
        "DEFAULT: {EXPID: child}\nCONFIG: {SAFETYSLEEPTIME: 1}\nEXPERIMENT: {MEMBERS: 1 3}\nJOBS:\n  INI:\n"
        f"    RUNNING: member\n    BRANCH: {{RUN: run, JOB: '{job}'}}\n    WORKDIR: '%MEMBER%'\n"
        "    SCRIPT: echo more | tee -a *.rst\n    SEAL: auto\n",
    )
    return lab.spawn("stint", "run", "child.yml") if status is None else lab.stint("run", "child.yml", status=status)


def test_members_branch_from_restarts_in_place_and_in_the_archive(lab):
    run_archived(lab)
    branch(lab, "20000101_a_%MEMBER%_SIM")
    for year in (1, 3):
        (restart,) = (lab.folder / f"child-run/work/{year}").iterdir()
        assert restart.read_text() == f"rst a {year}\nmore\n"
    assert faults(lab, status=0) == {} and not (lab.work / "a/1.rst").exists()
    found = json.loads(lab.stint("trace", "child-run", restart, "--json").stdout)
    assert [(step["run"], step["job"]) for step in found["ancestors"]] == [
        (str(lab.run_dir), f"20000101_a_{chunk}_SIM") for chunk in (3, 2, 1)
    ]


def test_50_members_branch_from_a_control_whose_records_are_packed(lab):
    sim = "SCRIPT: mkdir -p restart; echo %CHUNK% >restart/%CHUNK%, SEAL: {RESTARTS: restart/%CHUNK%}"
    lab.workflow(f"EXPERIMENT: {{NUMCHUNKS: 100}}\nJOBS: {{SIM: {{RUNNING: chunk, {sim}}}}}\n", HERE)
    lab.run()
    assert list(lab.run_dir.glob("packed/*.records"))
    lab.write("members.csv", "member,year\n" + "".join(f"r{n},{2 * n}\n" for n in range(1, 51)))
    lab.write(
        "child.yml",
        """
        DEFAULT: {EXPID: child}
        EXPERIMENT: {MEMBERS_FROM: members.csv}
        JOBS:
          INI: {RUNNING: member, BRANCH: {RUN: run, JOB: "%YEAR%_SIM"}, WORKDIR: "%MEMBER%", SCRIPT: ls, SEAL: auto}
        """,
    )
    lab.stint("run", "child.yml")
    for n in range(1, 51):
        assert (lab.folder / f"child-run/work/r{n}/restart/{2 * n}").read_text() == f"{2 * n}\n"


def test_two_restarts_of_one_name_are_not_branched_into_one(lab):
    sim = (
        "WORKDIR: own, SCRIPT: 'mkdir ../air ../sea; date | tee ../{air,sea}/r', SEAL: {RESTARTS: [../air/r, ../sea/r]}"
    )
    lab.workflow(f"JOBS: {{SIM: {{{sim}}}}}\n", HERE)
    lab.run()
    assert "both named r" in branch(lab, "SIM", 1).stderr


CONTROL = """
    EXPERIMENT: {NUMCHUNKS: 3}
    JOBS:
      SIM:
        RUNNING: chunk
        DEPENDENCIES: SIM-1
        SCRIPT: until [[ -e ../../go ]]; do sleep 0.1; done; echo %CHUNK% >%CHUNK%.rst
        SEAL: {RESTARTS: "%CHUNK%.rst", MORE}
    """


def test_a_branch_waits_for_a_parent_that_still_runs(lab):
    lab.workflow(CONTROL.replace(", MORE", ""), HERE)
    parent = lab.start()
    wait_for(lambda: (lab.run_dir / "state.db").exists())
    child = branch(lab, "%MEMBER%_SIM", None)
    wait_for(lambda: "waits for 3_SIM in" in lab.stint("why", "child-run", "3_INI", status=None).stdout)
    lab.write("go", "")
    lab.finish(parent)
    lab.finish(child)


@pytest.mark.parametrize(("job", "says"), [("1_SIM", "freed by SEAL.RETAIN"), ("9_SIM", "has no such job")])
def test_a_branch_that_cannot_be_had_says_why(lab, job, says):
    lab.write("go", "")
    lab.workflow(CONTROL.replace("MORE", "RETAIN: {LAST: 1}"), HERE)
    lab.run()
    assert says in branch(lab, job, 1).stderr


def test_a_campaign_ten_times_its_file_system_has_no_write_refused(lab):
    """200 MiB pass through 20. A section without a seal comes first, and must not take the gate away."""
    lab.workflow(
        f"""
        CONFIG: {{DISK_BUDGET: 16M}}
        EXPERIMENT: {{MEMBERS: "m[01-10]", NUMCHUNKS: 5}}
        JOBS:
          PRE: {{RUNNING: chunk, SCRIPT: "true"}}
          SIM:
            RUNNING: chunk
            DEPENDENCIES: PRE SIM-1
            WORKDIR: {lab.folder}/disk/%MEMBER%
            SCRIPT: head -c 4M /dev/zero >%CHUNK%.out
            SEAL: {{OUTPUTS: "%CHUNK%.out", READS: false}}
          STORE:
            RUNNING: chunk
            DEPENDENCIES: SIM
            ARCHIVE: {{FROM: {lab.folder}/disk/%MEMBER%, TO: {lab.folder}/tape/%MEMBER%, SEALED: SIM, PURGE: true}}
        """,
        "DEFAULT: {EXPID: t}\n",
    )
    script = "mkdir disk; mount -t tmpfs -o size=20m none disk; exec stint run workflow.yml --run-dir run"
    lab.command(*in_namespace("--mount"), "sh", "-ec", script)
    assert {len(job["attempts"]) for job in lab.jobs().values()} == {1}
    assert [file.stat().st_size for file in lab.folder.glob("tape/*/*.out")] == [4 << 20] * 50


def test_a_disk_budget_that_nothing_relieves_holds_the_campaign(lab):
    lab.workflow(
        """
        CONFIG: {DISK_BUDGET: 1M, HEARTBEAT: 1, SAFETYSLEEPTIME: 1}
        EXPERIMENT: {MEMBERS: a b c d e, NUMCHUNKS: 10}
        JOBS:
          SIM:
            RUNNING: chunk
            DEPENDENCIES: SIM-1
            SCRIPT: head -c 200K /dev/urandom >%MEMBER%%CHUNK%.out
            SEAL: {OUTPUTS: "%MEMBER%%CHUNK%.out", READS: false}
        """,
        "DEFAULT: {EXPID: t}\n",
    )
    lab.run(status=1)
    status = lab.status()
    assert (status["state"], status["counts"]["completed"], status["disk"]["used"]) == ("held", 5, 1000 << 10)
    assert "No chunk fits in CONFIG.DISK_BUDGET" in lab.stint("status", "run").stdout
