"""Tab, pressed in a real bash and a real zsh."""

import re

import pytest
from lab import REPOSITORY, wait_for
from login_node import Terminal

SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"source {REPOSITORY}/packaging/completion.bash"),
    "zsh": (["zsh", "-f", "-i"], "bindkey -e; fpath+=(~/functions); autoload compinit; compinit -u -D"),
}
# What is typed, and the line that the shell then holds.
CASES = {
    "stint prov\t": "stint provenance",
    "stint sandbox do\t": "stint sandbox down",
    "stint run --det\t": "stint run --detach",
    "stint run workf\t": "stint run workflow.yml",
    "stint init sw\t": "stint init sweep",
    "stint graph --format mer\t": "stint graph --format mermaid",
    "stint graph --format=mer\t": "stint graph --format=mermaid",
    "stint status my\tx": "stint status my run/x",
    "stint logs 'my run' bl\t": "stint logs my run blue_SIM",
    "stint why --json my\\ run r\t": "stint why --json my run red_SIM",
    "stint hold $RUNS/my\\ run red_SIM b\t": "/my run red_SIM blue_SIM",
    "stint jobs ~/my\\ run --member r\t--section S\t--state f\t": "--member red --section SIM --state failed",
    "stint inspect --set A=b workflow.yml r\t": "workflow.yml red_SIM",
    "stint inspect large.yml r\t199\t": "large.yml red_199_SIM",
    "stint logs nowhere r\t": "stint logs nowhere r",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_and_jobs(lab, shell):
    lab.workflow("{EXPERIMENT: {MEMBERS: red blue}, JOBS: {SIM: {RUNNING: member, SCRIPT: 'true'}}}", head="")
    lab.write("large.yml", "{EXPERIMENT: {MEMBERS: red blue, NUMCHUNKS: 200}, JOBS: {SIM: {RUNNING: chunk}}}")
    lab.stint("run", "workflow.yml", "--run-dir", "my run")
    lab.write("functions/_stint", (REPOSITORY / "packaging/completion.zsh").read_bytes())
    lab.env |= {"HOME": str(lab.folder), "RUNS": str(lab.folder), "TERM": "dumb", "PS1": "ready> "}
    argv, setup = SHELLS[shell]
    terminal = Terminal(lab, ["setsid", "--ctty", *argv])
    terminal.answer("ready> ", setup)
    for number, (typed, expected) in enumerate(CASES.items()):
        # Ctrl-A goes to the start of the line, so that it is printed and not run.
        terminal.answer("ready> ", f"{typed}\x01echo line=$(({number}))")
        line = wait_for(lambda n=number: re.search(rf"line={n}(stint.*)\r\n", terminal.read()))[1]
        assert line.endswith(expected), typed


def test_many_jobs_are_offered_a_part_at_a_time(lab):
    lab.workflow("{EXPERIMENT: {MEMBERS: 'fc[0-2]', NUMCHUNKS: 50}, JOBS: {SIM: {RUNNING: chunk}}}", head="")
    assert lab.stint("--complete", "inspect", "workflow.yml", "").stdout.split() == ["words", "fc0_", "fc1_", "fc2_"]
    assert len(lab.stint("--complete", "inspect", "workflow.yml", "fc1_").stdout.split()) == 1 + 50


def test_completion_runs_nothing_that_is_typed(lab):
    assert lab.stint("--complete", "logs", "$(touch ran)", "").stdout == "words\n"
    assert not (lab.folder / "ran").exists()
