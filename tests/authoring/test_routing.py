"""A reason comes from the decision that was really made."""

import json
import re
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DOCKER, GIT, SQL, starter_kit, three_skills

from promptkit import Agent, Kit, Skill
from promptkit.authoring.routing import route

KILN = "fire the glazed pots in the kiln"
SKILLS = [
    *three_skills(),
    Skill("policy", "The house rules.", "Be kind.", always=True),
    Skill("style", "How we word things.", "Be brief."),
    Skill("clay", "Wedge and centre.", "Wedge."),
    Skill("kiln", "Fire glazed pots in a kiln.", "word " * 300, prerequisites=["clay"]),
    Skill("tea", "Brews leaves.", "Steep.", triggers=["blue moon"]),
    Skill("rust", "Idioms of a language.", "Borrow.", paths=["**/*.rs"]),
    Skill("refunds", "Refund an order.", "Pay.", when={"plan": ["pro"]}),
    Skill("deploy", "Ships a release.", "Ship.", disable_model_invocation=True),
    Skill("queries", "Optimize slow MySQL queries with indexes.", "Explain."),
]
AGENTS = [
    Agent("potter", "Fires glazed pots in a kiln.", "You pot.", skills=["style"]),
    Agent("dba", "Optimizes slow PostgreSQL queries and indexes.", "You tune."),
]


starter = cache(starter_kit)


def last_on_the_list(query, candidates):
    return [candidates[-1].name]


@cache
def library(judge=None, **settings):
    return Kit.load(SKILLS, AGENTS, judge=judge, judge_always=bool(judge), **settings)


def conversation(*texts):
    return [("assistant" if number % 2 else "user", text) for number, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("query", "options", "name", "cause", "sentence"),
    [
        (f"/docker {SQL}", {}, "docker", "command", "selected: the request calls /docker."),
        (f"/docker {SQL}", {}, "sql", "command", "left out: the request calls /docker, so"),
        (SQL, {}, "policy", "always", "selected: it is in every prompt."),
        (SQL, {"agent": "potter"}, "style", "pin", "selected: the agent potter pins it."),
        (KILN, {}, "clay", "prerequisite", "selected: it is a prerequisite of kiln."),
        ("look at src/a.rs", {}, "rust", "path", 'selected: the file "src/a.rs"'),
        (SQL, {}, "rust", "path", "left out: it waits for a file"),
        ("once in a blue moon", {}, "tea", "trigger", 'its trigger "blue moon".'),
        (f"{DOCKER}. Then {GIT}", {}, "git", "subject", "for the part "),
        (SQL, {}, "sql", "likely", "% likely to be needed, and 5% is enough."),
        (SQL, {}, "queries", "likely", "selected: it is "),
        (f"{GIT} slow", {}, "sql", "unlikely", "under 1% likely to be needed, and 5% is required."),
        (SQL, {}, "git", "no-match", "left out: it shares no word"),
        (SQL, {"top_k": 1}, "queries", "top-k", "top K is 1."),
        (SQL, {"top_k": 0}, "sql", "top-k", "top K is 0."),
        ("refund my order", {}, "refunds", "when", "a context in which plan is pro."),
        (SQL, {"exclude": "tag:data"}, "sql", "filter", "left out: this call's filter"),
        ("ship a release", {}, "deploy", "manual", "only /deploy brings it."),
        (SQL, {"budget": 40}, "sql", "budget", "left out: there is no room"),
    ],
)
def test_each_step_gives_its_own_reason(query, options, name, cause, sentence):
    said = route(library(), [("user", query)], **options).why(name)
    assert (said.cause, sentence in str(said)) == (cause, True), str(said)


def test_the_judges_verdict_is_the_reason_and_is_not_asked_for_again():
    asked = []
    kit = Kit.load(SKILLS, judge=lambda *given: asked.append(given) or ["git"], judge_always=True)
    routing = route(kit, [("user", SQL)])
    assert str(routing.why("git")) == "git is selected: the judge chose it."
    assert str(routing.why("sql")) == "sql is left out: the judge passed it over."
    assert len(asked) == 1


def test_a_view_and_a_declined_clause_are_named():
    assert "view" in str(route(library().view(exclude="sql"), [("user", SQL)]).why("sql"))
    said = route(library(), [("user", f"Don't rebase the git branch. {DOCKER}")]).why("git")
    assert "was read as" in said.details[-1]


