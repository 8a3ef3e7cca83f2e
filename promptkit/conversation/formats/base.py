"""What every request format must do, and the reading and writing that they share.

Messages and their parts may be dicts or an SDK's objects. Content is a string or a list of parts.
"""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Literal

from attrs import field, frozen

from promptkit.conversation.transcript import (
    Activity,
    Round,
    ToolCall,
    ToolResult,
    Transcript,
    Turn,
)
from promptkit.errors import ConfigError
from promptkit.rendering.block import join, split_trailing_block

Request = dict[str, Any]
SYSTEM_ROLES = ("system", "developer")
_REPLY_CHARACTERS = 500
_TEXT_PARTS = ("text", "input_text", "output_text")
_LISTS = (list, tuple)


@frozen
class Message:
    """One message of an agent's history, the same for every provider.

    Attributes:
        role: "user", "assistant" or "tool".
        text: What was said, or a tool's result.
        calls: An assistant's tool calls, each with `id`, `name` and `arguments`.
        call_id: The call that a tool message answers.
        is_error: The tool failed, or the assistant's answer was cut off.
        raw: The provider's own form of a reply, where it must be sent back as it came.
    """

    role: Literal["user", "assistant", "tool"]
    text: str
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    is_error: bool = False
    raw: Any = field(default=None, repr=False, eq=False)


