"""Tell what a person asks from what their host added, and from what they pasted with it."""

import re
from typing import NamedTuple

from promptkit._base.lazy import regex
from promptkit._base.markdown import lines_with_code_flag
from promptkit.matching.clauses import may_decline, without_declined
from promptkit.matching.envelopes import without_host_text
from promptkit.matching.languages import EVERYDAY, terms
from promptkit.matching.mail import without_mail_extras
from promptkit.matching.text import fold, words

MAX_SCANNED_CHARACTERS = 128 * 1024
_MAX_ASK_CHARACTERS = 2000
_ASK_END_CHARACTERS = 400
_MAX_LETTER_CHARACTERS = 16_000
_MIN_PASTED_LINES = 4
_MACHINE_START = regex(r"\s{2}|\t|[\[{}<$#/|]|\d{2,}[-:/.]|(?:INFO|WARN|ERROR|DEBUG|TRACE)")
_MACHINE_TOKEN = regex(r"[=_{}\[\]<>;/\\|]|\w\(|\d[:.-]\d|\w\.\w")
# The header of a diff or of one of its hunks, and all the lines that can belong to it.
_DIFF = regex(
    r"^(?:diff --git |--- \S.*\n\+\+\+ \S|@@ -\d[\d,]* \+\d[\d,]* @@).*+"
    r"(?:\n\n?(?:[-+ \\]|@@ |diff --git |index \w+\.\.|(?:new|deleted|old) (?:file )?mode "
    r"|similarity index |rename (?:from|to) |Binary files ).*+)*+",
    re.M,
)
_SALUTATION = regex(r".{0,60}[,!、，！]|(?:hi|hello|hey|dear|good)\b.{0,40}", re.I)
_POINTS_TO_A_PASTE = regex(r"[:：]$|\b(?:th(?:is|ese)|following|below|above|attached)\b", re.I)


class Query(NamedTuple):
    ask: str
    folded: str
    words: list[str]
    pasted: str
    # All of the person's own words, of which a long letter's `ask` has only the ends.
    letter: str


def as_query(ask: str, pasted: str = "", letter: str = "") -> Query:
    """For text that is all request."""
    folded = fold(ask)
    return Query(ask, folded, words(folded), pasted, letter)


def own_words(text: str) -> str:
    """The message less what a host or a mail program added to it."""
    text = without_host_text(text)
    return without_mail_extras(_ends(text, MAX_SCANNED_CHARACTERS)) if "\n" in text else text


def read_query(text: str) -> Query:
    text = own_words(text)
    if len(text) <= _MAX_ASK_CHARACTERS and "\n" not in text:
        query = as_query(text, "", text)
        ask = without_declined(text) if may_decline(text, query.words) else text
        return query if ask == text else as_query(ask, "", ask)
    prose, pasted = _split_lines(_ends(text, MAX_SCANNED_CHARACTERS))
    if not prose:
        return as_query(_ends("\n".join(pasted)))
    if sum(map(len, prose)) > _MAX_ASK_CHARACTERS and (asks := _around_a_paste(prose)):
        prose, pasted = asks, prose + pasted
    letter = without_declined(_ends("\n".join(prose), _MAX_LETTER_CHARACTERS))
    return as_query(_ends(letter), "\n".join(pasted), letter)


def _ends(text: str, most: int = _MAX_ASK_CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}\n{text[-most // 2 :]}"


def _around_a_paste(lines: list[str]) -> list[str]:
    """The short first or last line in which someone asks about a long text. A letter has none."""
    if _SALUTATION.fullmatch(lines[0].strip()):
        return []
    outer = [line.strip() for line in (lines[0], lines[-1]) if len(line) <= _ASK_END_CHARACTERS]
    asks = [line for line in outer if line.endswith(("?", "？", ":", "："))] or outer
    return [
        line
        for line in asks
        if _POINTS_TO_A_PASTE.search(line) or any(not term & EVERYDAY for term in terms(line))
    ]


def _split_lines(text: str) -> tuple[list[str], list[str]]:
    """The lines of prose, and those that were pasted."""
    outside: list[str] = []
    pasted: list[str] = []
    for line, is_code in lines_with_code_flag("\n".join(text.splitlines()), nested=False):
        (pasted if is_code else outside).append(line)
    if "@@" in text or "+++" in text or "diff --git" in text:
        pasted += _DIFF.findall(unfenced := "\n".join(outside))
        outside = _DIFF.sub("", unfenced).split("\n")
    outside = [line for line in outside if line.strip()]
    if len(outside) < _MIN_PASTED_LINES:
        return outside, pasted
    is_machine = [_looks_machine_written(line) for line in outside]
    if sum(is_machine) < _MIN_PASTED_LINES - 1:
        return outside, pasted
    prose: list[str] = []
    for line, is_pasted in zip(outside, is_machine, strict=True):
        (pasted if is_pasted else prose).append(line)
    return prose, pasted


def _looks_machine_written(line: str) -> bool:
    if line.rstrip().endswith(("?", "？")):
        return False
    if _MACHINE_START.match(line) or line.rstrip().endswith((";", "{", "}")):
        return True
    tokens = line[:300].split()
    return sum(_MACHINE_TOKEN.search(token) is not None for token in tokens) > len(tokens) / 3
