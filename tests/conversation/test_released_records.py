"""Conversations that release 0.2.0 left in Redis go on under the keys that they have there.

The sample is what that release stored for the opening of each of `CHATS`, when the skill's text
was "OLD for {{ name }}". Replaying the messages would give another text.
"""

import json
from pathlib import Path

import pytest
import redis
from support import SQL, assistant, times, tool_round, user

from promptkit import Agent, Kit, Skill

SAMPLE = Path(__file__).parent.parent / "samples" / "redis_records_2.json"
DBA = Agent("dba", "Runs databases.", "PERSONA", tools=["Read"], template=True)
SKILL_TOOLS = [{"type": "function", "function": {"name": "load_skill"}}]
# Each has its view, its options, and the rest of its request.
CHATS = {
    "no id": ({}, {}, {}),
    "an id": ({}, {"conversation": "a"}, {}),
    "a number": ({}, {"conversation": 7, "exclude": []}, {}),
    "filters": ({}, {"conversation": "b", "only": "tag:data", "agent": "dba", "top_k": 2}, {}),
    "an agent in code": ({}, {"conversation": "c", "agent": DBA, "menu": True}, {}),
    "a view": ({"only": "tag:data", "context": {"shop": 1}}, {"conversation": "d"}, {}),
    "tools": ({}, {"conversation": "e", "match_tool_results": True}, {"tools": SKILL_TOOLS}),
}


def kit_with(body, store, **settings):
    skill = Skill("sql", SQL, body, tags=["data"], template=True, version="1")
    return Kit.load(skill, DBA, store=store, **settings)


def send(kit, chat, messages, name="Ada"):
    view, options, more = CHATS[chat]
    request = {"messages": messages, **more}
    return kit.view(**view).prepare(request, context={"name": name}, **options)


@pytest.fixture
def released(store):
    with redis.Redis.from_url(store) as client:
        for key, record in json.loads(SAMPLE.read_text()).items():
            client.set(key, json.dumps(record))
    return store


@pytest.mark.parametrize("chat", CHATS)
def test_a_chat_keeps_its_text(released, chat):
    kit = kit_with("NEW for {{ name }}", released, namespace="shop")
    sent = send(kit, chat, [user(SQL), *tool_round("chat", "rows")])
    assert (times("OLD for Ada", sent), times("NEW", sent)) == (1, 0)


@pytest.mark.parametrize("chat", [*CHATS][1:])
def test_a_trimmed_chat_is_found_by_its_id(released, chat):
    kit = kit_with("NEW for {{ name }}", released, namespace="shop")
    assert times("OLD for Ada", send(kit, chat, [assistant("A summary."), user("go on")])) == 1


@pytest.mark.parametrize("view", [{}, {"context": {"shop": 1}}])
def test_history_that_the_server_holds_is_found_by_its_id(released, view):
    kit = kit_with("NEW for {{ name }}", released, namespace="shop").view(**view)
    request = {"input": "go on", "previous_response_id": "resp_1"}
    sent = kit.prepare(request, "responses", conversation="held", context={"name": "Ada"})
    assert times("OLD for Ada", sent) == 1


def test_a_kit_defined_in_code_finds_its_derived_namespace(released):
    kit = kit_with("OLD for {{ name }}", released)
    sent = send(kit, "an id", [user(SQL), assistant(), user("go on")], name="Ada L.")
    assert (times("OLD for Ada", sent), times("Ada L.", sent)) == (1, 0)