class Format(ABC):
    """One API's requests. The defaults suit an API whose parts have a `type`."""

    name: ClassVar[str]
    # How the paths of its routes end: those that answer, and those that only count tokens.
    paths: ClassVar[tuple[str, ...]] = ()
    counting_paths: ClassVar[tuple[str, ...]] = ()
    # What only this format's requests have, as `marks_of` names it.
    marks: ClassVar[frozenset[str]] = frozenset()
    history_key: ClassVar[str] = "messages"
    content_key: ClassVar[str] = "content"
    model_key: ClassVar[str] = "model"
    user_roles: ClassVar[tuple[str | None, ...]] = ("user",)
    model_role: ClassVar[str] = "assistant"
    # Whether content is always a list of parts, and never a string.
    has_only_parts: ClassVar[bool] = False
    # Whether a block joins a user's text as a part of its own, even when that text is a string.
    attaches_as_part: ClassVar[bool] = False
    # Whether the server can hold the history, so that a request has only the newest messages.
    can_hold: ClassVar[bool] = False

    def is_for_a_model(self, request: Mapping[str, Any]) -> bool:
        """False for a request on this format's route that is no conversation."""
        return True

    def history(self, request: Mapping[str, Any]) -> list[Any]:
        items = request.get(self.history_key)
        if not isinstance(items, _LISTS):
            raise ConfigError(
                f'A request for api="{self.name}" needs "{self.history_key}" to be a list, '
                f"not {type(items).__name__}."
            )
        return list(items)

    def read(self, request: Mapping[str, Any]) -> Transcript:
        items, offered, compacted = self.history(request), self.offered_tools(request), False
        transcript = Transcript(tools=offered, read_activity=partial(self.activity, items))
        turns, content_key, model_role = transcript.turns, self.content_key, self.model_role
        for index, item in enumerate(items):
            if type(item) is dict:
                role, content = item.get("role"), item.get(content_key)
            else:
                role, content = get(item, "role"), get(item, content_key)
            if role == model_role and type(content) is str and content and turns:
                # Half of most histories, and the whole history is read on every call.
                if turns[-1].reply is None:
                    turns[-1].reply = content[:_REPLY_CHARACTERS]
            elif role in self.user_roles:
                text = self.text_of(content)
                if type(content) is str or not self._has_only_results(content, text):
                    turns.append(Turn(index, text, None, compacted))
                    compacted = False
            elif role not in SYSTEM_ROLES:
                compacted |= any(map(_is_compaction, [item, *parts_of(content)]))
                if not turns:
                    said = self._said(content) if role == model_role else ""
                    transcript.lead = said or transcript.lead
                elif turns[-1].reply is None:
                    turns[-1].reply = self.text_of(content)[:_REPLY_CHARACTERS] or self._call_id(
                        item
                    )
        return transcript

    def activity(self, items: list[Any], start: int, end: int | None) -> Activity:
        """What the model did from one item up to the user turn at `end`, or to the last item."""
        activity = Activity()
        rounds = activity.rounds
        for index, item in enumerate(items[start : None if end is None else end + 1], start):
            text = self.text_of(get(item, self.content_key_of(item)))
            if results := self.results_in(item):
                rounds += [] if rounds else [Round()]
                # A block that an earlier `prepare` attached is no part of the tool's output.
                output, block = split_trailing_block(results[-1].text)
                rounds[-1].results += [*results[:-1], results[-1]._replace(text=output)]
                rounds[-1].block = block or split_trailing_block(text)[1]
                rounds[-1].index = None if index == end else index
            elif calls := self.calls_in(item):
                rounds += [] if rounds and not rounds[-1].results else [Round()]
                rounds[-1].calls += calls
            if text and get(item, "role") == self.model_role:
                activity.said = text
        return activity

    @abstractmethod
    def calls_in(self, item: Any) -> list[ToolCall]: ...

    @abstractmethod
    def results_in(self, item: Any) -> list[ToolResult]:
        """Only from an item that can take a block of text after them."""

    def content_key_of(self, item: Any) -> str:
        return self.content_key

    def write(
        self, request: Mapping[str, Any], persona: str, block: str, attached: Mapping[int, str]
    ) -> Request:
        """A new request, with `attached` blocks by the index of their message."""
        prepared = dict(request)
        items = self.history(request)
        for index, text in attached.items():
            items[index] = self.attach(items[index], text)
        prepared[self.history_key] = items
        if persona or block:
            self.write_system(prepared, lambda content: self._extended(content, persona, block))
        return prepared

    def attach(self, item: Any, text: str) -> Any:
        """A copy of a user's message, or of tool results, with a block at its end."""
        key = self.content_key_of(item)
        return replaced(item, key, self._appended(get(item, key), text, self.attaches_as_part))

    @abstractmethod
    def write_system(self, request: Request, extend: Callable[[Any], Any]) -> None:
        """Replace the system prompt's content, which may be None, by `extend` of it."""

    def will_be_held(self, request: Mapping[str, Any]) -> bool:
        """Whether the server will hold this exchange, for a later request to name by its id."""
        return False

    def response_id(self, response: Any) -> str | None:
        """The id in a response, or in the event that opens a stream of one."""
        return None

    def part_text(self, part: Any) -> str:
        if isinstance(part, str):
            return part
        text = get(part, "text") if get(part, "type") in _TEXT_PARTS else None
        return text if isinstance(text, str) else ""

    def text_part(self, text: str) -> Request:
        return {"type": "text", "text": text}

    def is_tool_result(self, part: Any) -> bool:
        return bool(get(part, "type") == "tool_result")

    def text_of(self, content: Any) -> str:
        """What was written: no images, documents, tool results or thinking."""
        if isinstance(content, str):
            return content
        return join(*map(self.part_text, parts_of(content)))

    @abstractmethod
    def tool_schema(self, name: str, description: str, parameters: Request) -> Request: ...

    def tool_list(self, schemas: list[Request]) -> list[Request]:
        """Several tools' schemas, as a request lists them."""
        return schemas

    @abstractmethod
    def tool_call(self, call: Any) -> ToolCall: ...

    @abstractmethod
    def tool_result(self, call_id: str, text: str, is_error: bool, name: str = "") -> Request: ...

    def offered_tools(self, request: Mapping[str, Any]) -> frozenset[str]:
        return frozenset(map(self.tool_name, parts_of(request.get("tools"))))

    def tool_name(self, tool: Any) -> str:
        """Built-in tools such as web search have only a type."""
        named = get(tool, "function") or get(tool, "custom") or tool
        return str(get(named, "name") or get(tool, "server_label") or get(tool, "type"))

    def keep_tools(self, request: Request, is_kept: Callable[[str], bool]) -> None:
        """Remove the other tools, and any setting that a provider would refuse without them."""
        if not request.get("tools"):
            return
        offered = parts_of(request["tools"])
        removed = {name for name in map(self.tool_name, offered) if not is_kept(name)}
        kept = [tool for tool in offered if self.tool_name(tool) not in removed]
        request["tools"] = kept
        if removed and not isinstance(request.get("tool_choice"), str | None):
            request["tool_choice"] = self._choice_without(request["tool_choice"], removed)
            if not request["tool_choice"]:
                del request["tool_choice"]
        if not kept:
            for key in ("tools", "tool_choice", "parallel_tool_calls"):
                request.pop(key, None)

    def _choice_without(self, choice: Any, removed: set[str]) -> Any:
        """A `tool_choice` less the tools that are gone, or None when nothing of it is left."""
        if get(choice, "type") != "allowed_tools":
            return None if self._chosen_name(choice) in removed else choice
        # Chat nests the list, and Responses does not.
        nested = get(choice, "allowed_tools")
        listed = parts_of(get(nested or choice, "tools"))
        kept = [tool for tool in listed if self._chosen_name(tool) not in removed]
        narrowed = replaced(nested or choice, "tools", kept)
        if not kept:
            # Dropping the list would allow the tools that the app left off it.
            return "none"
        return replaced(choice, "allowed_tools", narrowed) if nested else narrowed

    def _chosen_name(self, choice: Any) -> str:
        """A choice of one tool on an MCP server names both, and the request lists the server."""
        return str(get(choice, "server_label") or self.tool_name(choice))

    def _call_id(self, item: Any) -> str:
        """What tells apart two replies that have no text."""
        if self.has_only_parts:
            # A Gemini call may have no id, and then its arguments must do.
            calls = [(call.id, call.arguments) for call in self.calls_in(item)]
            return repr(calls)[:_REPLY_CHARACTERS] if calls else ""
        made = [*parts_of(get(item, "tool_calls")), *parts_of(get(item, "content")), item]
        ids = (identifier(get(call, "call_id") or get(call, "id")) for call in made)
        return next(filter(None, ids), "")

    def _has_only_results(self, content: Any, text: str) -> bool:
        is_blank = not text or not split_trailing_block(text)[0]
        return is_blank and any(map(self.is_tool_result, parts_of(content)))

    def _said(self, content: Any) -> str:
        summaries = [get(part, "content") for part in parts_of(content) if _is_compaction(part)]
        return join(*map(self.text_of, [*summaries, content]))

    def _extended(self, content: Any, persona: str, block: str) -> Any:
        text = self.text_of(content)
        persona = "" if persona in text else persona
        if not persona and block in text:
            return content
        return self._appended(self._without_block(content), join(persona, block))

    def _without_block(self, content: Any) -> Any:
        if isinstance(content, str):
            return split_trailing_block(content)[0]
        parts = parts_of(content)
        kept, block = split_trailing_block(self.part_text(parts[-1]) if parts else "")
        if not block:
            return content
        *others, last = parts
        if not kept:
            return others
        return [*others, kept if isinstance(last, str) else replaced(last, "text", kept)]

    def _appended(self, content: Any, text: str, as_part: bool = False) -> Any:
        """The content with the text after it. Its parts stay as they are, markers and all."""
        if not isinstance(content, _LISTS):
            existing = content if isinstance(content, str) else ""
            if not (self.has_only_parts or (as_part and existing)):
                return join(existing, text)
            content = [self.text_part(existing)] if existing else []
        return [*content, self.text_part(text)]


