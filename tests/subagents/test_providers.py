"""The real SDKs, against a loopback server that streams exactly the events that it is given."""

import asyncio
import json

import anthropic
import openai
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from promptkit import Kit
from promptkit.subagents import (
    AnthropicModel,
    Message,
    OpenAIModel,
    OpenAIResponsesModel,
    Runtime,
    TokenUsage,
)

KIT = Kit.load(cache=False)


def converse(api, *answers, **parameters):
    """Returns the trace, the requests, and the paths that the tool was run on."""
    answers, requests, removed = list(answers), [], []

    def remove(path: str) -> str:
        """Remove a file."""
        removed.append(path)
        return "Removed."

    async def answer(request):
        requests.append(await request.json())
        events = answers.pop(0)
        if isinstance(events, str):
            return web.json_response({"error": {"message": events}}, status=400)
        lines = (
            (f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n"
            for e in events
        )
        return web.Response(text="".join(lines), content_type="text/event-stream")

    async def run():
        app = web.Application()
        app.router.add_post("/{path:.*}", answer)
        sdk, kind = {
            "chat": (openai.AsyncOpenAI, OpenAIModel),
            "responses": (openai.AsyncOpenAI, OpenAIResponsesModel),
            "anthropic": (anthropic.AsyncAnthropic, AnthropicModel),
        }[api]
        async with TestServer(app, host="127.0.0.1") as server:
            url = f"http://127.0.0.1:{server.port}"
            async with sdk(base_url=url, api_key="dummy", max_retries=0) as client:
                return await Runtime(KIT, kind(client, "m", **parameters), [remove]).run("main")

    return asyncio.run(run()), requests, removed


def chat(*deltas, finish="stop", usage=None):
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": finish}]
    chunks = [{"choices": [{"index": 0, **choice}]} for choice in choices]
    return [*chunks, {"choices": [], "usage": usage}]


def call(path="a", **keys):
    function = {"name": "remove", "arguments": json.dumps({"path": path})}
    return {"tool_calls": [{"type": "function", "function": function, **keys}]}


def claude(*blocks, stop="end_turn", usage=None, **delta):
    usage = usage or {"input_tokens": 1, "output_tokens": 1}
    opening = {"id": "m", "type": "message", "role": "assistant", "content": [], "usage": usage}
    events = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    closing = {"type": "message_delta", "delta": {"stop_reason": stop, **delta}, "usage": usage}
    return [*events, closing, {"type": "message_stop"}]


def response(*items, status="completed", **keys):
    done = [
        {"type": "response.output_item.done", "output_index": index, "item": item}
        for index, item in enumerate(items)
    ]
    return [
        *done,
        {"type": f"response.{status}", "response": {"status": status, "output": [], **keys}},
    ]


def said(words, **keys):
    content = [{"type": "output_text", "text": words, "annotations": []}]
    return {"type": "message", "id": "msg", "role": "assistant", "content": content, **keys}


def text(words):
    return {"type": "text", "text": words}


USE = {"type": "tool_use", "id": "1", "name": "remove", "input": {"path": "a"}}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "SIGNED"}
DONE = chat({"content": "Done."})
CALL = {"type": "function_call", "call_id": "1", "name": "remove", "arguments": '{"path": "a"}'}
RESULT = {"type": "function_call_output", "call_id": "1", "output": "Removed."}
REASONING = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "SEALED"}
USE_RESPONSES = "Function tools with reasoning_effort are not supported. Use /v1/responses."


@pytest.mark.parametrize("pieces", [["I should ", "remove it."], [""]])
def test_deepseeks_reasoning_goes_back_in_every_later_request(pieces):
    first = chat(*({"reasoning_content": each} for each in pieces), call(id="1", index=0))
    second = chat({"reasoning_content": "More."}, call("b", id="2", index=0))
    trace, requests, _ = converse("chat", first, second, DONE)
    sent = [message.get("reasoning_content") for message in requests[2]["messages"]]
    assert sent == [None, "".join(pieces), None, "More.", None]
    assert (trace.output, trace.messages[-1]) == ("Done.", Message("assistant", "Done."))


def test_geminis_signatures_go_back_on_their_own_calls():
    signed = {"extra_content": {"google": {"thought_signature": "SIGNED"}}}
    first = chat(call("a", id="1"), {"tool_calls": [signed]}, call("b", id="2"), finish="stop")
    _, requests, removed = converse("chat", first, DONE)
    calls = [*call("a", id="1", **signed)["tool_calls"], *call("b", id="2")["tool_calls"]]
    assert requests[1]["messages"][1] == {"role": "assistant", "content": None, "tool_calls": calls}
    assert sorted(removed) == ["a", "b"]


