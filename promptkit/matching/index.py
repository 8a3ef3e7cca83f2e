"""Score every document against a query. This is the hot path, written for few Python steps."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import pairwise
from math import log2, sqrt

import numpy as np
from attrs import define, evolve
from numpy.typing import NDArray

from promptkit.matching.focus import focus
from promptkit.matching.phrases import Phrase, Phrases
from promptkit.matching.postings import DOCUMENT, PLACE, SCORE, PairPostings, Rows, WordPostings
from promptkit.matching.profile import FIELDS, TEXT, Document, Profile, all_terms, spaced_name
from promptkit.matching.spelling import Speller
from promptkit.matching.text import EVERYDAY_TERMS, TERMS, characters, fold, is_unspaced, words
from promptkit.matching.weights import Weights

_MAX_REMEMBERED_WORDS = 20_000
_MAX_REMEMBERED_BYTES = 48 * 1024 * 1024
_MAX_PASTED_WORDS = 24
_PASTED_SAMPLE_CHARACTERS = 4000
_ROW_BYTES = 12
_SMALL_LIBRARY_DOUBT = 6.0
_FEWEST_DENSE_HOLDERS = 250

Postings = memoryview | bytes


@define(eq=False)
class Word:
    """A word of a query. Its postings are already multiplied by its weight."""

    term: int
    typed: str
    corrected: str = ""
    weight: float = 0.0
    postings: Postings = b""
    followers_start: int = 0
    followers_end: int = 0
    as_follower: int = 0
    # For a word in many documents, a score and a place for every one: those add up faster.
    dense: tuple[Rows, Rows] | None = None

    def is_in(self, document: int) -> bool:
        return document in as_rows(self.postings)[:, DOCUMENT]


@define(eq=False)
class Scored:
    """One query's score for every document, and what the scores were made from."""

    scores: NDArray[np.floating]
    ask: str
    words: list[Word]
    pairs: dict[int, tuple[Word, Word]]
    phrases: list[Phrase]
    rows: Rows
    documents: NDArray[np.intp]
    dense: list[tuple[Rows, Rows]]
    length: float
    scale: float

    def postings_of(self, document: int) -> list[list[float]]:
        found: list[list[float]] = self.rows.compress(self.documents == document, 0).tolist()
        for scores, places in self.dense:
            found.append([document, scores.item(document), places.item(document)])
        return found


