"""stint_continue, UNTIL, WAIT_FOR, QUORUM, remedies and `stint set`."""

import json
import time

import pytest
from lab import wait_for

HERE = "DEFAULT: {EXPID: t}\nCONFIG: {HEARTBEAT: 1, SAFETYSLEEPTIME: 1}\n"
LEG = "echo leg >>state; (($(wc -l <state) >= %LEGS%)) || stint_continue"
SPIN_UP = """
    EXPERIMENT: {DATELIST: 20000101, MEMBERS: 2 3, NUMCHUNKS: 6, CHUNKSIZEUNIT: year}
    MORE: 0
    JOBS:
      SIM:
        RUNNING: chunk
        DEPENDENCIES: SIM-1
        SCRIPT: echo >%MEMBER%.%CHUNK%.rst
        SEAL: {RESTARTS: "%MEMBER%.%CHUNK%.rst"}
        UNTIL: ((%CHUNK% >= %MEMBER% + %MORE%))
      POST: {RUNNING: chunk, DEPENDENCIES: SIM, SCRIPT: echo >%MEMBER%.%CHUNK%.out, SEAL: auto}
      END:
        RUNNING: member
        DEPENDENCIES: SIM POST
        SCRIPT: echo %LAST_CHUNK% %LAST_CHUNK_END_DATE% >%MEMBER%.end
        SEAL: auto
      ALL: {DEPENDENCIES: END, SCRIPT: echo %LAST_CHUNK% >all.end, SEAL: auto}
    """
CYCLE = """
    EXPERIMENT: {MEMBERS: a b c, NUMCHUNKS: 3}
    JOBS:
      SIM:
        RUNNING: chunk
        DEPENDENCIES: MIX-1
        SCRIPT: test ! -e ../../dead.%MEMBER%.%CHUNK%; echo >%MEMBER%.%CHUNK%
        SEAL: auto
      POST: {RUNNING: chunk, DEPENDENCIES: SIM, SCRIPT: echo >%MEMBER%.%CHUNK%.post, SEAL: auto}
      MIX:
        RUNNING: chunk
        SYNCHRONIZE: member
        DEPENDENCIES: {POST: {QUORUM: 2}}
        SCRIPT: echo %QUORUM_MEMBERS% >mix.%CHUNK%
        SEAL: auto
    """


def names(lab, glob):
    return " ".join(sorted(file.name for file in lab.work.glob(glob)))


def text(lab, name):
    return (lab.work / name).read_text().strip()


def test_legs_have_no_cap_and_spend_nothing(lab):
    lab.workflow(f"LEGS: 55\nJOBS: {{A: {{SCRIPT: '{LEG}', SEAL: {{RESTARTS: state}}}}}}\n", HERE)
    lab.run()
    assert lab.outcomes("A") == ["continued"] * 54 + ["completed"]
    assert lab.status()["setbacks"] == {}


def test_legs_go_on_with_no_daemon_and_keep_the_next_job_waiting(lab):
    wait = f"until [[ -e {lab.folder}/go ]]; do sleep 0.1; done"
    lab.workflow(
        f"LEGS: 4\nJOBS:\n  A: {{SCRIPT: '{wait}; {LEG}', SEAL: {{RESTARTS: state}}}}\n"
        "  B: {DEPENDENCIES: A, SCRIPT: cp state copy, SEAL: {OUTPUTS: copy}}\n"
    )
    daemon = lab.start()
    wait_for(lambda: len(lab.slots()) == 2)
    daemon.kill()
    lab.write("go", "")
    lab.wait_until_completed("B")
    lab.stint("run", "run")
    assert text(lab, "copy").split() == ["leg"] * 4


def test_a_leg_that_fails_goes_back_to_the_one_before_and_progress_renews_retrials(lab):
    fail = (
        f"n=$(wc -l <state); echo half >>state; ! mkdir {lab.folder}/failed.$n 2>/dev/null || exit 1; sed -i '$d' state"
    )
    job = {"SCRIPT": f"touch state; {fail}\n{LEG}", "SEAL": "auto", "RETRIALS": 1}
    lab.workflow(f"LEGS: 3\nJOBS: {json.dumps({'A': job})}\n", HERE)
    lab.run()
    assert lab.outcomes("A") == ["failed", "continued", "failed", "continued", "failed", "completed"]
    assert text(lab, "state").split() == ["leg"] * 3


@pytest.mark.parametrize(
    ("keys", "words"),
    [("SEAL: {RESTARTS: state, OUTPUTS: log}", "without progress"), ("RETRIALS: 0", "needs a SEAL")],
)
def test_a_leg_that_gets_nowhere_stops_the_job(lab, keys, words):
    lab.workflow(f"JOBS: {{A: {{SCRIPT: 'date +%N >>log; echo >state; stint_continue', {keys}}}}}\n", HERE)
    lab.run(status=1)
    assert words in lab.stint("why", "run", "A").stdout


