"""Real NFS with default mount options, where each node has caches of its own. scripts/test-sites runs these."""

import pytest
from lab import wait_for

pytestmark = pytest.mark.guest

# The batch script is on the first node, and this runs on the second.
ON_OTHER_NODE = "srun --mpi=none --nodes=1 --ntasks=1 --relative=1"


def two_nodes(lab, script, keys, chunks=1):
    lab.write("job.sh", script)
    lab.workflow(f"""
        EXPERIMENT: {{NUMCHUNKS: {chunks}}}
        JOBS:
          SIM: {{RUNNING: chunk, DEPENDENCIES: SIM-1, FILE: job.sh, NODES: 2, {keys}}}
    """)


def test_the_nodes_do_have_caches_that_hide_a_new_file(lab):
    script = f"test -e late; {ON_OTHER_NODE} touch late; test -e late || echo hidden"
    assert lab.command("sbatch", "--wait", "--nodes=2", "--output=log", f"--wrap={script}")
    assert lab.command("as-node", "cat", "log").stdout == "hidden\n"


@pytest.mark.parametrize("track", ["true", "false"])
def test_a_file_that_another_node_writes_is_sealed(lab, track):
    script = f"{ON_OTHER_NODE} sh -c 'mkdir -p sub; echo %CHUNK% | tee -a log >sub/r%CHUNK%'"
    two_nodes(lab, script, f"SEAL: {{RESTARTS: sub/r%CHUNK%, STATE: log}}, RECOVERY: {{TRACK: {track}, STALL: 60s}}", 2)
    lab.run()
    assert [lab.outcomes(f"{chunk}_SIM") for chunk in (1, 2)] == [["completed"]] * 2


@pytest.mark.parametrize("seal", ["auto", "{OUTPUTS: out}, RECOVERY: {TRACK: false}"])
def test_what_another_node_wrote_before_a_crash_is_rolled_back(lab, seal):
    two_nodes(lab, f"{ON_OTHER_NODE} sh -c 'echo once >>out'; [ %FAIL_COUNT% = 1 ]", f"RETRIALS: 1, SEAL: {seal}")
    lab.run()
    assert lab.command("as-node", "cat", lab.work / "out").stdout == "once\n"


def test_another_node_reads_the_file_that_a_rollback_has_put_back(lab):
    lab.write("run/work/state", "first\n")
    script = f"{ON_OTHER_NODE} sh -c 'cat state >seen; echo second >new; mv new state'; [ %FAIL_COUNT% = 1 ]"
    two_nodes(lab, script, "RETRIALS: 1, SEAL: auto")
    lab.run()
    assert lab.command("as-node", "cat", lab.work / "seen").stdout == "first\n"


def test_the_runners_look_does_not_hide_a_file_from_the_script(lab):
    two_nodes(lab, f"{ON_OTHER_NODE} sh -c 'echo made >out'; cat out >copy", "SEAL: {OUTPUTS: [out, copy]}")
    lab.run()
    assert lab.outcomes("1_SIM") == ["completed"]


def test_a_command_from_another_login_node_is_answered_without_waiting_for_a_cache(lab, chain):
    chain.define(chunks=2)
    chain.hook("a_1_SIM", "write", "wait_for_gate")
    daemon = lab.start()
    wait_for(lambda: "a_1_SIM started" in daemon.output())
    for verb in ("hold", "release"):
        lab.command("as-node", "timeout", "25", "stint", verb, "run", "a_2_SIM")  # A cache lasts 30 s or more.
    assert "is being run by" in lab.command("as-node", "stint", "run", "run", status=2).stderr
    lab.command("as-node", "stint", "stop", "run", "--now")
    assert daemon.wait(100) == 1


def test_doctor_finds_it_sound(lab):
    said = lab.stint("doctor", "--job").stdout
    assert "NFS, with" in said and "is seen at once" in said and "only one can link" in said
