"""What is particular to Gemini and Converse, to a model with no system message, and to misfits."""

import pytest
from support import (
    APIS,
    DOCKER,
    SQL,
    assistant,
    every_api,
    in_order,
    request_of,
    times,
    tool_round,
    user,
)

from promptkit import Agent, ConfigError, Kit, SkillTools

READER = Agent("reader", "Reads.", "READER-PROMPT", model="small", tools=["read"])
CACHE_POINT = {"cachePoint": {"type": "default"}}


@pytest.mark.parametrize(
    ("shape", "api"), [(shape, api) for shape in APIS for api in APIS if shape != api]
)
def test_a_request_of_another_shape_is_refused_with_the_api_that_fits(kit, shape, api):
    for history in ([user(SQL)], [user(SQL), *tool_round(shape, "ok")]):
        with pytest.raises(ConfigError, match=f'shape of api="{shape}"'):
            kit.prepare(request_of(shape, history, "Be kind."), api)


@pytest.mark.parametrize(
    ("request_", "api", "cause"),
    [
        ({"messages": [user([{"text": SQL}])]}, "chat", "converse"),
        ({"messages": [user(SQL)]}, "converse", "list of blocks"),
        ({"messages": [user([{"type": "text", "text": SQL}])]}, "converse", "list of blocks"),
        ({"messages": [user(SQL)]}, "gemini", "contents"),
        ({"contents": SQL}, "gemini", "use wrap"),
        ({"contents": [], "config": {}}, "gemini", "use wrap"),
        ({"contents": [user(SQL)]}, "gemini", "parts"),
    ],
)
def test_a_request_that_would_get_no_skills_says_why(kit, request_, api, cause):
    with pytest.raises(ConfigError, match=cause):
        kit.prepare(request_, api)


@every_api
def test_a_model_with_no_system_message_gets_it_all_on_the_first_turn(kit, api):
    request = request_of(api, [user(SQL), assistant(), user(DOCKER)])
    prepared = kit.prepare(request, api, placement="user", agent=READER)
    first, _, last = in_order(prepared)
    assert prepared.keys() == request.keys()
    assert [times(mark, first) for mark in (SQL, "READER-PROMPT", "SQL-BODY")] == [1, 1, 1]
    assert (times("DOCKER-BODY", last), times("READER-PROMPT", last)) == (1, 0)


def test_a_server_that_holds_the_first_turn_is_not_sent_its_block_again(kit):
    options = {"placement": "user", "agent": READER, "conversation": "c"}
    assert times("READER-PROMPT", kit.prepare({"input": SQL}, "responses", **options)["input"]) == 1
    follow = {"input": SQL, "previous_response_id": "r1"}
    assert kit.prepare(follow, "responses", **options) == follow


@pytest.mark.parametrize("placement", ["append", "rewrite"])
@pytest.mark.parametrize(
    ("api", "more"),
    [
        ("gemini", {"cachedContent": "cachedContents/1"}),
        ("gemini", {"cached_content": "cachedContents/1"}),
        ("converse", {"modelId": "arn:aws:bedrock:us-east-1:1:prompt/P:1"}),
    ],
)
def test_a_request_that_may_have_no_system_prompt_gets_none(kit, api, more, placement):
    request = request_of(api, [user(SQL)], **more)
    prepared = kit.prepare(request, api, placement=placement)
    assert (prepared.keys(), times("SQL-BODY", prepared)) == (request.keys(), 1)


@pytest.mark.parametrize("has_system", [False, True])
def test_the_block_never_goes_on_a_responses_item_that_is_no_message(kit, has_system):
    tools = {"type": "additional_tools", "role": "developer", "tools": []}
    system = [{"role": "developer", "content": "Be kind."}] if has_system else []
    prepared = kit.prepare({"input": [*system, tools, user(SQL)]}, "responses")
    assert (prepared["input"][-2], times("SQL-BODY", in_order(prepared)[0])) == (tools, 1)


