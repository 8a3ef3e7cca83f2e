"""Read text, lists, tool names and example dialogues out of the many shapes people give them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from promptkit._base.lazy import regex

_QUOTE_PAIRS = {'""', "''", "“”", "‘’", "„“", "””", "«»"}
_COMMAS = ",，、\n"
_BRACKETS = {"(": ")", "（": "）"}
_QUOTED_ITEM = regex(r"""\s*("[^"\n]*"|'[^'\n]*'|“[^“”\n]*”|‘[^‘’\n]*’)(?=\s*(?:[,，、]|$))""")
_KEBAB_CASE = regex(r"[^\W_]++(?:-[^\W_]++)*+")
_TRUE = {"true", "yes", "y", "on", "1", "allow"}
_FALSE = {"false", "no", "n", "off", "0", "deny"}

_SPEAKER = regex(
    r"(?<![\w-])\**+(user|human|assistant|context|用户|助手)\**+ *+[:：]\**+"
    r"|<(user|assistant|commentary)>|</\w+>",
    re.I,
)
_EXAMPLE_TAG = regex(r"<(/?)example>", re.I)
_QUOTED = regex(r'"(.*?)"[ \t]*+$', re.S | re.M)
_PLACEHOLDER = regex(r"\[[^\]]*\]|\.\.\.")


class Entry(NamedTuple):
    """One key of the frontmatter."""

    key: str
    value: Any
    line: int


class RepeatedKeys(dict[str, Any]):
    """A mapping whose source gave a key twice, so that a value is lost."""


@lru_cache(maxsize=1024)
def canonical_key(key: str) -> str:
    """One spelling for allowed-tools, allowedTools and Allowed_Tools."""
    return key.lower().replace("-", "").replace("_", "").replace(" ", "")


def is_kebab_case(name: str) -> bool:
    return bool(_KEBAB_CASE.fullmatch(name)) and name == name.lower()


def kebab_case(name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", name.lower())) or "my-name"


def unquote(text: str) -> str:
    """Remove one pair of straight or typographic quotes that encloses the whole text."""
    text = text.strip()
    if len(text) > 1 and text[0] + text[-1] in _QUOTE_PAIRS and text[0] not in text[1:-1]:
        return text[1:-1].strip()
    return text


def as_text(value: object) -> str:
    if isinstance(value, str):
        return unquote(value)
    if isinstance(value, Mapping):
        return "\n".join(f"{key}: {as_text(item)}".strip() for key, item in value.items())
    if isinstance(value, list | tuple):
        return "\n".join(filter(None, map(as_text, value)))
    return "" if value is None else str(value)


def as_flag(value: object) -> bool | None:
    """True, False, or None when the value is neither."""
    word = as_text(value).lower()
    if word in _TRUE:
        return True
    return False if word in _FALSE else None


def split_list(value: object) -> tuple[str, ...]:
    """A string splits on commas; the items of a list stay whole; a map gives all its values."""
    if isinstance(value, str):
        return _unique(_split(_without_brackets(value), _COMMAS))
    if isinstance(value, Mapping):
        return _unique(item for items in value.values() for item in split_list(items))
    if isinstance(value, list | tuple):
        return _unique(map(as_text, value))
    return _unique([as_text(value)])


def split_tools(value: object) -> tuple[str, ...]:
    """Tool names from a comma string, a space string, a list, or a map of switches."""
    if isinstance(value, Mapping):
        return _unique(str(name) for name, switch in value.items() if as_flag(switch))
    if isinstance(value, list | tuple):
        return _unique(_rejoined(map(as_text, value)))
    if not isinstance(value, str):
        return split_list(value)
    text = _without_brackets(value)
    items = _split(text, _COMMAS)
    is_list = len(items) > 1 or value.lstrip().startswith("[")
    return _unique(items if is_list else _split(text, " \t"))


def _rejoined(items: Iterable[str]) -> list[str]:
    """YAML splits [Bash(a, b)] at its comma."""
    groups: list[list[str]] = []
    depth = 0
    for item in items:
        if depth <= 0:
            groups.append([])
            depth = 0
        groups[-1].append(item)
        depth += item.count("(") - item.count(")")
    unclosed = groups.pop() if depth > 0 else []
    return [", ".join(group) for group in groups] + unclosed


def _without_brackets(text: str) -> str:
    text = unquote(text)
    return text[1:].removesuffix("]") if text.startswith("[") else text


def _split(text: str, separators: str) -> list[str]:
    """Split on separators that lie outside parentheses and quoted items."""
    items: list[str] = []
    closers: list[str] = []
    balanced = all(text.count(left) == text.count(right) for left, right in _BRACKETS.items())
    start = position = 0
    while position < len(text):
        if position == start and (quoted := _QUOTED_ITEM.match(text, position)):
            position = quoted.end()
            continue
        character = text[position]
        if balanced and character in _BRACKETS:
            closers.append(_BRACKETS[character])
        elif closers and character == closers[-1]:
            closers.pop()
        elif not closers and character in separators:
            items.append(text[start:position])
            start = position + 1
            while start < len(text) and text[start].isspace():
                start += 1
            position = start - 1
        position += 1
    items.append(text[start:])
    return [unquote(item.strip().removeprefix("- ")) for item in items]


def _unique(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, items)))


def user_lines(text: str) -> list[str]:
    """What the user says in each <example> block."""
    found = []
    for start, end in closed_examples(text):
        # One-line descriptions spell their line breaks and quotes with backslashes.
        block = re.sub(r"\\+n", "\n", text[start:end]).replace('\\"', '"')
        speakers = list(_SPEAKER.finditer(block))
        for speaker, following in pairwise(speakers):
            if (speaker[1] or speaker[2] or "").lower() in ("user", "human", "用户"):
                said = block[speaker.end() : following.start()].strip()
                quoted = _QUOTED.match(said)
                said = " ".join((quoted[1] if quoted else unquote(said)).split())
                if said and not _PLACEHOLDER.fullmatch(said):
                    found.append(said)
    return found


def without_examples(text: str) -> str:
    pieces, position = [], 0
    for start, end in closed_examples(text):
        pieces.append(text[position:start])
        position = end
    return " ".join([*pieces, text[position:]]).replace("\\n", "\n")


def closed_examples(text: str, start: int = 0, end: int | None = None) -> list[tuple[int, int]]:
    """The span of each <example> block that closes before another opens, tags included."""
    spans, opened = [], None
    for tag in _EXAMPLE_TAG.finditer(text, start, len(text) if end is None else end):
        if not tag[1]:
            opened = tag.start()
        elif opened is not None:
            spans.append((opened, tag.end()))
            opened = None
    return spans
