"""Files that are missing, cut short or damaged."""

import re

import pytest


def damage(name):
    """A shell line that changes one byte, and keeps the size and the time."""
    return f"touch -r {name} stamp; printf X | dd of={name} conv=notrunc status=none; touch -r stamp {name}"


def stop_before(chain, job):
    """Starts a daemon, and waits until `job` stands at the gate. Past that, it fails and is tried again."""
    chain.hook(job, "step", "wait_for_gate; exit 1")
    daemon = chain.lab.start("--set=JOBS.SIM.RETRIALS=1", "--set=CONFIG.LOOKAHEAD=0")
    chain.reached(job)
    return daemon


def test_exit_0_without_the_declared_file_is_invalid_output(lab, chain):
    chain.define(chunks=1, sim={"RETRIALS": 1})
    chain.hook("a_1_SIM", "end", "rm $restart")
    lab.run()
    chain.check(again={"a_1_SIM": 2})
    assert lab.outcomes("a_1_SIM") == ["invalid_output", "completed"]


def test_a_truncated_netcdf_file_is_never_sealed(lab):
    lab.workflow("""
        JOBS:
          A:
            RETRIALS: 1
            SCRIPT: |
              ebm init --start 20000101 --member m --out restart.dat
              if [ %FAIL_COUNT% = 0 ]; then truncate -s -1 restart.dat; fi
            SEAL: {RESTARTS: restart.dat}
    """)
    assert "restart.dat is not whole: it is truncated" in lab.run().stderr
    assert lab.outcomes("A") == ["invalid_output", "completed"]
    lab.command("ebm", "init", "--start", "20000101", "--member", "m", "--out", "undisturbed.nc")
    assert (lab.work / "restart.dat").read_bytes() == (lab.folder / "undisturbed.nc").read_bytes()


def test_verify_must_exit_0(lab):
    lab.workflow("""
        JOBS: {A: {RETRIALS: 1, SCRIPT: 'echo %FAIL_COUNT% >out', SEAL: {OUTPUTS: out, VERIFY: grep -x 1 out}}}
    """)
    lab.run()
    assert lab.outcomes("A") == ["invalid_output", "completed"]


def test_a_wide_glob_seals_and_rolls_back_only_the_jobs_own_files(lab):
    lab.workflow("""
        EXPERIMENT: {NUMCHUNKS: 2}
        JOBS:
          A:
            RUNNING: chunk
            DEPENDENCIES: A-1
            RETRIALS: 1
            SCRIPT: echo %CHUNK% >%CHUNK%.%FAIL_COUNT%.dat; [ %CHUNK%%FAIL_COUNT% != 20 ]
            SEAL: {OUTPUTS: "*.dat"}
    """)
    lab.run()
    assert sorted(path.name for path in lab.work.glob("*.dat")) == ["1.0.dat", "2.1.dat"]
    assert re.findall(r"[\d.]+dat", str(lab.journals.seal("2_A"))) == ["2.1.dat"]
    assert [path.name for path in lab.run_dir.glob("quarantine/*/2_A/2/*")] == ["2.0.dat"]


@pytest.mark.parametrize("harm", [damage("SIM_2.rst"), "rm SIM_2.rst"])
def test_a_restart_harmed_after_its_seal_is_made_again_and_descendants_stand(lab, chain, harm):
    chain.define(chunks=3)
    daemon = stop_before(chain, "a_3_SIM")
    lab.wait_until_completed("a_2_POST")
    lab.command("bash", "-ec", f"cd run/work/a; {harm}")
    chain.open_gate()
    lab.finish(daemon)
    chain.check(again={"a_2_SIM": 2, "a_3_SIM": 2})


@pytest.mark.parametrize("answer", ["redo", "restore"])
def test_after_a_scratch_purge_it_stops_and_asks(lab, chain, answer):
    chain.define(chunks=4, config={"MAX_REDO": 2})
    daemon = stop_before(chain, "a_4_SIM")
    lab.wait_until_completed("a_1_POST", "a_2_POST", "a_3_POST")
    lab.command("bash", "-ec", "mkdir backup; mv run/work/a/SIM_[123].rst backup")
    chain.open_gate()
    assert "--max-redo 3" in lab.finish(daemon, 1)
    assert lab.status()["state"] == "held" and chain.starts("a_3_SIM") == 1
    lab.stint("run", "run", status=1)
    lab.write("run/inbox/late", '{"format": 1, "job": "a_4_SIM"}')
    assert "--max-redo 3" in lab.stint("why", "run", "a_4_SIM").stdout
    if answer == "redo":
        lab.stint("run", "run", "--max-redo", "3")
        chain.check(again={f"a_{chunk}_SIM": 2 for chunk in range(1, 5)})
    else:
        lab.command("bash", "-ec", "cp backup/* run/work/a")
        lab.stint("run", "run")
        chain.check(again={"a_4_SIM": 2})


