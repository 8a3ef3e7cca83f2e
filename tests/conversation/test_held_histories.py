"""Conversations whose earlier messages are on the provider's server, or were compacted away."""

import pytest
from support import assistant, three_skills, times, user

from promptkit import Agent, Kit, Skill

POET = Agent("poet", "Writes verse.", "POET-PROMPT", triggers=["write a sonnet"])
CLERK = Agent("clerk", "Files papers.", "CLERK-PROMPT")
SYSTEM = {"role": "system", "content": "Be kind."}
COMPACTION = assistant([{"type": "compaction", "content": "Summary."}])
HELD = [{"previous_response_id": "r1"}, {"conversation": "conv"}, {"conversation": {"id": "conv"}}]
every_link = pytest.mark.parametrize("held", HELD, ids=str)


def continuing(message_id, text):
    thread = {"type": "continue", "previous_message_id": message_id}
    return {"messages": [user(text)], "thread": thread}


def test_a_system_item_takes_the_block_in_place_of_instructions(kit):
    prepared = kit.prepare({"input": [SYSTEM, user("/sql")]}, "responses")
    extended = SYSTEM | {"content": kit.inject("/sql", "Be kind.")}
    assert prepared == {"input": [extended, user("/sql")]}


@every_link
def test_a_system_item_that_the_server_keeps_is_not_repeated(kit, held):
    options = {"conversation": "c", "agent": POET}
    opening = kit.prepare({"input": [SYSTEM, user("/sql")]}, "responses", **options)
    assert times("POET-PROMPT", opening["input"]) == times("SQL-BODY", opening["input"]) == 1
    follow = {"input": [user("/sql")], **held}
    assert kit.prepare(follow, "responses", **options) == follow


@every_link
def test_a_continued_request_never_extends_a_system_item(kit, held):
    request = {"input": [SYSTEM, user("hello")], **held}
    prepared = kit.prepare(request, "responses", agent=POET)
    assert prepared == request | {"instructions": "POET-PROMPT"}


@every_link
def test_an_unknown_history_gets_its_skills_and_agent_on_the_turn(held):
    kit = Kit.load(three_skills(), POET)
    text = "/git write a sonnet"
    prepared = kit.prepare({"input": text, **held}, "responses")
    assert prepared.keys() == {"input", *held}
    assert prepared["input"].startswith(f"{text}\n\n=== RELEVANT SKILLS ===\n## Agent: poet")
    assert times("POET-PROMPT", prepared) == times("GIT-BODY", prepared) == 1


def test_a_request_with_no_input_gets_none(kit):
    request = {"prompt": {"id": "stored"}}
    prepared = kit.prepare(request, "responses", agent=POET)
    assert prepared == request | {"instructions": "POET-PROMPT"}


def test_a_thread_continues_from_the_message_that_it_names(kit):
    for name in ("sql", "git"):
        opening = {"messages": [user(f"/{name}")], "thread": {"type": "create"}}
        kit.prepare(opening, "anthropic", conversation=f"msg_{name}")
    assert times("SQL-BODY", kit.prepare(continuing("msg_sql", "/sql"), "anthropic")) == 0
    assert times("SQL-BODY", kit.prepare(continuing("msg_git", "/sql"), "anthropic")) == 1


def test_a_thread_cannot_be_rewritten_so_its_skill_goes_on_the_turn(kit):
    prepared = kit.prepare(continuing("msg", "/git"), "anthropic", placement="rewrite")
    assert "system" not in prepared
    assert times("GIT-BODY", prepared["messages"]) == 1


def test_a_skill_on_the_server_is_not_reported_as_added_again():
    records = []
    kit = Kit.load(three_skills(), observers=[records.append])
    for text in ("/sql", "/git", "/docker", "hello"):
        kit.prepare({"input": text, "conversation": "conv"}, "responses", conversation="c")
    assert [record.added for record in records] == [("sql",), ("git",), ("docker",), ()]
    assert records[-1].skills == ("sql", "git", "docker")


def test_a_compaction_on_the_server_loses_attached_skills_but_not_the_instructions(kit):
    def sent(number, *items):
        request = {"input": list(items), "previous_response_id": f"r{number}"}
        return kit.prepare(request, "responses", conversation="c")

    kit.prepare({"input": "/sql"}, "responses", conversation="c")
    sent(1, user("/git"))
    later = sent(2, {"type": "compaction"}, user("/sql"), assistant(), user("/git"))
    assert (times("SQL-BODY", later["input"]), times("GIT-BODY", later["input"])) == (0, 1)
    assert times("SQL-BODY", later["instructions"]) == 1


