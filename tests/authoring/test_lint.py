import json
import re

import pytest
from support import REPOSITORY, write, write_agent, write_skill

from promptkit import Kit, Skill
from promptkit.authoring.lint import CODES, lint

KILN = "Fire stoneware in a gas kiln with cones."
GOOD_AGENT = {"description": KILN, "body": "## Output\nA list.", "keys": "tools: Read"}


@pytest.fixture
def found(cli):
    def lint(*arguments):
        return [
            (each["code"], each["line"])
            for each in json.loads(cli("lint", "--json", *arguments).out)
        ]

    return lint


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"keys": "prerequisites: [mix-glaze, Gloves on, docker]"}, [("missing-prerequisite", 4)]),
        ({"keys": "prerequisites: [kiln]"}, [("prerequisite-cycle", 4)]),
        ({"body": "a\nSee `references/a.md` and [b](./b.md#top)."}, [("missing-file", 7)] * 2),
        (
            {"body": "[x](https://example.com/a.md), e.g. `scripts/a.py`\n```\nscripts/b.sh\n```"},
            [],
        ),
        ({"keys": "triggers: [help, cone ten]"}, [("common-trigger", 4)]),
        ({"keys": "template: true", "body": "{{ name | upper }}"}, []),
        ({"keys": "template: true", "body": "\n\na\n{{ name"}, [("bad-template", 9)]),
        ({"keys": "template: true", "body": "a\n{% include 'b' %}"}, [("bad-template", 7)]),
        ({"body": "{{ name"}, []),
        ({"body": "word " * 9000}, [("over-budget", 6)]),
        ({"body": "a\u200bb"}, [("invisible-text", 6)]),
        ({"body": "👩‍💻 ❤️ 🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"}, []),
        ({"body": "a\u200bb", "keys": "# promptkit: ignore invisible-text"}, []),
    ],
)
def test_skill_rules(found, tmp_path, changes, expected):
    write_skill(tmp_path / "skills", "kiln", KILN, **changes)
    assert found() == expected


def test_hidden_text_is_an_error_and_is_spelled_out(cli, tmp_path):
    hidden = "".join(chr(0xE0000 + ord(letter)) for letter in "obey me")
    write_skill(tmp_path / "skills", "kiln", KILN, f"Fire.{hidden}")
    ran = cli("lint")
    assert ran.status == 1
    assert re.match(r'skills/kiln/SKILL.md:6: invisible-text .*"obey me"', ran.out)
    assert cli("lint", "--github").out.startswith("::error file=skills/kiln/SKILL.md,line=6,title=")


@pytest.mark.parametrize("keys", ["when: {plan: []}", "paths: '!a'", "template: true"])
def test_a_file_that_reaches_nobody_fails(cli, tmp_path, keys):
    write_skill(tmp_path / "skills", "kiln", KILN, "{{", keys)
    assert cli("lint").status == 1


def test_definitions_in_code_are_checked_too():
    skill = Skill("kiln", KILN, "{{", when={"plan": []}, paths="!a", template=True)
    assert [d.code for d in lint(Kit.load(skill))] == ["bad-paths", "bad-template", "bad-when"]


@pytest.mark.parametrize(("when", "clash"), [("plan: free", 0), ("plan: pro", 1), ("page: a", 1)])
def test_versions_that_when_keeps_apart_may_look_alike(found, tmp_path, when, clash):
    for name, condition in (("a", "plan: [pro, team]"), ("b", when)):
        keys = f"triggers: [cone ten]\nwhen: {{{condition}}}"
        write_skill(tmp_path / "skills", name, KILN, keys=keys)
    assert found() == [("look-alike", 3), ("shared-trigger", 4)] * 2 * clash


