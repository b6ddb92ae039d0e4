"""What real models do with their files. In the scripts, `hang` stands still until the wall time."""

import pytest
from journals import until_sealed
from lab import wait_for
from wall import tree

CHAIN = "RUNNING: chunk\n            DEPENDENCIES: SIM-1"
AWAIT_POST = until_sealed("1_POST", "%ROOTDIR%")


def sealed(lab, job, kind="files"):
    files = lab.journals.seal(job)["snapshot"][kind]
    return {file["path"].removeprefix(f"{lab.work}/"): file for file in files}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_padding_applies_to_numbers_wherever_they_come_from(lab):
    lab.workflow("""
        EXPERIMENT: {DATELIST: "00010101", CHUNKSIZEUNIT: year, NUMCHUNKS: 2}
        MY: {LEG: "%CHUNK%", N: 7, WORD: ab}
        JOBS:
          A:
            RUNNING: chunk
            SCRIPT: echo %CHUNK:03% %MY.LEG:04% %CHUNK_NEXT:02% %MY.N:02% %MY.WORD:05% %CHUNK_START_YEAR:05% +%H:00%M
    """)
    assert "echo 002 0002 03 07 ab 00002 +%H:00%M" in lab.stint("inspect", "workflow.yml", "00010101_2_A").stdout


def test_one_rank_file_too_few_never_seals_and_a_timeout_leaves_no_folder(lab, wall):
    lab.workflow("""
        JOBS:
          A:
            RETRIALS: 1
            SCRIPT: |
              mkdir out out/empty
              touch out/rank_{1..379}
              case %FAIL_COUNT% in 0) hang ;; 2) touch out/rank_380 ;; esac
            SEAL:
              RESTARTS: {GLOB: out/, COUNT: 380}
              OUTPUTS: {GLOB: "yearly_*", OPTIONAL: true}
    """)
    assert "wrote 379 files for out/" in wall.run()
    assert lab.outcomes("A") == ["timeout", "invalid_output", "completed"]
    assert len(sealed(lab, "A")) == 380


def test_a_folder_that_was_there_before_stays_through_a_rollback(lab):
    (lab.work / "out/mine").mkdir(parents=True)
    lab.workflow("JOBS: {A: {RETRIALS: 1, SCRIPT: 'touch out/mine/a; [ %FAIL_COUNT% = 1 ]', SEAL: {OUTPUTS: out/}}}")
    lab.run()
    assert list(sealed(lab, "A")) == ["out/mine/a"]


def test_declared_files_are_rolled_back_sealed_and_guarded(lab, wall):
    lab.write("run/work/old [1]", "old\n")
    lab.workflow(f"""
        EXPERIMENT: {{NUMCHUNKS: 2}}
        JOBS:
          SIM:
            {CHAIN}
            SCRIPT: |
              stint_declare "old [1]"; echo %CHUNK% >>"old [1]"
              name=step_%CHUNK%_%FAIL_COUNT%; mkdir $name; touch $name/a; stint_declare --restart $name
              if [ %CHUNK%%FAIL_COUNT% = 10 ]; then hang; fi
            SEAL: {{DECLARED: true}}
    """)
    wall.run()
    assert names(lab.work) == ["old [1]", "step_1_1", "step_2_0"]
    assert (lab.work / "old [1]").read_text() == "old\n1\n2\n"
    assert {name: file.get("is_restart", False) for name, file in sealed(lab, "1_SIM").items()} == {
        "old [1]": False,
        "step_1_1/a": True,
    }
    (lab.work / "step_1_1/a").unlink()
    assert "is gone" in lab.stint("rerun", "run", "2_SIM", "--yes", status=2).stderr


@pytest.mark.parametrize(
    ("seal", "message"),
    [("{DECLARED: true}", "wrote no file that matches"), ("{OUTPUTS: a}", "needs SEAL.DECLARED: true")],
)
def test_a_wrong_declaration_fails_the_job(lab, seal, message):
    lab.workflow(f"JOBS: {{A: {{SCRIPT: 'touch a; stint_declare b', SEAL: {seal}}}}}", head="")
    assert message in lab.run(status=1).stderr


