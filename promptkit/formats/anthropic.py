"""Anthropic's Messages API."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from promptkit.formats.base import Format, Message, Permits, Request
from promptkit.formats.content import assembled, call_of, get, identifier, parts_of
from promptkit.formats.transcript import ToolCall, ToolResult, Transcript

_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")


class Anthropic(Format):
    name = "anthropic"
    paths = ("/v1/messages",)
    counting_paths = ("/v1/messages/count_tokens",)
    marks = frozenset({"system", "type tool_use", "type tool_result", "tool input_schema"})
    # Apps turn a string into a part to mark it for caching, and back. Both must give one prefix.
    attaches_as_part = True
    can_hold = True

    def read(self, request: Mapping[str, Any]) -> Transcript:
        transcript = super().read(request)
        transcript.keeps_system = True
        if _continues_thread(request):
            transcript.previous = identifier(get(request["thread"], "previous_message_id")) or "?"
        return transcript

    def write_system(self, request: Request, extend: Callable[[Any], Any]) -> None:
        # The server refuses a system prompt once a thread exists.
        if not _continues_thread(request):
            request["system"] = extend(request.get("system"))

    def remove_tools(self, request: Request, permits: Permits) -> None:
        super().remove_tools(request, permits)
        # The API refuses a server that no toolset refers to.
        if servers := self._kept_tools(request.pop("mcp_servers", None), permits):
            request["mcp_servers"] = servers

    def offered_tools(self, request: Mapping[str, Any]) -> frozenset[str]:
        return super().offered_tools(request).union(self._tool_names(request.get("mcp_servers")))

    def will_be_held(self, request: Mapping[str, Any]) -> bool:
        return bool(request.get("thread"))

    def response_id(self, response: Any) -> str | None:
        return identifier(get(get(response, "message") or response, "id"))

    def output_of(self, events: Sequence[Any]) -> list[Any]:
        whole = [part for event in events for part in parts_of(get(event, "content"))]
        deltas = {"partial_json": "input", "content": "content"}
        return [{"content": whole or assembled(events, "content_block", deltas)}]

    def seals(self, item: Any) -> bool:
        parts = parts_of(get(item, "content"))
        callers = [get(part, "caller") for part in parts if get(part, "type") == "tool_use"]
        if any(get(caller, "type") not in (None, "direct") for caller in callers):
            return True
        answered = [get(part, "tool_use_id") for part in parts]
        server_calls = (part for part in parts if get(part, "type") in _SERVER_CALLS)
        return any(get(call, "id") not in answered for call in server_calls)

    def calls_in(self, item: Any) -> list[ToolCall]:
        parts = parts_of(get(item, "content"))
        return [call_of(*self.tool_call(p)) for p in parts if get(p, "type") == "tool_use"]

    def results_in(self, item: Any) -> list[ToolResult]:
        return [
            ToolResult(
                str(get(part, "tool_use_id") or ""),
                self.text_of(get(part, "content")),
                bool(get(part, "is_error")),
            )
            for part in filter(self.is_tool_result, parts_of(get(item, "content")))
        ]

    def tool_schema(self, name: str, description: str, parameters: Request) -> Request:
        return {"name": name, "description": description, "input_schema": parameters}

    def tool_call(self, call: Any) -> ToolCall:
        return ToolCall(get(call, "id"), get(call, "name"), get(call, "input"))

    def tool_result(self, call_id: str, text: str, is_error: bool, name: str = "") -> Request:
        return {
            "type": "tool_result",
            "tool_use_id": call_id,
            "content": text,
            "is_error": is_error,
        }

    def conversation(self, system: str, history: Sequence[Message]) -> Request:
        """The keys of a request that carry this system prompt and history."""
        messages: list[Request] = []
        for number, message in enumerate(history):
            if message.role != "tool":
                messages.append({"role": message.role, "content": message.raw or message.text})
                continue
            # The results of parallel calls share one user message.
            if history[number - 1].role != "tool":
                messages.append({"role": "user", "content": []})
            result = self.tool_result(message.call_id, message.text, message.is_error)
            messages[-1]["content"].append(result)
        return {"system": system, "messages": messages} if system else {"messages": messages}


def _continues_thread(request: Mapping[str, Any]) -> bool:
    return bool(get(request.get("thread"), "type") == "continue")
