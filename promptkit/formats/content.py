"""Read and change the parts of a request, which may be dicts or an SDK's objects."""

import copy
import json
from collections.abc import Iterable, Mapping
from operator import is_
from typing import Any

from promptkit._base.delimiters import defuse, join
from promptkit.errors import ConfigError
from promptkit.formats.transcript import ToolCall

LISTS = (list, tuple)
# Where a block goes in a tool's result that must stay a JSON object.
BLOCK_KEY = "relevant_skills"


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
    try:
        # The copy is ours to change, even if its class is frozen.
        object.__setattr__(item, key, value)
    except AttributeError:
        raise ConfigError(f"A {type(item).__name__} in the request cannot take skills.") from None
    return item


def parts_of(content: Any) -> list[Any]:
    return list(content) if isinstance(content, LISTS) else []


def listed(value: Any, inner_keys: tuple[str, ...]) -> Any:
    """Any iterable that an SDK takes, as a list. So too under these keys of its items."""
    if not isinstance(value, LISTS):
        # A pydantic model can be iterated over, but stands for one object.
        is_one = isinstance(value, str | bytes | Mapping) or hasattr(value, "model_dump")
        if is_one or not isinstance(value, Iterable):
            return value
    items = list(value)
    for number, item in enumerate(items):
        for key in inner_keys if type(item) is dict else ():
            inner = item.get(key)
            if inner is not None and type(inner) is not str:
                items[number] = {**items[number], key: listed(inner, inner_keys)}
    return items


def defused(value: Any, own_block: str = "") -> Any:
    """The value with no text in it that could pass for a block, but for our own at a text's end.

    It is the very same object if there was none.
    """
    if isinstance(value, str):
        kept = own_block if value.endswith(own_block) else ""
        text = value.removesuffix(kept)
        return value if (safe := defuse(text)) == text else safe + kept
    if isinstance(value, LISTS):
        items = [defused(each, own_block) for each in value]
        return value if all(map(is_, items, value)) else items
    for key in list(value) if isinstance(value, Mapping) else ["text"]:
        inner = get(value, key)
        if inner is not None and (safe := defused(inner, own_block)) is not inner:
            value = replaced(value, key, safe)
    return value


def sampled(items: Any) -> list[Any]:
    """The two ends of a history, which are enough to tell its format by."""
    return [*items[:2], *items[2:][-3:]] if isinstance(items, LISTS) else []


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


def assembled(events: Iterable[Any], key: str, fields: Mapping[str, str]) -> list[Any]:
    """The parts that a stream's events start under `key`, with the text of their later deltas.

    `fields` maps a delta's keys to the part's.
    """
    parts: dict[Any, Any] = {}
    pieces: dict[tuple[Any, str], list[str]] = {}
    for event in events:
        index = str(get(event, "index"))
        if isinstance(part := get(event, key), Mapping):
            parts[index] = part
        for source, target in fields.items():
            if index in parts and (piece := identifier(get(get(event, "delta"), source))):
                pieces.setdefault((index, target), []).append(piece)
    for (index, target), texts in pieces.items():
        parts[index] = replaced(parts[index], target, "".join(texts))
    return list(parts.values())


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
