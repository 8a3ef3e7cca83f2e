"""The forms that messages and options may take, and those that are refused."""

from types import MappingProxyType, SimpleNamespace

import pytest
from support import assistant, times, user

from promptkit import Agent, ConfigError, Kit, Skill, overrides

POET = Agent("poet", "Writes verse.", "POET-PROMPT")


def text(words, **extra):
    return {"type": "text", "text": words, **extra}


def test_messages_that_are_objects_are_extended_in_copies(kit):
    history = [
        SimpleNamespace(role="system", content="Be kind."),
        SimpleNamespace(role="user", content="/sql"),
        SimpleNamespace(role="assistant", content="Done."),
        SimpleNamespace(role="user", content="/git", name="ann"),
    ]
    system, *_, last = kit.prepare({"messages": history})["messages"]
    assert system.content == kit.inject("/sql", "Be kind.")
    assert (last.content, last.name) == (f"/git\n\n{kit.inject('/git')}", "ann")
    assert (history[0].content, history[-1].content) == ("Be kind.", "/git")


def test_messages_may_be_read_only_mappings(kit):
    history = [{"role": "system", "content": "Be kind."}, user("/sql"), assistant(), user("/git")]
    frozen = [MappingProxyType(message) for message in history]
    assert kit.prepare({"messages": frozen}) == kit.prepare({"messages": history})


def test_only_the_last_leading_system_message_is_extended(kit):
    first, second = ({"role": role, "content": role} for role in ("system", "developer"))
    for rest in ([], [user("hello"), first]):
        prepared = kit.prepare({"messages": [first, second, *rest]}, agent=POET)
        extended = second | {"content": "developer\n\nPOET-PROMPT"}
        assert prepared["messages"] == [first, extended, *rest]


def test_an_earlier_block_in_system_parts_is_replaced(kit):
    def system(*parts):
        request = {"system": list(parts), "messages": [user("/git")]}
        return kit.prepare(request, "anthropic")["system"]

    new, marker = text(kit.inject("/git")), {"cache_control": {"type": "ephemeral"}}
    assert system(text("Be kind."), text(kit.inject("/sql"))) == [text("Be kind."), new]
    joined = kit.inject("/sql", "Be kind.")
    assert system(text("Hi."), text(joined, **marker)) == [
        text("Hi."),
        text("Be kind.", **marker),
        new,
    ]
    assert system(joined) == ["Be kind.", new]


@pytest.mark.parametrize("system", ["Be kind.", [text("Be kind.")]], ids=["text", "parts"])
@pytest.mark.parametrize("query", ["hello", "/sql"])
def test_preparing_twice_adds_the_agents_prompt_once(kit, system, query):
    once = kit.prepare({"system": system, "messages": [user(query)]}, "anthropic", agent=POET)
    assert times("POET-PROMPT", once) == 1
    assert kit.prepare(once, "anthropic", agent=POET) == once


def test_text_in_a_part_of_another_type_is_not_the_query(kit):
    request = {"messages": [user([{"type": "document", "text": "/sql"}])]}
    assert kit.prepare(request, "anthropic") == request


def test_a_shortened_skill_is_not_sent_again():
    body = "\n\n".join(f"## Step {n}\n\n" + "word " * 30 for n in range(30))
    kit = Kit.load(Skill("manual", "Covers it.", body), budget=400)
    history = [user("/manual"), assistant(), user("/manual")]
    prepared = kit.prepare({"messages": history}, "anthropic")
    assert 0 < times("## Step", prepared["system"]) < 30
    assert prepared["messages"] == history


def test_observers_get_the_scores_of_matched_skills_only():
    records = []
    tea = Skill("tea", "Brews oolong tea.", "Steep.", triggers=["brew oolong tea"])
    kit = Kit.load([tea, Skill("git", "Commits.", "Commit.")], observers=[records.append])
    kit.prepare({"messages": [user("brew oolong tea"), assistant(), user("/git")]})
    [match] = kit.skills.select("brew oolong tea")
    assert records[0].scores == {"tea": pytest.approx(match.score, abs=1e-3)}


@pytest.mark.parametrize(
    "option",
    [
        {"top_k": -1},
        {"budget": -1},
        {"budget": "100"},
        {"models": ["opus"]},
        {"tools": ["Read"]},
        {"placement": "prepend"},
    ],
    ids=str,
)
def test_an_option_that_cannot_be_used_is_refused_by_name(kit, option):
    [name] = option
    with pytest.raises(ConfigError, match=name):
        kit.prepare({"messages": []}, **option)
    with pytest.raises(ConfigError, match=name), overrides(**option):
        pass


def test_a_wrong_api_is_refused(kit):
    request = {"messages": [user("/sql")]}
    with pytest.raises(ConfigError, match='Did you mean "anthropic"'):
        kit.prepare(request, "antropic")
    with pytest.raises(ConfigError, match='"input"'):
        kit.prepare(request, "responses")
