"""Skills that are added when matching is unsure, and `eagerness` and `always` for one request."""

import json
import shutil

import openai
import pytest
from support import DOCKER, GIT, SQL, names, three_skills, user, write, write_skill

from promptkit import Agent, ConfigError, Kit, NotFoundError, Skill, UsageLog, overrides, wrap
from promptkit.testing import Case, run_case

VAGUE = "my zeppelin leaks"
LONG = "## Part\n" + "Check the valve again. " * 100


def kit_with(*more, **settings):
    return Kit.load([*three_skills(), *more], **{"fallback": "*"} | settings)


def test_an_unsure_request_gets_the_fallback_outside_top_k():
    prompt = kit_with(top_k=1).build(VAGUE)
    assert prompt.fallback == ("git", "sql", "docker") == tuple(names(prompt.skills))
    assert not prompt.matches and "git, because it is a fallback" in prompt.explain()


@pytest.mark.parametrize("query", [SQL, "thanks!", "yes", "", "/git my zeppelin leaks"])
def test_a_sure_request_small_talk_and_a_command_get_none(query):
    assert kit_with().inject(query) == kit_with(fallback=[]).inject(query)


def test_a_skill_with_a_score_goes_before_shorter_ones_with_none():
    valves = Skill("valves", "Service a boiler.", f"{LONG} zeppelin")
    assert kit_with(valves, top_k=0).build(VAGUE).fallback[0] == "valves"


def test_the_whole_library_has_one_text_whatever_the_query():
    more = (
        Skill("valves", "Boilers.", "V zeppelin"),
        Skill("awls", "Tools.", "A gondola", prerequisites=["sql"]),
    )
    kit, queries = kit_with(*more, top_k=0), (VAGUE, "the gondola wobbles")
    one, other = map(kit.build, queries)
    assert one.text == other.text == kit.inject("", always="*")
    assert (names(one.skills)[0], names(other.skills)[:2]) == ("valves", ["sql", "awls"])
    assert one.hashes == other.hashes == kit.build("", always="*").hashes
    for query in queries:
        assert kit.prepare({"messages": [user(query)]})["messages"][0]["content"] == one.text
    with_policy = kit.inject(VAGUE, always="git")
    assert with_policy.index("GIT-BODY") < with_policy.index("SQL-BODY")


def test_several_subjects_are_sure_only_if_each_is():
    asked = []
    twin = Skill("podman", "Write a Dockerfile and shrink a Docker image.", "PODMAN-BODY")
    both = f"{SQL}. Also, shrink the image"
    assert not kit_with().build(f"{SQL}. Also, {GIT}").fallback
    assert "git" in kit_with(twin).build(both).fallback
    kit_with(twin, judge=lambda query, candidates: asked.append(query)).build(both)
    assert asked == [both]


def test_a_request_replaces_the_setting():
    kit = kit_with(fallback="git")
    assert kit.build(VAGUE).fallback == ("git",)
    assert kit.build(VAGUE, fallback="tag:data").fallback == ("sql",)
    assert kit.inject(VAGUE, fallback=[]) == ""


def test_it_brings_nothing_that_matching_could_not():
    kit = kit_with(
        Skill("manual", "Deploy.", "M", disable_model_invocation=True),
        Skill("pro", "Concierge.", "P", when={"plan": ["pro"]}),
        Skill("styles", "House style.", "S", paths=["*.css"]),
        fallback=["*", "manual", "pro", "styles"],
    )
    assert {*kit.build(VAGUE).fallback} == {"sql", "git", "docker"}
    assert kit.view(exclude="git").build(VAGUE, only=["git", "sql"]).fallback == ("sql",)
    assert kit.build(VAGUE, fallback=["manual", "pro", "styles", "git"], exclude="git").skills == ()
    assert "pro" in kit.build(VAGUE, context={"plan": "pro"}).fallback


@pytest.mark.parametrize("budget", range(40, 900, 43))
@pytest.mark.parametrize("menu", [False, True])
def test_it_takes_only_the_room_that_is_left_and_comes_whole(budget, menu):
    kit = kit_with(Skill("valves", "Service a boiler.", LONG), budget=budget, menu=menu)
    agent = Agent("plumber", "Plumbs.", "You plumb.", skills=["valves"])
    prompt, plain = (kit.build(VAGUE, agent=agent, fallback=each) for each in ("*", []))
    assert prompt.tokens <= budget and prompt.hashes.get("valves") == plain.hashes.get("valves")
    left_out = {each.name: each.form for each in prompt.reductions if each.name != "valves"}
    assert left_out == dict.fromkeys({"sql", "git", "docker"} - {*prompt.fallback}, "dropped")
    assert not {*prompt.listed} & {*prompt.fallback}


def test_a_skill_comes_with_its_prerequisites_or_not_at_all():
    more = Skill("valves", "Boilers.", LONG), Skill("taps", "Taps.", "T", prerequisites=["valves"])
    kit = kit_with(*more, fallback=["taps", "git"], menu=False)
    assert names(kit.build(VAGUE).skills) == ["valves", "taps", "git"]
    assert names(kit.build(VAGUE, budget=200).skills) == ["git"]


