"""Find the code fences, sections and paragraphs of Markdown, as CommonMark defines them."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_HEADING = re.compile(r"#{1,6}(?![^ \t])")
_FENCE = re.compile(r"( *)(`{3,}+(?=[^`]*$)|~{3,}+)")
_UNDERLINE = re.compile(r"[ \t]*+(?:-++|=++)[ \t]*$")
_OPENS_IN_A_CONTAINER = re.compile(r"[-+*>\d.) \t]*+(?:```|~~~)")


class Block(NamedTuple):
    """A fence, or a heading that is in no list or quote."""

    level: int  # 0 for a fence
    start: int
    end: int  # the line after it


class Section(NamedTuple):
    level: int  # 0 for the text before any heading
    heading: str
    text: str  # with its heading, without its subsections


@cache
def _parser(nested: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Prompts wrap Markdown in tags such as <instructions>, and indent fences freely, so neither
    # HTML nor indentation may hide one. Leaving out "normalize" keeps the line numbers ours.
    parser = MarkdownIt("commonmark").disable(["normalize", "inline", "html_block", "code"])
    return parser if nested else parser.disable(["list", "blockquote", "reference", "lheading"])


def _parsed_blocks(text: str, nested: bool) -> Iterator[Block]:
    for token in _parser(nested).parse(text):
        if token.map and token.type == "fence":
            yield Block(0, *token.map)
        elif token.map and token.type == "heading_open" and token.level == 0:
            yield Block(int(token.tag[1]), *token.map)


def _evident_blocks(text: str) -> list[Block] | None:
    """The same without the parser, whose import is slow. None where lists or quotes may matter."""
    lines = text.split("\n")
    blocks: list[Block] = []
    number, is_in_paragraph = 0, False
    while number < len(lines):
        line, end = lines[number], number + 1
        if heading := _HEADING.match(line):
            blocks.append(Block(heading.end(), number, end))
        elif fence := _FENCE.match(line):
            closing = _closing_line(lines, number, *fence.groups())
            # So deep, it goes on with the paragraph above unless that is in a list.
            if closing is None or (is_in_paragraph and len(fence[1]) > 3):
                return None
            end = closing + 1
            blocks.append(Block(0, number, end))
        elif (
            _HEADING.match(line.lstrip(" \t"))
            or _OPENS_IN_A_CONTAINER.match(line)
            or (is_in_paragraph and _UNDERLINE.match(line))
        ):
            return None
        is_in_paragraph = not (heading or fence) and bool(line.strip(" \t"))
        number = end
    return blocks


def _closing_line(lines: list[str], opening: int, indent: str, marker: str) -> int | None:
    """A fence that is never closed ends with the text. None where a list may end it instead."""
    for number in range(opening + 1, len(lines)):
        content = lines[number].strip(" \t")
        if content and not lines[number].startswith(indent):
            return None
        if content.startswith(marker) and not content.strip(marker[0]):
            return number
    return len(lines) - 1 if lines[-1].strip(" \t") else None


def _blocks(text: str, nested: bool = True) -> list[Block]:
    text = text.replace("\r", " ")
    blocks = _evident_blocks(text)
    return list(_parsed_blocks(text, nested)) if blocks is None else blocks


def lines_with_code_flag(text: str, nested: bool = True) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it belongs to a fenced code block.

    Deep lists and quotes are slow to parse, so a stranger's text is read with `nested` off.
    """
    lines = text.split("\n")
    fenced: set[int] = set()
    if "```" in text or "~~~" in text:
        for level, start, end in _blocks(text, nested):
            fenced.update(() if level else range(start, end))
    return ((line, number in fenced) for number, line in enumerate(lines))


def split_sections(text: str) -> list[Section]:
    lines = text.split("\n")
    headings = [
        (level, start, end)
        for level, start, end in _blocks(text)
        # A paragraph above a rule is no title.
        if level and end - start <= 2 and not lines[start].startswith("    ")
    ]
    sections = [
        Section(level, "\n".join(lines[start:end]), "\n".join(lines[start:following]).strip("\n"))
        for (level, start, end), (_, following, _) in pairwise(
            [(0, 0, 0), *headings, (0, len(lines), 0)]
        )
    ]
    return [section for section in sections if section.text.strip()]


def split_paragraphs(text: str) -> list[str]:
    paragraphs: list[list[str]] = [[]]
    for line, is_code in lines_with_code_flag(text):
        if is_code or line.strip():
            paragraphs[-1].append(line)
        elif paragraphs[-1]:
            paragraphs.append([])
    return ["\n".join(lines) for lines in paragraphs if lines]
