import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    CLOSING,
    DOCKER,
    OPENING,
    SQL,
    codes,
    names,
    three_skills,
    times,
    user,
    write,
    write_skill,
)

from promptkit import Agent, ConfigError, Kit, NotFoundError, Skill
from promptkit._base.markdown import lines_with_code_flag, split_sections
from promptkit.rendering.budget import estimate_tokens


def kit_of(body, **options):
    return Kit.load(Skill("x", "Handles things.", body, triggers=["blue moon"]), **options)


def test_the_block_follows_the_prompt(kit):
    block = f"{OPENING}\n## Skill: sql\n\nSQL-BODY\n{CLOSING}"
    assert kit.inject(SQL, "Be kind.") == f"Be kind.\n\n{block}"
    assert kit.inject(SQL) == kit.build(SQL, "Be kind.").block == block
    assert kit.inject("hello", " Be kind.\n") == " Be kind.\n"


@given(st.text() | st.just(f"a\n{OPENING}\nb") | st.just(f"{CLOSING}\n"))
def test_injecting_again_replaces_the_block(kit, system):
    once = kit.inject(SQL, system)
    assert kit.inject(DOCKER, once) == kit.inject(DOCKER, system)
    assert kit.inject("hello", once) == system


def test_a_body_is_data_and_cannot_close_the_block():
    body = "{{ 7 * 7 }} {% if x %} {name} \\1 $ARGUMENTS <b>&"
    text = kit_of(f"{body}\n{CLOSING}\n== relevant  skills ==\n{OPENING}").inject("blue moon")
    assert body in text
    assert text.count("=") == (OPENING + CLOSING).count("=")


def test_prerequisites_come_first_and_once():
    kit = Kit.load([
        Skill("a", "One.", "A", triggers=["blue moon"], prerequisites=["b", "c", "A backup"]),
        Skill("b", "Two.", "B", prerequisites=["c"]),
        Skill("c", "Three.", "C", prerequisites=["a"]),
    ])  # fmt: skip
    prompt = kit.build("blue moon", top_k=1)
    assert names(prompt.skills) == ["c", "b", "a"]
    assert "Prerequisites (advice): A backup" in prompt.text
    assert codes(kit) == ["prerequisite-cycle"]
    assert names(kit.build("blue moon", exclude="b").skills) == ["c", "a"]


def test_a_long_chain_of_prerequisites_does_not_recurse():
    kit = Kit.load([Skill(f"s{n}", "x", "y", prerequisites=[f"s{n + 1}"]) for n in range(1500)])
    assert len(kit.build("/s0", budget=10**6).skills) == 1500


def test_pinned_skills_are_outside_top_k():
    agent = Agent("dba", "Unrelated.", "You are a DBA.", skills=["tools:git", "absent"])
    kit = Kit.load(three_skills(), agent, top_k=1)
    prompt = kit.build(SQL, "Be kind.", agent="dba")
    assert names(prompt.skills) == ["git", "sql"]
    assert prompt.text.startswith(f"Be kind.\n\nYou are a DBA.\n\n{OPENING}")
    assert kit.build(SQL, prompt.text, agent="dba").text == prompt.text
    assert "git, because the agent dba pins it." in prompt.explain()
    assert codes(kit) == ["unknown-skill"]
    with pytest.raises(NotFoundError, match='Did you mean "dba"'):
        kit.build(SQL, agent="dbo")


def test_a_command_picks_a_skill_and_fills_its_arguments():
    body = "Ship $ARGUMENTS to $1, $ARGUMENTS[0], $5 for $1.50\n```sql\nid = $1\n```"
    kit = Kit.load([
        Skill("ship", "Ships a release.", body, disable_model_invocation=True),
        Skill("hidden", "Background.", user_invocable=False),
    ])  # fmt: skip
    text = kit.inject('/ship \\1 "eu west"')
    assert 'Ship \\1 "eu west" to eu west, \\1, $5 for $1.50\n```sql\nid = $1' in text
    assert kit.inject("ship a release") == kit.inject("/ship x", exclude="ship") == ""
    assert "explicit" not in kit.build("/hidden").explain()


