"""Amazon Bedrock's Converse. Each block has one key, which says what it is."""

from collections.abc import Callable, Mapping
from typing import Any

from promptkit._base.delimiters import join
from promptkit.errors import ConfigError
from promptkit.formats.base import Format, Permits, Request
from promptkit.formats.content import (
    call_of,
    get,
    identifier,
    parts_of,
    replaced,
    sampled,
    text_in,
)
from promptkit.formats.transcript import ToolCall, ToolResult, Transcript

BLOCKS = frozenset(f"block {key}" for key in ("text", "toolUse", "toolResult", "guardContent"))


class Converse(Format):
    name = "converse"
    marks = BLOCKS | {"modelId"}
    model_key = "modelId"
    has_only_parts = True

    def history(self, request: Mapping[str, Any]) -> list[Any]:
        if "messages" not in request and _names_a_prompt(request):
            return []
        items = super().history(request)
        contents = request.get("system"), *(get(item, "content") for item in items)
        is_typed = any(get(p, "type") for i in sampled(items) for p in parts_of(get(i, "content")))
        if is_typed or any(isinstance(content, str) for content in contents):
            raise ConfigError(
                'A request for api="converse" needs "system" and each "content" to be a list of '
                'blocks such as {"text": "..."}, which have no "type".'
            )
        return items

    def read(self, request: Mapping[str, Any]) -> Transcript:
        transcript = super().read(request)
        transcript.takes_system = not _names_a_prompt(request)
        return transcript

    def write(
        self, request: Mapping[str, Any], persona: str, block: str, attached: Mapping[int, str]
    ) -> Request:
        if "messages" not in request:
            return dict(request)
        prepared = super().write(request, persona, block, attached)
        if attached and request.get("guardrailConfig"):
            prepared["messages"] = _guarded(prepared["messages"], attached)
        return prepared

    def write_system(self, request: Request, extend: Callable[[Any], Any]) -> None:
        request["system"] = extend(request.get("system"))

    def attach(self, item: Any, text: str) -> Any:
        parts = parts_of(get(item, "content"))
        if self.text_of(parts) or not any(map(self.is_tool_result, parts)):
            return super().attach(item, text)
        # Many of Bedrock's models refuse text beside a result, and all take it inside one.
        place = max(n for n, part in enumerate(parts) if self.is_tool_result(part))
        result = super().attach(get(parts[place], "toolResult"), text)
        parts[place] = replaced(parts[place], "toolResult", result)
        return replaced(item, "content", parts)

    def response_id(self, response: Any) -> str | None:
        """A response has no id of its own. Bedrock's logs know it by its request's."""
        return identifier(get(get(response, "ResponseMetadata"), "RequestId"))

    def part_text(self, part: Any) -> str:
        text = get(part, "text") or get(get(get(part, "guardContent"), "text"), "text")
        return text if isinstance(text, str) else ""

    def text_part(self, text: str) -> Request:
        return {"text": text}

    def is_tool_result(self, part: Any) -> bool:
        return get(part, "toolResult") is not None

    def calls_in(self, item: Any) -> list[ToolCall]:
        parts = parts_of(get(item, "content"))
        return [call_of(*self.tool_call(part)) for part in parts if get(part, "toolUse")]

    def results_in(self, item: Any) -> list[ToolResult]:
        results = []
        for part in filter(self.is_tool_result, parts_of(get(item, "content"))):
            result = get(part, "toolResult")
            blocks = parts_of(get(result, "content"))
            text = join(*(self.part_text(each) or text_in(get(each, "json")) for each in blocks))
            call_id = str(get(result, "toolUseId") or "")
            results.append(ToolResult(call_id, text, get(result, "status") == "error"))
        return results

    def tool_schema(self, name: str, description: str, parameters: Request) -> Request:
        schema = {"json": parameters}
        return {"toolSpec": {"name": name, "description": description, "inputSchema": schema}}

    def tool_call(self, call: Any) -> ToolCall:
        call = get(call, "toolUse") or call
        return ToolCall(get(call, "toolUseId"), get(call, "name"), get(call, "input"))

    def tool_result(self, call_id: str, text: str, is_error: bool, name: str = "") -> Request:
        # Bedrock refuses a blank text, and only some of its models know a status.
        result = {"toolUseId": call_id, "content": [{"text": text if text.strip() else "(empty)"}]}
        return {"toolResult": result | {"status": "error"} if is_error else result}

    def tool_name(self, tool: Any) -> str:
        """Blank for a cache point."""
        return str(get(get(tool, "toolSpec") or get(tool, "systemTool"), "name") or "")

    def offered_tools(self, request: Mapping[str, Any]) -> frozenset[str]:
        tools = parts_of(get(request.get("toolConfig"), "tools"))
        return frozenset(filter(None, map(self.tool_name, tools)))

    def keep_tools(self, request: Request, permits: Permits) -> None:
        if not isinstance(config := request.get("toolConfig"), Mapping):
            return
        kept = [
            tool
            for tool in parts_of(config.get("tools"))
            if get(tool, "cachePoint") or permits(self.tool_name(tool))
        ]
        request["toolConfig"] = {**config, "tools": kept}
        forced = get(get(config.get("toolChoice"), "tool"), "name")
        if forced and not permits(str(forced)):
            del request["toolConfig"]["toolChoice"]
        if not any(map(self.tool_name, kept)):
            del request["toolConfig"]
            # Bedrock refuses a history with tool calls unless the request has some tool.
            if any(map(self.calls_in, self.history(request))):
                nothing = self.tool_schema("no_tool", "Never call this.", {"type": "object"})
                request["toolConfig"] = {"tools": [nothing]}


def _guarded(messages: list[Any], attached: Mapping[int, str]) -> list[Any]:
    """Mark what the user wrote for the guardrail, which would otherwise assess our blocks too."""
    if any(
        get(part, "guardContent") for each in messages for part in parts_of(get(each, "content"))
    ):
        return messages
    guarded = []
    for index, message in enumerate(messages):
        if get(message, "role") == "user":
            parts = parts_of(get(message, "content"))
            parts = [_for_a_guardrail(part, attached.get(index)) for part in parts]
            message = replaced(message, "content", parts)
        guarded.append(message)
    return guarded


def _for_a_guardrail(part: Any, own_block: str | None) -> Any:
    text, image = get(part, "text"), get(part, "image")
    if text and text != own_block:
        return {"guardContent": {"text": {"text": text}}}
    if get(image, "format") in ("png", "jpeg") and get(get(image, "source"), "bytes"):
        return {"guardContent": {"image": image}}
    return part


def _names_a_prompt(request: Mapping[str, Any]) -> bool:
    """A managed prompt has its own system prompt, and the server refuses another."""
    return ":prompt/" in str(request.get("modelId"))
