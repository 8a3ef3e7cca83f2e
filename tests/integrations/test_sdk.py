import asyncio
import inspect
import threading

import anthropic
import openai
import pydantic
import pytest
from support import DOCKER, SQL, three_skills, times, user, write_skill

from promptkit import ConfigError, Kit, NotFoundError, overrides, pipeline, wrap

CHAT = {"model": "m", "messages": [user(SQL)]}
RESPONSES = {"model": "m", "input": SQL}
MESSAGES = CHAT | {"max_tokens": 9}


class Empty(pydantic.BaseModel):
    pass


OPENAI_CALLS = {
    "create": lambda c: c.chat.completions.create(**CHAT),
    "stream=True": lambda c: c.chat.completions.create(**CHAT, stream=True),
    "stream": lambda c: c.chat.completions.stream(**CHAT),
    "parse": lambda c: c.chat.completions.parse(**CHAT, response_format=Empty),
    "raw": lambda c: c.chat.completions.with_raw_response.create(**CHAT),
    "copy": lambda c: c.with_options(timeout=9).copy().chat.completions.create(**CHAT),
    "extra": lambda c: c.chat.completions.create(model="m", messages=[], extra_body=CHAT),
    "responses": lambda c: c.responses.create(**RESPONSES),
    "responses.parse": lambda c: c.responses.parse(**RESPONSES, text_format=Empty),
    "responses.stream": lambda c: c.responses.stream(**RESPONSES),
    "responses.raw": lambda c: c.responses.with_raw_response.create(**RESPONSES),
    "responses.streaming": lambda c: c.responses.with_streaming_response.create(**RESPONSES),
    "responses.count": lambda c: c.responses.input_tokens.count(**RESPONSES),
    "responses.beta": lambda c: c.beta.responses.create(**RESPONSES),
}
ANTHROPIC_CALLS = {
    "create": lambda c: c.messages.create(**MESSAGES),
    "stream=True": lambda c: c.messages.create(**MESSAGES, stream=True),
    "stream": lambda c: c.messages.stream(**MESSAGES),
    "parse": lambda c: c.messages.parse(**MESSAGES, output_format=Empty),
    "count": lambda c: c.messages.count_tokens(**CHAT),
    "beta": lambda c: c.beta.messages.create(**MESSAGES),
    "with_options": lambda c: c.with_options(timeout=9).messages.create(**MESSAGES),
    "copy": lambda c: c.with_options(middleware=[]).messages.create(**MESSAGES),
}
# `make test-oldest` runs this file with the oldest SDKs that the extras allow.
newer_sdk = pytest.mark.newer_sdk
IN_EVERY_VERSION = [
    *(OPENAI_CALLS[name] for name in ("create", "stream=True", "raw", "copy", "extra")),
    *(ANTHROPIC_CALLS[name] for name in ("create", "stream=True", "stream", "with_options")),
]
CASES = [
    pytest.param(
        client,
        call,
        id=f"{client.__name__}-{name}",
        marks=() if call in IN_EVERY_VERSION else newer_sdk,
    )
    for clients, calls in (
        ((openai.OpenAI, openai.AsyncOpenAI), OPENAI_CALLS),
        ((anthropic.Anthropic, anthropic.AsyncAnthropic), ANTHROPIC_CALLS),
    )
    for client in clients
    for name, call in calls.items()
]


async def finish(result):
    """Await, enter and drain whatever a call returns."""
    result = await result if inspect.isawaitable(result) else result
    if hasattr(result, "__aenter__"):
        async with result as stream:
            return [event async for event in stream] if hasattr(stream, "__aiter__") else stream
    if hasattr(result, "__enter__"):
        with result as stream:
            return list(stream) if hasattr(stream, "__iter__") else stream
    return result


@pytest.mark.parametrize(("client_type", "call"), CASES)
def test_every_call_is_injected_once_through_retries_and_double_wrapping(
    provider, client_type, call
):
    seen = []
    kit = Kit.load(three_skills(), observers=[seen.append])
    original = client_type()
    client = wrap(wrap(original, kit), kit)
    provider.script += [500, "{}", "{}"]

    async def both():
        return await finish(call(client)), await finish(call(original))

    ours, theirs = asyncio.run(both())
    assert [times("SQL-BODY", request) for request in provider.requests] == [1, 1, 0]
    assert (isinstance(client, client_type), type(ours)) == (True, type(theirs))
    assert len(seen) == (0 if "_tokens" in provider.paths[0] else 1)
    is_unread = call is OPENAI_CALLS["responses.streaming"]
    assert all(is_unread or each.response_id in ("chat_1", "resp_1", "msg_1") for each in seen)
    assert provider.headers[0]["user-agent"] == provider.headers[2]["user-agent"]


def test_cloud_clients_are_injected_before_their_urls_are_rewritten(provider, kit):
    azure = openai.AzureOpenAI(azure_endpoint=provider.url, api_version="1", api_key="k")
    wrap(azure, kit).chat.completions.create(**CHAT)
    vertex = anthropic.AnthropicVertex(
        base_url=provider.url, region="r", project_id="p", access_token="t"
    )
    wrap(vertex, kit).messages.create(**MESSAGES)
    assert "/deployments/m/" in provider.paths[0]
    assert [times("SQL-BODY", request) for request in provider.requests] == [1, 1]


