"""Split Markdown into sections and paragraphs, never inside a code fence."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(r"[ \t>]*+(?:(?:[-*+]|\d++[.)]) ++)?(`{3,}+|~{3,}+)(.*)")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]|$)")
_UNDERLINE = re.compile(r" {0,3}(?:(={3,}+)|-{3,}+)[ \t]*+$")


class Section(NamedTuple):
    level: int  # 0 for the text before any heading
    heading: str
    text: str  # with its heading, without its subsections


def lines_with_code_flag(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it belongs to a fenced code block."""
    opened, indent = "", 0
    for line in text.split("\n"):
        fence = _FENCE.match(line) if "```" in line or "~~~" in line else None
        was_open = bool(opened)
        if fence and not opened and not (fence[1][0] == "`" and "`" in fence[2]):
            opened, indent = fence[1], fence.start(1)
        elif fence and opened and fence[1].startswith(opened) and not fence[2].strip():
            # A deeper fence is an example inside this one.
            opened = "" if fence.start(1) < indent + 4 else opened
        yield line, was_open or bool(opened)


def split_sections(text: str) -> list[Section]:
    groups: list[tuple[int, str, list[str]]] = [(0, "", [])]
    could_be_title = False
    for line, is_code in lines_with_code_flag(text):
        lines = groups[-1][2]
        if not is_code and (heading := _HEADING.match(line)):
            groups.append((len(heading[1]), line, [line]))
        elif could_be_title and (underline := _UNDERLINE.match(line)):
            title = lines.pop()
            groups.append((1 if underline[1] else 2, f"{title}\n{line}", [title, line]))
        else:
            follows_blank = not lines or not lines[-1].strip()
            could_be_title = not is_code and follows_blank and line[:1].isalnum()
            lines.append(line)
            continue
        could_be_title = False
    sections = [
        Section(level, title, "\n".join(lines).strip("\n")) for level, title, lines in groups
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
