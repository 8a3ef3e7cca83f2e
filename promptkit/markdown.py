"""Find the code fences, sections and paragraphs of Markdown, as CommonMark defines them."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token


class Section(NamedTuple):
    level: int  # 0 for the text before any heading
    heading: str
    text: str  # with its heading, without its subsections


@cache
def _parser(nested: bool) -> "MarkdownIt":
    # Imported late: most requests have no fence and shorten no skill.
    from markdown_it import MarkdownIt

    # Prompts wrap Markdown in tags such as <instructions>, and indent fences freely, so neither
    # HTML nor indentation may hide one. Leaving out "normalize" keeps the line numbers ours.
    parser = MarkdownIt("commonmark").disable(["normalize", "inline", "html_block", "code"])
    return parser if nested else parser.disable(["list", "blockquote", "reference", "lheading"])


def _blocks(text: str, kind: str, nested: bool = True) -> Iterator[tuple["Token", int, int]]:
    """Each block of this kind, with its first line and the line after it."""
    for token in _parser(nested).parse(text.replace("\r", " ")):
        if token.type == kind and token.map:
            yield token, token.map[0], token.map[1]


def lines_with_code_flag(text: str, nested: bool = True) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it belongs to a fenced code block.

    Deep lists and quotes are slow to parse, so a stranger's text is read with `nested` off.
    """
    lines = text.split("\n")
    fenced: set[int] = set()
    if "```" in text or "~~~" in text:
        for _, start, end in _blocks(text, "fence", nested):
            fenced.update(range(start, end))
    return ((line, number in fenced) for number, line in enumerate(lines))


def split_sections(text: str) -> list[Section]:
    lines = text.split("\n")
    headings = [
        (int(token.tag[1]), start, end)
        for token, start, end in _blocks(text, "heading_open")
        # One in a list or a quote is part of it, and a paragraph above a rule is no title.
        if token.level == 0 and end - start <= 2 and not lines[start].startswith("    ")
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
