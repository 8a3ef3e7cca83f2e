"""An agent that only a workflow starts is not matched."""

import asyncio

import pytest

from promptkit import Agent, Kit
from promptkit.subagents import Runtime, ScriptedModel

ASK = "merge the duplicate audit findings"


def kit_with(sentence, **fields):
    agent = Agent("merger", f"Merges duplicate audit findings. {sentence}", "Merge.", **fields)
    return Kit.load(agents=[agent], cache=False)


@pytest.mark.parametrize(
    "sentence",
    [
        "Spawned by the review skill only.",
        "Spawned by /review:run.",
        "Use only when dispatched by the lead agent.",
        "It is called exclusively from the release workflow.",
        "Should only be invoked by the orchestrator, never by users.",
        "Not invoked directly by users.",
        "Do not call this agent directly.",
        "Internal; not for direct use.",
    ],
)
def test_a_stage_can_only_be_named(sentence):
    kit = kit_with(sentence)
    assert kit.build(ASK).agent is None
    assert kit.build(ASK, agent="merger").agent.name == "merger"
    assert "only another agent" in kit.agents.why(ASK, "merger")
    assert kit_with(sentence, triggers=["audit findings"]).build(ASK).agent


@pytest.mark.parametrize(
    "sentence",
    [
        "Use only when invoked by the user.",
        "Spawned by the review skill, or directly by a user.",
        "Can be invoked by other agents.",
        "Not only called by the pipeline.",
        "Use only after the pipeline has run.",
        "Finds functions that are never called directly.",
        "Finds code that is only used by the build pipeline.",
        "Does not use the database directly.",
    ],
)
def test_other_agents_are_matched(sentence):
    assert kit_with(sentence).build(ASK).agent


def test_a_model_is_offered_a_stage_and_can_delegate_to_it():
    call = ("subagent_run", {"task": "child", "agent": "merger"})
    model, events = ScriptedModel({"main": [[call], "End."], "child": ["Merged."]}), []
    runtime = Runtime(kit_with("Spawned by the review skill only."), model, on_event=events.append)
    assert "- merger:" in str(runtime.schema("chat"))
    asyncio.run(runtime.run("main"))
    assert "merger" in [getattr(event, "role", None) for event in events]
