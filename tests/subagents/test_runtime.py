import asyncio
import json
import random
from collections import Counter
from contextlib import aclosing

import anthropic
import attrs
import openai
import pytest
from support import SQL, three_skills, times

from promptkit import Agent, ConfigError, Kit, wrap
from promptkit.subagents import AnthropicModel, Limits, OpenAIModel, Runtime, ScriptedModel

FULL = "Subagent concurrency limit reached"


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


async def fetch_weather(city: str) -> dict:
    """Get the weather forecast for a city."""
    return {"city": city}


def send_mail(schema: str):
    """Send an email message."""
    raise OSError("no route")


POOL = [add, fetch_weather, send_mail]
ALL = ("add", "fetch_weather", "send_mail")
KIT = Kit.load(
    three_skills(),
    [
        Agent("dba", SQL, "DBA", model="opus", tools=["add", "Mail"], disallowed_tools=["add"]),
        Agent("plain", "Knits.", "PLAIN"),
    ],
)


def delegate(task="child", **arguments):
    return ("subagent_run", {"task": task, **arguments})


async def hang(request):
    await asyncio.Event().wait()


def play(calls, child=("Result.",), task="child", main_tools=None, **options):
    model, events = ScriptedModel({"main": [calls, "End."], task: child}), []
    runtime = Runtime(KIT, model, POOL, on_event=events.append, **options)
    trace = asyncio.run(runtime.run("main", "PARENT", tools=main_tools))
    assert trace.output == "End."
    return trace, events


def results(trace):
    return [(m.text, m.is_error) for m in trace.messages if m.role == "tool"]


@pytest.mark.parametrize("api", ["chat", "anthropic"])
def test_a_delegation_through_the_real_sdks(provider, api):
    client = wrap(openai.AsyncOpenAI() if api == "chat" else anthropic.AsyncAnthropic(), KIT)
    model = (OpenAIModel if api == "chat" else AnthropicModel)(client, "small")
    call = delegate(SQL, parent_execution_id="forged", role="tuner", inherit_parent_llm=False)
    provider.script += [[call], [("send_mail", {"schema": "SECRET"}), ("add", {"a": 1})], "Tuned."]
    runtime = Runtime(KIT, model, POOL, models={"opus": "big"}, tool_aliases={"Mail": "send_mail"})

    async def collect():
        return [event async for event in runtime.stream("main")]

    events = asyncio.run(collect())
    main_id, start = events[0].execution_id, events[1]
    assert json.loads(start.to_json()) == {
        "type": "subagent:start", "execution_id": start.execution_id,
        "parent_execution_id": main_id, "role": "tuner", "task": SQL, "tools": ["send_mail"],
    }  # fmt: skip
    chunks = [(e.execution_id, e.text) for e in events if e.type == "agent:chunk"]
    assert chunks == [
        (start.execution_id, "Tun"),
        (start.execution_id, "ed."),
        (main_id, "Do"),
        (main_id, "ne."),
    ]
    assert [request["model"] for request in provider.requests] == ["small", "big", "big", "small"]
    child, last = provider.requests[2:]
    assert [times(mark, child) for mark in ("DBA", "SQL-BODY", "subagent_run")] == [1, 1, 0]
    assert times("no route", child) == times("is not available", child) == 1
    assert (times("Tuned.", last), times("SECRET", last)) == (1, 0)
    assert times("SECRET", runtime.traces[start.execution_id].messages) == 1
    assert events[-1].type == "agent:done"


@pytest.mark.parametrize(
    ("arguments", "prompt"),
    [
        ({}, "PARENT"),
        ({"agent": "plain"}, "PLAIN"),
        ({"agent": "plain", "system_prompt": "X"}, "PLAIN\n\nX"),
        ({"system_prompt": "X"}, "PARENT\n\nX"),
    ],
)
def test_the_childs_prompt(arguments, prompt):
    assert play(delegate(**arguments))[0].children[0].system_prompt == prompt


WEATHER = "get the weather forecast and send an email"