def test_state_and_links_are_put_back_as_they_were_before_the_rollback_command_runs(lab, wall):
    for name in ("first/a", "second/a", "real", "pointer", "gone"):
        lab.write(f"run/work/{name}", name)
    for name, target in {
        "file": "first/a",
        "folder": "first",
        "through": "real",
        "nowhere": "x",
        "lost": "gone",
    }.items():
        (lab.work / name).symlink_to(target)
    before = tree(lab.work)
    lab.workflow("""
        EXPERIMENT: {CHUNKINI: 7, NUMCHUNKS: 7}
        JOBS:
          A:
            RUNNING: chunk
            SCRIPT: |
              if [ %FAIL_COUNT% = 1 ]; then exit; fi
              ln -sf second/a file; ln -sfn second folder; echo new >through; ln -sf y nowhere; rm lost gone
              ln -sf second/a pointer; echo step >rcf; ln -s real link; hang
            SEAL: {STATE: [file, folder, through, nowhere, lost, gone, pointer, rcf, link]}
            RECOVERY: {ROLLBACK: 'echo "$1 $(readlink folder)" >>../told'}
    """)
    wall.run()
    assert tree(lab.work) == before
    assert (lab.run_dir / "told").read_text() == "7 first\n"


def test_a_new_link_to_an_old_file_is_rolled_back_without_that_file(lab):
    shared = lab.write("shared", "forcing")
    lab.workflow(f"""
        JOBS: {{A: {{RETRIALS: 1, SCRIPT: 'ln -s {shared} rst; [ %FAIL_COUNT% = 1 ]', SEAL: {{RESTARTS: "r*"}}}}}}
    """)
    lab.run()
    assert shared.read_text() == "forcing" and next(lab.run_dir.glob("quarantine/*/A/2/rst")).is_symlink()


def test_a_consumer_that_times_out_gets_its_inputs_back_and_nothing_else_reruns(lab, wall):
    lab.workflow(f"""
        JOBS:
          SIM: {{SCRIPT: 'echo a >raw_a; echo b >raw_b', SEAL: {{OUTPUTS: "raw_?"}}}}
          PACK:
            DEPENDENCIES: SIM
            SCRIPT: gzip -n raw_a; if [ %FAIL_COUNT% = 0 ]; then hang; fi; gzip -n raw_b
            SEAL: {{CONSUMES: "raw_?", OUTPUTS: "*.gz"}}
          PLOT: {{SCRIPT: zcat raw_a.gz raw_b.gz >plot, DEPENDENCIES: SIM PACK}}
          STORE: {{DEPENDENCIES: SIM PLOT PACK, ARCHIVE: {{FROM: ., TO: {lab.folder}/tape, SEALED: [SIM, PACK]}}}}
    """)
    wall.run()
    assert [lab.outcomes(job) for job in ("SIM", "PACK", "PLOT")] == [
        ["completed"],
        ["timeout", "completed"],
        ["completed"],
    ]
    assert (lab.work / "plot").read_text() == "a\nb\n"
    assert sorted(path.name for path in (lab.folder / "tape").glob("raw*")) == ["raw_a.gz", "raw_b.gz"]
    assert not list(lab.run_dir.glob("kept/*/PACK/consumed/*"))

    assert "Rerun from SIM" in lab.stint("rerun", "run", "PACK", "--yes", status=2).stderr
    assert lab.outcomes("SIM") == ["completed"]


def test_moved_files_are_fetched_back_for_a_rerun(lab):
    lab.workflow(
        f"""
        EXPERIMENT: {{NUMCHUNKS: 3}}
        JOBS:
          SIM:
            {CHAIN}
            SCRIPT: (cat rst_%CHUNK_PREVIOUS% || [ %CHUNK% = 1 ]; echo %CHUNK%) >rst_%CHUNK%; echo out >out_%CHUNK%
            SEAL: {{RESTARTS: rst_%CHUNK%, OUTPUTS: out_%CHUNK%}}
          TIDY:
            RUNNING: chunk
            DEPENDENCIES: SIM TIDY-1
            SCRIPT: mkdir -p old; mv out_%CHUNK% old; [ %CHUNK% = 1 ] || mv rst_%CHUNK_PREVIOUS% old
            SEAL: {{CONSUMES: [out_%CHUNK%, rst_%CHUNK_PREVIOUS%], OUTPUTS: old/}}
        """,
        head="",
    )
    lab.run()
    first = tree(lab.work)
    for job in ("3_TIDY", "2_SIM"):
        lab.stint("rerun", "run", job, "--yes")
        lab.stint("run", "run")
        assert tree(lab.work) == first
    assert lab.outcomes("1_SIM") == ["completed"] and lab.outcomes("3_SIM") == ["completed"] * 2


