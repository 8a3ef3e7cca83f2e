"""Gemini's generateContent, as it goes over the wire, where each key has two spellings."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar

from promptkit._base.delimiters import join
from promptkit.errors import ConfigError
from promptkit.formats.base import Format, Permits, Request
from promptkit.formats.content import (
    BLOCK_KEY,
    an_object,
    call_of,
    get,
    identifier,
    parts_of,
    replaced,
    sampled,
    text_in,
)
from promptkit.formats.transcript import ToolCall, ToolResult, Transcript

_DECLARATIONS = ("functionDeclarations", "function_declarations")


class Gemini(Format):
    name = "gemini"
    paths: ClassVar[tuple[str, ...]] = (":generateContent", ":streamGenerateContent")
    marks = frozenset({"contents"})
    history_key = "contents"
    content_key = "parts"
    user_roles = ("user", None, "")
    model_role = "model"
    has_only_parts = True

    def history(self, request: Mapping[str, Any]) -> list[Any]:
        contents = request.get("contents")
        if "config" in request or isinstance(contents, str):
            raise _not_the_wire_shape()
        # The server takes one object in the place of a list of one.
        items = [contents] if isinstance(contents, Mapping) else super().history(request)
        if any(isinstance(item, str) or get(item, "content") for item in sampled(items)):
            raise _not_the_wire_shape()
        return [_with_listed_parts(item) for item in items]

    def read(self, request: Mapping[str, Any]) -> Transcript:
        transcript = super().read(request)
        # The cache holds the system prompt, and the server refuses another.
        transcript.takes_system = not _field(request, "cachedContent")
        return transcript

    def write_system(self, request: Request, extend: Callable[[Any], Any]) -> None:
        key = _spelling(request, "systemInstruction")
        given = request.get(key) or {}
        given = _with_listed_parts({"parts": {"text": given}} if isinstance(given, str) else given)
        request[key] = replaced(given, "parts", extend(get(given, "parts")))

    def attach(self, item: Any, text: str) -> Any:
        parts = parts_of(get(item, "parts"))
        if self.text_of(parts) or not any(map(self.is_tool_result, parts)):
            return super().attach(item, text)
        # Vertex refuses a text part beside a function's response.
        place = max(n for n, part in enumerate(parts) if self.is_tool_result(part))
        key = _spelling(parts[place], "functionResponse")
        result = get(parts[place], key)
        given = get(result, "response") or {}
        response = {
            **(given if isinstance(given, Mapping) else {"output": given}),
            BLOCK_KEY: text,
        }
        parts[place] = replaced(parts[place], key, replaced(result, "response", response))
        return replaced(item, "parts", parts)

    def response_id(self, response: Any) -> str | None:
        return identifier(get(response, "responseId"))

    def part_text(self, part: Any) -> str:
        text = None if get(part, "thought") else get(part, "text")
        return text if isinstance(text, str) else ""

    def text_part(self, text: str) -> Request:
        return {"text": text}

    def is_tool_result(self, part: Any) -> bool:
        return _field(part, "functionResponse") is not None

    def calls_in(self, item: Any) -> list[ToolCall]:
        calls = (_field(part, "functionCall") for part in parts_of(get(item, "parts")))
        return [call_of(_id_of(c), get(c, "name"), get(c, "args")) for c in calls if c]

    def results_in(self, item: Any) -> list[ToolResult]:
        results = []
        for part in filter(self.is_tool_result, parts_of(get(item, "parts"))):
            result = _field(part, "functionResponse")
            given = get(result, "response")
            values = dict(given) if isinstance(given, Mapping) else {"output": given}
            block = values.pop(BLOCK_KEY, None)
            text = join(text_in(values), text_in(block))
            results.append(ToolResult(_id_of(result), text, bool(values.get("error"))))
        return results

    def tool_schema(self, name: str, description: str, parameters: Request) -> Request:
        function = {"name": name, "description": description, "parametersJsonSchema": parameters}
        return {"functionDeclarations": [function]}

    def tool_list(self, schemas: list[Request]) -> list[Request]:
        # Some models take only one tool that declares functions.
        declared = [each for schema in schemas for each in schema["functionDeclarations"]]
        return [{"functionDeclarations": declared}]

    def tool_call(self, call: Any) -> ToolCall:
        call = _field(call, "functionCall") or call
        return ToolCall(get(call, "id") or "", get(call, "name"), get(call, "args"))

    def tool_result(self, call_id: str, text: str, is_error: bool, name: str = "") -> Request:
        result = {"name": name, "response": {"error" if is_error else "output": text}}
        return {"functionResponse": {"id": call_id, **result} if call_id else result}

    def offered_tools(self, request: Mapping[str, Any]) -> frozenset[str]:
        keys = {key for tool in _listed(request.get("tools")) for key in _members(tool)}
        return frozenset(keys.difference(_DECLARATIONS).union(_functions(request)))

    def keep_tools(self, request: Request, permits: Permits) -> None:
        tools = (_narrowed(tool, permits) for tool in _listed(request.get("tools")))
        request["tools"] = [tool for tool in tools if tool]
        key = _spelling(request, "toolConfig")
        inner = _spelling(request.get(key), "functionCallingConfig")
        calling = get(request.get(key), inner)
        if not request["tools"]:
            del request["tools"]
            request.pop(key, None)
        elif calling and not _functions(request):
            request[key] = replaced(request[key], inner, {"mode": "NONE"})
        elif allowed := get(calling, names := _spelling(calling, "allowedFunctionNames")):
            kept = [name for name in _listed(allowed) if permits(str(name))]
            # An empty list would allow the functions that the app left off it.
            narrowed = replaced(calling, names, kept) if kept else {"mode": "NONE"}
            request[key] = replaced(request[key], inner, narrowed)


class GeminiCount(Gemini):
    """The body of countTokens holds a whole request, or else is one with few fields."""

    paths = ()
    counting_paths = (":countTokens",)

    def read(self, request: Mapping[str, Any]) -> Transcript:
        whole = _field(request, "generateContentRequest")
        transcript = super().read(whole or request)
        # Only Vertex takes a system prompt here. The block counts about the same on the turn.
        transcript.takes_system &= bool(whole or _field(request, "systemInstruction"))
        return transcript

    def write(
        self, request: Mapping[str, Any], persona: str, block: str, attached: Mapping[int, str]
    ) -> Request:
        if whole := request.get(key := _spelling(request, "generateContentRequest")):
            return {**request, key: super().write(whole, persona, block, attached)}
        return super().write(request, persona, block, attached)


def _functions(request: Mapping[str, Any]) -> list[str]:
    declared = (_field(tool, "functionDeclarations") for tool in _listed(request.get("tools")))
    return [str(get(each, "name")) for group in declared for each in _listed(group)]


def _members(tool: Any) -> Request:
    members = tool if isinstance(tool, Mapping) else getattr(tool, "__dict__", {})
    return {key: value for key, value in members.items() if value is not None}


def _narrowed(tool: Any, is_kept: Callable[[str], bool]) -> Request:
    """One entry of `tools` may declare functions and switch on built-in tools, each by its key."""
    kept: Request = {}
    for key, value in _members(an_object(tool)).items():
        if key not in _DECLARATIONS:
            if is_kept(key):
                kept[key] = value
        elif functions := [each for each in _listed(value) if is_kept(str(get(each, "name")))]:
            kept[key] = functions
    return kept


def _id_of(call: Any) -> str:
    return str(get(call, "id") or get(call, "name") or "")


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, Mapping | str) else parts_of(value)


def _with_listed_parts(content: Any) -> Any:
    parts = get(content, "parts")
    return replaced(content, "parts", [parts]) if isinstance(parts, Mapping) else content


@cache
def _snake_case(key: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key)


def _spelling(item: Any, key: str) -> str:
    return key if get(item, _snake_case(key)) is None else _snake_case(key)


def _field(item: Any, key: str) -> Any:
    return get(item, _spelling(item, key))


def _not_the_wire_shape() -> ConfigError:
    return ConfigError(
        'api="gemini" takes the JSON body, whose "contents" each have "parts", and not the '
        "arguments of google-genai. For its client, use wrap."
    )