class Index:
    """Its tables never change once built, so any number of threads can share it."""

    def __init__(
        self, documents: Sequence[Document], profiles: Sequence[Profile], weights: Weights
    ) -> None:
        self.size = len(documents)
        self._weights = weights
        self.smallness = 1 / log2(max(self.size, 1) + 1)
        by_field = [getattr(weights, field) for field in FIELDS]
        # A few documents cannot show which of their bodies' words are rare, so those count less.
        by_field[TEXT] /= 1 + _SMALL_LIBRARY_DOUBT * self.smallness**2
        self._words = WordPostings(profiles, by_field)
        self._pairs = PairPostings(profiles, weights.pair)
        self._word_bytes = self._words.rows.reshape(-1).view(np.uint8).data
        self._pair_bytes = self._pairs.rows.reshape(-1).view(np.uint8).data
        self._speller = Speller(profile.spellings for profile in profiles)
        self._known: dict[str, Word] = {}
        self._documents = documents
        self._name_terms: dict[int, frozenset[int]] = {}
        self._copied_bytes = 0
        self.typical_terms = len(self._words.rows) / max(self.size, 1)
        self.phrases = Phrases(documents, self.holders)

    def name_terms(self, document: int) -> frozenset[int]:
        if (found := self._name_terms.get(document)) is None:
            terms = all_terms(spaced_name(self._documents[document].name))
            found = self._name_terms[document] = frozenset(terms) - EVERYDAY_TERMS
        return found

    def holders(self, term: int) -> int:
        start, end = self._words.span(term)
        return end - start

    def score(self, query: str) -> Scored:
        ask, pasted = focus(query)
        folded = fold(ask)
        typed = words(folded)
        known = self._known.get
        sequence = [word for text in typed if (word := known(text) or self._word(text)).term]
        distinct = {word.term: word for word in sequence}
        if pasted or not folded.isascii():
            for word in [*map(self._word, characters(folded)), *self._pasted_words(pasted)]:
                if word.term:
                    distinct.setdefault(word.term, word)
        found = list(distinct.values())
        pairs = self._find_pairs(sequence)
        dense = [word.dense for word in found if word.dense]
        postings = [word.postings for word in found if not word.dense]
        postings += map(self.pair_postings, pairs)
        rows = np.frombuffer(b"".join(postings), np.float32).reshape(-1, 3)
        documents = rows[:, DOCUMENT].astype(np.intp)
        length = sum([word.weight for word in found])
        scale = 1 / sqrt(max(length, 1.0))
        scores = np.bincount(documents, rows[:, SCORE], self.size) * scale
        if dense:
            scores += reduce(np.add, [word_scores for word_scores, _ in dense]) * scale
        phrases = self.phrases.find(folded, typed)
        return Scored(scores, ask, found, pairs, phrases, rows, documents, dense, length, scale)

    def pair_postings(self, pair: int) -> memoryview:
        starts = self._pairs.starts
        return self._pair_bytes[starts[pair] * _ROW_BYTES : starts[pair + 1] * _ROW_BYTES]

    def _find_pairs(self, sequence: list[Word]) -> dict[int, tuple[Word, Word]]:
        seconds, pairs = self._pairs.seconds, {}
        for both in pairwise(sequence):
            first, second = both
            end, wanted = first.followers_end, second.as_follower
            at = bisect_left(seconds, wanted, first.followers_start, end)
            if at < end and seconds[at] == wanted:
                pairs[at] = both
        return pairs

    def _word(self, typed: str) -> Word:
        if word := self._known.get(typed):
            return word
        word = self._look_up(typed) if TERMS[typed] else Word(0, "")
        if len(self._known) > _MAX_REMEMBERED_WORDS or self._copied_bytes > _MAX_REMEMBERED_BYTES:
            self._known, self._copied_bytes = {}, 0
        if len(typed) < 64:
            if len(word.postings) > _ROW_BYTES * max(_FEWEST_DENSE_HOLDERS, self.size // 20):
                word.dense = self._spread(word.postings)
            self._known[typed] = word
            self._copied_bytes += len(word.postings) if word.weight != 1 else 0
        return word

    def _look_up(self, typed: str) -> Word:
        term = TERMS[typed]
        start, end = self._words.span(term)
        is_everyday = term in EVERYDAY_TERMS
        if start == end and not is_everyday and (near := self._speller.corrections(typed)):
            meant = self._word(max(near, key=lambda word: self.holders(TERMS[word])))
            corrected = evolve(meant, typed=typed, corrected=meant.typed)
            return _weighted(corrected, self._weights.corrected)
        postings = self._word_bytes[start * _ROW_BYTES : end * _ROW_BYTES]
        word = Word(term, typed, "", 1.0, postings, *self._pairs.lookup(term))
        if is_everyday:
            return _weighted(word, self._weights.everyday, telling=False)
        is_character = len(typed) == 1 and is_unspaced(typed)
        return _weighted(word, self._weights.character) if is_character else word

    def _spread(self, postings: Postings) -> tuple[Rows, Rows]:
        rows = as_rows(postings)
        documents = rows[:, DOCUMENT].astype(np.intp)
        scores, places = np.zeros((2, self.size), np.float32)
        scores[documents], places[documents] = rows[:, SCORE], rows[:, PLACE]
        self._copied_bytes += scores.nbytes + places.nbytes
        return scores, places

    def _pasted_words(self, pasted: str) -> Iterator[Word]:
        """The paste's most repeated known words. They are few and light, so the ask leads."""
        if len(pasted) > 2 * _PASTED_SAMPLE_CHARACTERS:
            pasted = f"{pasted[:_PASTED_SAMPLE_CHARACTERS]} {pasted[-_PASTED_SAMPLE_CHARACTERS:]}"
        counts = Counter(text for text in words(fold(pasted)) if len(text) > 1 and text.isalpha())
        room = _MAX_PASTED_WORDS
        for text, _ in counts.most_common(4 * _MAX_PASTED_WORDS):
            if room and self.holders(TERMS[text]) and (word := self._word(text)).weight == 1:
                room -= 1
                yield _weighted(word, self._weights.pasted)


def as_rows(postings: Postings) -> Rows:
    return np.frombuffer(postings, np.float32).reshape(-1, 3)


def _weighted(word: Word, factor: float, telling: bool = True) -> Word:
    rows = as_rows(word.postings) * np.array([1, factor, factor], np.float32)
    if not telling:
        rows[:, PLACE] = -factor
    return evolve(word, weight=word.weight * factor, postings=rows.tobytes(), dense=None)