def test_until_ends_each_chain_and_a_reload_or_rerun_takes_that_back(lab):
    lab.workflow(SPIN_UP, HERE)
    lab.run()
    assert names(lab, "*.out") == "2.1.out 2.2.out 3.1.out 3.2.out 3.3.out"
    assert [text(lab, f"{name}.end") for name in ("2", "3", "all")] == ["2 20020101", "3 20030101", "3"]
    (lab.run_dir / "state.db").unlink()
    lab.stint("run", "run")
    assert lab.status()["total"] == lab.status()["counts"]["completed"] == 13

    lab.stint("reload", "run", "--yes", "--set", "MORE=2")
    lab.stint("run", "run")
    assert [text(lab, f"{name}.end") for name in ("2", "3", "all")] == ["4 20040101", "5 20050101", "5"]
    assert lab.outcomes("20000101_2_2_SIM") == ["completed"]

    lab.stint("set", "run", "20000101_2_3_SIM", "--value", "MORE=1")
    lab.stint("rerun", "run", "20000101_2_3_SIM", "--yes")
    lab.stint("run", "run")
    assert text(lab, "2.end") == "3 20030101" and names(lab, "2.*.out") == "2.1.out 2.2.out 2.3.out"


def test_no_queued_slot_runs_past_until_with_no_daemon(lab):
    lab.workflow(
        SPIN_UP.replace(
            "SCRIPT: echo >%MEMBER%.%CHUNK%.rst",
            f"SCRIPT: until [[ -e {lab.folder}/go ]]; do sleep 0.1; done; echo >%MEMBER%.%CHUNK%.rst",
        )
    )
    daemon = lab.start("--set", "CONFIG.LOOKAHEAD=5", "--set", "EXPERIMENT.MEMBERS=2")
    wait_for(lambda: sum("_SIM." in slot[2] for slot in lab.slots()) == 6)
    daemon.kill()
    lab.write("go", "")
    wait_for(lambda: not lab.slots())
    assert names(lab, "*.rst") == "2.1.rst 2.2.rst" and not names(lab, "*.end")
    lab.stint("run", "run")
    assert text(lab, "2.end") == "2 20020101"


def test_until_in_a_shared_job_ends_all_members(lab):
    lab.workflow(CYCLE.replace("SYNCHRONIZE: member", "SYNCHRONIZE: member\n        UNTIL: ((%CHUNK% == 2))"), HERE)
    lab.run()
    assert names(lab, "mix.*") == "mix.1 mix.2" and not names(lab, "*.3*")


@pytest.mark.parametrize("crash", ["exit 3", "no_such_command", "python3 -c 1/0"])
def test_a_criterion_that_crashes_holds_the_job_and_keeps_its_work(lab, crash):
    lab.write("criterion", crash)
    script = f"echo >>{lab.folder}/runs; echo >%CHUNK%"
    job = {"RUNNING": "chunk", "DEPENDENCIES": "A-1", "SCRIPT": script, "SEAL": "auto"}
    job["UNTIL"] = f"bash {lab.folder}/criterion"
    lab.workflow(f"EXPERIMENT: {{NUMCHUNKS: 3}}\nJOBS: {json.dumps({'A': job})}\n", HERE)
    assert lab.run(status=None).returncode != 0
    assert "its UNTIL has crashed" in lab.stint("why", "run", "2_A").stdout
    lab.write("criterion", "true")
    lab.stint("retry", "run", "1_A")
    lab.stint("run", "run")
    assert (lab.folder / "runs").read_text() == "\n" and lab.status()["total"] == 1


def test_a_job_waits_for_a_whole_file_and_a_command_with_no_slot(lab):
    lab.workflow(
        f"""
        JOBS:
          A:
            WAIT_FOR: {{FILE: {lab.folder}/obs.nc, STILL: 1s, COMMAND: test -e {lab.folder}/flag}}
            SCRIPT: cp {lab.folder}/obs.nc copy.nc
        """
    )
    daemon = lab.start("--set", "CONFIG.SAFETYSLEEPTIME=1")

    def says(words):
        wait_for(lambda: words in lab.stint("why", "run", "A", status=None).stdout)
        wait_for(lambda: words in " ".join(lab.status()["notices"]))
        assert not lab.slots()

    says(f"waits for the file {lab.folder}/obs.nc, since 2")
    lab.write("obs.cdl", "netcdf a {dimensions: x = 900; variables: int v(x); data: v = 1;}")
    lab.command("ncgen", "-o", "whole.nc", "obs.cdl")
    whole = (lab.folder / "whole.nc").read_bytes()
    lab.write("obs.nc", whole[:1000])
    says("to be whole")
    lab.write("obs.nc", whole)
    says("flag` to exit 0")
    lab.write("flag", "")
    lab.finish(daemon)
    assert (lab.work / "copy.nc").read_bytes() == whole


