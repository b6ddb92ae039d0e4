"""A runner lives on without a heartbeat, as on a full disk, and another slot comes for its job."""

import os
import signal

import pytest
from lab import wait_for

HEARTBEAT = 1


@pytest.fixture
def silent_runner(lab, chain):
    """With the daemon dead, pauses the runner of a_1_SIM, and gives a function that lets it go on."""
    chain.define(chunks=1, config={"HEARTBEAT": HEARTBEAT, "LOOKAHEAD": 0})
    chain.hook("a_1_SIM", "write", "wait_for_gate")
    record = 'printf "%s\\n" "$@" >options; tee script | $real "$@"'
    lab.wrap("sbatch", f'[[ $* == *--parsable*_SIM.* && ! -e script ]] || exec $real "$@"\n{record}')
    lab.wrap("squeue", f'[ -e {lab.folder}/away ] && exit 1; exec $real "$@"')
    daemon = lab.start()
    chain.reached("a_1_SIM")
    daemon.kill()
    daemon.wait()
    runner = lab.runner_of("a_1_SIM")
    os.kill(runner, signal.SIGSTOP)
    paused = [runner]

    def resume():
        if paused:
            os.kill(paused.pop(), signal.SIGCONT)

    yield resume
    resume()


def submit_twin(lab):
    options = (lab.folder / "options").read_text().splitlines()
    return lab.command("bash", "-c", 'sbatch "$@" <script', "-", *options).stdout.strip()


def test_a_twin_leaves_the_job_to_a_slot_that_slurm_says_is_running(lab, chain, silent_runner):
    twin = submit_twin(lab)
    wait_for(lambda: lab.journals.ending("a_1_SIM") or twin not in [slot[0] for slot in lab.slots()])
    assert not lab.journals.ending("a_1_SIM")
    silent_runner()
    chain.open_gate()
    lab.run()
    chain.check()


def test_without_word_from_slurm_a_silent_runner_gets_time_to_stop(lab, chain, silent_runner):
    lab.write("away", "")
    submit_twin(lab)
    ending = wait_for(lambda: lab.journals.ending("a_1_SIM"))
    silent_runner()
    claim = wait_for(lambda: lab.journals.claim("a_1_SIM", 2))
    assert claim["started"] - ending["ended"] >= 3000 * HEARTBEAT
    (lab.folder / "away").unlink()
    chain.open_gate()
    lab.run()
    chain.check(again={"a_1_SIM": 2})
