"""A skill is added when the chance that it is needed outweighs its tokens."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptkit import Agent, Kit, Skill

POLICIES = {
    "sign-in": ("Trouble with logging in to the members' site.", "Send a password reset link."),
    "opening-hours": ("When the pool is open.", "We open at six. We close on public holidays."),
    "lessons": ("Book or move a swimming lesson.", "A lesson lasts half an hour."),
    "lockers": ("Lockers and lost property.", "Found goggles are kept for a month at the desk."),
    "membership": ("Join, pause or cancel a membership.", "Notice is one month."),
    "parking": ("Where to leave a car or a bicycle.", "The first two hours are free."),
    "safety": (
        "Incidents and hazards.",
        "Thank the customer for telling us. If someone is drowning, tell them to shout for the "
        "lifeguard. A smell of chlorine gas means that everyone must leave the building.",
    ),
    "parties": ("Hire the pool for a birthday.", "The deposit is fifty pounds."),
}


def pool(padding="", **settings):
    skills = [Skill(name, about, body + padding) for name, (about, body) in POLICIES.items()]
    return Kit.load(skills, cache=False, **settings)


def selected(kit, query):
    return [match.name for match in kit.skills.select(query)]


KIT = pool()


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("forgot my password", "sign-in"),
        ("my son left his goggles there", "lockers"),
        ("need to move tuesdays lesosn", "lessons"),
        ("is the depsoit refundable", "parties"),
        ("i want to cancle", "membership"),
    ],
)
def test_one_word_of_a_description_or_body_is_enough_even_when_misspelt(query, name):
    assert selected(KIT, query)[:1] == [name]


@pytest.mark.parametrize("query", ["hi there", "thanks so much, bye!", "ok great", "good morning"])
def test_small_talk_gets_nothing(query):
    assert selected(KIT, query) == []


@pytest.mark.parametrize(
    ("query", "is_small_talk"),
    [
        ("Is anybody there?", True),
        ("hi, how are you today?", True),
        ("I have a question", True),
        ("how are you charging me?", False),
        ("are you there on Sundays?", False),
    ],
)
def test_a_question_that_only_greets_gets_no_fallback(query, is_small_talk):
    assert (not KIT.build(query, fallback="*").skills) == is_small_talk


def test_a_long_skill_needs_more_confidence_than_a_short_one():
    def enough(kit):
        said = kit.skills.why("book a swimming lesson", "lessons")
        return float(re.search(r"and ([\d.]+)% is enough", said)[1])

    assert enough(pool(padding=" Be polite." * 2000)) > 1.5 * enough(KIT)


def test_the_agent_that_ranks_first_on_one_word_is_chosen():
    agents = [Agent(name, about, body) for name, (about, body) in POLICIES.items()]
    prompt = Kit.load(agents=agents, cache=False).build("could we hire it for twelve children")
    assert prompt.agent.name == "parties"


def test_a_greeting_beside_a_policy_does_not_raise_the_bar_for_the_next_turn():
    kit = pool(always="safety")
    said = ["hello", "Hello! How can I help?", "whatever happened to those goggles, I wonder"]
    messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(said)]
    assert "kept for a month" in str(kit.prepare({"messages": messages}))


def test_advice_names_no_word_of_the_request():
    said = KIT.skills.why("stil no reply after 2 yrs about my pool lesson", "parking")
    assert "If it should fit" in said
    assert not re.search(r"stil|yrs", said)


WORDS = sorted({word for texts in POLICIES.values() for word in " ".join(texts).split()})


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join))
def test_a_confidence_is_a_chance_and_every_selected_skill_has_one(query):
    assert all(0 <= match.confidence <= 1 for match in KIT.skills.rank(query))
    assert all(match.confidence > 0.04 for match in KIT.skills.select(query))
