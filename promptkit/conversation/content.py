"""Read and extend message content, which is a string or a list of parts, dicts or SDK objects."""

import copy
from collections.abc import Mapping
from typing import Any

from promptkit.rendering.delimiters import CLOSING, SEPARATOR, find_block, join

_TEXT_PARTS = ("text", "input_text", "output_text")
_LISTS = (list, tuple)


def get(item: Any, key: str) -> Any:
    if type(item) is dict or isinstance(item, Mapping):
        return item.get(key)
    return getattr(item, key, None)


def replaced(item: Any, key: str, value: Any) -> Any:
    if type(item) is dict or isinstance(item, Mapping):
        return {**item, key: value}
    item = copy.copy(item)
    setattr(item, key, value)
    return item


def parts_of(content: Any) -> list[Any]:
    return list(content) if isinstance(content, _LISTS) else []


def _part_text(part: Any) -> str:
    text = part if isinstance(part, str) else get(part, "type") in _TEXT_PARTS and get(part, "text")
    return text if isinstance(text, str) else ""


def text_of(content: Any) -> str:
    """What was written: no images, documents, tool results or thinking."""
    return content if isinstance(content, str) else join(*map(_part_text, parts_of(content)))


def split_trailing_block(text: str) -> tuple[str, str]:
    """The text before a block at its very end, and that block."""
    span = find_block(text) if text.endswith(CLOSING) else None
    if span is None or span[1] != len(text):
        return text, ""
    return text[: span[0]].removesuffix(SEPARATOR), text[span[0] :]


def without_trailing_block(content: Any) -> Any:
    if isinstance(content, str):
        return split_trailing_block(content)[0]
    parts = parts_of(content)
    kept, block = split_trailing_block(_part_text(parts[-1]) if parts else "")
    if not block:
        return content
    last = kept if isinstance(parts[-1], str) else replaced(parts[-1], "text", kept)
    return parts[:-1] + [last] * bool(kept)


def appended(content: Any, text: str, part_type: str, as_part: bool = False) -> Any:
    """The content with the text after it. Parts that exist stay as they are, markers and all."""
    if not isinstance(content, _LISTS):
        existing = content if isinstance(content, str) else ""
        if not (as_part and existing):
            return join(existing, text)
        content = [{"type": part_type, "text": existing}]
    return [*content, {"type": part_type, "text": text}]