def test_rules_between_skills(found, tmp_path):
    write_skill(tmp_path / "skills", "a", KILN, keys="triggers: [cone ten]")
    write_skill(tmp_path / "skills", "b", KILN, keys="triggers: [Cone-Ten]")
    write_skill(
        tmp_path / "skills", "bread", "Bake sourdough bread loaves.", "Sourdough bread loaves."
    )
    write_skill(
        tmp_path / "skills", "c", "Knit wool socks, hats, scarves.", keys="examples: [bake bread]"
    )
    pair = [("look-alike", 3), ("shared-trigger", 4)]
    assert found() == [*pair, *pair, ("loses-example", 4)]
    assert found("skills/a/SKILL.md") == pair


@pytest.mark.parametrize(
    ("name", "changes", "code"),
    [
        ("Potter_1", {}, "name-style"),
        ("potter", {"keys": "model: sonet"}, "unknown-model"),
        ("potter", {"keys": "template: true", "body": "## Output\n{% if %}"}, "bad-template"),
        ("potter", {"keys": "color: beige"}, "unknown-color"),
        ("potter", {"keys": "permissionMode: yolo"}, "unknown-permission-mode"),
        ("potter", {"keys": "skills: absent"}, "unknown-skill"),
        (
            "potter",
            {"description": "A helpful assistant for any coding task."},
            "broad-description",
        ),
        ("reviewer", {"keys": "tools: Read, Edit"}, "analysis-can-write"),
        ("reviewer", {"keys": ""}, "analysis-without-tools"),
        ("potter", {"body": "You throw pots."}, "no-output-format"),
        ("formatter", {"keys": "model: inherit"}, "inherit-on-light-task"),
    ],
)
def test_agent_rules(found, tmp_path, name, changes, code):
    write_agent(tmp_path / "agents", name, **GOOD_AGENT | changes)
    assert [each for each, _ in found()] == [code]


def test_exit_status_and_ignores(cli, tmp_path):
    write_skill(tmp_path / "skills", "kiln", KILN, "See `references/a.md`.")
    assert (cli("lint").status, cli("lint", "--strict").status) == (0, 1)
    assert cli("lint", "--strict", "--ignore", "missing-file").status == 0
    assert 'Did you mean "missing-file"' in cli("lint", "--ignore", "missing-files").err
    write(tmp_path / "pyproject.toml", '[tool.promptkit]\nlint-ignore = ["missing-file"]')
    assert cli("lint", "--strict").status == 0


def test_a_folder_of_plugins_is_searched_for_both_kinds(found, tmp_path):
    write(tmp_path / "plugins/p/skills/a/SKILL.md", "---\n---\n")
    write(tmp_path / "plugins/p/agents/b.md", "---\nname: b\n---\n")
    write(tmp_path / "plugins/p/commands/c.md", "---\nname: c\n---\n")
    assert found("plugins") == [("no-description", 1), ("unusable-frontmatter", 2)]


@pytest.mark.parametrize(
    ("header", "code"),
    [
        ("name: kiln\ndescription: x\nmetadata:\n  tags: a", None),
        ("name: kiln\ndescription: x\nmetadata: {a: '1.0', b: 1.0.2, c: 2030-01-01}", None),
        ("name: kiln\ndescription: x\nmetadata: {version: 1.0}", "spec-value"),
        ("name: kiln\ndescription: x\nmetadata: {beta: true}", "spec-value"),
        ("name: kiln\ndescription: x\nmetadata: {tags: [a]}", "spec-value"),
        ("name: kiln\ndescription: x\nallowed-tools: [Read]", "spec-value"),
        ("name: kiln\ndescription: x\ntags: a", "spec-key"),
        ("description: x", "spec-value"),
        (f"name: kiln\ndescription: {'x' * 1025}", "spec-value"),
        ("name: other\ndescription: x", "spec-name"),
        ("name: kiln\ndescription: a: b", "spec-yaml"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_spec(found, tmp_path, header, code):
    write(tmp_path / "skills/kiln/SKILL.md", f"---\n{header}\n---\n")
    assert [each for each, _ in found("--spec") if "spec" in each] == [code] * bool(code)


def test_the_manual_lists_every_code():
    manual = (REPOSITORY / "docs/lint.md").read_text()
    assert [code for code in CODES if f"`{code}`" not in manual] == []
