"""OpenAI's Responses API."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from promptkit.formats.base import Format, Permits, Request
from promptkit.formats.chat import extend_leading_system, leading_system_count
from promptkit.formats.content import call_of, get, identifier, parts_of, replaced
from promptkit.formats.transcript import ToolCall, ToolResult, Transcript

# The other tools' outputs have fixed shapes, with no place for a block.
_TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output")
# Where each kind of call keeps what it was given.
_ARGUMENT_KEYS = ("arguments", "input", "action", "operation")


class Responses(Format):
    name = "responses"
    paths = ("/responses",)
    counting_paths = ("/responses/input_tokens",)
    marks = frozenset({"input"})
    history_key = "input"
    can_hold = True

    def history(self, request: Mapping[str, Any]) -> list[Any]:
        given = request.get("input")
        if isinstance(given, str):
            return [{"role": "user", "content": given}]
        if "input" not in request and "messages" not in request:
            return []
        return super().history(request)

    def read(self, request: Mapping[str, Any]) -> Transcript:
        transcript = super().read(request)
        conversation = request.get("conversation")
        transcript.previous = identifier(request.get("previous_response_id"))
        transcript.held_as = identifier(get(conversation, "id") or conversation)
        transcript.keeps_system = not self._uses_instructions(request)
        return transcript

    def write(
        self, request: Mapping[str, Any], persona: str, block: str, attached: Mapping[int, str]
    ) -> Request:
        prepared = super().write(request, persona, block, attached)
        if isinstance(request.get("input"), str):
            prepared["input"] = prepared["input"][0]["content"]
        elif "input" not in request:
            del prepared["input"]
        return prepared

    def write_system(self, request: Request, extend: Callable[[Any], Any]) -> None:
        if self._uses_instructions(request):
            request["instructions"] = extend(request.get("instructions"))
        else:
            extend_leading_system(request["input"], extend)

    def _uses_instructions(self, request: Mapping[str, Any]) -> bool:
        # Items persist on the server, so a continued request must not carry ours in one again.
        is_continued = request.get("previous_response_id") or request.get("conversation")
        return bool(is_continued) or not leading_system_count(self.history(request))

    def offered_tools(self, request: Mapping[str, Any]) -> frozenset[str]:
        declared = (
            get(item, "tools") for item in parts_of(request.get("input")) if _declares(item)
        )
        return super().offered_tools(request).union(*map(self._tool_names, declared))

    def remove_tools(self, request: Request, permits: Permits) -> None:
        super().remove_tools(request, permits)
        items = []
        for item in parts_of(request.get("input")):
            if _declares(item):
                item = replaced(item, "tools", self._kept_tools(get(item, "tools"), permits))
            if get(item, "type") != "additional_tools" or get(item, "tools"):
                items.append(item)
        if items:
            request["input"] = items

    def will_be_held(self, request: Mapping[str, Any]) -> bool:
        return request.get("store") is not False

    def response_id(self, response: Any) -> str | None:
        return identifier(get(get(response, "response") or response, "id"))

    def output_of(self, events: Sequence[Any]) -> list[Any]:
        outputs = (get(get(event, "response") or event, "output") for event in reversed(events))
        return parts_of(next(filter(None, outputs), None))

    def seals(self, item: Any) -> bool:
        return bool(get(get(item, "caller"), "type") == "program")

    def text_part(self, text: str) -> Request:
        return {"type": "input_text", "text": text}

    def calls_in(self, item: Any) -> list[ToolCall]:
        if not (kind := str(get(item, "type"))).endswith("_call"):
            return []
        arguments = next(filter(None, (get(item, key) for key in _ARGUMENT_KEYS)), None)
        return [call_of(get(item, "call_id"), get(item, "name") or kind, arguments)]

    def results_in(self, item: Any) -> list[ToolResult]:
        if get(item, "type") not in _TEXT_OUTPUTS:
            return []
        return [ToolResult(str(get(item, "call_id") or ""), self.text_of(get(item, "output")))]

    def content_key_of(self, item: Any) -> str:
        return "output" if get(item, "type") in _TEXT_OUTPUTS else "content"

    def tool_schema(self, name: str, description: str, parameters: Request) -> Request:
        function = {"name": name, "description": description, "parameters": parameters}
        return {"type": "function", **function, "strict": False}

    def tool_call(self, call: Any) -> ToolCall:
        return ToolCall(get(call, "call_id"), get(call, "name"), get(call, "arguments"))

    def tool_result(self, call_id: str, text: str, is_error: bool, name: str = "") -> Request:
        return {"type": "function_call_output", "call_id": call_id, "output": text}


def _declares(item: Any) -> bool:
    """Whether an item adds tools. An MCP server's listing is only a report of its own."""
    return bool(get(item, "tools")) and get(item, "type") != "mcp_list_tools"
