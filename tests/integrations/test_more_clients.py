"""`wrap` with google-genai, boto3, ollama and LiteLLM, each over loopback."""

import asyncio
import copy
import gc
import inspect
from operator import attrgetter

import httpx2
import pytest
from support import (
    DOCKER,
    GIT,
    SQL,
    assistant,
    in_order,
    request_of,
    three_skills,
    times,
    user,
    write_skill,
)

from promptkit import Agent, ConfigError, Kit, Skill, SkillTools, overrides, wrap
from promptkit.subagents import Runtime, ScriptedModel


def gemini(url, **more):
    from google import genai

    options = {"base_url": url, **more.pop("http_options", {})}
    return genai.Client(api_key="test-key", http_options=options, **more)


def bedrock(url, service="bedrock-runtime"):
    import boto3

    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    return boto3.client(service, "us-east-1", endpoint_url=url, **keys)


def ollama(url, kind="Client"):
    import ollama

    return getattr(ollama, kind)(url)


def litellm(url):
    import litellm

    return litellm


def router(url):
    model = {"model": "openai/m", "api_base": f"{url}/v1", "api_key": "test-key"}
    return litellm(url).Router([{"model_name": "openai/m", "litellm_params": model}])


def as_gemini(history):
    return {"model": "m", **request_of("gemini", history)}


def as_converse(history):
    return {"modelId": "m", **request_of("converse", history)}


def as_chat(history):
    return {"model": "openai/m", "messages": history}


def async_ollama(url):
    return ollama(url, "AsyncClient")


CALLS = [
    (gemini, "models.generate_content", as_gemini, {}),
    (gemini, "models.generate_content_stream", as_gemini, {}),
    (gemini, "aio.models.generate_content", as_gemini, {}),
    (gemini, "aio.models.generate_content_stream", as_gemini, {}),
    (bedrock, "converse", as_converse, {}),
    (bedrock, "converse_stream", as_converse, {}),
    *(
        (make, method, as_chat, {"stream": stream})
        for stream in (False, True)
        for make, method in [
            (ollama, "chat"),
            (async_ollama, "chat"),
            (litellm, "completion"),
            (litellm, "acompletion"),
            (router, "completion"),
            (router, "acompletion"),
        ]
    ),
]


async def finish(result):
    result = await result if inspect.isawaitable(result) else result
    if isinstance(result, dict):
        return list(result.get("stream", [result]))
    if hasattr(result, "__next__") and not hasattr(result, "__anext__"):
        return list(result)
    return [event async for event in result] if hasattr(result, "__anext__") else [result]


@pytest.mark.parametrize(
    ("make", "method", "shape", "more"),
    CALLS,
    ids=[f"{make.__name__}.{method}{more or ''}" for make, method, _, more in CALLS],
)
def test_each_call_is_injected_once_keeps_the_prefix_and_changes_nothing_of_the_callers(
    provider, make, method, shape, more
):
    seen, history = [], [user(SQL), assistant(), user(DOCKER)]
    original, other = make(provider.url), Kit.load(Skill("sql", SQL, "OTHER-BODY"))
    client = wrap(wrap(original, other), Kit.load(three_skills(), observers=[seen.append]))
    wrap(original, other)
    gc.collect()

    async def talk():
        for target, count in ((client, 1), (client, 3), (original, 3)):
            arguments = shape(history[:count])
            untouched = copy.deepcopy(arguments)
            result = attrgetter(method)(target)(**arguments, **more)
            is_sync = method == "completion" and more["stream"]
            assert await finish(iter([*result]) if is_sync else result)
            assert arguments == untouched

    asyncio.run(talk())
    first, second, plain = map(in_order, provider.requests)
    assert (second[: len(first)], len(seen)) == (first, 2)
    assert [times("-BODY", each) for each in (second[0], second[-1], second, plain)] == [1, 1, 2, 0]
    assert times("OTHER-BODY", second) == 0
    ids = {gemini: "gemini_1", bedrock: "aws_1", litellm: "chat_1", router: "chat_1"}
    assert seen[0].response_id == ids.get(make)


def test_a_gemini_chat_calls_functions_and_saves_no_skills(provider, kit):
    provider.script.append([("load_skill", {"name": "git"})])
    config = {"system_instruction": "Be kind.", "tools": SkillTools(kit).functions}
    client = wrap(gemini(provider.url), kit)
    gc.collect()
    chat = client.chats.create(model="m", config=config)
    for text in (SQL, GIT, DOCKER):
        chat.send_message(text)
    *earlier, last = map(in_order, provider.requests)
    assert all(last[: len(each)] == each for each in earlier)
    assert [times(mark, last) for mark in ("SQL-BODY", "GIT-BODY", "DOCKER-BODY", "c2ln")] == [
        1
    ] * 4
    assert "RELEVANT SKILLS" not in str(chat.get_history())


