"""A slip in a key that restricts never lifts the limit, and a slip in `always` loses no policy."""

import pytest
from support import codes, write, write_agent, write_skill

from promptkit import Agent, ConfigError, Kit, Skill

BRANCHES = "Be kind. {% if plan == 'pro' %}Give the code.{% endif %}"


def errors(kit):
    return [(each.code, each.line) for each in kit.diagnostics if each.severity == "error"]


@pytest.mark.parametrize(
    "keys",
    [
        "whne: {plan: pro}",
        "Whem: staff",
        "pahts: docs/",
        "path: '**/*.rs'",
        "tempalte: yes",
        "templates: true",
        "disable-invocation: true",
        "user_invocabel: no",
        "metdata: {when: {plan: pro}}",
        "metadata:\n  owner: Ada\n  wen: {plan: pro}",
    ],
)
def test_a_misspelt_limit_withholds_a_skill_and_names_the_line(tmp_path, keys):
    write_skill(tmp_path / "skills", "tea", keys=keys)
    for kit in (Kit.load("skills"), Kit.load("skills")):  # The second is from the disk cache.
        assert (list(kit.skills), errors(kit)) == ([], [("misspelt-limit", 4 + keys.count("\n"))])


@pytest.mark.parametrize(
    "keys",
    ["tolos: Read", "alowed-tools: Read", "disallowTools: Bash", "permision: {edit: deny}"],
)
def test_a_misspelt_limit_withholds_an_agent_from_every_source(tmp_path, keys):
    text = write_agent(tmp_path / "agents", "cook", keys=keys).read_text()
    for kit in (Kit.load(agents="agents"), Kit.load(agents=lambda: [text])):
        assert (list(kit.agents), errors(kit)) == ([], [("misspelt-limit", 4)])
    with pytest.raises(ConfigError, match="line 4"):
        Agent.parse(text)
    with pytest.raises(ConfigError, match="spelling"):
        Kit.load(agents={"cook": {"description": "Cooks.", keys.partition(":")[0]: "Read"}})


@pytest.mark.parametrize(
    "keys",
    [
        "then: deploy",
        "path: skills/tea/SKILL.md",
        "templates: [report.md]",
        "is-template: true",
        "user-invocabel: true",
        "alowed-tools: Read",
        "wen: the user asks for tea",
    ],
)
def test_a_similar_key_that_would_restrict_nothing_withholds_nothing(tmp_path, keys):
    write_skill(tmp_path / "skills", "tea", keys=keys)
    assert "tea" in Kit.load("skills").skills


def test_copilots_older_spelling_is_understood():
    skill = Skill.parse("---\ndescription: Brews.\nuser-invokable: false\n---\n", name="tea")
    assert not skill.user_invocable


@pytest.mark.parametrize("keys", ["disallowedTools Bash", "tools = Read", "tools Read, Grep"])
def test_a_limit_without_its_colon_still_holds(tmp_path, keys):
    agent = Kit.load(agents=write_agent(tmp_path, "cook", keys=keys)).agents["cook"]
    assert agent.tools or agent.disallowed_tools


@pytest.mark.parametrize("keys", ["wen: {plan: pro}", "paths:\n  - '**'\n  - !vendor/**"])
def test_no_earlier_version_and_no_copy_stands_in_for_a_withheld_file(tmp_path, keys):
    path = write_skill(tmp_path / "skills", "tea")
    write_skill(tmp_path / "skills/archive", "tea")
    kit = Kit.load("skills")
    write_skill(tmp_path / "skills", "tea", keys=keys)
    kit.reload()
    assert not kit.skills
    write(path, "---\n")
    kit.reload()
    assert not kit.skills
    write_skill(tmp_path / "skills", "tea")
    kit.reload()
    assert kit.skills["tea"].path == path


@pytest.mark.parametrize(
    ("keys", "found"),
    [
        ("always: On", []),
        ("always: y", []),
        ("always: ture", ["bad-value"]),
        ("alwyas: true", ["bad-value"]),
        ("metadata: {allways: yes}", ["bad-value"]),
    ],
)
def test_a_policy_is_sent_however_it_is_switched_on(tmp_path, keys, found):
    kit = Kit.load(write_skill(tmp_path, "policy", body="Promise no date.", keys=keys))
    assert ("Promise no date." in kit.inject("hello"), codes(kit)) == (True, found)


def test_a_template_never_goes_out_with_every_branch(tmp_path):
    write_skill(tmp_path / "skills", "clear", body=BRANCHES, keys="template: yes")
    write_skill(tmp_path / "skills", "unclear", body=BRANCHES, keys="template: ture")
    kit = Kit.load("skills")
    assert (list(kit.skills), errors(kit)) == (["clear"], [("bad-value", 4)])
    assert "code" not in kit.inject("/clear", context={"plan": "free"})
