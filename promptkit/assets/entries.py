"""What parsing frontmatter gives."""

from typing import Any, NamedTuple


class Entry(NamedTuple):
    key: str
    value: Any
    line: int


class Note(NamedTuple):
    """A warning about a file, before its path is attached."""

    code: str
    line: int
    message: str