def test_retention_frees_old_restarts_but_none_that_is_kept_read_or_changed(lab, wall):
    lab.workflow(f"""
        EXPERIMENT: {{NUMCHUNKS: 9}}
        JOBS:
          SIM:
            {CHAIN}
            SCRIPT: |
              echo %CHUNK% | tee rst_%CHUNK% >out_%CHUNK%; touch state_%CHUNK%
              case %CHUNK%%FAIL_COUNT% in
                30) echo edited >rst_2 ;;
                60) hang ;;
                70) ls rst_* >seen; touch gate; {AWAIT_POST} ;;
              esac
            SEAL: {{RESTARTS: rst_%CHUNK%, OUTPUTS: out_%CHUNK%, STATE: state_%CHUNK%, RETAIN: {{LAST: 2, EVERY: 4}}}}
          POST:
            RUNNING: chunk
            DEPENDENCIES: {{SIM: {{CHUNKS_FROM: {{"[2:]": {{CHUNKS_TO: none}}}}}}}}
            SCRIPT: until [ -e gate ]; do sleep 0.1; done; cat rst_1
    """)
    wall.run()
    assert (lab.work / "seen").read_text().split() == ["rst_1", "rst_2", "rst_4", "rst_5", "rst_6", "rst_7"]
    assert sorted(path.name for path in lab.work.glob("rst_*")) == ["rst_2", "rst_4", "rst_8", "rst_9"]
    assert len(list(lab.work.glob("out_*"))) == len(list(lab.work.glob("state_*"))) == 9
    assert "Rerun from 5_SIM" in lab.stint("rerun", "run", "7_SIM", "--yes", status=2).stderr


def test_retention_spares_a_restart_that_the_newest_seal_links_to(lab):
    lab.workflow(
        f"""
        EXPERIMENT: {{NUMCHUNKS: 3}}
        JOBS:
          SIM:
            {CHAIN}
            SCRIPT: echo %CHUNK% >rst_%CHUNK%; ln -sf rst_%CHUNK_PREVIOUS% from
            SEAL: {{RESTARTS: rst_%CHUNK%, STATE: from, RETAIN: {{LAST: 1}}}}
        """,
        head="",
    )
    lab.run()
    assert names(lab.work) == ["from", "rst_2", "rst_3"]


SELF_CHECKPOINTING = """
    JOBS:
      A:
        RETRIALS: 3
        SCRIPT: |
          write() {{ for rank in 0 1; do mkdir -p p$rank/$1; echo whole >p$rank/$1/U; done; sleep 0.02; }}
          echo "from ${{STINT_RESUME:-start}}:" $(ls -d p?/* out* 2>/dev/null) >>../starts
          if [ %FAIL_COUNT% = 0 ]; then {first}; fi
          write 100; echo end >>out_end
        SEAL: {{OUTPUTS: [p*/100/, "out*"]}}
        RECOVERY: {{CHECKPOINTS: {{GLOB: p*/<TIME>/, {rule}}}, {more}}}
"""
VERIFY = "VERIFY: 'test $(cat p?/$1/U | grep -c whole) = 2'"


def second_start(lab):
    return (lab.run_dir / "starts").read_text().splitlines()[1]


def test_after_a_timeout_the_newest_complete_set_stays_and_what_is_later_goes(lab, wall):
    first = "write 9.5; touch out_1; write 1e+01; touch out_2; write 11; echo half >p1/11/U; mkdir p0/12; hang"
    lab.workflow(SELF_CHECKPOINTING.format(first=first, rule=VERIFY, more="TIMEOUTS: 1"))
    wall.run()
    assert second_start(lab) == "from 1e+01: out_1 p0/1e+01 p0/9.5 p1/1e+01 p1/9.5"
    assert sorted(sealed(lab, "A")) == ["out_1", "out_end", "p0/100/U", "p1/100/U"]


@pytest.mark.parametrize(
    ("first", "rule", "start"),
    [
        ("write 1; write 2", "COUNT: 2", "from 1: p0/1 p1/1"),
        ("write 1; write 2", VERIFY, "from 2: p0/1 p0/2 p1/1 p1/2"),
        ("write 1; write 2; rm p0/2/U; write 3", "COUNT: 2", "from 1: p0/1 p1/1"),
        ("write 1; echo half >p0/1/U", VERIFY, "from start:"),
        ("write 1; echo a >out; sleep 0.02; write 2; echo b >>out", VERIFY, "from 1: p0/1 p1/1"),
    ],
    ids=["newest unproven", "newest verified", "half deleted", "none whole", "output spans it"],
)
def test_which_set_is_taken(lab, first, rule, start):
    lab.workflow(SELF_CHECKPOINTING.format(first=first + "; exit 1", rule=rule, more=""), head="")
    lab.run()
    assert second_start(lab) == start