def test_what_does_not_fit_stays_in_the_menu():
    prompt = kit_with(Skill("valves", "Boilers.", LONG), menu=True, budget=400).build(VAGUE)
    assert prompt.listed == ("valves",)


def test_a_template_that_fails_costs_only_its_own_text():
    prompt = kit_with(Skill("hours", "Opening times.", "{{ shop }}", template=True)).build(VAGUE)
    assert {*prompt.fallback} == {"sql", "git", "docker"}


@pytest.mark.parametrize(("verdict", "count"), [(["git"], 1), ([], 0), (ZeroDivisionError, 3)])
def test_a_judge_that_answers_wins(verdict, count):
    kit = kit_with(judge=lambda query, candidates: verdict)
    assert len(kit.build(VAGUE).skills) == count


def test_an_unknown_name_raises_and_a_deleted_one_does_not(tmp_path):
    for name in ("returns", "hours"):
        write_skill(tmp_path / "skills", name)
    with pytest.raises(NotFoundError, match="returns"):
        Kit.load("skills", fallback="retruns")
    kit = Kit.load("skills", fallback=["returns", "hours"])
    with pytest.raises(NotFoundError):
        kit.build(VAGUE, fallback="tag:none")
    shutil.rmtree(tmp_path / "skills" / "returns")
    kit.reload()
    assert kit.build(VAGUE).fallback == ("hours",)


def test_a_client_keeps_what_another_kit_has_of_its_fallback(kit, provider):
    client = wrap(openai.OpenAI(), kit, strict=True, fallback=["git", "sql"])
    with overrides(kit=Kit.load(three_skills()[:1])):
        client.chat.completions.create(model="m", messages=[user(VAGUE)])
    assert "SQL-BODY" in str(provider.requests[-1])


def test_the_usage_log_names_the_fallback(tmp_path):
    kit_with(observers=[UsageLog("log")], fallback="git").prepare({"messages": [user(VAGUE)]})
    assert json.loads((tmp_path / "log").read_text())["fallback"] == ["git"]


def test_it_serves_a_case_and_does_not_fail_one_that_expects_nothing():
    kit, messages = kit_with(), (("user", VAGUE),)
    result = run_case(kit, Case(messages, skills=("git",)))
    assert result.passed and not result.matched and "git" in result.fallback
    assert run_case(kit, Case(messages, nothing=True)).passed
    assert not run_case(kit, Case(messages, not_skills=("git",))).passed
    later = (*messages, ("assistant", "Oh."), ("user", GIT))
    assert run_case(kit, Case(later, skills=("git",))).matched == ("git",)
    assert not run_case(kit, Case(later, nothing=True)).passed


def test_the_commands_take_it_from_a_flag_or_the_project(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    write_skill(tmp_path / "skills", "docker", DOCKER, "DOCKER-BODY")
    assert "DOCKER-BODY" in cli("render", VAGUE, "--fallback", "*").out
    write(tmp_path / "pyproject.toml", '[tool.promptkit]\nfallback = ["docker"]')
    assert "a fallback, and matching is unsure" in cli("match", VAGUE, "--why", "docker").out
    write(tmp_path / "evals" / "routing.yaml", f"- {{query: {VAGUE}, nothing: true}}")
    summary = json.loads(cli("eval", "--json").out)
    assert (summary["silence"], summary["fallback"]) == (100, 1)
    event = json.dumps({"prompt": VAGUE, "session_id": "s", "cwd": str(tmp_path)})
    assert "DOCKER-BODY" in cli("hook", stdin=event).out
    assert not cli("hook", stdin=event).out


def test_eagerness_can_differ_between_requests():
    queries = ["the image", "a slow branch", "merge the two lists", "write a poem", "undo it"]
    got = {}
    for level in (0, 1):
        got[level] = [kit_with(fallback=[]).inject(each, eagerness=level) for each in queries]
        assert got[level] == [kit_with(fallback=[], eagerness=level).inject(q) for q in queries]
    assert got[0] != got[1]
    with pytest.raises(ConfigError, match="eagerness"):
        kit_with().build(SQL, eagerness=2)


def test_always_unites_and_gets_past_no_limit():
    kit = kit_with(always="sql", fallback=[])
    with overrides(always="git"):
        assert names(kit.build("hi", always="docker").skills) == ["docker", "git", "sql"]
        assert names(kit.view(exclude="git").build("hi", always="*", exclude="sql").skills) == [
            "docker"
        ]


def test_it_does_not_take_the_place_of_a_needed_skill_that_was_dropped():
    valves = Skill("valves", "Service a boiler. " * 10, LONG)
    agent = Agent("plumber", "Plumbs.", "You plumb.", skills=["valves"])
    budget = kit_with(fallback="git").build(VAGUE).tokens
    prompt = kit_with(valves, fallback="git").build(VAGUE, agent=agent, budget=budget)
    assert not prompt.skills and names(prompt.reductions) == ["valves", "git"]
