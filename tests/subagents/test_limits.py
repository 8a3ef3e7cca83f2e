"""Time, tokens, turns and tools: what stops an agent, and what its parent learns."""

import asyncio
import json
import math
import subprocess
import sys
import threading
from contextvars import ContextVar

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write

from promptkit import Agent, ConfigError, Kit, pipeline
from promptkit.formats.transcript import ToolCall
from promptkit.subagents import (
    Limits,
    Message,
    Reply,
    Runtime,
    ScriptedModel,
    SubagentDone,
    TokenUsage,
)

KIT = Kit.load(
    agents=[
        Agent("reader", "Knits.", tools=["look"]),
        Agent("loner", "Sails.", disallowed_tools=["subagent_run"]),
        Agent("broken", "Bakes.", "{{ 1 // 0 }}", template=True),
    ],
    cache=False,
)


def look(key: str = "") -> str:
    """Look a key up."""
    return f"FACT {key}"


async def wait() -> str:
    """Wait for ever."""
    await asyncio.Event().wait()


def delegate(task="child", **arguments):
    return ("subagent_run", {"task": task, **arguments})


def skip(seconds):
    """Move the event loop's clock on, so that no test waits for a real timeout."""
    loop = asyncio.get_running_loop()
    clock = loop.time
    loop.time = lambda: clock() + seconds


def after(seconds, step):
    async def play(request):
        skip(seconds)
        return step

    return play


def play(script, *, kit=KIT, agent=False, tools=None, pool=(look, wait), watch=None, **options):
    events = []

    def on_event(event):
        events.append(event)
        if watch:
            watch(event)

    model = ScriptedModel(script) if isinstance(script, dict) else script
    runtime = Runtime(kit, model, pool, on_event=on_event, **options)
    return asyncio.run(runtime.run("main", agent=agent, tools=tools)), events


def results(trace):
    return [message.text for message in trace.messages if message.role == "tool"]


def costing(tokens, step):
    if isinstance(step, str):
        return Reply("assistant", step, usage=TokenUsage(tokens - 1, 1))
    return Reply("assistant", "", (ToolCall("1", *step),), usage=TokenUsage(tokens - 1, 1))


@pytest.mark.parametrize(
    "name", ["max_concurrent", "max_per_parent", "max_iterations", "max_total_tokens"]
)
@pytest.mark.parametrize("value", [1.5, math.nan, True, "3", -1, 0, -math.inf, [1]])
def test_a_bad_count_is_named(name, value):
    with pytest.raises(ConfigError, match=f"{name} must be a whole number"):
        Limits(**{name: value})


@pytest.mark.parametrize("value", [math.nan, True, "3", -1, 0, None, 10**400])
def test_a_bad_timeout_is_named(value):
    with pytest.raises(ConfigError, match="timeout_secs must be a number"):
        Limits(timeout_secs=value)


def test_other_bad_limits_are_named():
    with pytest.raises(ConfigError, match="max_iterations"):
        Limits(max_iterations=math.inf)
    with pytest.raises(ConfigError, match="must be a Limits"):
        Runtime(KIT, ScriptedModel([]), limits={"max_iterations": 2})
    with pytest.raises(ConfigError, match="input_tokens"):
        TokenUsage(None, 1)


def test_infinity_and_whole_floats_serve_as_limits():
    limits = Limits(max_concurrent=math.inf, max_iterations=2.0, timeout_secs=math.inf)
    trace, _ = play({"main": [delegate(), "End."], "child": ["Found."]}, limits=limits)
    assert (trace.output, results(trace)) == ("End.", ["Found."])


@pytest.mark.parametrize("asked", [None, 600, 1e9])
@pytest.mark.parametrize("delay", [0, 300])
def test_a_hung_child_leaves_its_parent_time_to_answer_from_the_others(asked, delay):
    hung = [("look", {"key": "early"}), [("look", {"key": "late"}), ("wait", {})]]
    calls = [delegate("hung", timeout_secs=asked), delegate("quick")]
    awaited = {"FACT late", "Found."}

    def watch(event):
        if event.type == "agent:tool_call_end" and event.result in awaited:
            awaited.remove(event.result)
            if not awaited:
                skip(481 - delay)

    script = {"main": [after(delay, calls), "End."], "hung": hung, "quick": ["Found."]}
    trace, events = play(script, watch=watch)
    stopped, found = results(trace)
    assert (trace.output, found) == ("End.", "Found.")
    assert all(each in stopped for each in ("Timed out", "FACT early", "FACT late"))
    [error] = [event for event in events if event.type == "subagent:error"]
    assert error.stopped_by == "timeout"
    assert 481 - delay <= error.elapsed_secs <= events[-1].elapsed_secs - delay