def get(item: Any, key: str) -> Any:
    if type(item) is dict or isinstance(item, Mapping):
        return item.get(key)
    return getattr(item, key, None)


def an_object(item: Any) -> Any:
    if not (isinstance(item, Mapping) or hasattr(item, "__dict__") or hasattr(item, "__slots__")):
        raise ConfigError(f"The request has a {type(item).__name__} where an object belongs.")
    return item


def replaced(item: Any, key: str, value: Any) -> Any:
    if type(item) is dict or isinstance(item, Mapping):
        return {**item, key: value}
    item = copy.copy(an_object(item))
    setattr(item, key, value)
    return item


def parts_of(content: Any) -> list[Any]:
    return list(content) if isinstance(content, _LISTS) else []


def sampled(items: Any) -> list[Any]:
    """The two ends of a history, which are enough to tell its format by."""
    return [*items[:2], *items[2:][-3:]] if isinstance(items, _LISTS) else []


def marks_of(request: Mapping[str, Any]) -> set[str]:
    """The request's keys, and what its messages, their parts and its tools look like."""
    items = sampled(request.get("messages"))
    marks = {key for key in request if request[key] is not None}
    marks.update(f"first role {get(item, 'role')}" for item in items[:1])
    for item in items:
        marks.add("tool_calls" if get(item, "tool_calls") else f"role {get(item, 'role')}")
        for part in parts_of(get(item, "content")):
            if isinstance(part, Mapping) and "type" not in part:
                marks.update(f"block {key}" for key in part)
            else:
                marks.add(f"type {get(part, 'type')}")
    for tool in sampled(request.get("tools")):
        marks.update(f"tool {key}" for key in ("function", "input_schema") if get(tool, key))
    return marks


def text_in(value: Any) -> str:
    """The strings in a tool's JSON result, in their order."""
    texts, pending = [], [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            texts.append(value)
        else:
            pending += parts_of([*value.values()] if isinstance(value, Mapping) else value)[::-1]
    return join(*texts)


def identifier(value: Any) -> str | None:
    return value if value and isinstance(value, str) else None


def call_of(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    """For a call in a history, whose fields may be missing."""
    return ToolCall(str(call_id or ""), str(name or ""), arguments)


def parse_arguments(arguments: Any) -> dict[str, Any]:
    """A tool call's arguments. The error is worded for the model that wrote them."""
    try:
        parsed = json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"The arguments are not valid JSON: {error}") from error
    if not isinstance(parsed, Mapping | None):
        raise ConfigError("The arguments must be a JSON object.")
    return dict(parsed or {})


def _is_compaction(item: Any) -> bool:
    return bool(get(item, "type") == "compaction")