def test_gemini_takes_the_short_forms_of_its_own_manual(kit):
    request = {"system_instruction": {"parts": {"text": "S"}}, "contents": {"parts": {"text": SQL}}}
    assert kit.prepare(request, "gemini") == {
        "system_instruction": {"parts": [{"text": "S"}, {"text": kit.inject(SQL)}]},
        "contents": [{"parts": [{"text": SQL}]}],
    }


def test_a_models_thought_is_no_offer(kit):
    thought = {"role": "model", "parts": [{"text": f"Shall I {SQL}?", "thought": True}]}
    request = request_of("gemini", [user("hi"), thought, user("yes")])
    assert kit.prepare(request, "gemini") == request


@pytest.mark.parametrize(("api", "key"), [("gemini", "parts"), ("converse", "content")])
def test_a_block_for_tool_output_goes_inside_the_result(kit, api, key):
    request = request_of(api, [user("hi"), *tool_round(api, DOCKER)])
    [result] = in_order(kit.prepare(request, api, match_tool_results=True))[-1][key]
    assert (times(DOCKER, result), times("DOCKER-BODY", result)) == (1, 1)
    assert kit.prepare(request, api) == request


def test_converse_keeps_cache_points_and_reads_guarded_words(kit):
    guarded = user([{"guardContent": {"text": {"text": SQL}}}, CACHE_POINT])
    prepared = kit.prepare(
        {"system": [{"text": "S"}, CACHE_POINT], "messages": [guarded]}, "converse"
    )
    assert prepared["system"] == [{"text": "S"}, CACHE_POINT, {"text": kit.inject(SQL)}]
    assert prepared["messages"] == [guarded]


def narrowed(api, **more):
    options = {"agent": READER, "tools": {}, "models": {"small": "tiny"}}
    return Kit.load().prepare(request_of(api, [user("hi")]) | more, api, **options)


@pytest.mark.parametrize(
    ("allowed", "left"),
    [
        (["read", "write"], {"mode": "ANY", "allowedFunctionNames": ["read"]}),
        (["write"], {"mode": "NONE"}),
    ],
)
def test_an_agent_narrows_geminis_tools(allowed, left):
    tools = [{"functionDeclarations": [{"name": "read"}, {"name": "write"}]}, {"googleSearch": {}}]
    config = {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": allowed}}
    prepared = narrowed("gemini", tools=tools, toolConfig=config)
    assert prepared["tools"] == [{"functionDeclarations": [{"name": "read"}]}]
    assert prepared["toolConfig"] == {"functionCallingConfig": left}
    assert (
        not {"tools", "toolConfig"} & narrowed("gemini", tools=tools[1:], toolConfig=config).keys()
    )


def test_an_agent_narrows_converses_tools_and_names_its_model():
    read, write = ({"toolSpec": {"name": name}} for name in ("read", "write"))
    config = {"tools": [read, write, CACHE_POINT], "toolChoice": {"tool": {"name": "write"}}}
    prepared = narrowed("converse", toolConfig=config)
    assert (prepared["toolConfig"], prepared["modelId"]) == ({"tools": [read, CACHE_POINT]}, "tiny")
    assert "toolConfig" not in narrowed("converse", toolConfig={"tools": [write, CACHE_POINT]})


@pytest.mark.parametrize(("api", "key"), [("gemini", "parts"), ("converse", "content")])
@pytest.mark.parametrize(("name", "count"), [("sql", 1), ("sqll", 0)])
def test_a_skill_that_the_model_loaded_is_not_injected_again(kit, api, key, name, count):
    called, _ = tool_round(api, "", "load_skill", {"name": name})
    result = {"role": "user", key: [SkillTools(kit).answer(called[key][0], api)]}
    history = [user("hi"), called, result, assistant(), user(SQL)]
    prepared = kit.prepare(request_of(api, history), api)
    assert (times("SQL-BODY", result), times("SQL-BODY", prepared)) == (count, 1)
    assert times('"error"', result) == 1 - count
