"""What surrounds a script: placement, modules, profiles, stripes and local scratch."""

import re
import tarfile
from pathlib import Path

import pytest
from lab import wait_for

NODE = "DEFAULT: {EXPID: t, HPCARCH: c}\nPLATFORMS: {c: {PROCESSORS_PER_NODE: 112, MAX_PROCESSORS: 448}}\n"


def log_of(lab, job="A"):
    return lab.stint("logs", "run", job).stdout


def extras(lab, job="A"):
    return sorted(Path(lab.jobs()[job]["attempts"][0]["extras"]).iterdir())


def test_every_remedy_shows_in_inspect(lab):
    lab.workflow("""
        JOBS:
          A:
            SCRIPT: x
            THREADS: 2
            GPUS: h100:4
            GRES: [qpu:1, "nic:2"]
            CONSTRAINT: "ib&a100"
            PLACEMENT: {OMP_PROC_BIND: spread, PIN_DOMAIN: default}
            MODULES: gcc/13 netcdf
            SPACK: climate
            PROFILE: perf
            STRIPE: {LARGE: /s/restart, SMALL: [/s/logs]}
            LOCAL_SCRATCH: true
        """)
    lines = lab.stint("inspect", "workflow.yml", "A").stdout.splitlines()
    assert [line.removeprefix("#SBATCH ") for line in lines if line.startswith("#SBATCH")][-3:] == [
        "--constraint=ib&a100",
        "--gres=gpu:h100:4,qpu:1,nic:2",
        "--distribution=block:cyclic",
    ]
    assert [line[2:] for line in lines if line.startswith("# ")][1:] == [
        "lfs setstripe -c 8 -S 4M /s/restart",
        "lfs setstripe -c 1 /s/logs",
        "module purge",
        "module load gcc/13",
        "module load netcdf",
        "spack env activate climate",
        "export SLURM_DISTRIBUTION=block:cyclic",
        "export SLURM_CPU_BIND=cores",
        "export SRUN_CPUS_PER_TASK=2",
        "export OMP_NUM_THREADS=2",
        "export OMP_PLACES=cores",
        "export OMP_PROC_BIND=spread",
        "runs under perf stat",
        "has $STINT_SCRATCH in each node's $TMPDIR, and brings it back as one tar",
    ]


def test_an_autosubmit_workflow_keeps_a_variable_of_the_same_name(lab):
    lab.workflow("""
        CONFIG: {AUTOSUBMIT_VERSION: 4.2.0}
        JOBS: {A: {MODULES: cdo, GPUS: 2, SCRIPT: "ml %CURRENT_MODULES% %current_gpus%"}, B: {MODULES: cdo, SCRIPT: x}}
        """)
    shown = lab.stint("inspect", "workflow.yml", "A").stdout
    assert "ml cdo 2" in shown and "module" not in shown and "gres" not in shown
    assert "# module load cdo" in lab.stint("inspect", "workflow.yml", "B").stdout


@pytest.mark.parametrize(
    ("keys", "status", "words"),
    [
        ("NODES: 2, TASKS: 56, THREADS: 2", 0, ""),
        ("NODES: 2, TASKS: 48, THREADS: 2", 0, "48 ranks x 2 threads leave 16 of a node's 112 cores idle"),
        ("NODES: 2, TASKS: 64, THREADS: 2", 0, "64 ranks x 2 threads do not fit the 112 cores"),
        ("NODES: 2, TASKS: 128", 2, "128 tasks on each node, but PROCESSORS_PER_NODE is 112"),
        ("NODES: 2, PROCESSORS: 300", 2, "has room for 224 on 2 nodes"),
        ("NODES: 5", 2, "560 cores, but the MAX_PROCESSORS of C is 448"),
        ("PLACEMENT: nmua", 2, "Write numa, none, or a mapping"),
        ("PLACEMENT: {CPU_BINDS: cores}", 2, 'Did you mean "CPU_BIND"'),
        ("GPUS: many", 2, "such as 4 or h100:4"),
        ("PROFILE: gprof", 2, "Write perf or darshan"),
        ("STRIPE: {LARGE: a, SIZE: 100K}", 2, "a multiple of 64K"),
        ("STRIPE: 8", 2, "LARGE: [folders]"),
        ("CONCURRENT: 0", 2, "a whole number from 1"),
    ],
)
def test_check_holds_a_request_against_the_node(lab, keys, status, words):
    lab.workflow(f"JOBS:\n  A: {{SCRIPT: x, {keys}}}\n", head=NODE)
    said = lab.stint("check", "workflow.yml", status=status).stderr
    assert words in said and ("workflow.yml:2:" in said) == bool(words)


