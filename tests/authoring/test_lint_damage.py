import json

import pytest
from support import write_agent, write_skill

KILN = "Fire stoneware in a gas kiln with cones."
CONFLICT = "<<<<<<< HEAD\nIt costs 449.\n=======\nIt costs 49.\n>>>>>>> prices"


@pytest.fixture
def found(cli, tmp_path):
    glaze = "Mix a celadon glaze from ash."
    write_skill(tmp_path / "skills", "glaze", glaze, "Greet {{ name }}.", "template: true")

    def lint(body, keys):
        write_skill(tmp_path / "skills", "kiln", KILN, body, keys)
        ran = cli("lint", "--strict", "--json")
        findings = [(each["code"], each["line"]) for each in json.loads(ran.out)]
        assert ran.status == bool(findings)
        return findings

    return lint


@pytest.mark.parametrize(
    ("body", "keys", "code", "line"),
    [
        ("", "", "empty-body", 5),
        ("# Kiln\n\n<!-- to do -->", "", "empty-body", 5),
        (f"Prices:\n{CONFLICT}", "", "conflict-marker", 7),
        (f"```\n{CONFLICT}\n```", "", "conflict-marker", 7),
        ("It costs 49.\n>>>>>>> prices", "", "conflict-marker", 7),
        ("Fire it.\nThank {{name | title}}.", "", "unrendered-template", 7),
        ("{% if not name %}Ask.{% endif %}", "", "unrendered-template", 6),
        ("Fire it.", "examples: examples.csv", "example-file", 4),
        ("Fire it.", "metadata:\n  examples: [data/asked.jsonl]", "example-file", 5),
        ("Fire it.", "triggers: cone ten; bisque firing", "list-separator", 4),
        ("Fire it.", "tags: clay | pots", "list-separator", 4),
    ],
)
def test_damage_is_found_at_its_line(found, body, keys, code, line):
    assert found(body, keys) == [(code, line)]


@pytest.mark.parametrize(
    ("body", "keys"),
    [
        ("", "prerequisites: [glaze]"),
        ("Firing\n=======\nGo slowly.", ""),
        (f"A merge conflict looks like this:\n```\n{CONFLICT}\n```", ""),
        ("In Vue, write {{ title }}.", ""),
        ("In Vue, write {{ name }}.", "template: false"),
        ("Fire it.", "examples: [plot the kiln cones in firings.csv]"),
    ],
)
def test_what_only_looks_like_damage_passes(found, body, keys):
    assert found(body, keys) == []


def test_an_agent_is_checked_too(cli, tmp_path):
    write_agent(tmp_path / "agents", "potter", KILN, f"## Output\n{CONFLICT}")
    ran = cli("lint")
    assert (ran.status, "potter.md:7: conflict-marker" in ran.out) == (1, True)