def test_past_dates_are_caught_up_and_later_ones_wait_for_their_time(lab):
    def hour(offset):
        return time.strftime("%Y%m%d%H", time.gmtime(time.time() + offset * 3600))

    lab.workflow(
        f"""
        EXPERIMENT: {{DATELIST: {{FROM: {hour(-20)}, TO: {hour(87600)}, EVERY: 6h}}, CHUNKSIZEUNIT: hour, NUMCHUNKS: 1}}
        JOBS: {{A: {{RUNNING: chunk, WAIT_FOR: {{TIME: "%CHUNK_START_DATE% + 5h"}}, SCRIPT: 'true'}}}}
        """,
        HERE,
    )
    lab.start()
    wait_for(lambda: '"completed": 3' in lab.stint("status", "run", "--json", status=None).stdout)
    assert lab.status()["total"] > 14_600
    wait_for(lambda: "waits for the time" in " ".join(lab.status()["notices"]))
    assert lab.status()["counts"]["completed"] == 3


@pytest.mark.parametrize(
    ("wait", "words"),
    [("FILE: never, TIMEOUT: 1s", "WAIT_FOR.TIMEOUT is 1 s"), ("COMMAND: ./never", "cannot be run")],
)
def test_a_wait_that_cannot_end_fails_the_job_until_a_retry(lab, wait, words):
    lab.workflow(f"JOBS: {{A: {{WAIT_FOR: {{{wait}, STILL: 1s}}, SCRIPT: 'true'}}}}\n", HERE)
    assert words in lab.run(status=1).stderr
    lab.write("run/work/never", "#!/bin/sh\n").chmod(0o755)
    lab.stint("retry", "run", "A")
    lab.stint("run", "run")


def test_a_dead_member_stays_out_until_it_is_retried(lab):
    lab.workflow(CYCLE, HERE)
    dead = lab.write("dead.b.2", "")
    lab.run()
    assert [text(lab, f"mix.{n}") for n in "123"] == ["a b c", "a c", "a c"] and names(lab, "b.*") == "b.1 b.1.post"
    (lab.run_dir / "state.db").unlink()
    lab.stint("run", "run")
    assert "Left out, as QUORUM allows: b (since b_2_SIM)" in lab.stint("status", "run").stdout
    assert '"b_2_POST"' in lab.stint("provenance", "run").stdout
    dead.unlink()
    lab.stint("retry", "run", "b_2_SIM")
    lab.stint("run", "run", "--max-redo", "20")
    assert [text(lab, f"mix.{n}") for n in "123"] == ["a b c"] * 3 and lab.status()["notices"] == []


@pytest.mark.parametrize(
    ("dead", "more", "job", "words"),
    [
        ("ab", "", "2_MIX", "its QUORUM needs 2 jobs of POST, and only 1 of 3"),
        ("a", "  MEAN: {DEPENDENCIES: POST, SCRIPT: 'true'}\n", "MEAN", "a_2_SIM failed"),
    ],
)
def test_too_few_members_never_count_as_done(lab, dead, more, job, words):
    lab.workflow(CYCLE + more + "    ", HERE)
    for member in dead:
        lab.write(f"dead.{member}.2", "")
    lab.run(status=1)
    assert words in lab.stint("why", "run", job).stdout


def test_a_remedy_holds_for_one_job_and_a_bounded_number_of_tries(lab):
    lab.workflow(
        """
        EXPERIMENT: {MEMBERS: mends stays other, NUMCHUNKS: 2}
        MODEL: {DT: 900}
        STEP: dt=%MODEL.DT%
        JOBS:
          SIM:
            RUNNING: chunk
            DEPENDENCIES: SIM-1
            WORKDIR: "%MEMBER%"
            SCRIPT: |
              echo %STEP% >>out.%CHUNK%
              case %MEMBER%.%CHUNK%.%MODEL.DT% in
                mends.1.900 | stays.*) echo CFL exceeded; exit 1 ;;
                other.*) echo no licence; exit 1 ;;
              esac
            SEAL: auto
            RECOVERY:
              REMEDIES: [{MATCH: CFL|NaN, SET: {MODEL: {DT: 450}}, RUN: echo nudged >>out.%CHUNK%, TRIES: 2}]
        """,
        HERE,
    )
    lab.run(status=1)
    assert [text(lab, f"mends/out.{n}") for n in "12"] == ["nudged\ndt=450", "dt=900"]
    assert [len(lab.outcomes(f"{member}_1_SIM")) for member in ("mends", "stays", "other")] == [2, 3, 1]
    assert "has had its 2 tries" in lab.jobs()["stays_1_SIM"]["note"]
    assert "mends_1_SIM  CFL|NaN" in lab.stint("stats", "run").stdout


