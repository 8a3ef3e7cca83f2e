"""A value or a flag that cannot be used gets promptkit's own message."""

import os

import pytest
from attrs import fields
from support import SQL, codes, user, write, write_skill

from promptkit import Agent, ConfigError, Kit, Skill, SkillTools, UsageLog, overrides
from promptkit.subagents import Limits, Runtime, ScriptedModel, file_tools, merge_findings

MISTAKES = {
    "only": lambda kit: kit.build(SQL, only=1),
    "only, in select": lambda kit: kit.skills.select(SQL, only=1),
    "exclude, in rank": lambda kit: kit.skills.rank(SQL, exclude=[1]),
    "agent": lambda kit: kit.build(SQL, agent=1.5),
    "agent, in prepare": lambda kit: kit.prepare({"messages": [user(SQL)]}, agent=1.5),
    "agent, in overrides": lambda kit: overrides(agent=1.5).__enter__(),
    "api": lambda kit: kit.prepare({"messages": []}, []),
    "system": lambda kit: kit.build(SQL, 3),
    "tag": lambda kit: kit.skills.by_tag(1),
    "query": lambda kit: kit.skills.by_triggers(1),
    "a skill's name": lambda kit: SkillTools(kit).load_skill(1),
    "progress": lambda kit: Kit.load(progress=1),
    "project": lambda kit: Kit.discover(1),
    "tags": lambda kit: Skill("a", "b", tags=1),
    "body": lambda kit: Skill("a", "b", 1),
    "tools": lambda kit: Agent("a", "b", tools=1),
    "log": lambda kit: UsageLog(1),
    "limit": lambda kit: Limits(max_iterations=1.5),
    "pool": lambda kit: Runtime(kit, ScriptedModel([]), 1),
    "reports": lambda kit: merge_findings(1),
    "root": lambda kit: file_tools(1),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_value_of_the_wrong_type_is_a_config_error(kit, mistake):
    with pytest.raises(ConfigError):
        MISTAKES[mistake](kit)


def test_values_in_code_mean_what_they_would_in_a_file():
    skill = Skill("a", "Brews.", None, tags=[2024, None], user_invocable="false", when_to_use=None)
    assert (skill.instructions, skill.tags, skill.user_invocable) == ("", ("2024",), False)
    assert Kit.load(skill).build("/a").skills == ()


@pytest.mark.parametrize("value", [object(), [object()], b"text", {1: False}])
@pytest.mark.parametrize("kind", [Skill, Agent])
def test_every_field_refuses_what_no_file_could_hold(kind, value):
    for name in (each.name for each in fields(kind) if not each.name.startswith("_")):
        with pytest.raises(ConfigError, match=f"{kind.__name__}.{name}"):
            kind(**{"name": "a", "description": "Brews.", name: value})


@pytest.fixture
def latin_folder(tmp_path):
    folder = tmp_path / "skills" / os.fsdecode(b"caf\xe9")
    try:
        write(folder / "notes.txt", "A bundled file.")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    return folder


def test_a_folders_name_that_is_not_utf8_is_no_skills_name(latin_folder):
    write(latin_folder / "SKILL.md", f"---\ndescription: {SQL}\n---\nBODY")
    write_skill(latin_folder.parent, "café")
    kit = Kit.load("skills")
    [error] = [each for each in kit.diagnostics if each.severity == "error"]
    assert (list(kit.skills), "is not UTF-8" in error.message) == (["café"], True)


def test_a_named_skill_in_such_a_folder_can_still_be_sent(latin_folder):
    write(latin_folder / "SKILL.md", f"---\nname: sql\ndescription: {SQL}\n---\nBODY")
    kit = Kit.load("skills")
    assert (b"BODY" in kit.inject(SQL).encode(), "encoding" in codes(kit)) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["migrate", "--top-k", "1"], "--top-k"),
        (["list", "--menu"], "--menu"),
        (["show", "sql", "--embedding-model", "no/such-model"], "--embedding-model"),
        (["lint", "--eagerness", "1"], "--eagerness"),
        (["hook", "--print-config", "--agents", "skills"], "--agents"),
        (["proxy", "--upstream", "http://127.0.0.1:1", "--log-queries"], "needs --usage-log"),
        (["match", SQL, "--judge-always"], "need --judge"),
        (["proxy", "--upstream", "http://127.0.0.1:1", "--log-context"], "needs --usage-log"),
        (["proxy", "--upstream", "http://127.0.0.1:1", "--namespace", "a"], "needs --store"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(cli, arguments, said):
    ran = cli(*arguments)
    assert (ran.status > 0, said in ran.err) == (True, True)
