"""What every request format must do, and the reading and writing that they share.

Messages and their parts may be dicts or an SDK's objects. Content is a string or a list of parts.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, Protocol

from attrs import field, frozen

from promptkit._base.delimiters import join, split_trailing_block, without_blocks
from promptkit.errors import ConfigError
from promptkit.formats.content import (
    LISTS,
    defused,
    get,
    identifier,
    listed,
    parts_of,
    replaced,
    sampled,
)
from promptkit.formats.transcript import (
    Activity,
    Round,
    ToolCall,
    ToolResult,
    Transcript,
    Turn,
)

Request = dict[str, Any]
SYSTEM_ROLES = ("system", "developer")
_REPLY_CHARACTERS = 500
_TEXT_PARTS = ("text", "input_text", "output_text")


class Permits(Protocol):
    """Whether the model may use a tool, which the request may declare inside a group."""

    def __call__(self, tool: str, /, group: str = "") -> bool: ...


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

    def with_lists(self, request: Mapping[str, Any]) -> Request:
        """The request with a list in the place of each generator, deque or other iterable."""
        keys = request.keys() & {self.history_key, "system", "tools", "functions"}
        return {**request, **{key: listed(request[key], ("content", "tools")) for key in keys}}

    def role_of(self, item: Any) -> Any:
        return get(item, "role")

    def history(self, request: Mapping[str, Any]) -> list[Any]:
        items = request.get(self.history_key)
        if not isinstance(items, LISTS):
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
                role, content = item.get("role") or self.role_of(item), item.get(content_key)
            else:
                role, content = self.role_of(item), get(item, content_key)
            if role == model_role and type(content) is str and content and turns:
                # Half of most histories, and the whole history is read on every call.
                if turns[-1].reply is None:
                    turns[-1].reply = content[:_REPLY_CHARACTERS]
            elif role in self.user_roles:
                text = self.text_of(content)
                if type(content) is str or not self._has_only_results(content, text):
                    turns.append(Turn(index, without_blocks(text), follows_compaction=compacted))
                    compacted = False
            elif role not in SYSTEM_ROLES:
                if _has_compaction(item):
                    compacted = True
                if not turns and role == model_role:
                    transcript.lead = self._said(content) or transcript.lead
                elif turns and turns[-1].reply is None:
                    said = self.text_of(content)[:_REPLY_CHARACTERS]
                    turns[-1].reply = said or self._call_id(item)
        return transcript

    def activity(self, items: list[Any], start: int, end: int | None) -> Activity:
        """What the model did from one item up to the user turn at `end`, or to the last item."""
        activity = Activity()
        rounds = activity.rounds
        for index, item in enumerate(items[start : None if end is None else end + 1], start):
            activity.ends_compacted |= _has_compaction(item)
            if results := self.results_in(item):
                if not rounds:
                    rounds.append(Round())
                last = rounds[-1]
                last.results += [r._replace(text=without_blocks(r.text)) for r in results]
                last.is_sealed |= self.seals(item)
                last.index = None if index == end or last.is_sealed else index
                last.follows_compaction |= activity.ends_compacted
                activity.ends_compacted = False
            elif calls := self.calls_in(item):
                if not rounds or rounds[-1].results:
                    rounds.append(Round())
                rounds[-1].calls += calls
                rounds[-1].is_sealed |= self.seals(item)
            if self.role_of(item) == self.model_role:
                activity.said = self.text_of(get(item, self.content_key)) or activity.said
        return activity

    @abstractmethod
    def calls_in(self, item: Any) -> list[ToolCall]: ...

    @abstractmethod
    def results_in(self, item: Any) -> list[ToolResult]:
        """Only from an item that can take a block of text after them."""

    def seals(self, item: Any) -> bool:
        """Whether these calls, or these results, rule out any text beside the results."""
        return False

    def content_key_of(self, item: Any) -> str:
        return self.content_key

    def write(
        self, request: Mapping[str, Any], persona: str, block: str, attached: Mapping[int, str]
    ) -> Request:
        """A new request, with `attached` blocks by the index of their message."""
        prepared = dict(request)
        items = self.history(request)
        for index, item in enumerate(items):
            if type(item) is dict and type(said := item.get("content")) is str and "=" not in said:
                continue  # Most of most histories, and the whole history is written on every call.
            # A user or a tool must not be able to write what looks like one of our blocks.
            if self.role_of(item) not in (self.model_role, *SYSTEM_ROLES):
                key = self.content_key_of(item)
                content = get(item, key)
                if (safe := defused(content, attached.get(index, ""))) is not content:
                    items[index] = replaced(item, key, safe)
        for index, text in attached.items():
            if not self._ends_with(items[index], text):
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
        return identifier(get(response, "id"))

    def output_of(self, events: Sequence[Any]) -> list[Any]:
        """The items of a history that a held response stands for, whole or as a stream's events."""
        return []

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
        """The names of the tools, and of their groups, wherever the request declares them."""
        return frozenset(self._tool_names(request.get("tools")))

    def tool_name(self, tool: Any) -> str:
        """Built-in tools such as web search have only a type."""
        named = get(tool, "function") or get(tool, "custom") or tool
        server = get(tool, "server_label") or get(tool, "mcp_server_name")
        return str(get(named, "name") or server or get(tool, "type"))

    def keep_tools(self, request: Request, permits: Permits) -> None:
        """Remove the other tools, and any setting that a provider would refuse without them."""
        before = self.offered_tools(request)
        self.remove_tools(request, permits)
        left = self.offered_tools(request)
        if before != left and not isinstance(request.get("tool_choice"), str | None):
            request["tool_choice"] = self._choice_without(request["tool_choice"], before - left)
            if not request["tool_choice"]:
                del request["tool_choice"]
        if not request.get("tools"):
            request.pop("tools", None)
        if not left:
            request.pop("tool_choice", None)
            request.pop("parallel_tool_calls", None)

    def remove_tools(self, request: Request, permits: Permits) -> None:
        request["tools"] = self._kept_tools(request.get("tools"), permits)

    def _tool_names(self, tools: Any) -> list[str]:
        names = []
        for tool in parts_of(tools):
            names.append(self.tool_name(tool))
            if get(tool, "type") == "namespace":
                names += self._tool_names(get(tool, "tools"))
        return names

    def _kept_tools(self, tools: Any, permits: Permits, group: str = "") -> list[Any]:
        kept = []
        for tool in parts_of(tools):
            name = self.tool_name(tool)
            if get(tool, "type") != "namespace":
                if permits(name, group):
                    kept.append(tool)
            elif members := self._kept_tools(get(tool, "tools"), permits, name):
                kept.append(replaced(tool, "tools", members))
        return kept

    def _choice_without(self, choice: Any, removed: frozenset[str]) -> Any:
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

    def _ends_with(self, item: Any, block: str) -> bool:
        """As it does when a request is prepared twice."""
        texts = [self.text_of(get(item, self.content_key_of(item)))]
        texts += [result.text for result in self.results_in(item)[-1:]]
        return any(text.endswith(block) for text in texts)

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
        is_blank = not without_blocks(text)
        return is_blank and any(map(self.is_tool_result, parts_of(content)))

    def _said(self, content: Any) -> str:
        return join(*map(self.text_of, [*map(_summary, parts_of(content)), content]))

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
        if not isinstance(content, LISTS):
            if not isinstance(content, str | None):
                raise ConfigError(f"The request has a {type(content).__name__} in place of text.")
            existing = content or ""
            if not (self.has_only_parts or (as_part and existing)):
                return join(existing, text)
            content = [self.text_part(existing)] if existing else []
        return [*content, self.text_part(text)]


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


def _has_compaction(item: Any) -> bool:
    return get(item, "type") == "compaction" or any(map(_summary, parts_of(get(item, "content"))))


def _summary(part: Any) -> Any:
    """A compaction that failed has none, and the server then drops nothing."""
    return get(part, "content") if get(part, "type") == "compaction" else None
