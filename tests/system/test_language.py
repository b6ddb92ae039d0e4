"""Workflows as Autosubmit reads them: graphs, variables and scripts."""

import graphlib
import json
from xml.etree import ElementTree

import jsonschema
import pytest
from lab import REPOSITORY

DATA = REPOSITORY / "tests/data"
AUTOSUBMIT = "CONFIG: {AUTOSUBMIT_VERSION: 4.2.0}\nDEFAULT: {EXPID: a000}\n"


def ancestors(graph):
    parents = {job: set() for job in graph["jobs"]}
    for parent, child, *_ in graph["edges"]:
        parents[child].add(parent)
    found = {}
    for job in graphlib.TopologicalSorter(parents).static_order():
        found[job] = parents[job].union(*(found[parent] for parent in parents[job]))
    return found


def conditions(graph):
    return {(parent, child): rest for parent, child, *rest in graph["edges"]}


def graph_of(lab, workflow="workflow.yml", *options):
    return json.loads(lab.stint("graph", workflow, "--format", "json", *options).stdout)


def filled(lab, job, *options):
    """The lines of a job's script that come from its template."""
    lines = lab.stint("inspect", "workflow.yml", job, *options).stdout.removesuffix("\ntrue\n").splitlines()
    return lines[next(i for i, line in enumerate(lines) if line.startswith("as_checkpoint")) + 1 :]


def directives(lab, job):
    lines = lab.stint("inspect", "workflow.yml", job).stdout.split("# starts in")[0].splitlines()
    return [line.removeprefix("#SBATCH ") for line in lines[3:]]


@pytest.mark.parametrize("case", sorted(path.name for path in (DATA / "graphs").iterdir()))
def test_graph(lab, case):
    expected = json.loads((DATA / "graphs" / case / "expected.json").read_text())
    actual = graph_of(lab, DATA / "graphs" / case)
    assert sorted(actual["jobs"]) == sorted(expected["jobs"])
    assert ancestors(actual) == ancestors(expected)
    # The expected graphs leave out edges that others imply.
    assert conditions(expected).items() <= conditions(actual).items()


@pytest.mark.parametrize("case", json.loads((DATA / "variables.json").read_text()), ids=lambda case: case["name"])
def test_date_variables(lab, case):
    lab.write("workflow.yml", json.dumps(case["workflow"]))
    for job, expected in case["jobs"].items():
        script = " ".join(f"%{name}%" for name in expected)
        sets = [
            f"--set=JOBS.{section}.SCRIPT={script if job.endswith(section) else 'x'}"
            for section in case["workflow"]["JOBS"]
        ]
        assert dict(zip(expected, filled(lab, job, *sets)[0].split(" "), strict=True)) == expected


@pytest.mark.parametrize(
    "calendar, start, unit, expected",
    [
        ("360_day", "20000230", "month", "20000330 30"),
        ("all_leap", "19010201", "month", "19010301 29"),
        ("julian", "19000101", "year", "19010101 366"),
        ("proleptic_gregorian", "15000101", "year", "15010101 365"),
        ("standard", "0001", "hour", "0001010101 0"),
        ("noleap", "9999", "year", "100000101 365"),
    ],
)
def test_calendars(lab, calendar, start, unit, expected):
    lab.workflow(f"""
        EXPERIMENT: {{CALENDAR: {calendar}, DATELIST: {start}, CHUNKSIZEUNIT: {unit}, NUMCHUNKS: 1}}
        JOBS: {{A: {{RUNNING: chunk, SCRIPT: '%CHUNK_END_DATE% %RUN_DAYS%'}}}}
    """)
    assert filled(lab, graph_of(lab)["jobs"][0]) == [expected]


