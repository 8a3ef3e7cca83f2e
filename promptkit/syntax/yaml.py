"""YAML with every scalar kept as text, and with limits on nesting and alias expansion."""

from collections.abc import Iterator
from typing import Any

import yaml
from attrs import define, field

from promptkit._base.files import FileProblem
from promptkit.syntax.values import RepeatedKeys

MAX_DEPTH = 32
MAX_ALIAS_EXPANSION = 1_000_000
_NULLS = {"", "~", "null", "Null", "NULL"}
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class YamlSyntaxError(FileProblem):
    """The text is not YAML. Unlike an exceeded limit, this may be recovered from."""


@define
class Parsed:
    """A document. `places` has the line of each key or item at the top level, in order."""

    value: Any = None
    pairs: list[tuple[str, Any]] = field(factory=list)
    places: list[int] = field(factory=list)


def parse_yaml(text: str, first_line: int = 1) -> Parsed:
    try:
        # `yaml.parse` would ask for each event twice.
        return _Builder(iter(_Loader(text).get_event, None), first_line).document()
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        if "nesting" in str(error.problem):  # libyaml reads ahead, and can meet its own limit first
            raise _too_deep(line) from error
        raise YamlSyntaxError("invalid-yaml", str(error.problem), line) from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise YamlSyntaxError("invalid-yaml", str(error).splitlines()[0], first_line) from error


class _Builder:
    """Builds from events, because PyYAML's own composer recurses and expands without limit."""

    def __init__(self, events: Iterator[Any], first_line: int) -> None:
        self._events = events
        self._first_line = first_line
        self._parsed = Parsed()
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = self._expanded = self._deepest = 0

    def document(self) -> Parsed:
        documents = 0
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                documents += 1
                if documents > 1:
                    raise YamlSyntaxError("invalid-yaml", "a second document", self._line(event))
                self._parsed.value = self._node(next(self._events), 0)
        return self._parsed

    def _line(self, event: Any) -> int:
        return int(self._first_line + event.start_mark.line)

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        self._reach(depth, event)
        size_before, deepest_before = self._size, self._deepest
        self._size += 1
        self._deepest = depth
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._node(item, depth + 1) for item in self._children(depth)]
        else:
            value = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _children(self, depth: int) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            if depth == 0:
                self._parsed.places.append(self._line(event))
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        pairs = []
        for event in self._children(depth):
            key = self._node(event, depth + 1)
            if isinstance(key, list | dict):
                raise YamlSyntaxError("invalid-yaml", "a key that is not text", self._line(event))
            pairs.append((key or "", self._node(next(self._events), depth + 1)))
        if depth == 0:
            self._parsed.pairs = pairs
        mapping = dict(pairs)
        return mapping if len(mapping) == len(pairs) else RepeatedKeys(mapping)

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise YamlSyntaxError("invalid-yaml", 'a value that starts with "*"', self._line(event))
        value, size, height = self._anchors[event.anchor]
        self._reach(depth + height, event)
        self._size += size
        self._expanded += size
        if self._expanded > MAX_ALIAS_EXPANSION:
            raise FileProblem(
                "too-many-aliases",
                f"YAML aliases expand past the limit of {MAX_ALIAS_EXPANSION:,} characters. "
                "Write the values out.",
                self._line(event),
            )
        return value

    def _reach(self, depth: int, event: Any) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise _too_deep(self._line(event))


def _too_deep(line: int) -> FileProblem:
    message = f"the YAML nests deeper than the limit of {MAX_DEPTH} levels. Flatten it."
    return FileProblem("too-deep", message, line)
