"""Write a request for OpenAI's Responses API, and assemble a reply from its stream's events."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen

from promptkit._base.delimiters import join
from promptkit.errors import PromptkitError
from promptkit.formats.base import Message, Request
from promptkit.formats.content import get, parts_of
from promptkit.formats.responses import Responses
from promptkit.subagents.replies import Reply, TokenUsage, is_complete, reported

_FORM = Responses()
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


@frozen
class _Output:
    """A reply's items. Its reasoning, and the phase of each message, must go back as they came."""

    items: list[Request]


def conversation(system: str, history: Sequence[Message]) -> Request:
    """The keys of a request that carry this system prompt and history."""
    items = [item for message in history for item in _items(message)]
    return {"instructions": system, "input": items} if system else {"input": items}


def _items(message: Message) -> list[Request]:
    if message.role == "tool":
        return [_FORM.tool_result(message.call_id, message.text, message.is_error)]
    if isinstance(message.raw, _Output):
        return message.raw.items
    calls = [
        {"type": "function_call", "call_id": key, "name": name, "arguments": arguments}
        for key, name, arguments in message.calls
    ]
    if calls and not message.text:
        return calls
    return [{"role": message.role, "content": message.text}, *calls]


def from_chat(parameters: Mapping[str, Any]) -> Request:
    """Parameters that were written for Chat Completions, as Responses spells them."""
    renamed: Request = {}
    for key, value in parameters.items():
        if key in ("max_tokens", "max_completion_tokens"):
            renamed["max_output_tokens"] = value
        elif key == "reasoning_effort":
            renamed["reasoning"] = {"effort": value}
        elif key == "verbosity":
            renamed.setdefault("text", {})["verbosity"] = value
        elif key == "response_format":
            renamed.setdefault("text", {})["format"] = _flat(value)
        elif key == "tool_choice":
            renamed[key] = _flat(value)
        elif key == "tools":
            renamed[key] = [_flat(tool) for tool in parts_of(value)]
        elif key != "stream_options":
            renamed[key] = value
    return renamed


def _flat(value: Any) -> Any:
    """Chat nests the details of a tool or a format under the name of its type."""
    kind = get(value, "type")
    return {"type": kind, **value[kind]} if kind and get(value, kind) else value


class ResponseStream:
    def __init__(self) -> None:
        self._items: dict[int, Request] = {}
        self._response: Mapping[str, Any] | None = None
        self._latest_message: int | None = None

    def add(self, event: Mapping[str, Any]) -> str:
        """Take in one event, and return the text that it adds to the answer."""
        # Older SDKs wrap an error event.
        event = event.get("data") or event
        kind = event.get("type")
        if kind == "error":
            raise PromptkitError(f"The model failed: {event.get('message')}")
        if kind in _LAST_EVENTS:
            self._response = event["response"]
        elif kind == "response.output_item.done":
            self._items[event.get("output_index", len(self._items))] = event["item"]
        elif kind in ("response.output_text.delta", "response.refusal.delta"):
            before, self._latest_message = self._latest_message, event.get("output_index")
            gap = "" if before in (None, self._latest_message) else "\n\n"
            return gap + str(event.get("delta") or "")
        return ""

    def reply(self) -> Reply:
        response = self._response
        if response is None:
            raise ConnectionError("the stream ended before the answer did")
        if error := response.get("error"):
            raise PromptkitError(f"The model failed: {get(error, 'message')}")
        # An item that was cut off is only in the last event, which some servers leave empty.
        numbered = dict(enumerate(parts_of(response.get("output")))) | self._items
        items = [numbered[number] for number in sorted(numbered)]
        # The server refuses reasoning that comes back with nothing after it.
        while items and items[-1].get("type") == "reasoning":
            items.pop()
        messages = [item for item in items if item.get("type") == "message"]
        answers = [each for each in messages if each.get("phase") != "commentary"]
        text = join(*map(_text, answers or messages))
        calls = tuple(
            _FORM.tool_call(item) for item in items if item.get("type") == "function_call"
        )
        reason = _stop_reason(response, messages)
        return Reply(
            "assistant",
            text,
            calls,
            is_error=not is_complete(reason),
            raw=_Output(items) if calls or text.strip() else None,
            stop_reason=reason,
            usage=_usage(response.get("usage")),
        )


def _text(message: Request) -> str:
    parts = parts_of(message.get("content"))
    return "".join(get(part, "text") or get(part, "refusal") or "" for part in parts)


def _stop_reason(response: Mapping[str, Any], messages: list[Request]) -> str:
    if any(get(part, "refusal") for each in messages for part in parts_of(each.get("content"))):
        return "refusal"
    return str(get(response.get("incomplete_details"), "reason") or response.get("status"))


def _usage(usage: Any) -> TokenUsage | None:
    read, written = reported(get(usage, "input_tokens")), reported(get(usage, "output_tokens"))
    cached = reported(get(get(usage, "input_tokens_details"), "cached_tokens"))
    return TokenUsage(read, written, cached_tokens=cached) if read or written else None