def test_a_set_that_the_model_deletes_after_resuming_comes_back(lab):
    first = "write 1; exit 1; elif [ %FAIL_COUNT% = 1 ]; then rm -r p?/1; mkdir -p p0/2; touch p0/2/U; exit 1"
    lab.workflow(SELF_CHECKPOINTING.format(first=first, rule=VERIFY, more=""), head="")
    lab.run()
    assert (lab.run_dir / "starts").read_text().splitlines()[1:] == ["from 1: p0/1 p1/1"] * 2


def test_a_rerun_takes_no_set_of_the_earlier_run(lab):
    lab.workflow(SELF_CHECKPOINTING.format(first="write 1; exit 1", rule=VERIFY, more=""), head="")
    lab.run("--set=JOBS.A.RETRIALS=0", status=1)
    lab.stint("rerun", "run", "A", "--yes")
    lab.stint("run", "run")
    assert second_start(lab) == "from start:"


def test_sets_that_never_verify_are_no_progress(lab):
    text = SELF_CHECKPOINTING.format(
        first="true; fi; if true; then write 1; sleep 600", rule="VERIFY: 'false'", more=""
    )
    lab.workflow(text, head="")
    assert "3 times in a row without progress" in lab.run("--set=JOBS.A.WALLCLOCK=00:00:02", status=1).stderr
    assert len(lab.outcomes("A")) == 3


def test_the_warning_can_be_a_command_and_a_clean_stop_proves_the_newest_set(lab):
    first = "write 1; until [ -e stop ]; do sleep 0.1; done; write 2; exit 0; else trap stint_finished EXIT"
    lab.workflow(SELF_CHECKPOINTING.format(first=first, rule="COUNT: 2", more="WARN: 595s, WARN_COMMAND: touch stop"))
    lab.run()
    assert lab.outcomes("A") == ["timeout", "completed"]
    assert second_start(lab).startswith("from 2:")


def test_a_quiet_model_is_watched_through_its_own_logs_after_a_grace_period(lab, wall):
    lab.env["TMPDIR"] = str(lab.folder / "node [1]")
    lab.write("node [1]/.keep", "")
    lab.workflow("""
        JOBS:
          A:
            SCRIPT: |
              beat() { for _ in {1..16}; do echo step >>"$1"; sleep 0.5; done; }
              case %FAIL_COUNT% in
                0) sleep 9; beat ocean.output; beat "$TMPDIR/rsl.0"; touch ../alive; sleep 600 ;;
                1) (beat ocean.output; while :; do beat ocean.output; done) & hang ;;
              esac
              touch out
            SEAL: {OUTPUTS: out}
            RECOVERY: {STALL: 5s, GRACE: 10s, WATCH: [ocean.output, "${TMPDIR}/rsl.*"]}
    """)
    wall.run()
    assert lab.outcomes("A") == ["stalled", "timeout", "completed"]
    assert (lab.run_dir / "alive").exists()


@pytest.mark.parametrize(
    ("fingerprint", "posts"), [('grep -v made "$1"', 1), ('head -1 "$1"', 2), ("case $1 in *.nc) cat $1; esac", 2)]
)
def test_a_fingerprint_decides_whether_a_rerun_changed_anything(lab, wall, fingerprint, posts):
    lab.workflow(f"""
        EXPERIMENT: {{NUMCHUNKS: 2}}
        JOBS:
          SIM:
            {CHAIN}
            SCRIPT: |
              (echo made $(date +%s%N); echo %CHUNK%) | tee out_%CHUNK% >rst_%CHUNK%
              [ %CHUNK%%FAIL_COUNT% = 20 ] || exit 0
              {AWAIT_POST}
              LD_PRELOAD= rm rst_1; hang
            SEAL: {{RESTARTS: rst_%CHUNK%, OUTPUTS: out_%CHUNK%, FINGERPRINT: '{fingerprint}'}}
          POST: {{RUNNING: chunk, DEPENDENCIES: SIM, SCRIPT: cat out_%CHUNK%}}
    """)
    wall.run()
    assert lab.outcomes("1_SIM") == ["completed"] * 2
    assert lab.outcomes("1_POST") == ["completed"] * posts


def test_where_a_fingerprint_fails_the_hash_counts(lab):
    lab.workflow("JOBS: {A: {SCRIPT: date +%N >a, SEAL: {OUTPUTS: a, FINGERPRINT: 'false; echo same'}}}", head="")
    lab.run()
    digests = [lab.journals.seal("A")["digest"]]
    assert f"FINGERPRINT failed on {lab.work}/a" in lab.stint("logs", "run", "A").stdout
    lab.stint("rerun", "run", "A", "--yes")
    lab.stint("run", "run")
    assert lab.journals.seal("A")["digest"] not in digests


