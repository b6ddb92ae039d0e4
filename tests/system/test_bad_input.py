"""Mistakes get their place and remedy, and files as people save them read like clean ones."""

import json
import re

import oversized
import pytest

CLEAN = """\
# Température
DEFAULT: {HPCARCH: c}
PLATFORMS: {c: {TYPE: slurm}}
NAME: job
EXPERIMENT:
  DATELIST: "19900101 19910101"
  MEMBERS: "001 010"
  NUMCHUNKS: 2
JOBS:
  SIM:
    RUNNING: chunk
    DEPENDENCIES: SIM-1
    WALLCLOCK: "02:00"
    FILE: "%NAME%.sh"
"""


def reading(lab, text):
    lab.write("workflow.yml", text)
    return [
        lab.stint(*words).stdout
        for words in (["graph", "workflow.yml"], ["inspect", "workflow.yml", "19910101_010_2_SIM"])
    ]


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16, big end first": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no quotes": CLEAN.replace('"', "").encode(),
    "dashed dates": CLEAN.replace("0101", "-01-01").encode(),
    "lists": CLEAN.replace('"001 010"', "[001, 010]")
    .replace('"19900101 19910101"', "\n    - 1990-01-01\n    - 1991")
    .encode(),
    "document marks": f"%YAML 1.1\n---\n{CLEAN}...\n".encode(),
    "no last newline": CLEAN.strip().encode(),
    "lower case": CLEAN.lower().replace("sim-1", "Sim-1").encode(),
}


def test_utf_16_without_a_byte_order_mark_is_named(lab):
    lab.write("workflow.yml", CLEAN.encode("utf-16-le"))
    said = lab.stint("check", "workflow.yml", status=2).stderr
    assert "workflow.yml:1" in said and "UTF-16 without a byte order mark" in said


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(lab, way):
    lab.write("job.sh", "echo %MEMBER% é\n")
    clean = reading(lab, CLEAN)
    lab.write("job.sh", "echo %MEMBER% é\r\n".encode("utf-16" if "utf-16" in way else "utf-8-sig"))
    assert reading(lab, SAVED[way]) == clean and "-t 02:00:00" in clean[1]


@pytest.mark.parametrize(
    "old, new, line, words",
    [
        ("    RUNNING", "\tRUNNING", 11, "tab"),
        ("  SIM:", "\tSIM:", 10, "tab"),
        ("    RUNNING", "\u00a0   RUNNING", 11, "non-breaking space"),
        ("NUMCHUNKS: 2", "NUMCHUNKS:\u00a02", 8, "non-breaking space"),
        ("001 010", "001\u00a0010", 7, "non-breaking space"),
        ('"001 010"', "\u201c001 010\u201d", 7, "curly quote"),
        ("    RUNNING: chunk", "    RUNNING: chunk\n    running: once", 12, "duplicate key: line 11"),
        ("# Température", "```yaml", 1, "code fence"),
        ("JOBS:", "---\nJOBS:", 10, "second YAML document"),
        ('"%NAME%.sh"', '"%NAME%.sh', 14, "never closed"),
        ("SIM-1", "[SIM-1", 13, "not valid YAML"),
        ("SIM-1", "SIMM", 12, 'Did you mean "SIM"?'),
        ("SIM-1", "SIM+1 SIM-1", 12, "cycle: 19900101_001_1_SIM -> 19900101_001_2_SIM -> 19900101_001_1_SIM"),
        ("SIM-1", "{SIM-1: {CHUNK_TO: 1}}", 12, 'Did you mean "CHUNKS_TO"?'),
        ("SIM-1", "{SIM-1: {CHUNKS_TO: 1-3}}", 12, "[2:10]"),
        ("DEPENDENCIES", "DEPENDENCES", 12, 'Did you mean "DEPENDENCIES"?'),
        ("RUNNING: chunk", "RUNNING: chunks", 11, 'Did you mean "chunk"?'),
        ("RUNNING: chunk", "RUNNING: chunk\n    PLATFORM: d", 12, 'no platform "d"'),
        ("RUNNING: chunk", "RUNNING: chunk\n    SEAL: {OUTPUT: x}", 12, 'Did you mean "OUTPUTS"?'),
        ("RUNNING: chunk", 'RUNNING: chunk\n    PARTITION: "a\\nrm -r x"', 12, "several lines"),
        ("RUNNING: chunk", "RUNNING: chunk\n    CUSTOM_DIRECTIVES: [rm -r x]", 12, "not one directive"),
        (
            "RUNNING: chunk",
            "RUNNING: chunk\n    SCRIPT: |\n      true\n      echo %CHUNCK%",
            14,
            'Did you mean "CHUNK"?',
        ),
        ("02:00", "2h", 13, "02:30"),
        ("02:00", "120", 13, "02:30"),
        ("02:00", "00:00", 13, "no limit"),
        ("{TYPE: slurm}", "{TYPE: slurm, MAX_WALLCLOCK: '01:00'}", 13, "MAX_WALLCLOCK of C is 01:00"),
        ("%NAME%.sh", "gone.sh", 14, "gone.sh, which does not exist"),
        ('    FILE: "%NAME%.sh"\n', "", 10, "nothing to run"),
        ("19910101", "19910229", 6, "no date of this calendar"),
        ("19910101", "1990", 6, "19900101 twice"),
        ("001 010", "001, 010", 7, "with blanks"),
        ("001 010", "../x", 7, "cannot name a member"),
        ("001 010", "m[9-1]", 7, "backwards"),
        ("  NUMCHUNKS: 2\n", "", 10, "no EXPERIMENT.NUMCHUNKS"),
        ("NAME: job", "NAME: '%B%'\nB: '%NAME%'", 4, "circle: NAME -> B -> NAME"),
        ("HPCARCH: c", "HPCARCH: c, CUSTOM_CONFIG: gone.yml", 2, "does not exist"),
    ],
)
def test_a_mistake_is_named_with_its_line(lab, old, new, line, words):
    lab.write("job.sh", "true\n")
    lab.write("workflow.yml", CLEAN.replace(old, new))
    errors = lab.stint("check", "workflow.yml", status=2).stderr
    assert re.search(rf"(?m)^workflow.yml:{line}:\d+: error: .*{re.escape(words)}", errors), errors
    assert lab.run(status=2).stderr == errors and not lab.run_dir.exists()