def test_geminis_count_has_the_skills_but_no_system_instruction(provider, kit):
    wrap(gemini(provider.url), kit).models.count_tokens(model="m", contents=SQL)
    [request] = provider.requests
    assert (times("SQL-BODY", request["contents"]), "systemInstruction" in request) == (1, False)


@pytest.mark.parametrize("is_on_the_client", [False, True])
def test_geminis_extra_body_does_not_undo_the_skills(provider, kit, is_on_the_client):
    options = {"extra_body": {"systemInstruction": {"parts": [{"text": "Be kind."}]}, "x": 1}}
    client = gemini(provider.url, http_options=options if is_on_the_client else {})
    config = {} if is_on_the_client else {"http_options": options}
    wrap(client, kit).models.generate_content(model="m", contents=SQL, config=config)
    [request] = provider.requests
    assert (times("Be kind.", request), times("SQL-BODY", request), request["x"]) == (1, 1, 1)


@pytest.mark.parametrize("is_vertex", [False, True])
def test_an_agents_model_goes_into_geminis_path(provider, kit, is_vertex):
    options = {"agent": Agent("a", "A.", "P", model="small"), "models": {"small": "lite"}}
    client = wrap(gemini(provider.url, vertexai=is_vertex), kit, **options)
    list(client.models.generate_content_stream(model="m", contents=SQL))
    assert provider.paths[0].endswith("models/lite:streamGenerateContent?alt=sse")
    assert ("model" in provider.requests[0], times("SQL-BODY", provider.requests)) == (False, 1)


def tools_of(kit, api):
    runtime = Runtime(kit, ScriptedModel(["CHILD-ANSWER"]))
    delegation = {"task": "Look around.", "system_prompt": "You look."}
    calls = [("load_skill", {"name": "git"}), ("subagent_run", delegation)]

    def answer(first, second):
        child = asyncio.run(runtime.answer(second, api, parent_execution_id="p"))
        return [SkillTools(kit).answer(first, api), child]

    return [*SkillTools(kit).schemas(api), runtime.schema(api)], calls, answer


def test_geminis_own_types_accept_our_tools_and_results(provider, kit):
    tools, calls, answer = tools_of(kit, "gemini")
    provider.script.append(calls)
    client = wrap(gemini(provider.url), kit)
    reply = client.models.generate_content(model="m", contents="hi", config={"tools": tools})
    results = answer(reply.function_calls[0], reply.candidates[0].content.parts[1])
    contents = ["hi", reply.candidates[0].content, {"role": "user", "parts": results}]
    client.models.generate_content(model="m", contents=contents, config={"tools": tools})
    sent = [part["functionResponse"] for part in provider.requests[1]["contents"][-1]["parts"]]
    assert [each["name"] for each in sent] == ["load_skill", "subagent_run"]
    assert (times("GIT-BODY", sent[0]), times("CHILD-ANSWER", sent[1])) == (1, 1)


def test_bedrocks_validation_accepts_our_tools_and_results(provider, kit):
    tools, calls, answer = tools_of(kit, "converse")
    provider.script.append(calls)
    client = wrap(bedrock(provider.url), kit)
    request = as_converse([user(SQL)]) | {"toolConfig": {"tools": tools}}
    reply = client.converse(**request)["output"]["message"]
    request["messages"] += [reply, user(answer(*reply["content"]))]
    client.converse(**request)
    marks = "SQL-BODY", "GIT-BODY", "CHILD-ANSWER"
    assert [times(mark, provider.requests[1]) for mark in marks] == [1, 1, 1]


def test_bedrock_counts_the_skills_retries_with_one_block_and_keeps_the_apps_handlers(
    provider, kit
):
    original = bedrock(provider.url)
    original.meta.events.register(
        "provide-client-params.bedrock-runtime.Converse",
        lambda params, **_: params | {"requestMetadata": {"app": "mine"}},
    )
    client = wrap(original, kit)
    client.count_tokens(modelId="m", input={"converse": request_of("converse", [user(SQL)])})
    provider.script.append(500)
    client.converse(**as_converse([user(SQL)]))
    assert [times("SQL-BODY", request) for request in provider.requests] == [1, 1, 1]
    assert (times("mine", provider.requests[2]), isinstance(client, type(original))) == (1, True)
    with pytest.raises(ConfigError, match="bedrock-runtime"):
        wrap(bedrock(provider.url, "s3"), kit)