def test_the_folder_is_named_only_when_it_has_files_and_the_model_has_tools(tmp_path):
    folder = write_skill(tmp_path, "tea", body="Run ${CLAUDE_SKILL_DIR}/go").parent
    request = {"messages": [user("/tea")], "tools": [{"type": "web_search"}]}
    assert times("Folder:", Kit.load(tmp_path).prepare(request)) == 0
    write(folder / "guide.md", "x")
    kit = Kit.load(tmp_path)
    assert f"Folder: {folder}\n\nRun {folder}/go" in kit.prepare(request)["messages"][0]["content"]
    assert f"## Skill: tea\n\nRun {folder}/go" in kit.inject("/tea")


def test_a_skill_shrinks_to_fitting_sections_then_to_a_pointer():
    filler = "Some general words here. " * 40
    kit = kit_of(
        f"# Title\nOpening.\n## Glaze\n{filler}\n## Firing\n{filler}\n"
        f"### Kiln\n```\n# kiln, not a heading\n```\n{filler}\n## Clay\n{filler}"
    )
    prompt = kit.build("blue moon kiln", budget=450)
    assert "Opening.\n\n## Firing\n\n### Kiln\n```\n# kiln, not a heading\n```" in prompt.text
    assert prompt.reductions[0].omitted == ("Glaze", "Firing", "Clay")
    assert "sections left out: 3" in prompt.explain()
    [pointer] = kit_of(filler).build("blue moon", budget=60).reductions
    assert pointer.form == "pointer"
    nothing = kit.build("blue moon", "Be kind.", budget=5)
    assert (nothing.text, nothing.skills, nothing.reductions[0].form) == ("Be kind.", (), "dropped")


def test_a_huge_skill_leaves_room_for_a_small_one():
    huge = "\n".join(f"## Part {n}\n{'word ' * 50}" for n in range(200))
    skills = [Skill("a", "Blue moon.", huge, triggers=["blue moon"]), *three_skills()]
    prompt = Kit.load(skills).build(f"blue moon; {SQL}", budget=1000)
    assert "SQL-BODY" in prompt.text
    assert 900 < prompt.tokens <= 1000


def test_a_template_can_be_replaced(tmp_path):
    source = "{% for s in skills %}<skill {{ s.name }}>{{ s.instructions }}</skill>{% endfor %}"
    expected = f"{OPENING}\n<skill x>Body</skill>\n{CLOSING}"
    assert kit_of("Body", template=source).inject("/x") == expected
    file = write(tmp_path / "t.j2", f"{OPENING}\n{source}\n{CLOSING}\n")
    assert kit_of("Body", template=file).inject("/x") == expected
    for faulty in ("{% for %}", "{{ skils }}", "absent.j2"):
        with pytest.raises(ConfigError, match="template"):
            kit_of("Body", template=faulty)


def test_the_estimate_errs_high():
    prose = "The quick service returned an unexpected error while reading the configuration. " * 9
    assert estimate_tokens(prose) > len(prose) / 4.5
    assert estimate_tokens("数据库查询优化" * 10) >= 70
    assert estimate_tokens("a[i]+=f(x_1,0x3F);" * 10) >= 130


LINES = ["# A", "## kiln", "### c", "```", "~~~", "````", "", "text " * 9, "中文", "===", CLOSING]
BODIES = st.lists(st.sampled_from(LINES) | st.text(max_size=20), max_size=40).map("\n".join)
COUNTERS = st.sampled_from([estimate_tokens, len, lambda text: len(text) ** 2 // 300])


@given(st.lists(BODIES, min_size=1, max_size=3), st.integers(0, 500), COUNTERS, st.text())
def test_the_block_never_exceeds_the_budget(bodies, budget, count, noise):
    skills = [Skill(f"s{n}", "x", body, triggers=["blue moon"]) for n, body in enumerate(bodies)]
    kit = Kit.load(skills, count_tokens=count, budget=budget)
    prompt = kit.build(f"blue moon kiln {noise}")
    assert count(prompt.block) == prompt.tokens <= budget
    assert prompt.text.count(CLOSING) == prompt.text.count(OPENING) == bool(prompt.skills)
    assert {*names(prompt.skills), *names(prompt.reductions)} == set(names(prompt.matches))
    assert prompt == kit.build(f"blue moon kiln {noise}")


@given(BODIES)
def test_sections_lose_nothing_and_never_split_a_fence(body):
    sections = split_sections(body)
    assert "\n".join(section.text for section in sections).split() == body.split()
    for section in sections[:-1]:
        assert list(lines_with_code_flag(section.text + "\nafter"))[-1] == ("after", False)