def test_job_platform_and_configuration_variables(lab):
    names = {
        "JOBNAME": "a000_20000101_m1_2_SIM", "TASKTYPE": "SIM", "FAIL_COUNT": "0", "NUMMEMBERS": "2", "NUMPROC": "8",
        "NUMTHREADS": "1", "TASKS_PER_NODE": "4", "WALLCLOCK": "02:30", "RETRIALS": "3", "CURRENT_QUEUE": "fast",
        "CURRENT_ARCH": "SMALL", "CURRENT_OWN": "m1!", "CURRENT_BUDG": "b", "CURRENT_PROJ_DIR": "p", "HPCARCH": "BIG",
        "CURRENT_ROOTDIR": "/s/p/u/a000", "CURRENT_LOGDIR": "/s/p/u/a000/LOG_a000", "HPCUSER": "boss", "NODES": "",
        "HPCROOTDIR": f"{lab.folder}/a000-run/tmp", "MINE.FLAG": "True", "MINE.LIST": "['a', 2]", "mine.word^^": "UP",
        "PACKED": "False", "PACK_POLICY": "flexible", "PACK": "vertical", "PROJECT_TYPE": "none", "NOT_DEFINED": "",
        "JOB_DEPENDENCIES": "{'SIM-1': None}", "AS_ENV_SITE": "here", "AS_CHECKPOINT": "as_checkpoint",
    }  # fmt: skip
    lab.write("sim.sh", "\n".join(f"%{name}%" for name in names) + "\n")
    lab.env["AS_ENV_SITE"] = "here"
    lab.write(
        "workflow.yml",
        """
        CONFIG: {AUTOSUBMIT_VERSION: 4.2.0, RETRIALS: 3}
        DEFAULT: {EXPID: a000, HPCARCH: big}
        EXPERIMENT: {DATELIST: 20000101, MEMBERS: m1 m2, NUMCHUNKS: 2, CHUNKSIZEUNIT: month}
        MINE: {FLAG: TRUE, LIST: [a, 2], WORD: up}
        WRAPPERS: {PACK: {TYPE: vertical}}
        PLATFORMS:
          big: {TYPE: slurm, USER: boss}
          small: {TYPE: slurm, SCRATCH_DIR: /s, PROJECT: p, USER: u, BUDGET: b, QUEUE: slow, PROCESSORS_PER_NODE: 4}
        JOBS:
          SIM: {FILE: sim.sh, PLATFORM: small, RUNNING: chunk, DEPENDENCIES: SIM-1, QUEUE: fast, OWN: "%MEMBER%!",
                PROCESSORS: 8, TASKS: 6, WALLCLOCK: 02:00, WCHUNKINC: "00:30"}
        """,
    )
    assert dict(zip(names, filled(lab, "20000101_m1_2_SIM"), strict=True)) == names


def test_percent_signs_follow_autosubmit_only_in_its_workflows(lab):
    lab.write("a.sh", "${f%%.nc} $(date +%Y%m%d_%TASKTYPE%) %Y-%m-%d %KEEP% %TASKTYPE%%CHUNK%\n")
    lab.workflow("JOBS: {A: {FILE: a.sh}}\n", head="CONFIG: {SAFE_PLACEHOLDERS: [KEEP]}")
    assert filled(lab, "A") == ["${f%%.nc} $(date +%Y%m%d_A) %Y-%m-%d %KEEP% A1"]
    assert filled(lab, "A", "--set=CONFIG.AUTOSUBMIT_VERSION=4") == ["${f%.nc} $(date +%Y%m%d_A) %Y-%m-%d %KEEP% A1"]


def test_resource_keys_become_sbatch_lines(lab):
    lab.workflow(
        """
        DEFAULT: {HPCARCH: c}
        PLATFORMS:
          c: {TYPE: slurm, PROJECT: acc, MAX_WALLCLOCK: "48:00", SERIAL_QUEUE: tiny, CUSTOM_DIRECTIVES: "#SBATCH -C x"}
        JOBS:
          SERIAL: {SCRIPT: x}
          NO_NODES: {SCRIPT: x, NODES: "00"}
          FULL:
            {SCRIPT: x, WALLCLOCK: 1-02:03:04, QUEUE: q, PARTITION: p, PROJ: other, NODES: 1, PROCESSORS: 4, TASKS: 1,
             THREADS: 2, MEMORY: 2G, EXCLUSIVE: True, X11: true, RESERVATION: "a b#c",
             CUSTOM_DIRECTIVES: "['#SBATCH --gres=gpu:1', '#SBATCH -C ib']"}
          HET: {SCRIPT: x, WALLCLOCK: "30:00", PROCESSORS: [4, 2], THREADS: [1, 8], MEMORY_PER_TASK: [1G],
                CUSTOM_DIRECTIVES: [["#SBATCH -C a"], ["#SBATCH -C b"]]}
        """,
        head="",
    )
    assert directives(lab, "SERIAL") == ["-t 48:00:00", "--qos=tiny", "-A acc", "-n 1", "-C x"]
    assert directives(lab, "NO_NODES") == ["-t 48:00:00", "-A acc", "-n 1", "-C x"]
    assert directives(lab, "FULL") == [
        "-t 26:03:04", "--qos=q", "--partition=p", "-A other", "--nodes=1", "--ntasks-per-node=1", "--cpus-per-task=2",
        "--mem=2G", '--reservation="a b#c"', "--exclusive", "--x11=batch", "--gres=gpu:1", "-C ib",
    ]  # fmt: skip
    assert directives(lab, "HET") == [
        "-t 30:00:00", "-A acc", "-n 4", "--mem-per-cpu=1G", "-C a",
        "hetjob", "-A acc", "-n 2", "--cpus-per-task=8", "--mem-per-cpu=1G", "-C b",
    ]  # fmt: skip


