"""An observer gets one record for each request, however its response ends."""

import asyncio
import gc
import json
import threading
from contextvars import ContextVar

import httpx2
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SQL, three_skills, user, wait_for, write_skill

from promptkit import Kit, wrap
from promptkit.formats import FORMATS
from promptkit.integrations.follow import IdReader

CHAT = {"model": "m", "messages": [user(SQL)]}


@pytest.fixture
def seen():
    return []


@pytest.fixture
def kit(seen):
    return Kit.load(three_skills(), observers=[lambda usage: seen.append(usage.response_id)])


def test_a_failed_call_and_streams_that_are_left_early(provider, kit, seen):
    create = wrap(openai.OpenAI(), kit).chat.completions.create
    provider.script.append(400)
    with pytest.raises(openai.BadRequestError):
        create(**CHAT)
    assert seen == [None]
    with create(**CHAT, stream=True) as stream:
        next(stream)
        assert seen == [None, "chat_1"]
    create(**CHAT, stream=True).close()
    assert seen == [None, "chat_1", None]
    create(**CHAT, stream=True)
    del stream
    gc.collect()
    assert seen == [None, "chat_1", None, None]


def test_a_cancelled_call(provider, kit, seen):
    arrived, may_answer = threading.Event(), threading.Event()
    provider.answer = lambda request: arrived.set() or (may_answer.wait(20) and "Done.")

    async def cancel():
        call = asyncio.create_task(wrap(openai.AsyncOpenAI(), kit).chat.completions.create(**CHAT))
        await asyncio.to_thread(arrived.wait, 20)
        call.cancel()
        await asyncio.wait([call])
        assert seen == [None]

    asyncio.run(cancel())
    may_answer.set()
    gc.collect()
    assert seen == [None]


def test_an_observer_sees_the_context_variables_of_the_request(provider, seen):
    tenant = ContextVar("tenant")
    kit = Kit.load(three_skills(), observers=[lambda usage: seen.append(tenant.get())])
    tenant.set("asked")
    stream = wrap(openai.OpenAI(), kit).chat.completions.create(**CHAT, stream=True)
    tenant.set("read")
    list(stream)
    assert seen == ["asked"]


def test_a_response_that_is_read_as_bytes_can_be_continued(provider, kit, seen):
    responses = wrap(openai.OpenAI(), kit).responses
    with responses.with_streaming_response.create(model="m", input=SQL) as raw:
        list(raw.iter_lines())
    responses.create(model="m", input="yes", previous_response_id="resp_1")
    assert ("SQL-BODY" in provider.requests[1]["instructions"], seen) == (
        True,
        ["resp_1", "resp_2"],
    )


def test_the_proxy_logs_a_refused_call_and_one_whose_client_left(provider, serve, tmp_path):
    write_skill(tmp_path / "skills", "sql", SQL)
    url = serve("proxy", "--upstream", provider.url, "--usage-log", "log") + "/v1/chat/completions"
    provider.script.append(400)
    assert httpx2.post(url, json=CHAT).status_code == 400
    may_answer = threading.Event()
    provider.answer = lambda request: may_answer.wait(20) and "Done."
    with pytest.raises(httpx2.ReadTimeout):
        httpx2.post(url, json=CHAT, timeout=httpx2.Timeout(20, read=1))
    wait_for(lambda: (tmp_path / "log").read_text().count('"response_id": null') == 2)
    may_answer.set()


CALL = {"choices": [{"message": {"tool_calls": [{"id": "call_1"}]}}], "usage": {"id": "other"}}
EVENT = {"type": "response.created", "response": {"tools": [{"id": "tool_1"}], "id": "right"}}
BODIES = [
    ("chat", json.dumps(CALL | {"note": '\ndata: {"id": "said"}', "id": "right"}, indent=2)),
    ("chat", 'data: {"id": "", "choices": []}\r\n\r\ndata: {"id": "right", "choices": []}\r\n\r\n'),
    ("responses", f": hello\n\nevent: response.created\ndata: {json.dumps(EVENT)}\n\n"),
    ("gemini", json.dumps([{"candidates": [{"id": "call_1"}], "responseId": "right"}])),
]


@given(st.sampled_from(BODIES), st.integers(1, 200))
def test_the_id_is_the_responses_own_wherever_its_bytes_are_cut(sample, size):
    read, body = IdReader(FORMATS[sample[0]]), sample[1].encode()
    found = (read(body[start : start + size]) for start in range(0, len(body), size))
    assert next(filter(None, found)) == "right"