def test_another_encoding_and_a_missing_file(lab):
    lab.write("workflow.yml", CLEAN.encode("latin-1"))
    assert lab.stint("check", "workflow.yml", status=2).stderr.startswith("workflow.yml:1:7: error: this is not UTF-8")
    assert "gone.yml does not exist" in lab.stint("run", "gone.yml", status=2).stderr


def test_all_errors_come_at_once(lab):
    lab.write("job.sh", "true\necho %NOTHING%\n")
    broken = CLEAN.replace("SIM-1", "SIMM A").replace("02:00", "2h") + "  A: {DEPENDENCIES: SIM, RETRIALS: many}\n"
    lab.write("workflow.yml", broken)
    errors = lab.stint("check", "workflow.yml", status=2).stderr
    for words in ("job.sh:2:6", "SIMM", "cycle", "2h", "many", "nothing to run"):
        assert words in errors


def test_autosubmit_workflows_get_warnings_where_others_get_errors(lab):
    lab.write("job.sh", "echo %NOTHING%\n")
    lab.write("workflow.yml", CLEAN.replace("SIM-1", "SIMM") + "WRAPPERS: {W: {TYPE: vertical}}\n")
    lab.stint("graph", "workflow.yml")
    warnings = lab.stint("check", "workflow.yml", "--set", "CONFIG.AUTOSUBMIT_VERSION=4.2.0").stderr
    for words in ("%NOTHING% is not", '"SIMM"', "W has no effect"):
        assert re.search(f"warning: .*{words}", warnings)


def test_a_key_of_the_users_own_is_no_typo(lab):
    lab.workflow("JOBS: {A: {SCRIPT: '%CURRENT_NODE% %JOBS.A.THREAD%', NODE: x, THREAD: y, MODE: z}}")
    lab.stint("check", "workflow.yml")


@pytest.mark.parametrize(
    "keys, words", [("TYPE: pbs", "cannot run jobs on pbs"), ("HOST: far", "Give it a SCRATCH_DIR")]
)
def test_what_cannot_run_here_is_refused_by_name_only_when_run(lab, keys, words):
    lab.workflow(f"DEFAULT: {{HPCARCH: c}}\nPLATFORMS: {{c: {{{keys}}}}}\nJOBS: {{A: {{SCRIPT: x}}}}", head="")
    assert words in lab.stint("check", "workflow.yml").stderr
    assert words in lab.run(status=2).stderr


@pytest.mark.parametrize("what", oversized.OVERSIZED)
def test_limits_are_refused_by_name(lab, what):
    oversized.write(lab.folder, what)
    assert "the limit" in lab.stint("check", f"{what}.yml", status=2).stderr


def test_json_escapes(lab):
    text = "é \U0001f30d \\ud83c\\udf0d"
    lab.write("workflow.json", json.dumps({"A": text}, indent="\t"))
    assert json.loads(lab.stint("config", "workflow.json", "A", "--json").stdout) == text


@pytest.mark.parametrize(
    "keys, words",
    [
        ("RETRIES: 3", "Did you mean RETRIALS?"),
        ("STALL: 5m", "Did you mean RECOVERY.STALL?"),
        ("ARCHIVE: {FROM: '%MEMBER%', TO: /gdata}", "archive to one folder"),
    ],
)
def test_what_is_legal_but_likely_wrong_gets_a_warning(lab, keys, words):
    lab.workflow(f"EXPERIMENT: {{MEMBERS: a b}}\nJOBS: {{A: {{RUNNING: member, SCRIPT: x, {keys}}}}}")
    assert words in lab.stint("check", "workflow.yml").stderr
