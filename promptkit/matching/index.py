"""Score every document against a query. This is the hot path, written for few Python steps."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import log, log1p, sqrt

import numpy as np
from attrs import define, evolve
from numpy.typing import NDArray

from promptkit.matching.build import (
    DENSE_STEP,
    DIRECTORY_BITS,
    DOCUMENT,
    MOST_STEPS,
    ROW_BYTES,
    SCORE,
    Rows,
    Tables,
    pair_bits,
    smallness,
    term_bits,
)
from promptkit.matching.document import FIRST_BITS, Document, all_terms, spaced_name
from promptkit.matching.phrases import Phrase, Phrases
from promptkit.matching.query import focus
from promptkit.matching.text import (
    EVERYDAY_TERMS,
    TERMS,
    Speller,
    characters,
    fold,
    is_unspaced,
    term_of,
    words,
)
from promptkit.matching.weights import Weights

Dense = tuple[NDArray[np.int16], NDArray[np.int8]]

_MAX_REMEMBERED_WORDS = 20_000
_MAX_REMEMBERED_BYTES = 16 * 1024 * 1024
_MAX_PASTED_WORDS = 24
_PASTED_SAMPLE_CHARACTERS = 4000

Postings = memoryview | bytes


def _as_bytes(rows: Rows) -> memoryview:
    return rows.reshape(-1).view(np.uint8).data


class PairPostings:
    """The tables of pairs, as memoryviews: those index far faster than arrays do."""

    def __init__(self, tables: Tables, size: int) -> None:
        self.bytes = _as_bytes(tables.pair_rows)
        self.offsets = tables.pair_offsets.data
        self.seconds = tables.pair_seconds.data
        # A term shifted by this is how it appears in `seconds`.
        self.second_shift = FIRST_BITS + pair_bits(size)


class WordPostings:
    def __init__(self, tables: Tables) -> None:
        self.bytes = _as_bytes(tables.rows)
        self.offsets = tables.offsets.data
        self.followers_start = tables.followers_start.data
        self.followers_end = tables.followers_end.data
        spread = zip(tables.dense_steps, tables.dense_places, strict=True)
        self.dense: dict[int, Dense] = dict(zip(tables.dense_terms.tolist(), spread, strict=True))
        largest = max(
            int(tables.dense_steps.max(initial=1)), -int(tables.dense_steps.min(initial=0))
        )
        self.most_dense_in_a_sum = MOST_STEPS // largest
        self._bits = term_bits(len(tables.rows))
        self._terms, self._directory = tables.terms.data, tables.directory.data

    def number(self, term: int) -> int:
        """The term's number in the tables, or -1."""
        key, bucket = term >> self._bits, term >> 64 - DIRECTORY_BITS
        end = self._directory[bucket + 1]
        at = bisect_left(self._terms, key, self._directory[bucket], end)
        return at if at < end and self._terms[at] == key else -1


@define(eq=False)
class Word:
    """A word of a query. Its postings are already multiplied by its weight."""

    term: int
    typed: str
    weight: float = 1.0
    postings: Postings = b""
    dense: Dense | None = None
    followers_start: int = 0
    followers_end: int = 0
    as_follower: int = 0
    corrected: str = ""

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
    dense: list[Dense]
    length: float
    unknown: float
    scale: float

    def postings_of(self, document: int) -> list[list[float]]:
        found: list[list[float]] = self.rows.compress(self.documents == document, 0).tolist()
        for scores, places in self.dense:
            found.append([document, scores.item(document) * DENSE_STEP, places.item(document)])
        return found