def test_placement_reaches_the_ranks_and_their_binding_is_recorded(lab):
    lab.workflow("""
        SHOW: echo rank $SLURM_CPUS_PER_TASK $OMP_NUM_THREADS $OMP_PLACES $OMP_PROC_BIND
          $I_MPI_PIN_DOMAIN $SLURM_DISTRIBUTION
        JOBS:
          A: {NODES: 2, TASKS: 1, THREADS: 3, PLACEMENT: {RECORD: true}, SCRIPT: "srun bash -c '%SHOW%'"}
          B:
            PROCESSORS: [1, 1]
            THREADS: [2, 4]
            PLACEMENT: numa
            RETRIALS: 3  # srun's components may race for a port.
            SCRIPT: "srun --het-group=0 -c %THREADS_0% bash -c '%SHOW%' : --het-group=1 -c %THREADS_1% bash -c '%SHOW%'"
        """)
    lab.run()
    assert log_of(lab).count("rank 3 3 cores close auto block:cyclic\n") == 2
    assert sorted(re.findall(r"rank \d (\d) ", log_of(lab, "B"))) == ["2", "4"]
    (binding,) = extras(lab)
    found = re.findall(r"(?m)^step 0 rank (\d) node (n\d) cpus [\d,-]+$", binding.read_text())
    assert sorted(rank for rank, _ in found) == ["0", "1"] and found[0][1] != found[1][1]


def test_gres_and_constraints_choose_the_node(lab, own_slurm):
    slurm = own_slurm("GresTypes=qpu")
    slurm.command("scontrol", "update", "NodeName=n3", "AvailableFeatures=cold", "ActiveFeatures=cold")
    lab.workflow("JOBS: {A: {CONSTRAINT: cold, SCRIPT: 'true'}}\n")
    assert "Set GPUS and GRES" in lab.run("--set", "JOBS.A.GRES=fpga:1", status=2).stderr
    lab.run()
    assert lab.jobs()["A"]["attempts"][0]["nodes"] == "n3"


def test_modules_are_purged_then_loaded_and_a_missing_one_fails_at_once(lab):
    for name in ("model/1.0", "model/2.0", "old/1"):
        lab.write(f"modules/{name}.lua", f'setenv("HAS_{name.split("/")[0]}", "{name}") setenv("OMP_NUM_THREADS", "9")')
    lab.workflow("""
        CONFIG: {RETRIALS: 3}
        JOBS:
          A:
            MODULES: [model/1.0]
            PLACEMENT: numa
            TYPE: python
            SCRIPT: |
              import os
              print(*map(os.getenv, ["HAS_model", "HAS_old", "OMP_NUM_THREADS"]), file=open("out", "w"))
            SEAL: {OUTPUTS: out, VERIFY: 'test "$HAS_model" = model/1.0'}
          B: {MODULES: "model/2.0 netcdf$(touch${IFS}oops)", SCRIPT: touch ran}
        """)
    login = f"source /usr/share/lmod/lmod/init/bash; module use {lab.folder}/modules; module load old; unset -f module"
    lab.command("bash", "-c", f"{login}; stint run workflow.yml --run-dir run", status=1)
    assert (lab.work / "out").read_text() == "model/1.0 None 1\n"
    assert lab.outcomes("A") == ["completed"] and lab.outcomes("B") == ["failed"]
    assert lab.jobs()["B"]["note"].startswith("the module netcdf$(touch${IFS}oops) cannot be loaded")
    assert sorted(path.name for path in lab.work.iterdir()) == ["out"]