def test_an_existing_sbatch_script_works_as_it_is(lab):
    body = "f=a.nc; echo ${f%%.nc} $(date -d 2001-02-03 +%Y%m%d) $(date -d 2001-02-03 +%Y-%m-%d) %x_%j"
    body += '; printf "%03d_%s\\n" 7 $SLURM_NTASKS'
    lab.write(
        "job.sbatch",
        "#!/bin/sh\r\n#SBATCH -J mine -o out_%j.log\r\n#SBATCH --time=90 -N 2 --ntasks 3  # three\r\n"
        f'#SBATCH -p dtn --mem-per-cpu=1G --comment="a b"\r\n\r\n{body}\r\n#SBATCH --qos=too-late\r\n'.encode(),
    )
    lab.workflow("JOBS: {A: {FILE: job.sbatch, PARTITION: compute, MEMORY: 1G}}")
    assert directives(lab, "A") == [
        "-t 01:30:00",
        "--partition=compute",
        "-n 3",
        "--nodes=2",
        "--mem=1G",
        '--comment="a b"',
    ]
    warning = lab.run().stderr.splitlines()[0]
    assert warning.startswith("job.sbatch:2:1: warning: ") and "#SBATCH --output is left out" in warning
    assert lab.stint("logs", "run", "A").stdout == "a 20010203 2001-02-03 %x_%j\n007_3\n"


def test_python_r_headers_additional_files_and_late_templates_run(lab):
    lab.write("a.py", "from __future__ import annotations\n%AS_CHECKPOINT%\nprint(7 % 4, '%TASKTYPE%')\n")
    lab.write("b.R", "%AS_CHECKPOINT%\ncat(7 %% 4, '%TASKTYPE%\\n')\n")
    lab.write("c.sh", "cat %CURRENT_LOGDIR%/namelist_C; (sleep 1; echo late) &\necho 'echo %TASKTYPE%' >/dev/null\n")
    lab.write("namelist.txt", b"caf\xe9 %TASKTYPE% %FAIL_COUNT%\n")
    lab.write("head.sh", "#!/bin/bash\necho head\n")
    lab.write("tail.sh", "echo tail\n")
    lab.write("made.in", "echo made for %TASKTYPE%\n")
    lab.workflow(f"""
        JOBS:
          A: {{FILE: a.py, TYPE: python}}
          B: {{FILE: b.R, TYPE: r}}
          C: {{FILE: "c.sh, namelist.txt", EXTENDED_HEADER_PATH: head.sh, EXTENDED_TAILER_PATH: tail.sh}}
          MAKE: {{SCRIPT: "cp {lab.folder}/made.in {lab.folder}/made.sh"}}
          LATE: {{FILE: made.sh, CHECK: on_submission, DEPENDENCIES: MAKE}}
    """)
    lab.run()
    logs = [lab.stint("logs", "run", job).stdout for job in ("A", "B", "C", "LATE")]
    assert logs == ["3 A\n", "3 B\n", "head\ncaf\ufffd C 0\ntail\nlate\n", "made for LATE\n"]
    assert (lab.work / "LOG_t/namelist_C").read_bytes() == b"caf\xe9 C 0\n"
    assert sorted(path.name for path in lab.work.glob("LOG_t/*CHECKPOINT*")) == ["t_A_CHECKPOINT_1", "t_B_CHECKPOINT_1"]


def test_an_autosubmit_job_starts_in_the_log_dir_under_nounset(lab):
    lab.workflow("JOBS: {A: {SCRIPT: 'pwd; false && true'}, B: {SCRIPT: echo $NOT_SET}}\n", head=AUTOSUBMIT)
    assert "NOT_SET: unbound variable" in lab.run(status=1).stderr
    assert f"+ pwd\n{lab.run_dir}/tmp/LOG_a000\n" in lab.stint("logs", "run", "A").stdout
    assert lab.states() == {"A": "completed", "B": "failed"}