def test_a_remedys_command_runs_once_for_all_legs(lab):
    script = f"[[ -e state ]] || {{ echo CFL; exit 1; }}; {LEG}"
    keys = {
        "SCRIPT": script,
        "SEAL": "auto",
        "RECOVERY": {"REMEDIES": [{"MATCH": "CFL", "RUN": "echo nudged >>state"}]},
    }
    lab.workflow(f"LEGS: 4\nJOBS: {json.dumps({'SIM': keys})}\n", HERE)
    lab.run()
    assert text(lab, "state").split() == ["nudged", "leg", "leg", "leg"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("RECOVERY: {REMEDIES: [{MATCH: 'CFL(', RUN: x}]}", "is no regular expression"),
        ("RECOVERY: {REMEDIES: [{MATCH: 'CFL|', RUN: x}]}", "matches an empty line"),
        ("RECOVERY: {REMEDIES: [{MATCH: CFL, SET: {TD: 1}}]}", "does not use %TD%"),
        ("RECOVERY: {REMEDIES: [{MATCH: CFL, SET: {MEMORY: 1G}}]}", "cannot change MEMORY"),
        ("RECOVERY: {REMEDIES: [{MATCH: CFL, TRIS: 2}]}", 'Did you mean "TRIES"'),
        ("DEPENDENCIES: {A: {QUORUM: 3}}", "could never start"),
        ("DEPENDENCIES: {A: {QUORUM: 120%}}", "from 1% to 100%"),
        ("DEPENDENCIES: {A: {QUORUM: 0.9}}", "Write a whole number"),
        ("UNTIL: 'true'", "ends a chain of chunks"),
        ("UNTIL: 'true', RUNNING: chunk", "Add B-1 to the DEPENDENCIES"),
        ("WAIT_FOR: {TIME: tomorrow}", "Write a date"),
        ("WAIT_FOR: {FILES: x}", 'Did you mean "FILE"'),
        ("WAIT_FOR: {TIMEOUT: 1h}", "names nothing to wait for"),
    ],
)
def test_a_decision_that_makes_no_sense_is_refused_with_its_line(lab, keys, words):
    jobs = f"JOBS:\n  A: {{RUNNING: member, SCRIPT: x}}\n  B: {{SCRIPT: x, SEAL: {{OUTPUTS: '%JOBNAME%'}}, {keys}}}\n"
    lab.workflow("EXPERIMENT: {MEMBERS: a b, NUMCHUNKS: 2}\n" + jobs)
    said = lab.stint("check", "workflow.yml", status=2).stderr
    assert words in said and "workflow.yml:4:" in said


def test_a_workflow_keeps_a_variable_with_a_new_key_s_name(lab):
    lab.workflow(
        "JOBS: {A: {UNTIL: 1999, WAIT_FOR: rain, SCRIPT: echo %CURRENT_UNTIL% %CURRENT_WAIT_FOR% >out}}\n", HERE
    )
    lab.run()
    assert text(lab, "out") == "1999 rain"


def test_set_changes_one_job_s_variable_and_resources_on_record(lab):
    lab.workflow(
        """
        EXPERIMENT: {NUMCHUNKS: 3}
        DT: 900
        JOBS:
          SIM:
            RUNNING: chunk
            DEPENDENCIES: SIM-1
            SCRIPT: echo %DT% $SLURM_NTASKS >%CHUNK%; [[ %CHUNK%.%DT% != 2.900 ]]
            PROCESSORS: 1
            SEAL: {RESTARTS: "%CHUNK%"}
        """
    )
    lab.run(status=1)
    assert "uses no variable or resource TD" in lab.stint("set", "run", "2_SIM", "--value", "TD=1", status=2).stderr
    assert "Write hours" in lab.stint("set", "run", "2_SIM", "--value", "WALLCLOCK=long", status=2).stderr
    lab.stint("set", "run", "2_SIM", "--value", "DT=450", "--value", "PROCESSORS=2", "--why", "it blew up")
    lab.stint("reload", "run", "--yes", "--set", "CONFIG.LOOKAHEAD=1")
    lab.stint("retry", "run", "2_SIM")
    lab.stint("run", "run")
    assert [text(lab, n) for n in "123"] == ["900 1", "450 2", "900 1"]
    assert "set DT=450 PROCESSORS=2 for 1 job, from 2_SIM: it blew up" in lab.stint("events", "run").stdout
    assert "DT=450, by " in lab.stint("provenance", "run").stdout