def test_a_missing_input_costs_no_sbatch_and_one_that_a_parent_makes_is_waited_for(lab):
    lab.write("forcing/1.nc", "one")
    lab.workflow(f"""
        EXPERIMENT: {{NUMCHUNKS: 2}}
        JOBS:
          MESH: {{SCRIPT: sleep 1; touch mesh}}
          SIM:
            RUNNING: chunk
            DEPENDENCIES: MESH SIM-1
            SCRIPT: touch out_%CHUNK%
            SEAL: {{OUTPUTS: out_%CHUNK%, INPUTS: [mesh, "{lab.folder}/forcing/%CHUNK%.nc"]}}
    """)
    missing = f"its input {lab.folder}/forcing/2.nc is missing"
    assert f"2_SIM would not be submitted: {missing}" in lab.stint("check", "workflow.yml").stderr
    assert f"{missing}, so it was not submitted" in lab.run(status=1).stderr
    assert lab.states() == {"MESH": "completed", "1_SIM": "completed", "2_SIM": "failed"}
    assert lab.stint("events", "run").stdout.count("submitted as") == 2
    lab.write("forcing/2.nc", "two")
    lab.stint("retry", "run")
    lab.stint("run", "run")
    assert sorted(sealed(lab, "2_SIM", "inputs")) == [f"{lab.folder}/forcing/2.nc", "mesh"]


def test_a_program_rebuilt_during_the_campaign_is_reported_once_and_shows_in_the_seals(lab, wall):
    model = lab.write("model.exe", "first")
    lab.workflow(f"""
        EXPERIMENT: {{NUMCHUNKS: 4}}
        JOBS:
          SIM:
            {CHAIN}
            SCRIPT: |
              case %CHUNK%%FAIL_COUNT% in
                10) touch {model} ;;
                20) printf second >{model}; hang ;;
                30) until [ -e ../gate ]; do sleep 0.1; done ;;
              esac
              touch out_%CHUNK%
            SEAL: {{OUTPUTS: out_%CHUNK%, INPUTS: {model}}}
    """)
    daemon = lab.start()
    wall.fall(daemon)
    wait_for(lambda: "model.exe has changed during the campaign" in " ".join(lab.status()["notices"]))
    lab.write("run/gate", "")
    assert lab.finish(daemon).count("has changed during the campaign") == 1
    hashes = [sealed(lab, f"{chunk}_SIM", "inputs")[str(model)]["sha256"] for chunk in range(1, 5)]
    assert hashes[0] != hashes[1] == hashes[2] == hashes[3] == lab.command("sha256sum", model).stdout[:64]
    assert all(digest in lab.stint("provenance", "run").stdout for digest in hashes[:2])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("SEAL: {OUTPUTS: {GLOB: a, CONT: 2}}", 'Did you mean "COUNT"'),
        ("SEAL: {OUTPUTS: [{COUNT: 2}]}", "this entry has no GLOB"),
        ("SEAL: {OUTPUTS: {GLOB: a, COUNT: many}}", "COUNT"),
        ("SEAL: {RESTARTS: a, RETAIN: 2}", "RETAIN must be a mapping"),
        ("SEAL: {RESTARTS: a, RETAIN: {EVERY: 2}}", "Add LAST"),
        ("SEAL: {RESTARTS: a, RETAIN: {LAST: 0}}", "LAST"),
        ("SEAL: {RESTARTS: a, RETAIN: {LAST: 1, EVRY: 2}}", 'Did you mean "EVERY"'),
        ("SEAL: {OUTPUTS: a, RETAIN: {LAST: 2}}", "without SEAL.RESTARTS"),
        ("SEAL: {OUTPUTS: a}, RECOVERY: {CHECKPOINTS: {GLOB: 'r*', COUNT: 1}}", "with <TIME> once in it"),
        ("SEAL: {OUTPUTS: a}, RECOVERY: {CHECKPOINTS: {GLOB: r<TIME>}}", "a COUNT or a VERIFY"),
        ("RECOVERY: {CHECKPOINTS: {GLOB: r<TIME>, COUNT: 1}}", "without files under SEAL"),
        ("RECOVERY: {WATCH: log}", "without RECOVERY.STALL"),
        ("RECOVERY: {WARN_COMMAND: touch stop}", "without RECOVERY.WARN"),
        ("SEAL: {OUTPUTS: 'a%FAIL_COUNT:02%'}", "cannot be padded"),
    ],
)
def test_a_mistake_is_named_with_its_line(lab, keys, message):
    lab.workflow(f"JOBS:\n  A: {{SCRIPT: 'true', {keys}}}\n")
    errors = lab.stint("check", "workflow.yml", status=2).stderr
    assert "workflow.yml:2:" in errors and message in errors
