import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write

from promptkit import ConfigError
from promptkit.cases import case_text
from promptkit.testing import Case, read_cases

ROWS = [
    ["Query", "Skills", "Not skills", "Context", "Notes"],
    ['It is slow, and "stuck"; why?', "sql, docker", "", '{"plan": "pro"}', "from a ticket"],
    ["two\nlines", "", "git", "", ""],
    ["good morning", "Nothing", "", "", ""],
]
MEANT = [
    ('It is slow, and "stuck"; why?', ("sql", "docker"), (), False, {"plan": "pro"}),
    ("two\nlines", (), ("git",), False, {}),
    ("good morning", (), (), True, {}),
]


def sheet(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def meaning(cases):
    return [(c.query, c.skills, c.not_skills, c.nothing, dict(c.context)) for c in cases]


@pytest.mark.parametrize(
    "text",
    [
        sheet(ROWS),
        "\ufeff" + sheet(ROWS, quoting=csv.QUOTE_ALL),
        "sep=;\r\n" + sheet(ROWS, delimiter=";"),
        sheet(ROWS, delimiter="\t"),
        sheet([["Our cases, May"], [], *ROWS[:2], [""] * 5, ROWS[0], *ROWS[2:], []]),
        sheet([["", *row, ""] for row in ROWS]),
        sheet(ROWS).replace("sql, docker", "sql; docker"),
    ],
)
def test_a_sheet_as_it_is_saved(kit, tmp_path, text):
    assert meaning(read_cases(kit, write(tmp_path / "c.csv", text))) == MEANT


def test_json_that_was_made_of_a_sheet(kit, tmp_path):
    rows = [row | {"nothing": "", "agent": ""} for row in csv.DictReader(io.StringIO(sheet(ROWS)))]
    cases = read_cases(kit, write(tmp_path / "c.json", json.dumps(rows)))
    assert (meaning(cases), {case.agent for case in cases}) == (MEANT, {None})


def test_a_row_keeps_its_line(kit, tmp_path):
    cases = read_cases(kit, write(tmp_path / "c.csv", sheet(ROWS)))
    assert [case.place for case in cases] == ["c.csv:2", "c.csv:3", "c.csv:5"]


@given(st.text("ab,;\t|\"'\n =", max_size=12), st.sampled_from(",;\t"))
def test_any_query_survives_a_sheet(kit, tmp_path, middle, delimiter):
    text = sheet([["query", "skills"], [f"a{middle}b", "sql"]], delimiter=delimiter)
    [case] = read_cases(kit, write(tmp_path / "c.csv", text))
    assert (case.query, case.skills) == (f"a{middle}b", ("sql",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("question,topic\nhi,sql", 'c.csv:1: the CSV needs a header row with a column "query"'),
        ("query,skills\nslow, very slow,sql", "c.csv:2: this row of the CSV has more cells"),
        ('query,skills\n"slow,sql\nbig,docker', "c.csv:2: not valid CSV"),
        ("query,skills,Skills\nslow,sql,git", 'columns of the CSV are named "skills"'),
        ("query,skills\nslow,sql\nnot labelled yet,", "c.csv:3: the case expects nothing"),
        ("query,skills,context\nslow,sql,plan=pro", 'c.csv:2: a "context" cell must be'),
        ("query,skills,context\nslow,sql,{plan}", 'c.csv:2: "context" is not valid JSON'),
        ("query,skils\nslow,sql", 'Did you mean "skills"'),
    ],
)
def test_a_sheet_that_is_unclear_is_refused(kit, tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        read_cases(kit, write(tmp_path / "c.csv", text))


def test_a_workbook_is_not_passed_over_until_it_is_exported(kit, tmp_path):
    write(tmp_path / "evals/support.xlsx", b"PK\0")
    write(tmp_path / "evals/~$support.xlsx", b"\0")
    with pytest.raises(ConfigError, match="Save its sheet as CSV"):
        read_cases(kit, "evals")
    write(tmp_path / "evals/support - Sheet1.csv", sheet(ROWS))
    assert meaning(read_cases(kit, "evals")) == MEANT


VERSIONED = {
    "c.yaml": "- {query: slow, skills: sql, labelled_by: 'model:m', version: N}",
    "c.yml": "version: N\ncases:\n- {query: slow, skills: sql, labelled_by: 'model:m'}",
    "c.jsonl": '{"version": N, "query": "slow", "skills": ["sql"], "labelled_by": "model:m"}',
    "c.json": '[{"version": N, "query": "slow", "skills": ["sql"], "labelled_by": "model:m"}]',
    "c.csv": "version,query,skills,Labelled by,label\nN,slow,sql,model:m,7",
}


@pytest.mark.parametrize("name", VERSIONED)
def test_the_version_and_who_labelled_a_case(kit, tmp_path, name):
    [case] = read_cases(kit, write(tmp_path / name, VERSIONED[name].replace("N", "1")))
    assert case.labelled_by == "model:m"
    with pytest.raises(ConfigError, match=r"has version 2.*Upgrade promptkit"):
        read_cases(kit, write(tmp_path / name, VERSIONED[name].replace("N", "2")))


def test_who_labelled_a_case_is_written(kit, tmp_path):
    case = Case((("user", "slow"),), "c.yaml:1", skills=("sql",), labelled_by="model:a/b:7b")
    assert read_cases(kit, write(tmp_path / "c.yaml", case_text(case))) == [case]