def test_staged_and_appended_files_are_rolled_back_to_what_they_were(lab):
    lab.write("run/work/restart.1", "staged\n")
    lab.workflow("""
        EXPERIMENT: {NUMCHUNKS: 2}
        JOBS:
          A:
            RUNNING: chunk
            DEPENDENCIES: A-1
            RETRIALS: 1
            SCRIPT: echo %CHUNK% | tee -a restart.1 >>stats; [ %FAIL_COUNT% = 1 ]
            SEAL: {RESTARTS: "restart.*", OUTPUTS: stats}
    """)
    lab.run()
    assert [(lab.work / name).read_text() for name in ("restart.1", "stats")] == ["staged\n1\n2\n", "1\n2\n"]


def test_a_changed_file_that_has_no_copy_holds_the_job_until_it_is_put_back(lab):
    stats = lab.write("run/work/a.stats", "old\n")
    lab.workflow("""
        JOBS:
          A:
            RETRIALS: 1
            SCRIPT: echo new >>a.stats; [ %FAIL_COUNT% != 0 ]
            SEAL: {OUTPUTS: "*.stats"}
            RECOVERY: {TRACK: false}
    """)
    assert f"may have changed {stats}" in lab.run(status=1).stderr and lab.states() == {"A": "held"}
    assert stats.read_text() == "old\nnew\n"
    stats.write_text("old\n")
    lab.write("workflow.yml", (lab.folder / "workflow.yml").read_text().replace("!= 0", "!= 9"))
    lab.stint("reload", "run", "--yes")
    lab.stint("retry", "run")
    lab.run()
    assert stats.read_text() == "old\nnew\n"


@pytest.mark.parametrize("last_is_done", [True, False])
def test_redoing_an_early_chunk_loses_neither_its_output_nor_the_last_restart(lab, chain, last_is_done):
    chain.define("in_place", chunks=3)
    chain.hook("a_3_SIM", "write", "true" if last_is_done else "hang")
    chain.hook("a_2_POST", "step", "wait_for_gate; LD_PRELOAD= rm SIM_2.out; exit 1")
    daemon = lab.start("--set=JOBS.POST.RETRIALS=1", "--set=JOBS.SIM.SEAL.OUTPUTS=SIM_*.out")
    lab.wait_until_completed("a_3_POST") if last_is_done else chain.reached("a_3_SIM")
    chain.open_gate()
    lab.finish(daemon)
    chain.check(again={"a_2_SIM": 2, "a_3_SIM": 2, "a_2_POST": 2})
    assert (lab.work / "a/state.rst").read_text() == (lab.work / "a/SIM_3.out").read_text()


def test_checkpoints_over_old_ground_are_no_progress(lab):
    lab.workflow(
        """
        JOBS:
          A:
            SCRIPT: for day in 1 2; do echo $day >restart; stint_checkpoint restart; done; sleep 600
            WALLCLOCK: "00:00:05"
            SEAL: {OUTPUTS: out}
            RECOVERY: {TIMEOUTS: 1}
        """,
        head="",
    )
    assert "without progress" in lab.run(status=1).stderr


def test_a_sealed_file_that_keeps_going_is_made_again_only_once(lab):
    lab.workflow("""
        JOBS:
          SIM: {SCRIPT: 'date +%N >raw', SEAL: {OUTPUTS: raw}}
          PACK: {SCRIPT: gzip -f raw, DEPENDENCIES: SIM}
          PLOT: {SCRIPT: 'true', DEPENDENCIES: SIM PACK}
    """)
    assert "though its job has been redone before" in lab.run(status=1).stderr
    assert lab.outcomes("SIM") == ["completed", "completed"]


def test_the_seals_after_a_job_that_gives_the_same_bytes_come_back(lab):
    lab.workflow("""
        EXPERIMENT: {NUMCHUNKS: 20}
        JOBS:
          SIM: {SCRIPT: 'echo same >raw', SEAL: {OUTPUTS: raw}}
          POST: {RUNNING: chunk, SCRIPT: 'echo >%CHUNK%.out', SEAL: {OUTPUTS: '%CHUNK%.out'}, DEPENDENCIES: SIM}
          TIDY: {SCRIPT: rm raw, DEPENDENCIES: POST}
          PLOT: {SCRIPT: 'true', DEPENDENCIES: SIM TIDY}
    """)
    lab.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # It cannot work under a tracer.
    lab.command("strace", "-o", "trace", "-e", "trace=openat", "stint", "run", "workflow.yml", "--run-dir", "run")
    assert lab.stint("events", "run").stdout.count("stands, since") == 21
    # What was redone is read once for them all, and each reads its own parent.
    assert len(re.findall(r'/SIM", O_RDONLY', (lab.folder / "trace").read_text())) < 21 * 4