def test_no_child_starts_in_the_time_that_is_kept_for_the_parent():
    trace, _ = play({"main": [after(481, delegate()), "End."]})
    assert ([each.reason for each in trace.refusals], trace.output) == (["time_limit"], "End.")


def test_a_slow_choice_of_skills_does_not_use_the_parents_time(monkeypatch):
    released, build = threading.Event(), pipeline.build

    async def first(request):
        loop = asyncio.get_running_loop()

        def stall(*arguments, **options):
            loop.call_soon_threadsafe(skip, 481)
            released.wait()
            return build(*arguments, **options)

        monkeypatch.setattr(pipeline, "build", stall)
        return delegate()

    try:
        trace, _ = play({"main": [first, "End."]})
    finally:
        released.set()
    assert ([each.reason for each in trace.refusals], trace.output) == (["time_limit"], "End.")


def test_text_that_was_streamed_before_a_timeout_is_handed_back():
    class Stalling(ScriptedModel):
        async def respond(self, system, history, tools, on_text):
            if history[0].text == "child":
                on_text("It is in net.py, and")
                skip(11)
                await wait()
            return await super().respond(system, history, tools, on_text)

    trace, events = play(Stalling([delegate(timeout_secs=10), "End."]))
    assert results(trace) == [
        "The subagent failed. Timed out after 10 seconds.\n\nIt is in net.py, and"
    ]
    [error] = [event for event in events if event.type == "subagent:error"]
    assert (error.output, error.usage.output_tokens > 0) == ("It is in net.py, and", True)


def test_a_stopped_child_hands_back_its_latest_findings_in_a_bounded_space():
    steps = [
        Message("assistant", f"Note {n}.", (ToolCall("1", "look", {"key": f"{n}" * 9000}),))
        for n in range(6)
    ]
    trace, _ = play({"main": [delegate(), "End."], "child": steps})
    [told] = results(trace)
    assert all(each in told for each in ("6 iterations", "Note 4.", "FACT 555", "left out"))
    assert (told.count("Note 5."), "FACT 000" in told, len(told) < 8500) == (1, False, True)
    assert trace.children[0].stopped_by == "iteration_limit"


def test_a_child_that_says_nothing_is_asked_once_more():
    trace, _ = play({"main": [delegate(), "End."], "child": [("look", {}), " ", "Found."]})
    assert (results(trace), trace.children[0].success) == (["Found."], True)


@pytest.mark.parametrize(("steps", "most"), [(["", "", "Too late."], 6), (["", "Too late."], 2)])
def test_a_child_that_stays_silent_has_failed(steps, most):
    script = {"main": [delegate(max_iterations=most), "End."], "child": [("look", {}), *steps]}
    trace, _ = play(script)
    [child], [told] = trace.children, results(trace)
    assert (child.success, child.stopped_by) == (False, None)
    assert ("without an answer" in told, "FACT" in told, "no text" in told) == (True, True, False)


def test_a_main_agent_may_end_in_silence():
    assert play({"main": [("look", {}), ""]})[0].success


def test_an_own_model_may_leave_text_and_calls_as_none():
    steps = [Message("assistant", None, (ToolCall("1", "look", {}),))]
    trace, _ = play({"main": [*steps, Message("assistant", "End.", None)]})
    assert (results(trace), trace.output) == (["FACT "], "End.")


def test_hung_tools_hold_up_no_other_tool_and_are_bounded(monkeypatch):
    monkeypatch.setattr("promptkit.subagents.tools.MAX_HUNG_CALLS", 40)
    released, started = threading.Event(), []

    def stuck() -> str:
        started.append(threading.current_thread())
        released.wait()
        return "Back."

    async def give_up():
        while len(started) < 40:
            await asyncio.sleep(0.001)
        skip(601)

    async def runs():
        both = [("stuck", {}), ("look", {})]
        model = ScriptedModel([[("stuck", {})] * 40, both, "End.", both, "End."])
        runtime = Runtime(KIT, model, [stuck, look])
        first, _ = await asyncio.gather(runtime.run("x"), asyncio.wait_for(give_up(), 60))
        second = await runtime.run("x")
        released.set()
        for thread in started:
            thread.join()
        return first, second, await runtime.run("x")

    try:
        first, second, third = asyncio.run(runs())
    finally:
        released.set()
    assert first.stopped_by == "timeout"
    assert results(second) == ["stuck is stuck: its earlier calls have not returned.", "FACT "]
    assert results(third) == ["Back.", "FACT "]