def test_a_spack_environment_is_activated(lab):
    # A stand-in, which answers as `spack env activate --sh` is documented to.
    lab.write("spack/bin/spack", '#!/bin/sh\n[ "$*" = "env activate --sh good" ] && echo "export SPACK_ENV=/e;"\n')
    (lab.folder / "spack/bin/spack").chmod(0o755)
    lab.env["SPACK_ROOT"] = str(lab.folder / "spack")
    lab.workflow("JOBS: {A: {SPACK: good, SCRIPT: echo $SPACK_ENV}, B: {SPACK: bad, SCRIPT: 'true'}}\n")
    lab.run(status=1)
    assert log_of(lab) == "/e\n"
    assert "the Spack environment bad cannot be activated" in lab.jobs()["B"]["note"]


def test_perf_keeps_counts_with_the_attempt_and_hides_no_failure(lab):
    lab.workflow("""
        JOBS:
          A: {PROFILE: perf, PROCESSORS: 2, SCRIPT: srun $STINT_PROFILE sleep 0.1}
          B: {PROFILE: perf, SCRIPT: kill -KILL $$}
          C:
            PROFILE: perf
            WALLCLOCK: "00:01"
            RECOVERY: {WARN: 57s}
            SCRIPT: "trap 'stint_finished; exit 0' USR1; while sleep 0.1; do :; done"
        """)
    lab.run(status=1)
    files = extras(lab)
    assert [file.name for file in files] == ["perf", "rank0.perf", "rank1.perf"]
    assert all("seconds time elapsed" in file.read_text() for file in files)
    assert lab.jobs()["B"]["attempts"][0]["exit_code"] == 137
    assert lab.outcomes("C") == ["completed"]


def test_darshan_is_preloaded_with_a_log_for_each_step(lab):
    # A stand-in, which writes where DARSHAN_LOGFILE says, and only in a rank.
    lab.write(
        "darshan.c",
        """
        #define _GNU_SOURCE
        #include <errno.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        __attribute__((constructor)) static void start(void) {
          if (strcmp(program_invocation_short_name, "true") == 0 && getenv("SLURM_STEP_ID"))
            fclose(fopen(getenv("DARSHAN_LOGFILE"), "w"));
        }
        """,
    )
    lab.command("cc", "-shared", "-fPIC", "-o", "libdarshan.so", "darshan.c")
    lab.workflow(f"""
        JOBS:
          A: {{PROFILE: darshan, EXPORT: export LD_LIBRARY_PATH={lab.folder}, SCRIPT: srun true; srun true}}
          B: {{PROFILE: darshan, SCRIPT: 'true'}}
        """)
    lab.run()
    assert [file.name for file in extras(lab)] == ["step0.darshan", "step1.darshan"]
    assert "libdarshan.so is not found" in log_of(lab, "B")


@pytest.mark.parametrize("on_lustre", [True, False])
def test_stripes_are_set_before_the_script_or_skipped_with_one_notice(lab, on_lustre):
    if on_lustre:
        lab.wrap("lfs", f'test -d "${{@: -1}}" && printf "%s\\n" "$*" >>{lab.folder}/lfs.calls')
    lab.workflow(f"""
        EXPERIMENT: {{NUMCHUNKS: 2}}
        JOBS:
          A:
            RUNNING: chunk
            DEPENDENCIES: A-1
            STRIPE: {{LARGE: "re start/%CHUNK%", SMALL: logs}}
            SCRIPT: cat {lab.folder}/lfs.calls || true; touch "re start/%CHUNK%/x"
        """)
    said = lab.run().stderr
    assert said.count("STRIPE is skipped") == (0 if on_lustre else 1)
    if on_lustre:
        assert log_of(lab, "1_A") == f"setstripe -c 8 -S 4M {lab.work}/re start/1\nsetstripe -c 1 {lab.work}/logs\n"


