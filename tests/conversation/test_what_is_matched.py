"""Which words of a conversation choose its skills."""

import json
import re

import pytest
from support import DOCKER, GIT, SQL, three_skills

from promptkit import Agent, ConfigError, Kit, Skill, overrides

REMINDER = f"<system-reminder>\nProject notes: {DOCKER}\n</system-reminder>"
NOTES = f"# AGENTS.md instructions for /app\n\n<INSTRUCTIONS>\n{GIT}\n</INSTRUCTIONS>"
ENVIRONMENT = "<environment_context>\n<cwd>/app/docker</cwd>\n</environment_context>"


@pytest.fixture
def records():
    return []


@pytest.fixture
def kit(records):
    agent = Agent("dba", "Optimize slow PostgreSQL queries and indexes.", "DBA-PROMPT")
    return Kit.load(three_skills(), [agent], cache=False, observers=[records.append])


def talk(*texts):
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[n % 2], "content": t} for n, t in enumerate(texts)]}


def skills_in(value):
    return re.findall(r"## Skill: ([\w-]+)", json.dumps(value))


def test_a_hosts_messages_do_not_open_the_conversation(kit, records):
    texts = [NOTES, ENVIRONMENT, SQL, "<skill>\n<name>git</name>\nrebase\n</skill>"]
    items = [{"role": "user", "content": text} for text in texts]
    prepared = kit.prepare({"input": items}, "responses")
    assert prepared["input"] == items
    assert "DBA-PROMPT" in prepared["instructions"]
    assert skills_in(prepared) == ["sql"]
    assert (records[-1].query, records[-1].added) == (SQL, ("sql",))


def test_a_command_after_a_hosts_part_is_a_call(kit):
    parts = [{"type": "text", "text": text} for text in (REMINDER, "/git")]
    assert skills_in(kit.prepare(talk(parts), "anthropic")) == ["git"]
    assert [skill.name for skill in kit.build(f"{REMINDER}\n/git").skills] == ["git"]


def test_a_command_inside_a_hosts_text_is_none(kit):
    assert skills_in(kit.prepare(talk("<system-reminder>/git</system-reminder> hello"))) == []


def test_the_apps_query_stands_in_for_the_last_turn(kit, records):
    request = talk(f"{SQL}\n\nHouse rules: {DOCKER}")
    prepared = kit.prepare(request, query=SQL)
    assert skills_in(prepared) == ["sql"]
    assert prepared["messages"][-1] == request["messages"][-1]
    assert records[-1].query == SQL
    with overrides(query=""):
        assert kit.prepare(request) == request


def test_an_earlier_turn_keeps_what_its_query_chose(kit):
    first = kit.prepare(talk("one"), query=SQL)["messages"]
    second = kit.prepare(talk("one", "Done.", "two"), query=GIT)["messages"]
    third = kit.prepare(talk("one", "Done.", "two", "Done.", "three"), query="thanks")["messages"]
    assert (second[:2], third[:4]) == (first, second)
    assert skills_in(third) == ["sql", "git"]


def test_the_same_messages_with_another_query_are_matched_again(kit):
    request = talk("hello", "Hi.", "look at this")
    assert skills_in(kit.prepare(request, query=GIT)) == ["git"]
    assert skills_in(kit.prepare(request, query=DOCKER)) == ["docker"]


def test_a_query_must_be_text(kit):
    with pytest.raises(ConfigError, match="must be text"):
        kit.prepare(talk("hello"), query=["sql"])


def test_a_later_turn_adds_a_new_subject_but_no_neighbour_of_the_old():
    library = [
        Skill("hotels", "Book a hotel room for some nights, at a price.", "Ask."),
        Skill("tables", "Book a restaurant table for some guests, at a time.", "Ask."),
        Skill(
            "halls", "Book a hall or room for guests, at a price.", "Ask.", triggers=["town hall"]
        ),
    ]
    kit = Kit.load(library, cache=False)
    opening, follow_up = "a hotel for three nights", "book the room, two guests, what price?"
    assert "halls" in skills_in(kit.prepare(talk(follow_up)))
    assert skills_in(kit.prepare(talk(opening, "Here.", follow_up))) == ["hotels"]
    for turn, name in [("now a restaurant table", "tables"), ("a hotel by the town hall", "halls")]:
        assert skills_in(kit.prepare(talk(opening, "Here.", turn))) == ["hotels", name]
