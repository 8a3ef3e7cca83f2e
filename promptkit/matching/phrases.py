"""Find an author's triggers, tags, examples and names in a query, as whole words."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from promptkit.matching.profile import Document
from promptkit.matching.text import EVERYDAY_TERMS, TERMS, fold, is_unspaced, words

PhraseKind = Literal["trigger", "tag", "example", "name"]
_INNER_HYPHEN = re.compile(r"-(?<=\w-)(?=\w)")
_MOST_OWNERS = 3
_COMMON_SHARE = 0.15


class Phrase(NamedTuple):
    document: int
    kind: PhraseKind
    text: str
    pattern: str
    words: frozenset[str]
    # Specific enough that its presence alone selects the document.
    decisive: bool


def _pattern(folded: str) -> str:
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
        self._holders, self._most_holders = holders, max(_MOST_OWNERS, _COMMON_SHARE * len(documents))
        # A phrase is only looked for when its longest word is in the query.
        self._by_word: dict[str, list[Phrase]] = defaultdict(list)
        for number, kind, text, pattern in listed:
            parts = words(pattern)
            decisive = (
                kind != "tag"
                and owners[kind, pattern] <= _MOST_OWNERS
                and self.is_specific(pattern, parts)
            )
            # A lone Chinese character hides inside the query's character pairs.
            needed = [part for part in parts if len(part) > 1 or not is_unspaced(part)]
            phrase = Phrase(number, kind, text, pattern, frozenset(needed), decisive)
            self._by_word[max(needed, key=len, default="")].append(phrase)

    def find(self, folded: str, query_words: Iterable[str]) -> list[Phrase]:
        present = {"", *query_words}
        candidates = [
            phrase
            for anchor in self._by_word.keys() & present
            for phrase in self._by_word[anchor]
            if phrase.words <= present
        ]
        if not candidates:
            return []
        text = _pattern(folded)
        return sorted(phrase for phrase in candidates if _occurs(phrase.pattern, text))

    def is_specific(self, pattern: str, parts: list[str]) -> bool:
        """Whether people would hardly type the phrase by chance."""
        if len(parts) > 2 or not pattern[0].isalnum():
            return True
        content = [term for part in parts if (term := TERMS[part])]
        telling = [term for term in content if term not in EVERYDAY_TERMS]
        if len(parts) == 2:
            return bool(telling) or len(content) == 2
        return any(self._holders(term) <= self._most_holders for term in telling)


def _sources(document: Document) -> Iterator[tuple[PhraseKind, str, str]]:
    yield from (("trigger", text, _pattern(fold(text))) for text in document.triggers)
    yield from (("tag", text, _pattern(fold(text))) for text in document.tags)
    yield from (("example", text, _pattern(fold(text).rstrip(".?!。"))) for text in document.examples)
    # A name of one word is an ordinary word, and counts as one.
    if " " in (name := _pattern(fold(document.name))):
        yield "name", document.name, name