def test_local_scratch_comes_back_as_one_tar_however_the_job_ends(lab, wall):
    lab.env["TMPDIR"] = str(lab.write("node/tmp/.keep", "").parent)
    lab.workflow("""
        JOBS:
          ENDS: &job
            LOCAL_SCRATCH: true
            NODES: 2
            THEN: "true"
            SCRIPT: |
              srun bash -c 'echo chatter >$STINT_SCRATCH/rsl.$SLURM_PROCID'
              %CURRENT_THEN%
          FAILS: {<<: *job, THEN: exit 1}
          KILLED: {<<: *job, THEN: hang}
          LATE:
            <<: *job
            WALLCLOCK: "00:00:12"
            THEN: until [ -e %ROOTDIR%/jobs/*/LATE/1.extras/scratch.tar ]; do sleep 0.1; done
        """)
    wall.run(status=1)
    for name, outcome in [("ENDS", "completed"), ("FAILS", "failed"), ("KILLED", "timeout"), ("LATE", "completed")]:
        (attempt,) = lab.jobs()[name]["attempts"]
        wait_for(lambda name=name: [file.name for file in extras(lab, name)] == ["scratch.tar"])
        with tarfile.open(extras(lab, name)[0]) as tar:
            logs = [member for member in tar if member.name.endswith("/rsl.1")]
            # The sandbox's nodes share one folder, so each has every rank's log.
            assert len(logs) == (1 if name == "KILLED" else 2) and tar.extractfile(logs[0]).read() == b"chatter\n"
        assert attempt["outcome"] == outcome
    assert not list(lab.folder.glob("node/tmp/stint-*"))


def test_local_scratch_comes_back_from_every_component(lab, own_slurm):
    own_slurm("SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1")
    lab.workflow("""
        JOBS:
          A:
            LOCAL_SCRATCH: true
            NODES: [2, 1]
            SCRIPT: for n in 0 1; do srun --het-group=$n bash -c 'touch $STINT_SCRATCH/from.$SLURMD_NODENAME'; done
        """)
    lab.run()
    with tarfile.open(*extras(lab, "A")) as tar:
        nodes = {name.split("from.")[1] for name in tar.getnames() if "from." in name}
        assert len(nodes) == 3 and {f"{node}/from.{node}" for node in nodes} <= set(tar.getnames())


def test_the_runner_makes_few_file_operations(lab):
    lab.workflow("""
        EXPERIMENT: {NUMCHUNKS: 2}
        JOBS:
          A: {RUNNING: chunk, DEPENDENCIES: A-1, SCRIPT: 'true >%CHUNK%.rst', SEAL: {RESTARTS: "%CHUNK%.rst"}}
        """)
    calls = "%file,fsync,fdatasync,getdents64"
    tracing = f"s|^exec |exec strace -f -y -e trace={calls} -o {lab.folder}/trace.\\$SLURM_JOB_ID |"
    lab.wrap("sbatch", f"sed '{tracing}' | $real \"$@\"")
    lab.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # It cannot work under a tracer.
    lab.run()
    trace = (lab.folder / f"trace.{lab.jobs()['2_A']['attempts'][0]['slurm_id']}").read_text().splitlines()
    own = [line for line in trace if str(lab.run_dir) in re.sub("AT_FDCWD<[^>]*>", "", line) and "resumed" not in line]
    print(len(own), "operations", *own, sep="\n")
    # It looks at the id twice or more, as time passes, and a slow run has heartbeats.
    main = [line for line in own if line.split()[0] == own[0].split()[0] or ".rst" in line or "tracking" in line]
    assert 20 < len([line for line in main if f'{lab.run_dir}/id"' not in line]) <= 98


def test_local_scratch_stays_on_the_nodes_if_one_could_not_save_it(lab):
    lab.env["TMPDIR"] = str(lab.write("node/tmp/.keep", "").parent)
    lab.wrap("srun", '[[ $* == *"tar -C"* ]] && exit 1; exec $real "$@"')
    lab.workflow("JOBS: {A: {LOCAL_SCRATCH: true, NODES: 2, SCRIPT: 'touch $STINT_SCRATCH/log'}}")
    lab.run()
    assert "stays on its node" in log_of(lab) and list(lab.folder.glob("node/tmp/stint-*/log"))