def test_openrouters_reasoning_details_go_back_joined():
    thought = {"type": "reasoning.text", "index": 0}
    sealed = [{"type": "reasoning.encrypted", "index": 0, "data": data} for data in "XY"]
    pieces = [thought | {"text": "H"}, thought | {"text": "m."}, thought | {"signature": "S"}]
    first = chat(*({"reasoning_details": [each]} for each in pieces + sealed), call(id="1"))
    sent = converse("chat", first, DONE)[1][1]["messages"][1]
    assert sent["reasoning_details"] == [thought | {"text": "Hm.", "signature": "S"}, *sealed]


def test_calls_that_share_an_index_and_content_that_is_a_list():
    first = chat(call("a", id="1", index=0), call("b", id="2", index=0))
    last = chat({"content": [{"type": "thinking", "thinking": [text("Hm.")]}, text("Done.")]})
    trace, requests, removed = converse("chat", first, last)
    assert (sorted(removed), trace.output) == (["a", "b"], "Done.")
    assert [message["tool_call_id"] for message in requests[1]["messages"][2:]] == ["1", "2"]


@pytest.mark.parametrize("has_call", [True, False])
@pytest.mark.parametrize(
    ("api", "reason", "stopped_by"),
    [
        ("anthropic", "model_context_window_exceeded", "context_window"),
        ("anthropic", "refusal", None),
        ("anthropic", "schema_enforcement_failed", None),
        ("anthropic", "not_invented_yet", None),
        ("chat", "model_length", "context_window"),
        ("chat", "content_filter", None),
        ("chat", "insufficient_system_resource", None),
    ],
)
def test_an_unfinished_reply_ends_the_agent_and_runs_no_tool(api, reason, stopped_by, has_call):
    if api == "chat":
        answer = chat({"content": "Half"}, call(id="1") if has_call else {}, finish=reason)
    else:
        answer = claude(text("Half"), USE if has_call else text(""), stop=reason)
    trace, requests, removed = converse(api, answer)
    assert (trace.success, trace.stopped_by, removed, len(requests)) == (False, stopped_by, [], 1)
    assert "Half" in trace.output
    assert trace.error is None if stopped_by else reason in trace.error


def test_after_the_output_limit_a_call_is_not_run_and_text_is_marked():
    answers = claude(USE, stop="max_tokens"), claude(text("Half"), stop="max_tokens")
    trace, requests, removed = converse("anthropic", *answers)
    assert "Not run" in requests[1]["messages"][2]["content"][0]["content"]
    assert (removed, trace.stopped_by) == ([], "output_limit")
    assert trace.output == "Half\n\n[Cut off at the model's output limit.]"


def test_a_refusal_that_ends_in_stop_is_no_success():
    trace, _, _ = converse("chat", chat({"refusal": "I cannot."}))
    assert (trace.success, trace.output, "refusal" in trace.error) == (False, "I cannot.", True)


def test_a_stream_that_breaks_off_runs_no_tool():
    trace, _, removed = converse("chat", chat({"content": "Half"}, call(id="1"), finish=None))
    assert (removed, trace.output, "stream ended" in trace.error) == ([], "Half", True)


def test_a_paused_turn_is_sent_back_as_it_came():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}}
    container = {"id": "box", "expires_at": "2030-01-01T00:00:00Z"}
    paused = claude(THOUGHT, text("First, "), search, stop="pause_turn", container=container)
    tool = {"type": "web_search_20250305", "name": "web_search"}
    trace, requests, _ = converse("anthropic", paused, claude(text("then.")), tools=[tool])
    blocks = [THOUGHT, text("First, "), search]
    # Older SDKs write this field out, and the server takes that.
    assert requests[1]["messages"][1]["content"][1].pop("citations", None) is None
    assert requests[1]["messages"][1:] == [{"role": "assistant", "content": blocks}]
    box = "box" if "container" in anthropic.types.Message.model_fields else None
    assert [request.get("container") for request in requests] == [None, box]
    assert [each["name"] for each in requests[1]["tools"]][:2] == ["web_search", "remove"]
    assert (trace.success, trace.output) == (True, "First, then.")


def test_a_turn_that_pauses_for_ever_meets_the_iteration_limit():
    trace, requests, _ = converse("anthropic", *[claude(text("."), stop="pause_turn")] * 30)
    assert (trace.stopped_by, len(requests)) == ("iteration_limit", 20)


@pytest.mark.parametrize("blocks", [[], [text("")], [THOUGHT, text("\n")]])
def test_a_childs_empty_reply_is_not_sent_back_empty(blocks):
    delegation = claude(USE | {"name": "subagent_run", "input": {"task": "x"}}, stop="tool_use")
    answers = delegation, claude(*blocks), claude(text("Found.")), claude(text("Done."))
    trace, requests, _ = converse("anthropic", *answers)
    assert requests[2]["messages"][1] == {"role": "assistant", "content": "(no text)"}
    assert trace.children[0].output == "Found."


def test_chat_usage_is_asked_for_and_added_up():
    usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
    cached = usage | {"prompt_tokens_details": {"cached_tokens": 60}}
    answers = chat(call(id="1"), usage=usage), chat({"content": "Done."}, usage=cached)
    trace, requests, _ = converse("chat", *answers)
    assert requests[0]["stream_options"] == {"include_usage": True}
    assert trace.usage == TokenUsage(200, 14, cached_tokens=60)


