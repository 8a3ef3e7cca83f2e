"""All that promptkit knows of Chat Completions, Responses and Anthropic Messages requests."""

import json
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from promptkit.conversation.content import (
    appended,
    get,
    parts_of,
    replaced,
    text_of,
    without_trailing_block,
)
from promptkit.conversation.transcript import Transcript, Turn
from promptkit.errors import ConfigError, suggest
from promptkit.rendering.delimiters import join

Api = Literal["chat", "responses", "anthropic"]
Request = dict[str, Any]
_SYSTEM_ROLES = ("system", "developer")
_REPLY_CHARACTERS = 500


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Any  # a mapping, or JSON text as the model wrote it


class Format:
    """Chat Completions. The other two formats override what they do differently."""

    name: Api = "chat"
    history_key = "messages"
    text_part = "text"
    attaches_as_part = False

    def history(self, request: Mapping[str, Any]) -> list[Any]:
        items = request.get(self.history_key)
        if not isinstance(items, list | tuple):
            raise ConfigError(
                f'A request for api="{self.name}" needs "{self.history_key}" to be a list, '
                f"not {type(items).__name__}."
            )
        return list(items)

    def read(self, request: Mapping[str, Any]) -> Transcript:
        offered = frozenset(map(tool_name, parts_of(request.get("tools"))))
        transcript, compacted = Transcript(tools=offered), False
        turns = transcript.turns
        for index, item in enumerate(self.history(request)):
            if type(item) is dict:
                role, content = item.get("role"), item.get("content")
            else:
                role, content = get(item, "role"), get(item, "content")
            if role == "assistant" and type(content) is str and content and turns:
                # Half of most histories, and the whole history is read on every call.
                if turns[-1].reply is None:
                    turns[-1].reply = content[:_REPLY_CHARACTERS]
            elif role == "user":
                text = text_of(content)
                if text or not _has_part(content, "tool_result"):
                    turns.append(Turn(index, text, None, compacted))
                    compacted = False
            elif role not in _SYSTEM_ROLES:
                compacted |= get(item, "type") == "compaction" or _has_part(content, "compaction")
                if not turns:
                    said = _said(content) if role == "assistant" else ""
                    transcript.lead = said or transcript.lead
                elif turns[-1].reply is None:
                    turns[-1].reply = text_of(content)[:_REPLY_CHARACTERS] or _call_id(item)
        return transcript

    def write(
        self, request: Mapping[str, Any], persona: str, block: str, attached: Mapping[int, str]
    ) -> Request:
        """A new request, with `attached` blocks by the index of their message."""
        prepared = dict(request)
        items = self.history(request)
        for index, text in attached.items():
            content = appended(
                get(items[index], "content"), text, self.text_part, self.attaches_as_part
            )
            items[index] = replaced(items[index], "content", content)
        prepared[self.history_key] = items
        if persona or block:
            self._write_system(prepared, lambda content: self._extended(content, persona, block))
        return prepared

    def _extended(self, content: Any, persona: str, block: str) -> Any:
        text = text_of(content)
        persona = "" if persona in text else persona
        if not persona and block in text:
            return content
        return appended(without_trailing_block(content), join(persona, block), self.text_part)

    def _write_system(self, request: Request, extend: Callable[[Any], Any]) -> None:
        items = request[self.history_key]
        if last := _leading_system_count(items):
            items[last - 1] = replaced(
                items[last - 1], "content", extend(get(items[last - 1], "content"))
            )
        else:
            items.insert(0, {"role": "system", "content": extend(None)})

    def tool_schema(self, name: str, description: str, parameters: Request) -> Request:
        function = {"name": name, "description": description, "parameters": parameters}
        return {"type": "function", "function": function}

    def tool_call(self, call: Any) -> ToolCall:
        function = get(call, "function")
        return ToolCall(get(call, "id"), get(function, "name"), get(function, "arguments"))

    def tool_result(self, call_id: str, text: str, is_error: bool) -> Request:
        return {"role": "tool", "tool_call_id": call_id, "content": text}


class _Responses(Format):
    name = "responses"
    history_key = "input"
    text_part = "input_text"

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
        transcript.previous = _identifier(request.get("previous_response_id"))
        transcript.held_as = _identifier(get(conversation, "id") or conversation)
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

    def _uses_instructions(self, request: Mapping[str, Any]) -> bool:
        # Items persist on the server, so a continued request must not carry ours in one again.
        is_continued = request.get("previous_response_id") or request.get("conversation")
        return bool(is_continued) or not _leading_system_count(self.history(request))

    def _write_system(self, request: Request, extend: Callable[[Any], Any]) -> None:
        if self._uses_instructions(request):
            request["instructions"] = extend(request.get("instructions"))
        else:
            super()._write_system(request, extend)

    def tool_schema(self, name: str, description: str, parameters: Request) -> Request:
        function = super().tool_schema(name, description, parameters)["function"]
        return {"type": "function", **function, "strict": False}

    def tool_call(self, call: Any) -> ToolCall:
        return ToolCall(get(call, "call_id"), get(call, "name"), get(call, "arguments"))

    def tool_result(self, call_id: str, text: str, is_error: bool) -> Request:
        return {"type": "function_call_output", "call_id": call_id, "output": text}