def test_ollama_generates_with_skills_but_loads_completes_and_embeds_without(provider):
    client = wrap(ollama(provider.url), Kit.load(three_skills(), always="sql"))
    client.generate("m", "hi", system="Be kind.")
    client.generate("m")
    client.chat("m")
    client.generate("m", "hi", raw=True)
    client.generate("m", "def f(", suffix=")")
    client.embed("m", SQL)
    assert [times("SQL-BODY", request) for request in provider.requests] == [1, 0, 0, 0, 0, 0]
    assert provider.requests[0]["system"].startswith("Be kind.\n\n")
    assert provider.requests[0]["prompt"] == "hi"


def test_an_ollama_tool_loop_has_no_ids(provider, kit):
    tools, client = SkillTools(kit), wrap(ollama(provider.url), kit)
    provider.script.append([("load_skill", {"name": "git"})])
    reply = client.chat("m", [user("hi")], tools=tools.schemas()).message
    client.chat("m", [user("hi"), reply, tools.answer(reply.tool_calls[0]), assistant(), user(GIT)])
    sent = provider.requests[1]["messages"]
    assert (sent[2]["tool_name"], times("GIT-BODY", sent)) == ("load_skill", 1)


def test_the_ollama_module_is_wrapped_too(provider, kit, monkeypatch):
    import ollama

    monkeypatch.setattr(ollama, "chat", ollama.Client(provider.url).chat)
    wrapped = wrap(ollama, kit)
    wrapped.chat("m", [wrapped.Message(role="user", content=SQL)])
    assert times("SQL-BODY", provider.requests) == 1


def test_a_litellm_function_takes_positions_and_translates_to_anthropic(provider, kit):
    completion = wrap(wrap(litellm(provider.url).completion, kit), kit)
    for options in ({}, {"exclude": "sql"}):
        with overrides(**options):
            completion("anthropic/m", [user(SQL)], api_base=provider.url, max_tokens=9)
    assert [times("SQL-BODY", each.get("system")) for each in provider.requests] == [1, 0]
    with pytest.raises(ConfigError, match="not embedding"):
        wrap(litellm(provider.url).embedding, kit)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", ["responses", "aresponses"])
def test_litellm_follows_a_chain_of_responses(provider, kit, name, stream):
    respond = getattr(wrap(litellm(provider.url), kit), name)

    async def chain():
        first, *_ = await finish(respond(SQL, "openai/gpt-4.1", stream=stream))
        identifier = (first.response if stream else first).id
        await finish(respond("go on", "openai/gpt-4.1", previous_response_id=identifier))

    asyncio.run(chain())
    assert [request["instructions"] for request in provider.requests] == [kit.inject(SQL)] * 2


def test_the_proxy_serves_geminis_and_ollamas_routes(provider, serve, tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL, "SQL-BODY")
    url = serve("proxy", "--upstream", provider.url)
    client = gemini(url)
    assert client.models.generate_content(model="m", contents=SQL).text == "Done."
    assert next(client.models.generate_content_stream(model="m", contents=SQL)).text == "Done."
    whole = {"generateContentRequest": request_of("gemini", [user(SQL)])}
    httpx2.post(f"{url}/v1beta/models/m:countTokens", json=whole).raise_for_status()
    assert next(ollama(url).chat("m", [user(SQL)], stream=True)).message.content == "Done."
    assert ollama(url).generate("m", SQL).response == "Done."
    assert [times("SQL-BODY", request) for request in provider.requests] == [1] * 5


LONG = "".join(f"## Step {n}\n\n{'Check it and note the reason. ' * 30}\n\n" for n in range(30))


@pytest.mark.parametrize(
    ("model", "context", "least", "most"),
    [
        ("m", None, 800, 1366),
        ("m", 2048, 300, 683),
        ("m", 32768, 6000, 8000),
        ("m:cloud", None, 6000, 8000),
    ],
)
def test_skills_fit_ollamas_context(provider, model, context, least, most):
    seen, skills = [], [Skill(name, "Covers it.", f"{name}-BODY\n\n{LONG}") for name in "ab"]
    client = wrap(ollama(provider.url), Kit.load(skills, observers=[seen.append]))
    options = {"num_ctx": context}
    client.generate(model, "/a", options=options)
    client.chat(model, [user("/a")], options=options)
    client.chat(model, [user("/a"), assistant(), user("/b")], options=options)
    assert least < seen[0].tokens == seen[1].tokens <= most
    assert (seen[2].skills, seen[2].tokens <= 2 * most) == (("a", "b"), True)
    assert provider.requests[2]["messages"][0] == provider.requests[1]["messages"][0]


def test_a_policy_that_overflows_ollamas_context_is_whole_and_warned_of(provider, caplog):
    kit = Kit.load(Skill("rules", "Rules.", LONG, always=True))
    wrap(ollama(provider.url), kit).chat("m", [user("hello")])
    assert (times("## Step", provider.requests), "Raise num_ctx" in caplog.text) == (30, True)
