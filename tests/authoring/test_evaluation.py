import json

import pytest
from support import DOCKER, SQL, write, write_skill

from promptkit import Kit
from promptkit.testing import read_cases, run_case

CASES = f"""\
- query: {SQL}
  skills: [sql]
  not_skills: docker
- conversation: [{SQL}, "yes, do that"]
  skills: sql
- query: good morning
  nothing: true
  agent: none
"""


@pytest.fixture(autouse=True)
def project(tmp_path, isolated):
    write_skill(tmp_path / "skills", "sql", "Optimize slow PostgreSQL queries.")
    write_skill(tmp_path / "skills", "docker", "Shrink a Docker image or Dockerfile.")
    write(tmp_path / "evals/routing.yaml", CASES)


def test_passing_cases_and_their_figures(cli):
    ran = cli("eval", "--json")
    summary = json.loads(ran.out)
    assert (ran.status, summary["cases"], summary["failures"]) == (0, 3, [])
    assert [summary[key] for key in ("hit_at_1", "recall", "precision", "silence")] == [100] * 4


def test_a_failure_says_what_won_and_why(cli, tmp_path):
    rows = [
        {"query": DOCKER, "relevant": ["sql"], "source": "x"},
        {"query": SQL, "relevant": ["sql"]},
    ]
    write(tmp_path / "rows.jsonl", "\n\n".join(map(json.dumps, rows)))
    ran = cli("eval", "rows.jsonl")
    assert ran.status == 1
    for text in (
        "rows.jsonl:1",
        "Expected sql, got docker",
        "shares no word",
        "sql lost to docker",
    ):
        assert text in ran.out
    assert [cli("eval", "rows.jsonl", "--fail-under", n).status for n in (50, 51)] == [0, 1]


def test_evals_beside_a_skill_are_found(tmp_path):
    rows = [{"query": DOCKER, "should_trigger": True}, {"query": SQL, "should_trigger": False}]
    write(tmp_path / "skills/docker/evals/triggers.json", json.dumps(rows))
    write(tmp_path / "skills/docker/evals/evals.json", '{"evals": [{"prompt": "x", "id": 1}]}')
    write(tmp_path / "skills/docker/evals/output.json", "not ours")
    kit = Kit.discover()
    cases = read_cases(kit, "skills")
    assert [(case.skills, case.not_skills) for case in cases] == [
        (("docker",), ()),
        ((), ("docker",)),
    ]
    assert [run_case(kit, case).passed for case in read_cases(kit)] == [True] * 5


def test_a_file_as_people_save_it_reads_the_same(tmp_path):
    kit, clean = Kit.discover(), read_cases(Kit.discover())
    saved = (
        CASES.replace("query: ", "Query:\u00a0").replace("[sql]", "[“sql”]").replace("\n", "\r\n")
    )
    write(tmp_path / "evals/routing.yaml", "\ufeff" + saved)
    assert read_cases(kit) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "- query: x\n  skills: sql\n- query: x\n  skills: dokcer",
            'c.yaml:3: No skill is named "dokcer"',
        ),
        ("- query: x\n  skils: sql", 'Did you mean "skills"'),
        ("- query: x", "expects nothing"),
        ("- skills: sql", '"query"'),
        ("- query: a: b", "c.yaml:1"),
        ("- query: x\n  skills: sql\n  nothing: true", "both wants"),
    ],
)
def test_a_bad_case_is_an_error(cli, tmp_path, text, message):
    ran = cli("eval", write(tmp_path / "c.yaml", text))
    assert (ran.status, message in ran.err) == (1, True)


def test_a_baseline_lists_what_a_new_skill_steals(cli, tmp_path):
    assert cli("eval", "--save-baseline", "base.json").status == 0
    assert json.loads((tmp_path / "base.json").read_text())["version"] == 1
    assert cli("eval", "--baseline", "base.json").status == 0
    write_skill(tmp_path / "skills", "greet", "Greets.", keys="triggers: [good morning]")
    ran = cli("eval", "--baseline", "base.json")
    assert ran.status == 1
    assert "regressed: good morning\n  nothing → greet\nChanged hands: 1." in ran.out
    edited = write(tmp_path / "c.yaml", "- query: zebra\n  skills: sql")
    assert cli("eval", edited, "--baseline", "base.json").status == 1
    assert "not a baseline" in cli("eval", "--baseline", "evals/routing.yaml").err


def test_a_hash_in_a_query_is_text(tmp_path):
    file = write(tmp_path / "c.yaml", "- query: fix bug #42 in the image\n  skills: docker # why")
    assert str(read_cases(Kit.discover(), file)[0]) == "fix bug #42 in the image"


@pytest.mark.parametrize(
    ("columns", "earlier"),
    [
        ({"conversation": "ticket-7"}, ()),
        ({"conversation": {"id": 7}}, ()),
        ({"prompt": "You are a helper."}, ()),
        ({"conversation": [SQL]}, ()),
        ({"conversation": ["hi", {"assistant": "Yes?"}]}, (("user", "hi"), ("assistant", "Yes?"))),
    ],
)
def test_no_other_column_takes_the_place_of_the_query(tmp_path, columns, earlier):
    rows = write(tmp_path / "rows.jsonl", json.dumps({"query": SQL, "skills": ["sql"], **columns}))
    [case] = read_cases(Kit.discover(), rows)
    assert case.messages == (*earlier, ("user", SQL))