@pytest.mark.parametrize("kind", ["local", "git", "experiment"])
def test_a_project_gives_templates_and_configuration_and_is_copied(lab, kind):
    project = "exp/proj/model" if kind == "experiment" else "origin"
    lab.write(f"{project}/conf/jobs.yml", "JOBS: {A: {FILE: templates/a.sh}}\n")
    lab.write(
        f"{project}/templates/a.sh", "cat %PROJDIR%/data >%ROOTDIR%/seen; echo %WORKFLOW_COMMIT% >%ROOTDIR%/commit\n"
    )
    lab.write(f"{project}/data", "wanted")
    commit = ""
    if kind == "git":
        save = "git add . && git -c user.name=t -c user.email=t@localhost commit -qm x"
        lab.command("sh", "-ec", f"cd origin; git init -q; {save}; echo later >data; {save}")
        commit = lab.command("git", "-C", "origin", "rev-parse", "HEAD~").stdout.strip()
    lab.write(
        "exp/conf/minimal.yml",
        f"""
        CONFIG: {{AUTOSUBMIT_VERSION: 4.2.0}}
        DEFAULT: {{EXPID: a000, CUSTOM_CONFIG: "%PROJDIR%/conf"}}
        PROJECT: {{PROJECT_TYPE: {"local" if kind == "local" else "git"}, PROJECT_DESTINATION: model}}
        LOCAL: {{PROJECT_PATH: ../../origin}}
        GIT: {{PROJECT_ORIGIN: "{lab.folder}/origin", PROJECT_COMMIT: "{commit}", PROJECT_SUBMODULES: ""}}
        """,
    )
    lab.stint("run", "exp", "--run-dir", "run")
    assert ((lab.run_dir / "seen").read_text(), (lab.run_dir / "commit").read_text().strip()) == ("wanted", commit)
    assert (lab.run_dir / "proj/model/data").exists()


def test_files_merge_in_order_and_config_says_where_each_value_came_from(lab):
    lab.write(
        "conf/a_minimal.yml",
        "X: {A: minimal, ONLY: minimal}\nDEFAULT: {CUSTOM_CONFIG: {PRE: 'pre/%WHICH%.yml', POST: post}}\nWHICH: one\n",
    )
    lab.write(
        "conf/pre/one.yml",
        "X: {A: pre, B: pre, EARLY: '%X.A%', LATE: '%^X.A%'}\nDEFAULT: {CUSTOM_CONFIG: two.yml, EXPID: no}\n",
    )
    lab.write("conf/pre/two.yml", "X: {B: nested, C: nested}\nJOBS: {J: {DEPENDENCIES: K}}\n")
    lab.write("conf/main.yml", "x:\n  a: top\n  gone: 1\njobs: {j: {dependencies: [L]}}\nDEFAULT: {EXPID: a000}\n")
    lab.write("conf/post/z.yaml", "X: {A: post, GONE: ~}\nJOBS:\n")
    tree = json.loads(lab.stint("config", "conf", "--json", "--set", "x.b=set").stdout)
    assert tree["X"] == {
        "A": "post",
        "B": "set",
        "C": "nested",
        "EARLY": "pre",
        "LATE": "post",
        "ONLY": "minimal",
        "GONE": "",
    }
    assert (list(tree["JOBS"]["J"]["DEPENDENCIES"]), tree["DEFAULT"]["EXPID"]) == (["K", "L"], "a000")
    assert lab.stint("config", "conf", "x.a").stdout == "X.A: post  # conf/post/z.yaml:1:8\n"
    assert 'Did you mean "EARLY"?' in lab.stint("config", "conf", "X.ERLY", status=2).stderr


def test_set_reaches_placeholders_and_the_copies_of_a_loop(lab):
    lab.workflow("""
        N: 1
        EXPERIMENT: {NUMCHUNKS: "%N%"}
        JOBS: {A: {FOR: {NAME: "x, y"}, RUNNING: chunk, SCRIPT: "%NAME% %CURRENT_V%", V: old}}
    """)
    sets = ["--set=N=2", "--set=JOBS.A.V=all", "--set=JOBS.A_Y.V=one"]
    assert graph_of(lab, "workflow.yml", *sets)["jobs"] == ["1_A_X", "2_A_X", "1_A_Y", "2_A_Y"]
    assert (filled(lab, "2_A_X", *sets), filled(lab, "2_A_Y", *sets)) == (["x all"], ["y one"])


