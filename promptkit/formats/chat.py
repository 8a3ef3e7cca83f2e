"""OpenAI's Chat Completions, which most other servers speak too."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from promptkit._base.delimiters import join, without_blocks
from promptkit.formats.base import SYSTEM_ROLES, Format, Message, Permits, Request
from promptkit.formats.content import call_of, get, parts_of, replaced
from promptkit.formats.transcript import ToolCall, ToolResult, Transcript, Window

# Ollama's default context, on a machine with under 24 GiB of video memory.
_OLLAMA_TOKENS = 4096


class Chat(Format):
    name = "chat"
    paths = ("/chat/completions",)
    marks = frozenset(
        {"first role system", "first role developer", "role tool", "tool_calls", "tool function"}
    )

    def read(self, request: Mapping[str, Any]) -> Transcript:
        transcript = super().read(request)
        if tokens := self._window_tokens(request):
            texts = [self.text_of(get(item, "content")) for item in self.history(request)]
            first = transcript.turns[0].index + 1 if transcript.turns else len(texts)
            declared = (str(request.get(key) or "") for key in ("system", "tools"))
            opening = join(*declared, *map(without_blocks, texts[:first]))
            transcript.window = Window(tokens, opening, join(*map(without_blocks, texts[first:])))
        return transcript

    def is_for_ollama(self, request: Mapping[str, Any]) -> bool:
        """LiteLLM names the provider before the model."""
        return str(request.get("model")).startswith(("ollama/", "ollama_chat/"))

    def _window_tokens(self, request: Mapping[str, Any]) -> int | None:
        given = get(request.get("options"), "num_ctx") or request.get("num_ctx")
        if isinstance(given, int) and given > 0:
            return given
        # Ollama's cloud gives each model its full context.
        is_in_cloud = str(request.get("model")).endswith((":cloud", "-cloud"))
        return _OLLAMA_TOKENS if self.is_for_ollama(request) and not is_in_cloud else None

    def write_system(self, request: Request, extend: Callable[[Any], Any]) -> None:
        items = request[self.history_key]
        if not extend_leading_system(items, extend):
            items.insert(0, {"role": "system", "content": extend(None)})

    def offered_tools(self, request: Mapping[str, Any]) -> frozenset[str]:
        return super().offered_tools(request).union(self._tool_names(request.get("functions")))

    def remove_tools(self, request: Request, permits: Permits) -> None:
        super().remove_tools(request, permits)
        if functions := self._kept_tools(request.pop("functions", None), permits):
            request["functions"] = functions
        forced = get(request.get("function_call"), "name")
        if not functions or (forced and not permits(str(forced))):
            request.pop("function_call", None)

    def calls_in(self, item: Any) -> list[ToolCall]:
        calls = []
        for call in parts_of(get(item, "tool_calls")):
            made = get(call, "function") or get(call, "custom")
            arguments = get(made, "arguments") or get(made, "input")
            # Ollama's calls have no id, and its results name their tool instead.
            calls.append(
                call_of(get(call, "id") or get(made, "name"), get(made, "name"), arguments)
            )
        return calls

    def results_in(self, item: Any) -> list[ToolResult]:
        if get(item, "role") != "tool":
            return []
        call_id = str(get(item, "tool_call_id") or get(item, "tool_name") or "")
        return [ToolResult(call_id, self.text_of(get(item, "content")))]

    def tool_schema(self, name: str, description: str, parameters: Request) -> Request:
        function = {"name": name, "description": description, "parameters": parameters}
        return {"type": "function", "function": function}

    def tool_call(self, call: Any) -> ToolCall:
        function = get(call, "function")
        return ToolCall(get(call, "id"), get(function, "name"), get(function, "arguments"))

    def tool_result(self, call_id: str, text: str, is_error: bool, name: str = "") -> Request:
        result = {"role": "tool", "tool_call_id": call_id, "content": text}
        return result | {"tool_name": name} if name and not call_id else result

    def conversation(self, system: str, history: Sequence[Message]) -> Request:
        """The keys of a request that carry this system prompt and history."""
        opening = [{"role": "system", "content": system}] if system else []
        return {"messages": [*opening, *map(self._message, history)]}

    def _message(self, message: Message) -> Request:
        if message.role == "tool":
            return self.tool_result(message.call_id, message.text, message.is_error)
        if not message.calls:
            return {"role": message.role, "content": message.text}
        calls = [
            {"id": key, "type": "function", "function": {"name": name, "arguments": _valid(given)}}
            for key, name, given in message.calls
        ]
        return {"role": "assistant", "content": message.text or None, "tool_calls": calls}


def leading_system_count(items: list[Any]) -> int:
    """How many items there are up to the last of the system messages that open the list."""
    count = 0
    for number, item in enumerate(items, 1):
        if get(item, "role") not in SYSTEM_ROLES:
            break
        # A Responses item that adds tools has the developer's role too, but no content.
        count = number if get(item, "type") in (None, "message") else count
    return count


def extend_leading_system(items: list[Any], extend: Callable[[Any], Any]) -> bool:
    """Extend the last of the system messages that open the list. False when there is none."""
    if count := leading_system_count(items):
        last = items[count - 1]
        items[count - 1] = replaced(last, "content", extend(get(last, "content")))
    return count > 0


def _valid(arguments: str) -> str:
    """Servers that parse the history refuse a request that repeats the model's broken JSON."""
    try:
        json.loads(arguments)
    except (ValueError, RecursionError):
        return "{}"
    return arguments
