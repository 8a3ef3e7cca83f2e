"""Find an author's triggers, examples and names in a query, as whole words."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Literal, NamedTuple

from promptkit.matching.document import Document
from promptkit.matching.text import EVERYDAY_TERMS, TERMS, fold, is_unspaced, words

PhraseKind = Literal["trigger", "example", "name"]
Anchor = str | tuple[str, str]
_INNER_HYPHEN = re.compile(r"-(?<=\w-)(?=\w)")
_MOST_OWNERS = 3
_COMMON_SHARE = 0.15


class Phrase(NamedTuple):
    document: int
    kind: PhraseKind
    text: str
    pattern: str
    # Specific enough that its presence alone selects the document.
    decisive: bool


def as_pattern(folded: str) -> str:
    spaced = _INNER_HYPHEN.sub(" ", folded).replace("_", " ").replace("’", "'")
    return " ".join(spaced.split())


def _joins(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)


def _occurs(pattern: str, text: str) -> bool:
    start = text.find(pattern)
    while start >= 0:
        end = start + len(pattern)
        before, after = text[max(start - 1, 0) : start], text[end : end + 2]
        cut_left = _joins(before) and not is_unspaced(pattern[0])
        cut_right = _joins(pattern[-1]) and (
            _joins(after[:1]) or after == "++" or (after[:1] == "#" and not _joins(after[1:]))
        )
        if not (cut_left or cut_right):
            return True
        start = text.find(pattern, start + 1)
    return False


class Phrases:
    def __init__(self, documents: Sequence[Document], holders: Callable[[int], int]) -> None:
        """`holders` says how many documents contain a term."""
        listed = [
            (number, kind, text, pattern)
            for number, document in enumerate(documents)
            for kind, text, pattern in _sources(document)
            if pattern
        ]
        owners = Counter((kind, pattern) for _, kind, _, pattern in listed)
        self._holders, self._most_holders = (
            holders,
            max(_MOST_OWNERS, _COMMON_SHARE * len(documents)),
        )
        # A phrase is only looked for when the query has its anchor.
        self._by_anchor: dict[Anchor, list[Phrase]] = defaultdict(list)
        for number, kind, text, pattern in listed:
            parts = words(pattern)
            decisive = owners[kind, pattern] <= _MOST_OWNERS and self.is_specific(pattern, parts)
            self._by_anchor[_anchor(parts)].append(Phrase(number, kind, text, pattern, decisive))

    def find(self, folded: str, query_words: list[str]) -> list[Phrase]:
        anchors = self._by_anchor.keys() & chain(query_words, pairwise(query_words), ("",))
        if not anchors:
            return []
        text = as_pattern(folded)
        candidates = [phrase for anchor in anchors for phrase in self._by_anchor[anchor]]
        return sorted([phrase for phrase in candidates if _occurs(phrase.pattern, text)])

    def is_specific(self, pattern: str, parts: list[str]) -> bool:
        """Whether people would hardly type the phrase by chance."""
        if len(parts) > 2 or not pattern[0].isalnum():
            return True
        content = [term for part in parts if (term := TERMS[part])]
        telling = [term for term in content if term not in EVERYDAY_TERMS]
        if len(parts) == 2:
            return bool(telling) or len(content) == 2
        return any(self._holders(term) <= self._most_holders for term in telling)


def _anchor(parts: list[str]) -> Anchor:
    """The last two words of a phrase, or its one word, or nothing for a phrase of signs."""
    # A lone Chinese character hides inside the query's character pairs.
    if any(len(part) == 1 and is_unspaced(part) for part in parts):
        return next((part for part in parts if len(part) > 1 or not is_unspaced(part)), "")
    return (parts[-2], parts[-1]) if len(parts) > 1 else "".join(parts)


def _sources(document: Document) -> Iterator[tuple[PhraseKind, str, str]]:
    yield from (("trigger", text, as_pattern(fold(text))) for text in document.triggers)
    yield from (
        ("example", text, as_pattern(fold(text).rstrip(".?!。"))) for text in document.examples
    )
    # A name of one word is an ordinary word, and counts as one.
    if " " in (name := as_pattern(fold(document.name))):
        yield "name", document.name, name
