"""EXPERIMENT.MEMBERS_FROM, with tables as spreadsheets save them."""

import pytest

WORKFLOW = """
EXPERIMENT: {MEMBERS_FROM: cases.csv}
JOBS:
  A: {RUNNING: member, PROCESSORS: "%RANKS%", SCRIPT: "solve '%MEMBER%' %SPEED_M_S% '%NOTE%'"}
"""
TABLE = 'case,Speed (m/s),ranks,note\nslow,0.5,2,\nfast,1.25e1,4,"wet, ""rough"""\n'
GERMAN = 'case;Speed (m/s);ranks;note\nslow;0,5;2;\nfast;1,25e1;4;"wet, ""rough"""\n'


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.encode(),
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        GERMAN.encode(),
        ("sep=;\n" + GERMAN).encode(),
        GERMAN.replace(";", "\t").encode("utf-16"),
        ("Runs of May,,,,\n\n" + TABLE.replace("\n", ",\n") + ",,,,\n").encode(),
        b'# Trials\nranks , note, Name,speed m/s\n2,,slow,"0,5"\n 4, "wet, ""rough""", fast, 1.25e1',
    ],
)
def test_columns_become_variables(lab, saved):
    lab.workflow(WORKFLOW)
    lab.write("cases.csv", saved)
    assert "solve 'slow' 0.5 ''" in lab.stint("inspect", "workflow.yml", "slow_A").stdout
    shown = lab.stint("inspect", "workflow.yml", "fast_A").stdout
    assert "#SBATCH -n 4\n" in shown and "solve 'fast' 1.25e1 'wet, \"rough\"'" in shown
    assert "2 jobs" in lab.stint("check", "workflow.yml").stdout


@pytest.mark.parametrize(
    ("table", "line", "words"),
    [
        (TABLE + "third,1\n", 4, "this row has 2 values, and the headings have 4"),
        (TABLE + "third,1,5,2,x\n", 4, "this row has 5 values"),
        (TABLE + "slow,1,1,\n", 4, "slow is in line 2 too"),
        (TABLE + "Total,3,3,\n", 4, "looks like a summary"),
        (TABLE + "a b,1,1,\n", 4, "cannot name a member"),
        (TABLE + 'third,1,1,"open\n', 4, "never closes"),
        (TABLE + 'third,"1,500",1,\n', 4, "may have a mark between thousands"),
        (GERMAN + "third;1.500;1;\n", 4, "may have a mark between thousands"),
        (TABLE.replace("note", "Ranks"), 1, "two columns give the variable RANKS"),
        (TABLE.replace("ranks", "chunk"), 1, "%CHUNK% has a meaning already"),
        (TABLE.split("\n", 1)[1], 1, "Start with a row of headings"),
        ("case,ranks\n", 1, "has no members"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(lab, table, line, words):
    lab.workflow(WORKFLOW)
    lab.write("cases.csv", table)
    said = lab.stint("check", "workflow.yml", status=2).stderr
    assert any(f"cases.csv:{line}:" in each and words in each for each in said.splitlines()), said


def test_the_table_is_frozen_and_a_reload_adds_its_new_rows(lab):
    lab.workflow("EXPERIMENT: {MEMBERS_FROM: t.csv}\nJOBS: {A: {RUNNING: member, SCRIPT: echo %X% >>out}}\n", head="")
    assert "t.csv, which does not exist" in lab.run(status=2).stderr
    lab.write("t.csv", "case,x\na,1\n")
    lab.run()
    lab.write("t.csv", "case,x\nb,2\na,1\n")
    lab.stint("run", "run")
    assert lab.states() == {"a_A": "completed"}
    lab.stint("reload", "run", "--yes")
    lab.stint("run", "run")
    assert (lab.work / "out").read_text() == "1\n2\n"


@pytest.mark.parametrize(
    ("table", "value"),
    [
        ('case,x\na,"4,8"\nb,"1,2,3"\n', "4,8"),
        ("case;x\na;4,8\nb;1,2,3\n", "4,8"),
        ('case,x\na,"\'4,8"\n', "4,8"),
        ('case,x\na,"4,8"\nb,"1,05"\n', "4.8"),
        ("case;x\na;4,8\n", "4.8"),
        ("case,x\na,64 128\nb,1.5\n", "64 128"),
        ('case,x\na,"4,8"\nb,"2,10"\n', "may be a list, or a number with a decimal comma. Write 4.8"),
        ("case\tx\na\t4,8\n", "may be a list, or a number with a decimal comma"),
        ("case;x\na;1 200,5\nb;3,5\n", "a blank between thousands"),
        ("case;x\na;1\u202f200\nb;3,5\n", "a blank between thousands"),
        ("case;x\na;\u22120,5\nb;3\n", "a sign that a program would misread"),
        ("case,x\na,\u22122.5\n", "a sign that a program would misread"),
        ("case;x\na;1,5 m\nb;2,5\n", "a sign that a program would misread"),
        ("case;x\na;12,5 %\nb;3\n", "a sign that a program would misread"),
    ],
)
def test_a_value_stays_what_was_typed_or_the_doubt_is_named(lab, table, value):
    lab.workflow("EXPERIMENT: {MEMBERS_FROM: t.csv}\nJOBS: {A: {RUNNING: member, SCRIPT: solve <%X%>}}")
    lab.write("t.csv", table)
    if len(value) < 10:
        assert f"solve <{value}>" in lab.stint("inspect", "workflow.yml", "a_A").stdout
    else:
        said = lab.stint("check", "workflow.yml", status=2).stderr
        assert "t.csv:2:" in said and value in said


def test_a_campaign_that_was_frozen_with_such_a_value_goes_on_as_it_began(lab):
    lab.workflow("EXPERIMENT: {MEMBERS_FROM: t.csv}\nJOBS: {A: {RUNNING: member, SCRIPT: echo %X%}}\n", head="")
    lab.write("t.csv", "case|x\na|4.8\n")
    lab.run()
    frozen = lab.run_dir / "campaign.json"
    frozen.write_text(frozen.read_text().replace("a|4.8", "a|4,8"))
    assert "warning" in lab.stint("check", "run").stderr
    lab.stint("rerun", "run", "a_A")
    lab.stint("run", "run")
    assert lab.stint("logs", "run", "a_A").stdout == "4.8\n"
