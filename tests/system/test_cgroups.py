"""Memory limits that the kernel enforces. scripts/test-sites runs these."""

import pytest

pytestmark = pytest.mark.guest


def test_a_script_that_the_kernel_kills_is_out_of_memory(lab, own_slurm):
    own_slurm("ProctrackType=proctrack/cgroup", "TaskPlugin=task/cgroup", "SelectTypeParameters=CR_Core_Memory")
    lab.workflow("""JOBS: {A: {MEMORY: 100M, SCRIPT: "python3 -c 'a = b\\"x\\" * 400_000_000'"}}""" + "\n")
    lab.run(status=1)
    assert lab.outcomes("A") == ["out_of_memory"]
