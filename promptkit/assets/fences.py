"""Find where a file's frontmatter starts and ends."""

import re
from typing import NamedTuple

from promptkit.assets.reading import FileProblem

MAX_FRONTMATTER_CHARACTERS = 256 * 1024

_OPENING = re.compile(r"(?:[\s\ufeff\u200b]|<!--.*?-->)*+-{3,}[^\S\n]*+(?:\n|\Z)", re.S)
_DASHES = re.compile(r"^([^\S\n]*+)-{3,}+[^\S\n]*+$", re.M)
_BODY_FOLLOWS = re.compile(r"\s*+(?:\Z|(?<=\n)(?!(?:#.*+\n)*+[\"']?[\w-]++[\"']?:|---|<example))")
_DIALOGUE = re.compile(r"<example>(?:\s|\\n)*+(?:<|\**+\w++\**+ *+:)", re.I)
_EXAMPLE_TAG = re.compile(r"<(/?)example>", re.I)


class Fenced(NamedTuple):
    header: str
    first_line: int
    body_start: int


def find_frontmatter(text: str) -> Fenced | None:
    """The text between the fences, or None for plain Markdown."""
    opening = _OPENING.match(text)
    if not opening:
        return None
    start = opening.end()
    first_line = text.count("\n", 0, start) + 1
    opening_is_indented = text[: start - 1].rpartition("\n")[2][:1] in (" ", "\t")
    examples = _example_spans(text, start)
    for dashes in _DASHES.finditer(text, start):
        if dashes.start() - start > MAX_FRONTMATTER_CHARACTERS:
            raise FileProblem(
                "too-large",
                f"the frontmatter is over the limit of {MAX_FRONTMATTER_CHARACTERS:,} characters. "
                "Move long text into the body.",
            )
        while examples and examples[-1][1] < dashes.start():
            examples.pop()
        if examples and examples[-1][0] < dashes.start():
            continue
        # Indented dashes are part of a value, unless the body plainly starts after them.
        if not dashes[1] or opening_is_indented or _BODY_FOLLOWS.match(text, dashes.end()):
            return Fenced(text[start : dashes.start()], first_line, dashes.end())
    message = 'the frontmatter never closes. Add a line "---" after its last key.'
    raise FileProblem("unclosed-frontmatter", message, max(1, first_line - 1))


def _example_spans(text: str, start: int) -> list[tuple[int, int]]:
    """Closed <example> blocks that a later fence follows, last first. Dashes in them are text."""
    end = start + MAX_FRONTMATTER_CHARACTERS
    if text.find("<example>", start, end) < 0:
        return []
    last_fence = max((dashes.start() for dashes in _DASHES.finditer(text, start, end)), default=0)
    # A stray tag in a value and another in the body would swallow the real fence and keys.
    spans = closed_examples(text, start, last_fence)
    return [span for span in reversed(spans) if _DIALOGUE.match(text, span[0])]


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