class _Anthropic(Format):
    name = "anthropic"
    # Apps turn a string into a part to mark it for caching, and back. Both must give one prefix.
    attaches_as_part = True

    def read(self, request: Mapping[str, Any]) -> Transcript:
        transcript = super().read(request)
        transcript.keeps_system = True
        if continues_thread(request):
            transcript.previous = _identifier(get(request["thread"], "previous_message_id")) or "?"
        return transcript

    def _write_system(self, request: Request, extend: Callable[[Any], Any]) -> None:
        # The server refuses a system prompt once a thread exists.
        if not continues_thread(request):
            request["system"] = extend(request.get("system"))

    def tool_schema(self, name: str, description: str, parameters: Request) -> Request:
        return {"name": name, "description": description, "input_schema": parameters}

    def tool_call(self, call: Any) -> ToolCall:
        return ToolCall(get(call, "id"), get(call, "name"), get(call, "input"))

    def tool_result(self, call_id: str, text: str, is_error: bool) -> Request:
        return {
            "type": "tool_result",
            "tool_use_id": call_id,
            "content": text,
            "is_error": is_error,
        }


_FORMATS: dict[str, Format] = {each.name: each for each in (Format(), _Responses(), _Anthropic())}


def format_for(api: str) -> Format:
    if api not in _FORMATS:
        hint = suggest(str(api), _FORMATS)
        raise ConfigError(f'api must be "chat", "responses" or "anthropic", not {api!r}.{hint}')
    return _FORMATS[api]


class Route(NamedTuple):
    api: Api
    only_counts: bool


_ROUTES = {
    "/chat/completions": Route("chat", False),
    "/responses": Route("responses", False),
    "/responses/input_tokens": Route("responses", True),
    "/v1/messages": Route("anthropic", False),
    "/v1/messages/count_tokens": Route("anthropic", True),
}


def route_for(method: str, url: str) -> Route | None:
    """The format of a request, by how its path ends."""
    path = url.partition("?")[0].rstrip("/")
    ends = (route for end, route in _ROUTES.items() if path.endswith(end))
    return next(ends, None) if method.upper() == "POST" else None


def can_be_continued(route: Route, request: Mapping[str, Any]) -> bool:
    """Whether the server will hold this exchange, for a later request to name by its id."""
    is_held = (
        request.get("store") is not False if route.api == "responses" else request.get("thread")
    )
    return bool(is_held) and not route.only_counts


def response_id(response: Any) -> str | None:
    """The id in a response, or in the event that opens a stream of one."""
    return _identifier(get(get(response, "response") or get(response, "message") or response, "id"))


def continues_thread(request: Mapping[str, Any]) -> bool:
    return bool(get(request.get("thread"), "type") == "continue")


def tool_name(tool: Any) -> str:
    """Built-in tools such as web search have only a type."""
    named = get(tool, "function") or get(tool, "custom") or tool
    return str(get(named, "name") or get(tool, "server_label") or get(tool, "type"))


def keep_tools(request: Request, is_kept: Callable[[str], bool]) -> None:
    """Remove the other tools, and any setting that a provider would refuse without them."""
    request["tools"] = [tool for tool in parts_of(request["tools"]) if is_kept(tool_name(tool))]
    forced = request.get("tool_choice")
    is_forced = get(forced, "name") or get(forced, "function") or get(forced, "custom")
    if is_forced and tool_name(forced) not in map(tool_name, request["tools"]):
        del request["tool_choice"]
    if not request["tools"]:
        for key in ("tools", "tool_choice", "parallel_tool_calls"):
            request.pop(key, None)


def parse_arguments(arguments: Any) -> dict[str, Any]:
    """A tool call's arguments. The error is worded for the model that wrote them."""
    try:
        parsed = json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"The arguments are not valid JSON: {error}") from error
    if not isinstance(parsed, Mapping | None):
        raise ConfigError("The arguments must be a JSON object.")
    return dict(parsed or {})


def _identifier(value: Any) -> str | None:
    return value if value and isinstance(value, str) else None


def _has_part(content: Any, part_type: str) -> bool:
    return type(content) is not str and any(get(p, "type") == part_type for p in parts_of(content))


def _said(content: Any) -> str:
    summaries = [get(p, "content") for p in parts_of(content) if get(p, "type") == "compaction"]
    return join(*map(text_of, summaries), text_of(content))


def _call_id(item: Any) -> str:
    calls = [*parts_of(get(item, "tool_calls")), *parts_of(get(item, "content")), item]
    return next(filter(None, (_identifier(get(c, "call_id") or get(c, "id")) for c in calls)), "")


def _leading_system_count(items: list[Any]) -> int:
    others = (n for n, item in enumerate(items) if get(item, "role") not in _SYSTEM_ROLES)
    return next(others, len(items))