@newer_sdk
@pytest.mark.parametrize("client_type", [openai.OpenAI, openai.AsyncOpenAI])
@pytest.mark.parametrize("stream", [False, True])
def test_a_chain_of_responses_resends_instructions_and_never_items(
    provider, kit, client_type, stream
):
    async def chain():
        client = wrap(client_type(), kit)
        for number, text in enumerate([SQL, "yes, do that", DOCKER, DOCKER, SQL]):
            previous = {"previous_response_id": f"resp_{number}"} if number else {}
            await finish(client.responses.create(model="m", input=text, stream=stream, **previous))

    asyncio.run(chain())
    assert {request["instructions"] for request in provider.requests} == {kit.inject(SQL)}
    assert [times("-BODY", request["input"]) for request in provider.requests] == [0, 0, 1, 0, 0]


@newer_sdk
def test_a_thread_gets_each_skill_once(provider, kit):
    create = wrap(anthropic.Anthropic(), kit).beta.messages.create
    thread = {"type": "create"}
    for text in (SQL, SQL, DOCKER):
        reply = create(model="m", max_tokens=9, messages=[user(text)], thread=thread)
        thread = {"type": "continue", "previous_message_id": reply.id}
    assert [times("-BODY", request) for request in provider.requests] == [1, 0, 1]
    assert ["system" in request for request in provider.requests] == [True, False, False]


def test_other_routes_and_switched_off_calls_pass_untouched(provider, kit):
    client = wrap(openai.OpenAI(), kit)
    client.post("/embeddings", body=CHAT, cast_to=object)
    with overrides(enabled=False):
        client.chat.completions.create(**CHAT)
    assert provider.requests == [CHAT, CHAT]


def test_a_failure_lets_the_call_through_unless_strict(provider, caplog):
    kit = Kit.load(three_skills(), count_tokens=lambda text: 1 // 0)
    wrap(openai.OpenAI(), kit).chat.completions.create(**CHAT)
    assert (provider.requests, "goes out unchanged" in caplog.text) == ([CHAT], True)
    with pytest.raises(ZeroDivisionError):
        wrap(openai.OpenAI(), kit, strict=True).chat.completions.create(**CHAT)


def test_mistakes_surface_when_wrapping(provider, kit):
    with pytest.raises(ConfigError, match=r"kit\.prepare"):
        wrap(object(), kit)
    with pytest.raises(NotFoundError, match="docker"):
        wrap(openai.OpenAI(), kit, only="dokcer")


def test_embedding_runs_off_the_event_loop_with_the_callers_overrides(provider):
    threads = []

    def embed(texts):
        threads.append(threading.current_thread())
        return [[1.0, len(text)] for text in texts]

    client = wrap(openai.AsyncOpenAI(), Kit.load(three_skills(), semantic=embed))
    threads.clear()
    with overrides(exclude="sql"):
        asyncio.run(client.chat.completions.create(**CHAT))
    assert threads and threading.current_thread() not in threads
    assert times("SQL-BODY", provider.requests) == 0


@newer_sdk
@pytest.mark.parametrize("client_type", [openai.OpenAI, openai.AsyncOpenAI])
@pytest.mark.parametrize("raw", ["with_raw_response", "with_streaming_response"])
def test_a_raw_stream_can_be_continued(provider, kit, client_type, raw):
    async def chain():
        responses = wrap(client_type(), kit).responses
        made = getattr(responses, raw).create(**RESPONSES, stream=True)
        if hasattr(made, "__aenter__"):
            async with made as response:
                await finish(response.parse())
        elif hasattr(made, "__enter__"):
            with made as response:
                await finish(response.parse())
        else:
            await finish((await finish(made)).parse())
        await finish(responses.create(model="m", input="yes", previous_response_id="resp_1"))

    asyncio.run(chain())
    assert provider.requests[1]["instructions"] == kit.inject(SQL)


def test_only_work_beside_a_loop_pauses_for_it(kit, monkeypatch):
    pauses, request = [], {"messages": [user(f"{SQL} {n}") for n in range(300)]}
    monkeypatch.setattr("promptkit._base.threads.time.sleep", pauses.append)
    monkeypatch.setattr("promptkit._base.threads._BETWEEN_PAUSES", -1)
    Kit.load(three_skills()).prepare(request)
    assert pauses == []
    asyncio.run(kit.prepare_async(request))
    assert len(pauses) >= 300


def test_a_filter_outlives_the_skill_that_it_names(provider, tmp_path, caplog):
    old = write_skill(tmp_path, "old")
    kit = Kit.load([tmp_path, *three_skills()])
    client = wrap(openai.OpenAI(), kit, exclude="old", strict=True)
    old.unlink()
    kit.reload()
    client.chat.completions.create(**CHAT)
    assert (times("SQL-BODY", provider.requests), "names nothing" in caplog.text) == (1, True)


@pytest.mark.parametrize(
    ("history", "is_beside"),
    [
        ([user(SQL), {"role": "assistant", "content": "Done."}] * 5, False),
        ([user("word " * 5000)], True),
        ([user([{"type": "text", "text": "word " * 1000}])] * 5, True),
        ([user("hi")] * 200, True),
    ],
)
def test_much_text_is_matched_beside_the_event_loop(provider, kit, history, is_beside, monkeypatch):
    threads, prepare = [], pipeline.prepare

    def noting(*arguments, **keywords):
        threads.append(threading.current_thread())
        return prepare(*arguments, **keywords)

    monkeypatch.setattr(pipeline, "prepare", noting)
    asyncio.run(
        wrap(openai.AsyncOpenAI(), kit).chat.completions.create(model="m", messages=history)
    )
    asyncio.run(kit.prepare_async({"messages": history}))
    assert [thread is not threading.current_thread() for thread in threads] == [is_beside] * 2
