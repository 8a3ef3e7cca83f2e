"""Gemini's Interactions API, through its own SDK."""

import asyncio
import gc

import pytest
from google import genai
from support import DOCKER, GIT, SQL, three_skills, times

from promptkit import Agent, Kit, SkillTools, wrap

TEXT = {"type": "text", "text": SQL}
IMAGE = {"type": "image", "data": "aGk=", "mime_type": "image/png"}


def said(text, kind="user_input"):
    return {"type": kind, "content": [{"type": "text", "text": text}]}


@pytest.fixture
def original(provider):
    return genai.Client(api_key="k", vertexai=False, http_options={"base_url": provider.url})


@pytest.mark.parametrize("given", [SQL, TEXT, [IMAGE, TEXT], [said(SQL)]], ids=str)
def test_each_shape_of_input_gets_its_skill_once_through_a_retry(provider, kit, original, given):
    original.interactions.create(model="m", input=given)
    interactions = wrap(wrap(original, kit), kit).interactions
    gc.collect()
    provider.script.append(503)
    interactions.create(model="m", input=given, system_instruction="Be kind.")
    original.interactions.create(model="m", input=given)
    assert [times("SQL-BODY", each) for each in provider.requests] == [0, 1, 1, 0]
    assert provider.requests[2]["system_instruction"] == kit.inject(SQL, "Be kind.")


@pytest.mark.parametrize("stream", [False, True])
def test_a_chain_resends_the_system_prompt_and_never_a_step(provider, original, stream):
    seen = []
    kit = Kit.load(three_skills(), observers=[seen.append])

    async def chain():
        create = wrap(original, kit).aio.interactions.create
        for number, text in enumerate([SQL, "yes, do that", DOCKER, DOCKER]):
            held = {"previous_interaction_id": f"int_{number}"} if number else {}
            result = await create(model="m", input=text, stream=stream, **held)
            assert [event async for event in result] if stream else result.output_text

    asyncio.run(chain())
    assert [each.response_id for each in seen] == ["int_1", "int_2", "int_3", "int_4"]
    assert {each["system_instruction"] for each in provider.requests} == {kit.inject(SQL)}
    assert [times("-BODY", each["input"]) for each in provider.requests] == [0, 0, 1, 0]


def test_a_history_that_the_app_holds_works_with_the_skill_tools(provider, kit, original):
    tools, history = SkillTools(kit), [said(SQL)]
    common = {"model": "m", "store": False, "tools": tools.schemas("interactions")}
    create = wrap(original, kit).interactions.create
    provider.script.append([("load_skill", {"name": "git"})])
    [call] = create(input=history, **common).steps
    history += [call, tools.answer(call, "interactions")]
    for text in (GIT, DOCKER):
        history += [said("Done.", "model_output"), said(text)]
        create(input=history, **common)
    _, second, third = (each["input"] for each in provider.requests)
    assert third[: len(second)] == second
    assert [times(f"{name}-BODY", provider.requests[2]) for name in ("SQL", "GIT", "DOCKER")] == [
        1
    ] * 3


def test_an_agent_of_googles_keeps_its_own_system_prompt(provider, kit, original):
    wrap(original, kit).interactions.with_raw_response.create(agent="researcher", input=SQL)
    [request] = provider.requests
    assert ("system_instruction" in request, times("SQL-BODY", request["input"])) == (False, 1)


@pytest.mark.parametrize(
    ("allowed", "choice"),
    [(["Read", "Write"], {"allowed_tools": {"tools": ["Read"]}}), (["Write"], "none")],
)
def test_an_agents_limit_holds_wherever_tools_are_declared(kit, allowed, choice):
    read, write = ({"type": "function", "name": name} for name in ("Read", "Write"))
    request = {
        "input": [{"type": "system_input", "added_tools": [write]}, said("hello")],
        "tools": [read, write, {"type": "google_search"}],
        "generation_config": {"tool_choice": {"allowed_tools": {"tools": allowed}}},
    }
    sent = kit.prepare(request, "interactions", agent=Agent("a", "A.", "P", tools=["Read"]))
    assert (sent["tools"], sent["generation_config"]["tool_choice"]) == ([read], choice)
    assert (times("Write", sent), request["input"][0]["added_tools"]) == (0, [write])