@pytest.mark.parametrize(
    ("config", "answer", "tools"),
    [
        ({}, None, ALL),
        ({"enabled": False, "fixed_tools": ["add"]}, None, ()),
        ({"max_tools": 1, "disabled_tools": ["send_mail"]}, None, ALL[1:2]),
        ({"selection_strategy": "Keyword"}, None, ALL[1:]),
        ({"selection_strategy": "keyword", "max_tools": 1, "fixed_tools": ["add"]}, None, ALL[:1]),
        ({"selection_strategy": "LLM"}, '```json\n["add", "rm", "subagent_run"]\n```', ALL[:1]),
        ({"selection_strategy": "LLM"}, "[]", ()),
        ({"selection_strategy": "LLM"}, '["add"], and [] would be too few.', ALL[:1]),
        ({"selection_strategy": "LLM"}, "I would use [these].", ALL[1:]),
        ({"selection_strategy": "LLM"}, RuntimeError("down"), ALL[1:]),
        ({"selection_strategy": "Hybrid"}, '["add", "send_mail"]', ALL[2:]),
        ({"selection_strategy": "Hybrid"}, '["add"]', ALL[1:]),
        (
            {
                "selection_strategy": "Manual",
                "fixed_tools": [*ALL, "subagent_run"],
                "disabled_tools": ["add"],
            },
            None,
            ALL[1:],
        ),
        ({"selection_strategy": "Ability", "abilities": ["maths"]}, None, ALL[:1]),
        ({"selection_strategy": "Ability"}, None, ALL[1:]),
    ],
)
def test_tool_selection(config, answer, tools):
    steps = [answer] * bool(answer) + ["Result."]
    abilities = {"maths": ["add"], "online": ["fetch_weather", "send_mail"]}
    trace, _ = play(delegate(WEATHER, tool_config=config), steps, WEATHER, abilities=abilities)
    [child] = trace.children
    assert (child.tools, child.output) == (tools, "Result.")
    assert {*child.withheld, *tools} == {*ALL, "subagent_run"}


def test_inherited_tools_and_the_reason_for_a_missing_one():
    assert play(delegate(), main_tools=["add"])[0].children[0].tools == ("add",)
    wide = {"main_tools": ["add"], "confine_children": False}
    assert play(delegate(), **wide)[0].children[0].tools == ALL
    call = delegate(inherit_parent_tools=True, tool_config={"fixed_tools": ["send_mail"]})
    trace, _ = play(call, [delegate("grandchild"), "Result."], **wide)
    assert trace.children[0].tools == ("add",)
    assert "send_mail (not one of the parent's tools)" in results(trace)[0][0]
    assert "not available" in results(trace.children[0])[0][0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (("add", {"a": "x"}), "a: Input should be a valid integer"),
        (("add", {"a": 1, "c": 2}), "c: Extra"),
        (("add", "{oops"), "not valid JSON"),
        (("send_mail", {"schema": "x"}), "OSError: no route"),
        (delegate(""), "task: Field required"),
        (delegate(max_iterations=0), "max_iterations"),
        (delegate(agent="dbo"), 'Did you mean "dba"'),
        (delegate(agent="dba", inherit_parent_llm=False), 'maps no model to "opus"'),
    ],
)
def test_a_bad_call_goes_back_to_the_model(call, message):
    trace, _ = play(call)
    [(text, is_error)] = results(trace)
    assert (message in text, is_error, trace.children) == (True, True, [])


@pytest.mark.parametrize(("asked", "made"), [(None, 6), (2, 2), (999, 8)])
def test_the_iteration_limit_is_done_without_success(asked, made):
    steps = [("fetch_weather", {"city": "x"})] * 99
    trace, events = play(delegate(max_iterations=asked), steps, limits=Limits(max_iterations=8))
    assert results(trace.children[0]) == [('{"city":"x"}', False)] * made
    assert [event.success for event in events if event.type == "subagent:done"] == [False]


def test_a_third_child_is_refused_and_a_slow_one_times_out():
    trace, events = play([delegate(timeout_secs=0.05)] * 3, [hang, hang])
    assert results(trace)[2] == (FULL, True)
    errors = [event.error for event in events if event.type == "subagent:error"]
    assert errors == ["Timed out after 0.05 seconds."] * 2


def test_an_own_loop_cannot_raise_the_time_limit_either():
    runtime = Runtime(KIT, ScriptedModel([hang]), limits=Limits(timeout_secs=0.05))
    schema = runtime.schema("anthropic")
    assert schema["input_schema"]["required"] == ["task", "parent_execution_id"]
    assert times("$ref", schema) == times("anyOf", schema) == 0
    call = {"id": "1", "name": "subagent_run", "input": {"task": "x", "timeout_secs": 1e6}}
    answer = asyncio.run(runtime.answer(call, "anthropic", parent_execution_id="mine"))
    assert answer["is_error"] and "0.05 seconds" in answer["content"]
    assert [trace.parent_execution_id for trace in runtime.traces.values()] == ["mine"]


def test_closing_the_stream_cancels_the_children():
    events = []
    runtime = Runtime(KIT, ScriptedModel([delegate(), hang]), on_event=events.append)

    async def leave_early():
        async with aclosing(runtime.stream("main")) as stream:
            async for event in stream:
                if event.type == "subagent:start":
                    break
        return len(asyncio.all_tasks())

    assert asyncio.run(leave_early()) == 1
    assert [e.type for e in events[-3:]] == ["subagent:error", "agent:tool_call_end", "agent:error"]


