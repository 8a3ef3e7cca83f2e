"""Lint says nothing of what is right for another host, and says a repeated thing once."""

import json

import pytest
from support import write, write_agent, write_skill

KILN = "Fire stoneware in a gas kiln with cones."


@pytest.fixture
def found(cli):
    def lint(*arguments):
        return [
            (e["code"], e["severity"]) for e in json.loads(cli("lint", "--json", *arguments).out)
        ]

    return lint


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        (".opencode/agent/reviewer.md", "mode: subagent\ncolor: accent\npermission: {edit: deny}"),
        ("agents/reviewer.md", "mode: primary\ntemperature: 0.1"),
        ("agents/potter.agent.md", "name: Kiln Reviewer\nmodel: Auto\ntools: [edit, search]"),
        (".github/agents/potter.md", "name: Kiln Master\nuser-invokable: false"),
    ],
)
def test_another_hosts_agent_is_not_held_to_claude_codes_ways(found, tmp_path, path, keys):
    write(tmp_path / path, f"---\ndescription: {KILN}\n{keys}\n---\nYou fire pots.")
    assert found() == found(".") == []


def test_a_models_display_name_and_a_hex_colour_pass(found, tmp_path):
    keys = "model: Large 2.5 (preview)\ncolor: '#aa3300'"
    write_agent(tmp_path / "agents", "potter", KILN, "## Output\nA list.", keys)
    assert found() == []


@pytest.mark.parametrize(
    ("body", "is_missing"),
    [
        ("<!-- built by\nscripts/gone.js -->\nFire it.", False),
        ("Run `scripts/shared.js`.", False),
        ("Read `references/recipes.md` in the glaze skill.", False),
        ("Save the log to `assets/log.md`, and create `scripts/new.sh`.", False),
        ("Link it as [name](path/to/file.md).", False),
        ("Read `references/recipes.md`.", True),
        ("Run ${CLAUDE_SKILL_DIR}/scripts/shared.js", True),
        ("Create the report with `scripts/report.py`.", True),
    ],
)
def test_a_file_is_missing_only_if_the_skill_should_have_it(found, tmp_path, body, is_missing):
    write(tmp_path / "scripts/shared.js", "")
    write(write_skill(tmp_path / "skills", "glaze", "Mix it.").parent / "references/recipes.md", "")
    write_skill(tmp_path / "skills", "kiln", KILN, body)
    assert found() == ([("missing-file", "warning")] if is_missing else [])


def test_a_mirror_for_another_host_repeats_no_finding(found, tmp_path):
    for folder in ("skills", ".claude/skills"):
        write_skill(tmp_path / folder, "kiln", KILN, "See `references/a.md`.")
    assert found() == [("shadowed", "info"), ("missing-file", "warning")]


def test_rules_and_commands_can_be_linted(found, tmp_path):
    for name, globs in (("A_css", "*.css"), ("B_less", "*.less")):
        text = f"---\ndescription: {KILN}\nglobs: {globs}\n---\nSee [it](docs/a.md)."
        write(tmp_path / f".cursor/rules/{name}.mdc", text)
    assert found(".cursor/rules") == found(".cursor/rules/A_css.mdc") == []
    write(tmp_path / ".claude/commands/go.md", "---\ndescription: x")
    assert found(".claude/commands") == [("unclosed-frontmatter", "error")]


def test_a_repeated_warning_is_grouped_and_errors_never_are(cli, tmp_path):
    body = "\n".join(f"See `references/{number}.md`." for number in range(8))
    write_skill(tmp_path / "skills", "kiln", KILN, body)
    for number in range(6):
        write(tmp_path / f"skills/s{number}/SKILL.md", "")
    ran = cli("lint")
    assert (ran.out.count("does not exist"), ran.out.count("no-frontmatter")) == (3, 6)
    assert "and 5 more of missing-file, in one file" in ran.out
    assert "Warnings: 8" in ran.err
    for flag in ("--all", "--json", "--github"):
        assert cli("lint", flag).out.count("does not exist") == 8