def test_an_agent_is_explained_too():
    def why(name, query, **options):
        return route(library(), [("user", query)], **options).why_agent(name).clause

    assert why("dba", SQL) == "it is over 99% likely to be needed, and 20% is enough"
    assert why("potter", SQL) == "it shares no word with the request"
    assert why("dba", SQL, agent="potter") == "the call asks for the agent potter"
    assert why("dba", SQL, agent=False) == "the call asks for no agent"


def test_a_conversation_names_the_turn_and_the_words():
    offer = "Shall I undo the git commit and rebase the branch?"
    routing = route(library(), conversation(DOCKER, "Done.", "thanks", offer, "yes please"))
    assert [[*turn.added] for turn in routing.turns] == [["policy", "docker"], [], ["git"]]
    assert routing.why("docker").clause.startswith("in turn 1, ")
    assert (routing.why("git").clause[:10], routing.why("git").part) == ("in turn 3,", offer)


def test_a_later_turn_must_beat_what_the_conversation_has():
    said = route(library(), conversation("/sql", "Done.", "optimize slow queries")).why("queries")
    assert "in turn 2, it does not clearly beat sql" in str(said)
    messages = conversation(GIT, "Done.", "slow ferry")
    routing = route(library(eagerness=0.6), messages)
    assert routing.why("queries").is_selected
    assert "brings only its best match" in str(routing.why("sql"))


PIECES = [SQL, DOCKER, GIT, KILN, "/git", "$kiln", "/deploy", "blue moon", "src/a.rs", "and", "."]
PIECES += ["refund my order", "optimize slow queries", "don't", "yes", "Shall I", "?", "slow", ""]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map(" ".join)
options = st.fixed_dictionaries(
    {
        "top_k": st.sampled_from([None, 0, 1, 2]),
        "budget": st.sampled_from([None, 40, 60, 150]),
        "agent": st.sampled_from([None, None, False, "potter"]),
        "exclude": st.sampled_from([None, "clay", "sql", "policy"]),
        "only": st.sampled_from([None, None, ["kiln", "git"]]),
        "context": st.sampled_from([None, {"plan": "pro"}]),
    }
)
settings = st.sampled_from(
    [{}, {"judge": last_on_the_list}, {"forget_after": 1, "switch_agent": True}, {"eagerness": 1}]
)


@given(st.sampled_from([1, 1, 3, 5]), st.lists(texts, min_size=5, max_size=5), options, settings)
def test_a_reason_says_selected_of_just_what_the_prompt_has(length, said, options, settings):
    kit, messages = library(**settings), conversation(*said[:length])
    routing = route(kit, messages, **options)
    if length == 1:
        prompt = kit.build(said[0], **options)
        skills, agent = {skill.name for skill in prompt.skills}, prompt.agent and prompt.agent.name
    else:
        text = "\n".join(each["content"] for each in routing.prepared.request["messages"])
        skills = {name for name in kit.skills if re.search(rf"^## Skill: {name}\b", text, re.M)}
        agent = routing.prepared.record.agent
    assert {name for name in kit.skills if " is selected: " in str(routing.why(name))} == skills
    assert {name for name in kit.agents if routing.why_agent(name).is_selected} == {agent} - {None}


@given(st.lists(st.sampled_from([*PIECES, "code reviewer", "my app", "tests", "api"]), max_size=5))
def test_a_reasons_numbers_agree_with_it(pieces):
    skills, query = starter().skills, " ".join(pieces)
    selected = {match.name for match in skills.select(query)}
    for name in skills:
        sentence = skills.why(query, name).splitlines()[0]
        assert (" is selected: " in sentence) == (name in selected)
        if numbers := re.search(r"is ([\d.]+)% likely to be needed, and ([\d.]+)%", sentence):
            assert (float(numbers[1]) > float(numbers[2])) == (name in selected)


def test_match_why_is_one_sentence_with_details_on_request(cli):
    query = "/dockerfile review my sql query index"
    assert cli("match", query, "--why", "sql-tuning").out.endswith(
        "\n\nsql-tuning is left out: the request calls /dockerfile, so nothing is matched.\n"
    )
    asked = ["match", SQL, "--why", "database-migrations"]
    assert "It ranks 2" not in cli(*asked).out
    assert "It ranks 2" in cli(*asked, "--details").out
    assert "It ranks 2" in json.loads(cli(*asked, "--json").out)["why_details"][0]
    assert "The agent reviewer is left out" in cli("match", SQL, "--why", "reviewer").out
