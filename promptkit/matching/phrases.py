"""Find an author's triggers, examples and names in a query, as whole words."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, Literal, NamedTuple

from promptkit._base.lazy import regex
from promptkit.matching.document import Document
from promptkit.matching.languages import EVERYDAY
from promptkit.matching.text import fold, is_plain, is_unspaced, overlapping, runs, words

PhraseKind = Literal["trigger", "example", "name"]
Anchor = str | tuple[str, ...]
# A phrase's anchor, its longest other word, and its fields. From a cache, tuples come as lists.
Anchored = tuple[str | Sequence[str], str, Sequence[Any]]
# A word's term, and how many documents have it.
LookUp = Callable[[str], tuple[int, int]]
_INNER_HYPHEN = regex(r"-(?<=\w-)(?=\w)")
_MOST_OWNERS = 3
_COMMON_SHARE, _RARE_SHARE = 0.15, 0.02


class Phrase(NamedTuple):
    document: int
    kind: PhraseKind
    text: str
    pattern: str
    # Specific enough that its presence alone selects the document.
    decisive: bool
    # So specific that it takes the place of a document with a higher score, if it must.
    firm: bool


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
    def __init__(
        self,
        documents: Sequence[Document],
        look_up: LookUp,
        anchored: Sequence[Anchored] | None = None,
    ) -> None:
        """`anchored` is what an earlier one made of the same documents."""
        self._look_up = look_up
        self._common_frequency = max(_MOST_OWNERS, _COMMON_SHARE * len(documents))
        self._rare_frequency = max(_MOST_OWNERS, _RARE_SHARE * len(documents))
        self.anchored = [*self._anchored(documents)] if anchored is None else anchored
        # A phrase is only looked for when the query has its anchor, and its longest other word.
        self._by_anchor: dict[Anchor, list[Anchored]] = defaultdict(list)
        for row in self.anchored:
            self._by_anchor[row[0] if isinstance(row[0], str) else tuple(row[0])].append(row)

    def _anchored(self, documents: Sequence[Document]) -> Iterator[Anchored]:
        listed = [
            (number, kind, text, pattern)
            for number, document in enumerate(documents)
            for kind, text, pattern in _sources(document)
            if pattern
        ]
        owners = Counter((kind, pattern) for _, kind, _, pattern in listed)
        for number, kind, text, pattern in listed:
            parts = words(pattern)
            is_own = owners[kind, pattern] == 1
            decisive = owners[kind, pattern] <= _MOST_OWNERS and self.is_specific(pattern, parts)
            firm = decisive and (len(parts) != 1 or (is_own and self._is_rare(parts)))
            longest = max(parts[:-2], key=len, default="") if pattern.isascii() else ""
            yield _anchor(pattern, parts), longest, (number, kind, text, pattern, decisive, firm)

    def find(self, folded: str, query_words: list[str]) -> list[Phrase]:
        pairs = () if folded.isascii() or is_plain(folded) else _character_pairs(folded)
        anchors = self._by_anchor.keys() & chain(query_words, pairwise(query_words), pairs, ("",))
        if not anchors:
            return []
        rows = (row for each in anchors for row in self._by_anchor[each])
        candidates = [Phrase._make(fields) for _, word, fields in rows if word in folded]
        text = as_pattern(folded) if candidates else ""
        return sorted([phrase for phrase in candidates if _occurs(phrase.pattern, text)])

    def _is_rare(self, parts: list[str]) -> bool:
        return all(self._look_up(part)[1] <= self._rare_frequency for part in parts)

    def is_specific(self, pattern: str, parts: list[str]) -> bool:
        """Whether people would hardly type the phrase by chance."""
        if len(parts) > 2 or not pattern[0].isalnum():
            return True
        content = [(term, frequency) for term, frequency in map(self._look_up, parts) if term]
        telling = [frequency for term, frequency in content if not term & EVERYDAY]
        if len(parts) == 2:
            return bool(telling) or len(content) == 2
        return any(frequency <= self._common_frequency for frequency in telling)


def _character_pairs(folded: str) -> list[str]:
    return [pair for run in runs(folded) if is_unspaced(run) for pair in overlapping(run, 2)]


def _anchor(pattern: str, parts: list[str]) -> Anchor:
    """The last two words of a phrase, or its one word, or nothing for a phrase of signs."""
    # How unspaced text is cut depends on what surrounds it, but its characters stay in order.
    if not pattern.isascii() and (pairs := _character_pairs(pattern)):
        return next((pair for pair in pairs if len(pair) == 2), "")
    return (parts[-2], parts[-1]) if len(parts) > 1 else "".join(parts)


def _sources(document: Document) -> Iterator[tuple[PhraseKind, str, str]]:
    yield from (("trigger", text, as_pattern(fold(text))) for text in document.triggers)
    yield from (
        ("example", text, as_pattern(fold(text).rstrip(".?!。"))) for text in document.examples
    )
    # A name of one word is an ordinary word, and counts as one.
    if " " in (name := as_pattern(fold(document.name))):
        yield "name", document.name, name
