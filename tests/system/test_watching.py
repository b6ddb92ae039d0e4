"""status, list, why, logs and events; budgets and notifications; init and doctor."""

import json
import os
import pty
import re
import subprocess

import pytest
from lab import wait_for


def on_terminal(lab, *argv, **variables):
    reader, writer = pty.openpty()
    subprocess.run(["stint", *argv], cwd=lab.folder, env=lab.env | variables, stdout=writer, check=True)
    text = os.read(reader, 1 << 16).decode()
    os.close(reader)
    os.close(writer)
    return text


def test_a_hundred_members_of_720_chunks_fit_80_columns(lab):
    lab.workflow(
        """
        EXPERIMENT: {DATELIST: 19601101, MEMBERS: "fc[00-99]", NUMCHUNKS: 720, CHUNKSIZEUNIT: month}
        CONFIG: {BUDGET: 0}
        JOBS: {SIM: {RUNNING: chunk, DEPENDENCIES: SIM-1, SCRIPT: 'true'}}
        """
    )
    lab.run(status=1)
    lab.stint("skip", "run", "--member", "fc07", "--chunk", "1-360")
    lab.stint("cancel", "run", "19601101_fc42_720_SIM")
    lines = lab.stint("status", "run").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    rows = {line.split()[0]: line.split()[1:] for line in lines if line.startswith("fc")}
    assert len(rows) == 100 and rows["fc07"] == ["#" * 30 + "." * 30, "50%"] and rows["fc42"] == ["." * 59 + "F", "0%"]


def test_colour_is_only_for_a_terminal_that_wants_it(lab):
    lab.workflow("JOBS: {A: {SCRIPT: 'printf \"\\e]0;title\\a\"; false'}}", head="")
    lab.run(status=1)
    assert "\x1b[1;31mF" in on_terminal(lab, "status", "run", TERM="xterm", NO_COLOR="")
    assert "\x1b" not in on_terminal(lab, "status", "run", TERM="xterm", NO_COLOR="1")
    assert "\x1b" not in lab.stint("status", "run").stdout + lab.stint("why", "run", "A").stdout


def test_status_logs_and_events_follow_a_campaign_to_its_end(lab, chain):
    chain.define(chunks=2, sim={"RETRIALS": 1})
    chain.hook("a_2_SIM", "step", "echo first; wait_for_gate; echo last; exit 1")
    chain.hook("a_2_SIM", "step", "echo again", attempt=1)
    daemon = lab.start()
    chain.reached("a_2_SIM")
    followers = [
        lab.spawn("stint", "logs", "run", "a_2_SIM", "-f"),
        lab.spawn("stint", "status", "run", "--watch", "--json", "--interval", "1"),
        lab.spawn("stint", "events", "run", "-f", "--json"),
    ]
    wait_for(lambda: all(follower.output() for follower in followers) and "first" in followers[0].output())
    assert wait_for(lambda: lab.status()["forecast"])["seconds_left"] >= 0
    chain.open_gate()
    lab.finish(daemon)
    logs, statuses, events = (lab.finish(follower).splitlines() for follower in followers)
    assert [line for line in logs if not line.startswith("stint:")] == ["first", "last", "again"]
    assert [json.loads(line)["state"] for line in (statuses[0], statuses[-1])] == ["running", "completed"]
    assert [json.loads(line) for line in events] == json.loads(lab.stint("events", "run", "--json").stdout)
    assert json.loads(lab.stint("logs", "run", "a_2_SIM", "--attempt", "1", "--json").stdout)["text"][:6] == "first\n"
    own = json.loads(lab.stint("events", "run", "a_2_SIM", "--last", "3", "--json").stdout)
    assert [event["job"] for event in own] == ["a_2_SIM"] * 3 and own[-1]["kind"] == "completed"


def test_list_shows_the_campaigns_that_exist(lab):
    assert json.loads(lab.stint("list", "--json").stdout) == []
    lab.workflow("JOBS: {A: {SCRIPT: 'test %WORD% = good'}}\nWORD: good", head="")
    lab.run()
    lab.stint("run", "workflow.yml", "--run-dir", "other", "--set", "WORD=bad", status=1)
    listed = json.loads(lab.command("env", "-C", "/", "stint", "list", "--json").stdout)
    assert [(each["run_dir"], each["state"]) for each in listed] == [
        (str(lab.folder / "other"), "failed"),
        (str(lab.run_dir), "completed"),
    ]
    lab.command("rm", "-r", "other")
    assert len(lab.stint("list").stdout.splitlines()) == 2


def test_why_gives_slurms_reason_and_stints_own_limit(lab):
    lab.workflow("""
        EXPERIMENT: {MEMBERS: a b}
        JOBS: {A: {RUNNING: member, SCRIPT: 'true', TOTALJOBS: 1, CUSTOM_DIRECTIVES: ['#SBATCH --begin=now+1day']}}
    """)
    lab.start()
    wait_for(lambda: (lab.run_dir / "state.db").exists() and lab.states()["a_A"] == "queued")
    wait_for(lambda: "its start has been put off" in lab.stint("why", "run", "a_A").stdout)
    found = json.loads(lab.stint("why", "run", "b_A", "--json").stdout)
    assert found["kind"] == "limit" and "TOTALJOBS is reached" in found["text"]
    lab.stint("stop", "run")
    assert not lab.slots()


