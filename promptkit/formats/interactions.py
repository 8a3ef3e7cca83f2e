"""Gemini's Interactions API. A history is a list of steps, whose `type` says who took them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from promptkit.formats.base import Format, Permits, Request
from promptkit.formats.content import (
    BLOCK_KEY,
    LISTS,
    assembled,
    call_of,
    get,
    identifier,
    parts_of,
    replaced,
    text_in,
)
from promptkit.formats.transcript import ToolCall, ToolResult, Transcript

_ROLES = {"user_input": "user", "model_output": "model", "system_input": "system"}
_CONTENT_TYPES = (None, "text", "image", "audio", "video", "document")
# The steps that declare further tools, and the key that each has them under.
_DECLARING = {"system_input": "added_tools", "tool_search_result": "result"}


class Interactions(Format):
    name = "interactions"
    paths = ("/interactions",)
    marks = frozenset({"input"})
    history_key = "input"
    model_role = "model"
    can_hold = True

    def role_of(self, item: Any) -> Any:
        return get(item, "role") or _ROLES.get(str(get(item, "type")))

    def history(self, request: Mapping[str, Any]) -> list[Any]:
        given = request.get("input")
        if given is None:
            return []
        items = given if isinstance(given, LISTS) else [given]
        if not _is_content(given):
            return list(items)
        return [{"type": "user_input", "content": given if isinstance(given, str) else items}]

    def read(self, request: Mapping[str, Any]) -> Transcript:
        transcript = super().read(request)
        transcript.previous = identifier(request.get("previous_interaction_id"))
        # A cache holds its own system prompt, and so does an agent of Google's.
        has_its_own = request.get("cached_content") or request.get("agent")
        transcript.takes_system = bool(request.get("system_instruction") or not has_its_own)
        return transcript

    def write(
        self, request: Mapping[str, Any], persona: str, block: str, attached: Mapping[int, str]
    ) -> Request:
        prepared = super().write(request, persona, block, attached)
        if request.get("input") is None:
            del prepared["input"]
        elif _is_content(request["input"]):
            prepared["input"] = prepared["input"][0]["content"]
        return prepared

    def write_system(self, request: Request, extend: Callable[[Any], Any]) -> None:
        # The server keeps the steps but not this, so each request has it again.
        request["system_instruction"] = extend(request.get("system_instruction"))

    def attach(self, item: Any, text: str) -> Any:
        if isinstance(result := get(item, "result"), Mapping):
            return replaced(item, "result", {**result, BLOCK_KEY: text})
        return super().attach(item, text)

    def content_key_of(self, item: Any) -> str:
        return "result" if get(item, "type") == "function_result" else "content"

    def will_be_held(self, request: Mapping[str, Any]) -> bool:
        return request.get("store") is not False

    def response_id(self, response: Any) -> str | None:
        return identifier(get(get(response, "interaction") or response, "id"))

    def output_of(self, events: Sequence[Any]) -> list[Any]:
        whole = [step for event in events for step in parts_of(get(event, "steps"))]
        return whole or assembled(events, "step", {"arguments": "arguments"})

    def calls_in(self, item: Any) -> list[ToolCall]:
        return [call_of(*self.tool_call(item))] if get(item, "type") == "function_call" else []

    def results_in(self, item: Any) -> list[ToolResult]:
        if get(item, "type") != "function_result":
            return []
        result = get(item, "result")
        text = text_in(result) if isinstance(result, Mapping) else self.text_of(result)
        return [ToolResult(str(get(item, "call_id") or ""), text, bool(get(item, "is_error")))]

    def tool_schema(self, name: str, description: str, parameters: Request) -> Request:
        function = {"name": name, "description": description, "parameters": parameters}
        return {"type": "function", **function}

    def tool_call(self, call: Any) -> ToolCall:
        return ToolCall(get(call, "id"), get(call, "name"), get(call, "arguments"))

    def tool_result(self, call_id: str, text: str, is_error: bool, name: str = "") -> Request:
        result = {"call_id": call_id, "name": name, "result": text, "is_error": is_error}
        return {"type": "function_result", **result}

    def offered_tools(self, request: Mapping[str, Any]) -> frozenset[str]:
        declared = (get(step, _tools_key(step)) for step in parts_of(request.get("input")))
        return super().offered_tools(request).union(*map(self._tool_names, declared))

    def keep_tools(self, request: Request, permits: Permits) -> None:
        super().keep_tools(request, permits)
        for number, step in enumerate(parts_of(request.get("input"))):
            if tools := get(step, key := _tools_key(step)):
                request["input"][number] = replaced(step, key, self._kept_tools(tools, permits))
        config = request.get("generation_config")
        choice = get(config, "tool_choice")
        allowed = get(choice, "allowed_tools")
        kept = [name for name in parts_of(get(allowed, "tools")) if permits(str(name))]
        if kept:
            choice = replaced(choice, "allowed_tools", replaced(allowed, "tools", kept))
        elif get(allowed, "tools") or not self.offered_tools(request):
            # An empty list would allow the tools that the app left off it.
            choice = choice and "none"
        if choice:
            request["generation_config"] = replaced(config, "tool_choice", choice)


def _is_content(given: Any) -> bool:
    """Whether the input is what one user says, and not a list of steps."""
    items = given if isinstance(given, LISTS) else [given]
    is_part = (get(each, "type") in _CONTENT_TYPES and not get(each, "role") for each in items)
    return bool(items) and all(is_part)


def _tools_key(step: Any) -> str:
    return _DECLARING.get(str(get(step, "type")), "")