def test_anthropics_cached_tokens_count_as_input():
    usage = {"input_tokens": 1, "output_tokens": 7}
    usage |= {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 300}
    trace, _, _ = converse("anthropic", claude(text("Done."), usage=usage))
    assert trace.usage == TokenUsage(361, 7, cached_tokens=60)


def test_a_server_that_refuses_to_be_asked_for_usage_is_asked_once():
    refusal = "Validation error at #/stream_options: Extra inputs are not permitted"
    trace, requests, _ = converse("chat", refusal, chat(call(id="1")), DONE)
    assert ["stream_options" in request for request in requests] == [True, False, False]
    assert (trace.output, trace.usage.is_estimate) == ("Done.", True)


def test_another_refusal_is_not_retried_and_the_apps_stream_options_stay():
    trace, requests, _ = converse("chat", "No such model.")
    assert (len(requests), "No such model." in trace.error) == (1, True)
    own = {"include_usage": False}
    assert converse("chat", DONE, stream_options=own)[1][0]["stream_options"] == own


def test_responses_gets_its_reasoning_and_phases_back_and_stores_nothing():
    first = [REASONING, said("Removing.", phase="commentary"), CALL]
    last = [said("Almost.", phase="commentary"), said("Done.", phase="final_answer")]
    usage = {"input_tokens": 9, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 6}}
    answers = response(*first, usage=usage), response(*last, usage=usage)
    trace, requests, _ = converse("responses", *answers, tools=[{"type": "web_search"}])
    sent = requests[1]
    assert sent["input"] == [{"role": "user", "content": "main"}, *first, RESULT]
    assert (sent["store"], sent["include"]) == (False, ["reasoning.encrypted_content"])
    assert [tool.get("name") for tool in sent["tools"]] == [None, "remove", "subagent_run"]
    assert (trace.output, trace.usage) == ("Done.", TokenUsage(18, 14, cached_tokens=12))


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (
            response(CALL, status="incomplete", incomplete_details={"reason": "content_filter"}),
            "content_filter",
        ),
        (response(CALL, status="incomplete"), "incomplete"),
        (response(CALL, status="failed", error={"message": "Overloaded."}), "Overloaded."),
        ([*response(CALL)[:-1], {"type": "error", "message": "Overloaded."}], "Overloaded."),
        (response(CALL)[:-1], "stream ended"),
        (
            response(said("") | {"content": [{"type": "refusal", "refusal": "No."}]}, CALL),
            "refusal",
        ),
    ],
)
def test_an_unfinished_response_fails_and_runs_no_tool(answer, error):
    trace, requests, removed = converse("responses", answer)
    assert (error in trace.error, removed, len(requests)) == (True, [], 1)


def test_a_response_that_is_cut_off_keeps_its_text_and_runs_no_tool():
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    answers = response(CALL, REASONING, **cut), response(output=[said("Half")], **cut)
    trace, requests, removed = converse("responses", *answers)
    assert (removed, trace.stopped_by, trace.output[:4]) == ([], "output_limit", "Half")
    assert REASONING not in requests[1]["input"]


def test_a_childs_response_with_only_reasoning_is_not_sent_back():
    delegation = response(CALL | {"name": "subagent_run", "arguments": '{"task": "x"}'})
    answers = response(REASONING, said("")), response(said("Found.")), response(said("Done."))
    trace, requests, _ = converse("responses", delegation, *answers)
    assert requests[2]["input"][1] == {"role": "assistant", "content": "(no text)"}
    assert trace.children[0].output == "Found."


def test_a_model_that_chat_refuses_moves_to_responses_with_its_parameters():
    schema = {"name": "n", "schema": {"type": "object"}}
    trace, requests, removed = converse(
        "chat",
        USE_RESPONSES,
        response(CALL),
        response(said("Done.")),
        reasoning_effort="low",
        max_completion_tokens=50,
        stream_options={"include_usage": True},
        response_format={"type": "json_schema", "json_schema": schema},
        tool_choice={"type": "function", "function": {"name": "remove"}},
    )
    assert (trace.output, removed) == ("Done.", ["a"])
    assert ["input" in request for request in requests] == [False, True, True]
    renamed = {
        "reasoning": {"effort": "low"},
        "max_output_tokens": 50,
        "text": {"format": {"type": "json_schema", **schema}},
        "tool_choice": {"type": "function", "name": "remove"},
    }
    assert renamed.items() <= requests[2].items()


def test_a_history_from_chat_goes_on_in_responses():
    answers = chat({"content": "Removing."}, call(id="1")), USE_RESPONSES, response(said("Done."))
    sent = converse("chat", *answers)[1][2]["input"]
    assert sent[1:] == [{"role": "assistant", "content": "Removing."}, CALL, RESULT]
