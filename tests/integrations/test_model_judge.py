"""The judge that ships, with the real SDKs, and the commands' flags for it."""

import asyncio
import json

import anthropic
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assistant, names, three_skills, times, user, write, write_skill

from promptkit import ConfigError, Kit, ModelJudge, wrap
from promptkit.selection.model_judge import names_in

VAGUE = "the thing takes ages whenever someone opens the report"
CLIENTS = [openai.OpenAI, openai.AsyncOpenAI, anthropic.Anthropic, anthropic.AsyncAnthropic]


@pytest.mark.parametrize("client", CLIENTS)
def test_all_but_the_request_is_the_same_each_time(provider, client):
    kit = Kit.load(three_skills(), judge=ModelJudge(client()), judge_always=True)
    provider.script += ['I would not say ["git"].\n```json\n["sql"]\n```', "[]"]
    assert names(kit.build(VAGUE).skills) == ["sql"]
    assert kit.build("rebase or shrink?").skills == ()
    first, second = provider.requests
    assert (first["messages"].pop(), second["messages"].pop()["role"]) == (user(VAGUE), "user")
    assert first == second
    assert times("Optimize slow PostgreSQL", first) == 1


@pytest.mark.parametrize(
    ("client", "model", "marker"),
    [
        (anthropic.Anthropic, None, 1),
        (openai.OpenAI, "gpt-5.6-luna", 1),
        (openai.OpenAI, "gpt-6-luna", 1),
        (openai.OpenAI, "gpt-5.4-nano", 0),
        (openai.OpenAI, "llama", 0),
    ],
)
def test_the_prompt_is_marked_for_caching_where_that_is_needed(provider, client, model, marker):
    Kit.load(three_skills(), judge=ModelJudge(client(), model)).build(VAGUE)
    [request] = provider.requests
    assert times("cache_control", request) + times("prompt_cache_breakpoint", request) == marker


@pytest.mark.parametrize("answer", [500, "I am not sure.", '["sql'])
def test_an_error_or_prose_is_a_failure_and_is_not_retried(provider, answer, caplog):
    provider.script.append(answer)
    assert Kit.load(three_skills(), judge=ModelJudge(openai.OpenAI())).build(VAGUE).text == ""
    assert (len(provider.requests), "The judge failed" in caplog.text) == (1, True)


@pytest.mark.parametrize("client", CLIENTS[:2])
def test_it_does_not_recurse_through_the_wrapped_client(provider, client):
    kit = Kit.load(three_skills(), always="git", judge=lambda *asked: ModelJudge(wrapped)(*asked))
    wrapped = wrap(client(), kit, strict=True)
    provider.script.append('["sql"]')
    sent = wrapped.chat.completions.create(model="m", messages=[user(VAGUE)])
    if client is openai.AsyncOpenAI:
        asyncio.run(sent)
    assert [times("-BODY", request) for request in provider.requests] == [0, 2]


@pytest.mark.parametrize(
    ("answer", "chosen"),
    [
        ('["sql"]\n\nI would have replied [] if none had fitted.', ["sql"]),
        ('["sql"] (not ["git"], and not [])', ["sql"]),
        ('I pick ["sql"]. With no fit I would reply: []', ["sql"]),
        ('I pick ["sql"].\n[] would be wrong.\n- [ ] git', ["sql"]),
        ('```json\n[\n  "sql"\n]\n```\r\nIt takes an int[], unlike ["git"].', ["sql"]),
        ('**Answer:** ["sql"], as ["git"] is off the subject.', ["sql"]),
        ('Not [], but ["sql"].', ["sql"]),
        ('["git"] is near, but does not fit.\n[]', []),
        ('I thought of ["git"], but the answer is [].', []),
        ('[] since ["git"] is only near.', []),
        ('<think>\n["git"]\nNo.</think>None fits: []', []),
    ],
)
def test_a_list_in_the_prose_does_not_replace_the_answer(provider, answer, chosen):
    provider.script.append(answer)
    assert ModelJudge(openai.OpenAI())(VAGUE, []) == chosen


@given(
    st.lists(st.text(), max_size=3),
    st.lists(st.sampled_from(["So [].", 'Not ["git"].', "The answer is []", "\n", "[", '"'])),
)
def test_no_prose_replaces_a_list_on_its_own_line(chosen, prose):
    chosen = [name.replace("<", "") for name in chosen]
    assert names_in(f"{json.dumps(chosen)}\n{' '.join(prose)}") == chosen


@pytest.mark.parametrize(("model", "effort"), [(None, "none"), ("gpt-6-astra", None)])
def test_only_the_default_model_is_told_not_to_reason(provider, model, effort):
    provider.script += ["[]"] * 2
    ModelJudge(openai.OpenAI(), model)(VAGUE, [])
    ModelJudge(openai.OpenAI(), model, extra_body={"reasoning_effort": "low"})(VAGUE, [])
    assert [request.get("reasoning_effort") for request in provider.requests] == [effort, "low"]


def test_another_kind_of_client_is_refused():
    with pytest.raises(ConfigError, match="openai or anthropic client"):
        ModelJudge(object())


@pytest.fixture
def project(tmp_path):
    for skill in three_skills():
        write_skill(tmp_path / "skills", skill.name, skill.description, skill.instructions)


def test_match_says_that_the_judge_decided(cli, provider, project):
    provider.script.append('["sql"]')
    ran = cli("match", VAGUE, "--judge", "claude-haiku-4-5")
    assert "Selected: sql\nJudge: decided the skills in " in ran.out
    assert provider.paths == ["/v1/messages"]


def test_a_judges_flag_needs_the_judge(cli, project):
    assert "need --judge MODEL" in cli("match", VAGUE, "--judge-api", "chat").err


def test_eval_puts_each_turn_of_a_case_to_the_judge(cli, provider, project, tmp_path):
    cases = [{"query": VAGUE}, {"conversation": [user(VAGUE), assistant(), user("yes")]}]
    write(tmp_path / "cases.json", json.dumps([case | {"skills": ["sql"]} for case in cases]))
    assert cli("eval", "cases.json").status == 1
    provider.script += ['["sql"]'] * 2
    ran = cli("eval", "cases.json", "--judge", "m")
    assert (ran.status, "decided 2 cases" in ran.out, len(provider.requests)) == (0, True, 2)


def test_the_hook_asks_the_judge_and_prints_its_flags(cli, provider, project, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    provider.script.append('["sql"]')
    assert "SQL-BODY" in cli("hook", "--judge", "m", stdin=json.dumps({"prompt": VAGUE})).out
    printed = cli("hook", "--print-config", "--judge", "m", "--judge-always", "--menu").out
    assert "--menu --judge=m --judge-always" in printed


def test_the_proxy_asks_its_upstream(serve, provider, project):
    url = serve("proxy", "--upstream", provider.url, "--judge", "small")
    provider.script.append('["sql"]')
    openai.OpenAI(base_url=f"{url}/v1").chat.completions.create(model="m", messages=[user(VAGUE)])
    asked, sent = provider.requests
    assert (asked["model"], times("-BODY", asked), times("SQL-BODY", sent)) == ("small", 0, 1)