def test_setup_mistakes_are_named(provider):
    with pytest.raises(ConfigError, match="async client"):
        OpenAIModel(openai.OpenAI(), "m")
    with pytest.raises(ConfigError, match="Two tools"):
        Runtime(KIT, ScriptedModel([]), [add, add])


@pytest.mark.parametrize("seed", range(3))
def test_hundreds_of_unruly_delegations_hold_every_limit(seed):
    rng, running, life = random.Random(seed), Counter(), {}

    def watch(event):
        if event.type.startswith("subagent:"):
            running[event.parent_execution_id] += 1 if event.type == "subagent:start" else -1
            life.setdefault(event.execution_id, []).append(
                (event.type, running.total(), max(running.values()))
            )

    async def step(request):
        await asyncio.sleep(rng.random() / 500)
        if request.task == "main":
            strategy = {"selection_strategy": rng.choice(["All", "LLM"])}
            call = delegate(timeout_secs=rng.choice([0.002, 0.02]), tool_config=strategy)
            return [call] * rng.randint(1, 3) if len(request.history) < 12 else "End."
        outcomes = ["Result.", RuntimeError("x"), ("add", {"a": 1}), ("send_mail", {"schema": ""})]
        return rng.choice(outcomes) if rng.random() < 0.85 else await hang(request)

    runtime = Runtime(KIT, ScriptedModel(iter(lambda: step, None)), POOL, on_event=watch)

    async def storm():
        while len(life) < 300:
            parents = [asyncio.create_task(runtime.run("main")) for _ in range(4)]
            await asyncio.sleep(rng.random() / 40)
            for parent in rng.sample(parents, 2):
                parent.cancel()
            ends = await asyncio.gather(*parents, return_exceptions=True)
            assert not any(isinstance(end, Exception) for end in ends)
        return len(asyncio.all_tasks())

    assert (asyncio.run(storm()), runtime._children.slots._by_parent.total()) == (1, 0)
    assert {tuple(kind for kind, *_ in events) for events in life.values()} == {
        ("subagent:start", "subagent:done"), ("subagent:start", "subagent:error"),
    }  # fmt: skip
    peaks = [peak for events in life.values() for _, *peak in events]
    assert [max(column) for column in zip(*peaks, strict=True)] == [3, 2]


def test_a_call_in_a_reply_that_was_cut_off_is_not_run():
    class CutOff(ScriptedModel):
        async def respond(self, *arguments):
            reply = await super().respond(*arguments)
            return attrs.evolve(reply, is_error=bool(reply.calls))

    trace = asyncio.run(Runtime(KIT, CutOff([("add", {"a": 1}), "End."]), POOL).run("main"))
    assert results(trace)[0][0].startswith("Not run")


def test_a_main_agent_that_denies_everything_cannot_delegate():
    agent = Agent("a", "b", disallowed_tools=["*"])
    assert (
        asyncio.run(Runtime(KIT, ScriptedModel(["End."]), POOL).run("x", agent=agent)).tools == ()
    )


def test_the_calling_agents_limits_hold_in_an_own_loop():
    model = ScriptedModel(["Result."])
    call = {"id": "1", "name": "subagent_run", "input": {"task": "x", "agent": "plain"}}
    runtime = Runtime(KIT, model, POOL, tool_aliases={"Mail": "send_mail"})
    asyncio.run(runtime.answer(call, "anthropic", parent_execution_id="mine", agent="dba"))
    assert model.requests[0].tools == ("send_mail",)


@pytest.mark.parametrize(
    ("limit", "arguments", "searches"),
    [
        ({}, {}, [True, True, True]),
        ({"tools": ["WebSearch"]}, {}, [True, True, True]),
        ({"tools": ["add"]}, {}, [False, False, False]),
        ({"disallowed_tools": ["WebSearch"]}, {"agent": "plain"}, [False, False, False]),
        ({}, {"agent": "dba"}, [True, False, True]),
        ({}, {"tool_config": {"enabled": False}}, [True, False, True]),
    ],
)
def test_limits_hold_for_tools_that_the_provider_runs(provider, limit, arguments, searches):
    client = anthropic.AsyncAnthropic(base_url=provider.url, api_key="dummy")
    model = AnthropicModel(client, "m", tools=[{"type": "web_search_1", "name": "web_search"}])
    provider.script += [[delegate(**arguments)]]
    asyncio.run(Runtime(KIT, model, POOL).run("main", agent=Agent("a", "b", **limit)))
    assert [bool(times("web_search", request)) for request in provider.requests] == searches