def test_every_graph_format(lab):
    lab.workflow("JOBS: {A: {}, B: {DEPENDENCIES: 'A?'}}")
    show = lambda form: lab.stint("graph", "workflow.yml", "--format", form).stdout  # noqa: E731
    assert show("text") == "A\nB <- A (weak)\n"
    assert '"A" -> "B" [style=dashed, label="weak"];' in show("dot")
    assert 'j0 -.->|"weak"| j1' in show("mermaid")
    assert [text.text for text in ElementTree.fromstring(show("svg")).findall("{*}text")] == ["A", "B"]


def test_the_schema_takes_real_workflows_and_refuses_a_wrong_word(lab):
    validator = jsonschema.Draft7Validator(json.loads(lab.stint("schema").stdout))
    validator.check_schema(validator.schema)
    for workflow in (REPOSITORY / "workflows/decadal", DATA / "graphs/split-real-streaming"):
        validator.validate(json.loads(lab.stint("config", workflow, "--json").stdout))
    assert not validator.is_valid({"JOBS": {"A": {"RUNNING": "chunks"}}})
    assert validator.is_valid({"JOBS": {"A": {"RUNNING": "Chunk", "MINE": 1, "SKIPPABLE": True}}})


def test_a_jobs_keys_may_name_the_platforms(lab):
    lab.write("a.sh", "#SBATCH -t %WALLCLOCK%:00 --mem=%MEMORY%\ntrue\n")
    lab.workflow(
        """
        DEFAULT: {HPCARCH: c}
        NOTHING: ""
        PLATFORMS:
          c: {QUEUE: q, WALLCLOCK: "01:00", MEMORY: 1G, PARTS: [a, b], GPU: "", CUSTOM_DIRECTIVES: "#SBATCH -C x"}
        JOBS:
          A: {FILE: a.sh, QUEUE: "%CURRENT_QUEUE%", CUSTOM_DIRECTIVES: ["%CURRENT_GPU%"], SPLITS: "%NOTHING%"}
          HET: {SCRIPT: x, PROCESSORS: [1, 2], PARTITION: "%CURRENT_PARTS%", QUEUE: r, MEMORY: 2G,
                CUSTOM_DIRECTIVES: "[['#SBATCH -C a'], ['#SBATCH -C b']]"}
        """,
        head="",
    )
    assert directives(lab, "A") == ["-t 01:00:00", "--qos=q", "--mem=1G"]
    assert directives(lab, "HET")[1:] == [
        "--qos=r", "--partition=a", "-n 1", "--mem=2G", "-C a", "hetjob",
        "--qos=r", "--partition=b", "-n 2", "--mem=2G", "-C b",
    ]  # fmt: skip


def test_case_changes_safe_names_and_empty_keys_across_files(lab):
    lab.write("conf/minimal.yml", "EXPERIMENT: {MEMBERS: m}\nDEFAULT: {CUSTOM_CONFIG: 'in/%SITE,,%.yml'}\nSITE: MN5\n")
    lab.write("conf/main.yml", "EXPERIMENT: {MEMBERS: }\nTAG: run_%MEMBER%\nCONFIG: {SAFE_PLACEHOLDERS: [CHUNK]}\n")
    lab.write("conf/in/mn5.yml", "JOBS: {A: {RUNNING: member, SCRIPT: 'echo %TAG^^% %CHUNK%'}}\n")
    assert "echo RUN_M %CHUNK%" in lab.stint("inspect", "conf", "m_A").stdout


def test_unquoted_selectors_and_natural_splits(lab):
    lab.workflow("""
        EXPERIMENT: {NUMCHUNKS: 2}
        JOBS:
          A: {SPLITS: 2, DEPENDENCIES: {A: {SPLITS_FROM: {1: {SPLITS_TO: natural}, 2: {SPLITS_TO: previous}}}}}
          B: {RUNNING: chunk}
          C:
            RUNNING: chunk
            DEPENDENCIES:
              B:
                CHUNKS_FROM:
                  [2:]: {CHUNKS_TO: 1}
    """)
    assert graph_of(lab)["edges"] == [["1_A", "2_A"], ["1_B", "1_C"], ["1_B", "2_C"]]