def test_a_hung_tool_does_not_keep_the_process_alive():
    program = """
import asyncio, threading
from promptkit import pipeline, Kit
from promptkit.subagents import Runtime, ScriptedModel

async def main():
    started, loop = asyncio.Event(), asyncio.get_running_loop()
    def stuck():
        loop.call_soon_threadsafe(started.set)
        threading.Event().wait()
    runtime = Runtime(Kit.load(), ScriptedModel([("stuck", {})]), [stuck])
    running = asyncio.create_task(runtime.run("x"))
    await started.wait()

asyncio.run(main())
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=120).returncode == 0


def test_a_blocking_tool_sees_the_callers_context_and_may_raise_anything():
    user = ContextVar("user")
    user.set("Ada")

    def who() -> str:
        return user.get()

    def empty() -> str:
        return next(iter(()))

    trace, _ = play({"main": [[("who", {}), ("empty", {})], "End."]}, pool=[who, empty])
    assert (results(trace)[0], "StopIteration" in results(trace)[1]) == ("Ada", True)


@pytest.mark.parametrize(
    ("calls", "agent", "reason", "task"),
    [
        ([delegate(), delegate(), delegate("third")], False, "concurrency_limit", "third"),
        ([delegate(agent="nobody")], False, "invalid_call", "child"),
        ([delegate(max_iterations=0)], False, "invalid_call", "child"),
        ([("subagent_run", "{oops")], False, "invalid_call", ""),
        ([delegate(agent="broken")], False, "error", "child"),
        ([delegate()], "loner", "not_allowed", "child"),
    ],
)
def test_a_refused_delegation_has_an_event_of_its_own(calls, agent, reason, task):
    trace, events = play({"main": [calls, "End."], "child": ["Found."] * 2}, agent=agent)
    [refusal] = [event for event in events if event.type == "delegation:refused"]
    assert (refusal.reason, refusal.task, refusal.message) == (reason, task, results(trace)[-1])
    assert (refusal.execution_id, trace.refusals) == (trace.execution_id, [refusal])
    assert [e.type for e in events if getattr(e, "call_id", None) == refusal.call_id] == [
        "agent:tool_call_start",
        "delegation:refused",
        "agent:tool_call_end",
    ]
    assert len(trace.children) == len(calls) - 1


def answer(runtime, call, **options):
    call = {"id": "7", "name": call[0], "input": call[1]}
    return asyncio.run(runtime.answer(call, "anthropic", parent_execution_id="mine", **options))


def test_an_own_loop_hears_of_a_refusal_too():
    events = []
    result = answer(Runtime(KIT, ScriptedModel([]), on_event=events.append), delegate(agent="x"))
    assert [(e.execution_id, e.call_id, e.role, e.message) for e in events] == [
        ("mine", "7", "x", result["content"])
    ]


def test_traces_and_events_carry_tokens_with_the_choice_of_tools_included():
    call = delegate(tool_config={"selection_strategy": "LLM"})
    child = [costing(20, '["look"]'), costing(300, "Found.")]
    trace, events = play({"main": [costing(4000, call), costing(5, "End.")], "child": child})
    assert (trace.usage, trace.children[0].usage) == (TokenUsage(4003, 2), TokenUsage(318, 2))
    [done] = [event for event in events if event.type == "subagent:done"]
    assert (type(done), done.success, done.output) == (SubagentDone, True, "Found.")
    assert done.parent_execution_id == trace.execution_id
    assert done.usage.total_tokens == 320
    assert json.loads(events[-1].to_json())["usage"] == {
        "input_tokens": 4321, "output_tokens": 4, "cached_tokens": 0, "is_estimate": False,
        "total_tokens": 4325,
    }  # fmt: skip


def test_a_choice_of_tools_that_did_not_finish_is_not_used():
    call = delegate(tool_config={"selection_strategy": "LLM"})
    child = [Reply("assistant", '["wait"]', stop_reason="content_filter"), "Found."]
    assert play({"main": [call, "End."], "child": child})[0].children[0].tools == ()


def test_children_stop_at_the_token_limit_before_their_parent():
    main = [costing(100, delegate()), costing(10, delegate()), costing(500, "End.")]
    script = {"main": main, "child": [costing(350, ("look", {}))] * 6}
    trace, _ = play(script, limits=Limits(max_total_tokens=1000))
    [child] = trace.children
    assert (child.stopped_by, child.usage.total_tokens) == ("token_limit", 700)
    assert "FACT" in results(trace)[0]
    assert ([each.reason for each in trace.refusals], trace.success) == (["token_limit"], True)


def test_a_model_that_reports_no_tokens_still_meets_the_limit():
    script = {"main": [("look", {"key": "word " * 500})] * 20}
    trace, events = play(script, limits=Limits(max_total_tokens=5000))
    assert (events[-1].stopped_by, events[-1].usage.is_estimate) == ("token_limit", True)
    assert 1 < len(results(trace)) < 6


def test_each_call_from_an_own_loop_has_the_whole_token_limit():
    model = ScriptedModel([costing(90, ("look", {})), costing(90, "Found.")] * 2)
    runtime = Runtime(KIT, model, [look], limits=Limits(max_total_tokens=100))
    assert [answer(runtime, delegate())["content"] for _ in range(2)] == ["Found."] * 2


@settings(max_examples=40)
@given(st.integers(1, 2000), st.randoms(use_true_random=False))
def test_no_model_call_starts_past_the_token_limit(limit, rng):
    costs = []

    def step(request):
        costs.append(rng.randint(1, 200))
        return costing(costs[-1], rng.choice([delegate(), delegate(), ("look", {}), "End."]))

    steps = ScriptedModel(iter(lambda: step, None))
    trace, _ = play(steps, limits=Limits(max_total_tokens=limit))
    assert sum(costs[:-1]) < limit
    assert trace.total_usage.total_tokens == sum(costs)


@pytest.mark.parametrize(
    ("line", "asked", "as_child", "as_main"),
    [
        ("maxTurns: 2", None, 2, 2),
        ("maxTurns: 2", 5, 2, 2),
        ("maxTurns: 8", None, 8, 8),
        ("maxTurns: 8", 3, 3, 8),
        ("maxTurns: 99", None, 10, 10),
        ('max_turns: "2"', None, 2, 2),
        ("maxTurns: many", None, 6, 10),
        ("maxTurns: true", None, 6, 10),
    ],
)
def test_an_agents_max_turns(tmp_path, caplog, line, asked, as_child, as_main):
    write(tmp_path / "a" / "brief.md", f"---\nname: brief\ndescription: Knits.\n{line}\n---\nHi.")
    options = {"kit": Kit.load(agents=tmp_path / "a"), "limits": Limits(max_iterations=10)}
    steps = [("look", {})] * 20
    call = delegate(agent="brief", max_iterations=asked)
    [child] = play({"main": [call, "End."], "child": steps}, **options)[0].children
    main, _ = play({"main": steps}, agent="brief", **options)
    assert (len(results(child)), len(results(main))) == (as_child, as_main)
    assert ("is ignored" in caplog.text) == (as_child == 6)


NAMES = st.lists(st.sampled_from(["look", "wait"]), unique=True)


@settings(max_examples=40)
@given(
    tools=st.none() | NAMES,
    agent=st.sampled_from([False, "reader"]),
    inherits=st.booleans(),
    fixed=NAMES,
    strategy=st.sampled_from(["All", "Keyword", "LLM", "Hybrid", "Manual", "Ability"]),
)
def test_a_confined_child_never_has_more_than_its_parent(tools, agent, inherits, fixed, strategy):
    config = {"selection_strategy": strategy, "fixed_tools": fixed}
    call = delegate("look and wait", inherit_parent_tools=inherits, tool_config=config)
    script = {"main": [call, "End."], "look and wait": ['["look", "wait"]'] * 2}
    groups = {"look": ["look", "wait"]}
    trace, _ = play(script, agent=agent, tools=tools, confine_children=True, abilities=groups)
    assert set(fixed) & set(trace.tools) <= set(trace.children[0].tools) <= set(trace.tools)


@pytest.mark.parametrize(("confines", "tools"), [(False, ("look", "wait")), (True, ("look",))])
def test_confinement_is_an_option_and_the_parent_is_told_its_reach(confines, tools):
    class Reading(ScriptedModel):
        async def respond(self, system, history, offered, on_text):
            told.extend(tool.description for tool in offered if tool.name == "subagent_run")
            return await super().respond(system, history, offered, on_text)

    told, model = [], Reading([delegate(), "Found.", "End.", "Found."])
    trace, _ = play(model, agent="reader", confine_children=confines)
    assert f"can have: {', '.join(tools)}." in told[0]
    runtime = Runtime(KIT, model, [look, wait], confine_children=confines)
    answer(runtime, delegate(), tools=["look"])
    assert trace.children[0].tools == model.requests[-1].tools == tools