class Index:
    """Its tables never change once built, so any number of threads can share it."""

    def __init__(self, documents: Sequence[Document], tables: Tables, weights: Weights) -> None:
        self.size = len(documents)
        self.log_size = log(max(self.size, 1))
        self.smallness = smallness(self.size)
        self._weights = weights
        self._pairs = PairPostings(tables, self.size)
        self._words = WordPostings(tables)
        self._speller = Speller(tables.spellings.tobytes().decode().split())
        self._documents = documents
        self._known: dict[str, Word] = {}
        self._copied_bytes = 0
        self.typical_terms = len(tables.rows) / max(self.size, 1)
        self.depth = log1p(self.typical_terms)
        self.phrases = Phrases(documents, self.holders)

    def name_terms(self, document: int) -> set[int]:
        return set(all_terms(spaced_name(self._documents[document].name)))

    def holders(self, term: int) -> int:
        at, offsets = self._words.number(term), self._words.offsets
        return (offsets[at + 1] - offsets[at]) // ROW_BYTES if at >= 0 else 0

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
        pair_bytes, offsets = self._pairs.bytes, self._pairs.offsets
        postings: list[Postings] = [pair_bytes[offsets[at] : offsets[at + 1]] for at in pairs]
        dense = []
        length = unknown = 0.0
        for word in found:
            length += word.weight
            if word.dense:
                dense.append(word.dense)
            elif word.postings:
                postings.append(word.postings)
            else:
                unknown += word.weight
        rows = np.frombuffer(b"".join(postings), np.float32).reshape(-1, 3)
        documents = rows[:, DOCUMENT].astype(np.intp)
        scores: NDArray[np.floating] = np.bincount(documents, rows[:, SCORE], self.size).astype(
            np.float32
        )
        for start in range(0, len(dense), most := self._words.most_dense_in_a_sum):
            steps = dense[start][0].copy()
            for more, _ in dense[start + 1 : start + most]:
                steps += more
            scores += steps.astype(np.float32) * DENSE_STEP
        scale = 1 / sqrt(length) if length > 1 else 1.0
        scores *= scale
        phrases = self.phrases.find(folded, typed)
        return Scored(
            scores, ask, found, pairs, phrases, rows, documents, dense, length, unknown, scale
        )

    def pair_postings(self, pair: int) -> memoryview:
        return self._pairs.bytes[self._pairs.offsets[pair] : self._pairs.offsets[pair + 1]]

    def _find_pairs(self, sequence: list[Word]) -> dict[int, tuple[Word, Word]]:
        seconds, pairs = self._pairs.seconds, {}
        for first, second in pairwise(sequence):
            end, wanted = first.followers_end, second.as_follower
            at = bisect_left(seconds, wanted, first.followers_start, end)
            if at < end and seconds[at] == wanted:
                pairs[at] = first, second
        return pairs

    def _word(self, typed: str) -> Word:
        if word := self._known.get(typed):
            return word
        # The ids and typos of endless queries stay out of the table that documents fill.
        term = TERMS.get(typed) or term_of(typed)
        word = self._look_up(term, typed) if term else Word(0, "")
        if len(self._known) > _MAX_REMEMBERED_WORDS or self._copied_bytes > _MAX_REMEMBERED_BYTES:
            self._known, self._copied_bytes = {}, 0
        if len(typed) < 64:
            self._known[typed] = word
            if type(word.postings) is bytes:
                self._copied_bytes += len(word.postings)
        return word

    def _look_up(self, term: int, typed: str) -> Word:
        table, is_everyday = self._words, term in EVERYDAY_TERMS
        word = Word(term, typed, self._weights.everyday if is_everyday else 1.0)
        if (at := table.number(term)) >= 0:
            word.postings = table.bytes[table.offsets[at] : table.offsets[at + 1]]
            word.dense = table.dense.get(at)
            word.followers_start = table.followers_start[at]
            word.followers_end = table.followers_end[at]
            word.as_follower = term >> self._pairs.second_shift
        elif not is_everyday and (near := self._speller.corrections(typed)):
            meant = self._word(max(near, key=lambda word: self.holders(TERMS[word])))
            corrected = evolve(meant, typed=typed, corrected=meant.typed)
            return _weighted(corrected, self._weights.corrected)
        is_character = len(typed) == 1 and is_unspaced(typed)
        return _weighted(word, self._weights.character) if is_character else word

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


def _weighted(word: Word, factor: float) -> Word:
    rows = as_rows(word.postings) * np.array([1, factor, factor], np.float32)
    return evolve(word, weight=word.weight * factor, postings=rows.tobytes(), dense=None)
