"""Filters on a library, the names of commands, and the links between skills and agents."""

import subprocess
import sys

import pytest
from support import codes, names, user, write, write_agent, write_skill

from promptkit import Agent, Kit, NotFoundError, Skill, SkillTools

TEA = "brew oolong tea"


@pytest.fixture
def kit():
    return Kit.load([
        Skill("kettle", "Brews oolong tea.", "KETTLE-BODY", triggers=[TEA], tags=["kitchen"]),
        Skill("teapot", "Serves tea.", "TEAPOT-BODY", triggers=[TEA]),
        Skill("git", "Commits.", "GIT-BODY"),
    ])  # fmt: skip


def test_rank_obeys_the_filters(kit):
    assert set(names(kit.skills.rank(TEA))) == {"kettle", "teapot"}
    assert names(kit.skills.rank(TEA, only="tag:kitchen")) == ["kettle"]
    assert names(kit.skills.rank(TEA, exclude="kettle")) == ["teapot"]


def test_an_excluded_skill_does_not_use_up_a_place(kit):
    for excluded, other in (("kettle", "teapot"), ("teapot", "kettle")):
        prompt = kit.build(TEA, top_k=1, exclude=excluded)
        assert names(prompt.skills) == names(prompt.matches) == [other]


def test_every_name_in_a_filter_counts(kit):
    for command in ("/git", "/kettle"):
        assert kit.inject(command, exclude=["git", "tag:kitchen"]) == ""
        assert kit.inject(command, only=["git", "tag:kitchen"]) == kit.inject(command) != ""


def test_why_explains_the_choice_under_the_calls_filters(kit):
    assert "filter" in kit.skills.why(TEA, "kettle", only="teapot")
    first, second = names(kit.skills.rank(TEA))
    assert kit.skills.why(TEA, second, 1, exclude=first) != kit.skills.why(TEA, second, 1)


def test_why_names_the_setting_that_keeps_a_skill_from_matching():
    kit = Kit.load(Skill("deploy", "Ships.", "Ship.", disable_model_invocation=True))
    assert "disable-model-invocation" in kit.skills.why("ship it", "deploy")


def test_an_unknown_tag_is_empty_to_look_up_and_an_error_in_a_filter(kit):
    assert kit.skills.by_tag("kichen") == []
    with pytest.raises(NotFoundError, match=r'tag.*"kichen".*Did you mean "kitchen"'):
        kit.build(TEA, only="tag:kichen")


def test_get_returns_the_default_for_an_unknown_name(kit):
    assert kit.skills.get("absent", kit.skills["git"]).name == "git"


def test_an_unknown_agent_is_refused_before_any_turn_needs_it(kit):
    with pytest.raises(NotFoundError, match=r'agent.*"absent"'):
        kit.prepare({"messages": [user("hello")]}, agent="absent", only="git")


def test_a_model_cannot_load_a_skill_outside_only(kit):
    tools = SkillTools(kit, only="git")

    def loaded(name):
        call = {"id": "c", "name": "load_skill", "input": {"name": name}}
        return tools.answer(call, "anthropic")["content"]

    assert "GIT-BODY" in loaded("git")
    assert "KETTLE-BODY" not in loaded("kettle")


def test_a_command_may_be_typed_in_capitals():
    kit = Kit.load(Skill("deploy", "Ships.", "Ship.", disable_model_invocation=True))
    assert names(kit.build("/Deploy now").skills) == ["deploy"]


def test_a_command_fills_in_a_skill_that_is_also_pinned():
    kit = Kit.load(Skill("fix", "Fixes a bug.", "Close ticket $ARGUMENTS."))
    agent = Agent("fixer", "Fixes.", "You fix.", skills=["fix"])
    assert kit.build("/fix 42", agent=agent).block.count("Close ticket 42.") == 1


def test_very_long_arguments_are_not_copied_into_the_skill():
    kit = Kit.load(Skill("fix", "Fixes a bug.", "Close $ARGUMENTS."), budget=10**6)
    longest = "z" * 4000
    assert f"Close {longest}." in kit.inject(f"/fix {longest}")
    block = kit.inject(f"/fix {longest}z")
    assert ("Close " in block, "zzz" in block, "$ARGUMENTS" in block) == (True, False, False)


def test_a_cycle_is_reported_at_its_line_behind_skills_that_have_none(tmp_path):
    write_skill(tmp_path, "alone")
    write_skill(tmp_path, "entry", keys="prerequisites: [hen]")
    write_skill(tmp_path, "hen", keys="prerequisites: [ovum]")
    closing = write_skill(tmp_path, "ovum", keys="prerequisites: [hen]")
    kit = Kit.load(tmp_path)
    [found] = kit.diagnostics
    assert (found.code, found.severity) == ("prerequisite-cycle", "warning")
    assert (found.path, found.line) == (closing, 4)
    assert '"ovum" needs "hen"' in found.message
    assert names(kit.build("/entry").skills) == ["ovum", "hen", "entry"]


def test_a_shared_prerequisite_is_no_cycle():
    needs = {"top": ["left", "right"], "left": ["base"], "right": ["base"], "base": []}
    kit = Kit.load([Skill(name, "x", "y", prerequisites=each) for name, each in needs.items()])
    prompt = kit.build("/top")
    assert (codes(kit), names(prompt.skills)) == ([], ["base", "left", "right", "top"])
    assert "base, because it is a prerequisite of left." in prompt.explain()


def test_only_the_missing_pin_is_reported_until_a_reload_finds_it(tmp_path):
    write_skill(tmp_path / "skills", "knives")
    path = write_agent(tmp_path / "agents", "cook", keys="skills: [knives, sauces]")
    kit = Kit.load("skills", "agents")
    [found] = kit.diagnostics
    assert (found.code, found.severity) == ("unknown-skill", "warning")
    assert (found.path, found.line) == (path, 4)
    assert '"sauces"' in found.message
    write_skill(tmp_path / "skills", "sauces")
    kit.reload()
    assert codes(kit) == []


def test_a_reload_sees_an_edit_to_an_agent_alone(tmp_path):
    write_skill(tmp_path / "skills", "knives")
    write_agent(tmp_path / "agents", "cook", body="OLD-PROMPT")
    kit = Kit.load("skills", "agents")
    write_agent(tmp_path / "agents", "cook", body="EDITED-PROMPT")
    kit.reload()
    assert kit.build("hello", agent="cook").text == "EDITED-PROMPT"


def test_a_file_that_a_reload_cannot_use_is_logged_by_name(tmp_path, caplog):
    kit = Kit.load(agents=write_agent(tmp_path, "cook").parent)
    write(tmp_path / "cook.md", "---\nname: cook\ndescription: Do")
    kit.reload()
    assert "cook.md" in caplog.text


def test_watching_does_not_keep_a_program_from_ending(tmp_path):
    code = "from promptkit import Kit; kit = Kit.load('.', reload=True)"
    assert subprocess.run([sys.executable, "-c", code], timeout=120).returncode == 0