def test_a_budget_stops_submission_before_it_could_be_passed(lab):
    lab.workflow("""
        EXPERIMENT: {NUMCHUNKS: 3}
        CONFIG: {BUDGET: 1.5}
        JOBS:
          A: {RUNNING: chunk, DEPENDENCIES: A-1, SCRIPT: 'true', PROCESSORS: 2, WALLCLOCK: "00:30", RETRIALS: 1}
          B: {DEPENDENCIES: A, SCRIPT: 'true', PROCESSORS: 2, WALLCLOCK: "01:00", SEAL: {VERIFY: 'true'}}
    """)
    assert "worst-case cost is 8.0 core-hours, with every retry; 5.0 if" in lab.stint("check", "workflow.yml").stdout
    lab.wrap("sbatch", f'squeue -h -t pending -o %j >>{lab.folder}/seen; exec $real "$@"')
    assert "past CONFIG.BUDGET" in lab.run(status=1).stderr
    assert (lab.run_dir / "id").read_text().strip() not in (lab.folder / "seen").read_text()
    status = lab.status()
    assert (status["state"], status["counts"]["completed"], status["budget"]) == ("held", 3, 1.5)
    assert 0 < status["core_hours"] < 1.5 and "BUDGET" in lab.stint("why", "run", "B").stdout
    lab.stint("reload", "run", "--set", "CONFIG.BUDGET=3", "--yes")
    lab.stint("run", "run")


@pytest.fixture
def messages(lab):
    """Reads what sendmail or the hook has been given."""
    lab.wrap("sendmail", f'test "$*" = "-t -i" && cat >{lab.folder}/mail.$(date +%s%N)')
    return lambda kind: [path.read_text() for path in sorted(lab.folder.glob(f"{kind}.*"))]


def test_a_hundred_failures_make_one_message(lab, messages):
    lab.workflow(
        f"""
        EXPERIMENT: {{MEMBERS: "m[1-100]"}}
        MAIL: {{NOTIFICATIONS: true, TO: [one@example.org, two@example.org]}}
        NOTIFY: {{COMMAND: 'cat >{lab.folder}/hook.$(date +%s%N)', DELAY: 1h}}
        JOBS: {{A: {{RUNNING: member, SCRIPT: 'false', NOTIFY_ON: FAILED}}, B: {{SCRIPT: 'true'}}}}
        """,
        head="",
    )
    lab.run(status=1)
    lab.run("--once")
    (mail,), (hook,) = messages("mail"), messages("hook")
    assert mail.startswith("To: one@example.org, two@example.org\n") and "campaign failed, 100 jobs failed" in mail
    assert json.loads(hook)["kinds"] == {"job_failed": 100, "ended": 1}
    assert {event["job"] for event in json.loads(hook)["events"]} == {None, *(f"m{n}_A" for n in range(1, 101))}


def test_word_comes_while_the_campaign_runs_and_a_broken_hook_stops_nothing(lab, chain, messages):
    chain.define(chunks=1, sim={"NOTIFY_ON": "RUNNING"})
    chain.hook("a_1_SIM", "step", "wait_for_gate")
    keys = ["MAIL.NOTIFICATIONS=true", "MAIL.TO=me@example.org", "NOTIFY.DELAY=1s", "NOTIFY.COMMAND=echo no >&2; false"]
    daemon = lab.start(*(f"--set={key}" for key in keys))
    wait_for(lambda: "a_1_SIM started" in "".join(messages("mail")))
    chain.open_gate()
    assert "NOTIFY.COMMAND failed, so a message was not delivered: status 1. no" in lab.finish(daemon)
    assert [re.search("Subject: (.*)", mail)[1] for mail in messages("mail")] == [
        "[stint] t: 1 job started",
        "[stint] t: campaign completed",
    ]


@pytest.mark.parametrize(
    "kind, jobs, result", [("ensemble", 14, "20000101/fc1/mean_3.txt"), ("sweep", 6, "results.txt")]
)
def test_init_writes_a_workflow_that_runs_as_it_is(lab, kind, jobs, result):
    lab.stint("init", kind, "new")
    assert lab.stint("check", "new").stderr == ""
    lab.stint("run", "new", "--run-dir", "run")
    assert lab.status()["counts"]["completed"] == jobs and float((lab.work / result).read_text().split()[-1]) > 0
    lab.write("new/workflow.yml", "mine")
    assert "exists already" in lab.stint("init", kind, "new", status=2).stderr
    assert (lab.folder / "new/workflow.yml").read_text() == "mine"


def test_doctor_checks_a_compute_node_and_leaves_nothing(lab):
    found = json.loads(lab.stint("doctor", "--job", "--json").stdout)
    passed = {each["topic"] for each in found if each["level"] == "ok"}
    assert passed >= {"Slurm", "partition", "limits", "file system", "clocks", "rsync", "test job"}
    assert not list(lab.folder.iterdir())


def test_doctor_says_what_to_set(lab):
    lab.wrap("rsync", "echo 'rsync  version 3.0.9  protocol version 30'")
    lab.wrap("scontrol", "$real \"$@\" | sed '/^AccountingStorageType/s|=.*|= accounting_storage/slurmdbd|'")
    lab.wrap("sacctmgr", "[[ $3 = qos ]] && printf 'debug|2\\nnormal|120\\n' || echo 'long,normal|500'")
    said = lab.stint("doctor", status=1).stdout
    assert "Archiving needs 3.1 or later" in said and "set TOTALJOBS: 120" in said