@pytest.mark.parametrize("text", ["/sql", "yes"])
def test_a_compaction_does_not_repeat_what_the_system_prompt_has(kit, text):
    prepared = kit.prepare({"messages": [user("/sql"), COMPACTION, user(text)]}, "anthropic")
    assert (times("SQL-BODY", prepared["system"]), times("SQL-BODY", prepared)) == (1, 1)


def test_a_new_subject_after_a_compaction_replaces_the_topic(kit):
    history = [user("hello"), assistant(), user("/git"), COMPACTION, user("/docker")]
    last = kit.prepare({"messages": history}, "anthropic")["messages"][-1]
    assert (times("DOCKER-BODY", last), times("GIT-BODY", last)) == (1, 0)


def test_a_compaction_counts_when_other_items_follow_it(kit):
    before = [user("hello"), assistant(), user("/git"), assistant()]
    after = [{"type": "reasoning", "id": "rs"}, user("/git")]
    plain = kit.prepare({"input": [*before, *after]}, "responses")
    compacted = kit.prepare({"input": [*before, {"type": "compaction"}, *after]}, "responses")
    assert [times("GIT-BODY", each["input"][-1]) for each in (plain, compacted)] == [0, 1]


def test_a_compaction_frees_the_cap_but_for_the_system_prompt():
    skills = [
        Skill(name, "Covers it.", f"{name}-BODY " + "word " * 200, triggers=[f"topic {name}x"])
        for name in "abcd"
    ]
    kit = Kit.load(skills, count_tokens=lambda text: len(text.split()), conversation_budget=690)
    a, b, c, d = (user(f"topic {name}x") for name in "abcd")
    prepared = kit.prepare(
        {"messages": [a, assistant(), b, COMPACTION, c, assistant(), d]}, "anthropic"
    )
    assert [times(f"{name}-BODY", prepared) for name in "abcd"] == [1, 1, 1, 0]


def test_the_summary_that_opens_a_history_brings_its_skills_but_no_agent():
    tea = Skill("tea", "Brews oolong tea.", "TEA-BODY", triggers=["brew oolong tea"])
    kit = Kit.load(tea, [POET, CLERK])
    summary = assistant([{"type": "compaction", "content": "Brew oolong tea. Write a sonnet."}])
    request = {"messages": [summary, user("yes")]}
    assert kit.prepare(request, "anthropic")["system"] == kit.inject("/tea")
    named = kit.prepare(request, "anthropic", agent="clerk")
    assert named["system"] == kit.inject("/tea", "CLERK-PROMPT")


def test_rewriting_follows_a_turn_that_asks_only_for_an_agent():
    kit = Kit.load(three_skills(), POET)
    history = [user("/sql"), assistant(), user("write a sonnet"), assistant(), user("yes")]
    prepared = kit.prepare({"messages": history}, "anthropic", placement="rewrite")
    assert prepared["system"] == "POET-PROMPT"


def after_a_change(opening, change):
    """The second request of a held conversation whose options have changed."""
    long = Skill("long", "Goes on.", "LONG-BODY" + "\n\n## Part\nMany more words here." * 80)
    reader = Agent("reader", "Reads.", "READER-PROMPT", tools=["Read"], skills=["git"])
    kit, tools = Kit.load([*three_skills(), long], [reader, CLERK]), [{"name": "Write"}]
    options = {"conversation": "c", "agent": "reader", "tools": {}}
    kit.prepare({"input": opening, "tools": tools}, "responses", **options)
    follow = {"input": "go on", "tools": tools, "previous_response_id": "r1"}
    return kit.prepare(follow, "responses", **options | change)


@pytest.mark.parametrize(
    ("change", "marks", "has_tools"),
    [
        ({}, {"READER-PROMPT", "GIT-BODY", "SQL-BODY"}, False),
        ({"exclude": "sql"}, {"READER-PROMPT", "GIT-BODY"}, False),
        ({"only": "docker"}, {"READER-PROMPT", "GIT-BODY"}, False),
        ({"agent": "clerk"}, {"CLERK-PROMPT", "SQL-BODY"}, True),
        ({"agent": False}, {"SQL-BODY"}, True),
    ],
)
def test_a_held_history_follows_changed_options(change, marks, has_tools):
    sent = after_a_change("/sql", change)
    every = ("READER-PROMPT", "CLERK-PROMPT", "GIT-BODY", "SQL-BODY")
    assert ({mark for mark in every if times(mark, sent)}, "tools" in sent) == (marks, has_tools)


def test_a_held_history_follows_a_smaller_budget():
    whole, cut = (after_a_change("/long", change) for change in ({}, {"budget": 200}))
    assert 0 < times("Many more", cut) < times("Many more", whole) == 80
