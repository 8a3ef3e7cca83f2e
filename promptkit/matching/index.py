"""Score every document against a query. This is the hot path, written for few Python steps."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import log, log1p, log2, sqrt
from typing import NamedTuple

import numpy as np
from attrs import define, evolve
from numpy.typing import NDArray

from promptkit.matching.document import FIRST_BITS, Document, pair_of, spaced_name
from promptkit.matching.languages import ENGLISH, EVERYDAY, Language, all_terms, language, likeliest
from promptkit.matching.layers import Layers
from promptkit.matching.phrases import Anchored, Phrase, Phrases
from promptkit.matching.query import Query
from promptkit.matching.tables import (
    DENSE_STEP,
    DOCUMENT,
    MOST_STEPS,
    ROW_BYTES,
    SCORE,
    Rows,
    Tables,
    pair_bits,
    rarities,
    smallness,
    term_bits,
)
from promptkit.matching.text import Speller, characters, fold, is_unspaced, words
from promptkit.matching.weights import Weights
from promptkit.matching.wordlists import ENGLISH_MARKERS


class Dense(NamedTuple):
    """A common word's score in every document. A memoryview gives one value faster."""

    steps: NDArray[np.int16]
    steps_view: memoryview
    places: memoryview


_MAX_REMEMBERED_BYTES = 16 * 1024 * 1024
# A few documents lack most words of even a fitting query, so some signals weigh differently
# there: fully up to the first size, and not at all from the second.
_SMALL_TO_LARGE = (8, 100)
# The distinct terms of a one-line description, whose brevity is 1, and of a short skill, with 0.
_ONE_LINE_TERMS, _SKILL_TERMS = 20, 200
# A language of fewer than one document in this many is tried only for words that others lack.
_RARE_LANGUAGE = 100
_FLOAT32 = np.dtype(np.float32)
_FLOAT32_STEP = np.float32(DENSE_STEP)
_LEAST_RARITY = 0.45
_MAX_PASTED_WORDS = 24
_PASTED_SAMPLE_CHARACTERS = 4000

Postings = memoryview | bytes
Columns = tuple[Sequence[float], Sequence[float]]


def _as_bytes(rows: Rows) -> memoryview:
    return rows.reshape(-1).view(np.uint8).data


def _columns(rows: Rows) -> Columns:
    values = _as_bytes(rows).cast("f")
    return values[DOCUMENT::3], values[SCORE::3]


@define(eq=False, repr=False)
class Word:
    """A word of a query. Its postings are already multiplied by its weight."""

    term: int
    typed: str
    weight: float = 1.0
    postings: Postings = b""
    # Its weight times its IDF. That of an unknown word or a common one is 0.
    rarity: float = 0.0
    dense: Dense | None = None
    followers_start: int = 0
    followers_end: int = 0
    as_follower: int = 0
    # Where `score_in` finds its postings. Most words share the columns of the whole table.
    columns: Columns = ((), ())
    first_row: int = 0
    end_row: int = 0
    corrected: str = ""

    def score_in(self, document: int) -> float:
        documents, scores = self.columns
        at = bisect_left(documents, document, self.first_row, self.end_row)
        return scores[at] if at < self.end_row and documents[at] == document else 0.0

    def with_rows(self, rows: Rows) -> "Word":
        """The same word with postings of its own."""
        postings, columns = rows.tobytes(), _columns(rows)
        return evolve(
            self, postings=postings, dense=None, columns=columns, first_row=0, end_row=len(rows)
        )

    @property
    def is_everyday(self) -> bool:
        return bool(self.term & EVERYDAY)


_STOP_WORD = Word(0, "")
Pairs = dict[int, tuple[Word, Word]]


class _FromTables:
    """Reads the tables through memoryviews, which index far faster than arrays do."""

    most_remembered_words = 20_000

    def __init__(self, tables: Tables, size: int) -> None:
        self.total, self.spellings = len(tables.rows), tables.spellings.tobytes().decode()
        codes = tables.languages.tobytes().decode().split()
        self.languages = dict(zip(codes, tables.language_counts.tolist(), strict=True))
        self._bytes, self._columns = _as_bytes(tables.rows), _columns(tables.rows)
        self._offsets = tables.offsets.data
        self._followers_start = tables.followers_start.data
        self._followers_end = tables.followers_end.data
        spread = zip(
            tables.dense_terms.tolist(), tables.dense_steps, tables.dense_places, strict=True
        )
        self._dense = {at: Dense(steps, steps.data, places.data) for at, steps, places in spread}
        largest = max(
            int(tables.dense_steps.max(initial=1)), -int(tables.dense_steps.min(initial=0))
        )
        self.most_dense_in_a_sum = MOST_STEPS // largest
        self._bits = term_bits(len(tables.rows))
        self._terms, self._directory = tables.terms.data, tables.directory.data
        self._bucket_shift = 64 - int(log2(len(tables.directory) - 1))
        self._pair_bytes, self._pair_offsets = _as_bytes(tables.pair_rows), tables.pair_offsets.data
        self._seconds = tables.pair_seconds.data
        # A term shifted by this is how it appears in `_seconds`.
        self._second_shift = FIRST_BITS + pair_bits(size)

    def _number(self, term: int) -> int:
        """The term's number in the tables, or -1."""
        key, bucket = term >> self._bits, term >> self._bucket_shift
        end = self._directory[bucket + 1]
        at = bisect_left(self._terms, key, self._directory[bucket], end)
        return at if at < end and self._terms[at] == key else -1

    def frequency(self, term: int) -> int:
        at = self._number(term)
        return (self._offsets[at + 1] - self._offsets[at]) // ROW_BYTES if at >= 0 else 0

    def word(self, term: int, typed: str, weight: float) -> Word:
        if (at := self._number(term)) < 0:
            return Word(term, typed, weight)
        start, end = self._offsets[at], self._offsets[at + 1]
        return Word(
            term,
            typed,
            weight,
            self._bytes[start:end],
            0.0,
            self._dense.get(at),
            self._followers_start[at],
            self._followers_end[at],
            term >> self._second_shift,
            self._columns,
            start // ROW_BYTES,
            end // ROW_BYTES,
        )

    def pairs_in(self, sequence: list[Word]) -> Pairs:
        seconds, pairs = self._seconds, {}
        for first, second in pairwise(sequence):
            end, wanted = first.followers_end, second.as_follower
            at = bisect_left(seconds, wanted, first.followers_start, end)
            if at < end and seconds[at] == wanted:
                pairs[at] = first, second
        return pairs

    def of_pairs(self, pairs: Iterable[int]) -> list[Postings]:
        data, offsets = self._pair_bytes, self._pair_offsets
        return [data[offsets[at] : offsets[at + 1]] for at in pairs]


class _FromLayers:
    """The same answers, for a kit that shares most of its documents with others."""

    # Each has postings of its own, and there may be thousands of kits.
    most_remembered_words = 250
    most_dense_in_a_sum = 0

    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        self.total, self.spellings = layers.total, layers.spellings
        self.languages = layers.languages

    def frequency(self, term: int) -> int:
        return len(self._layers.holding(term)[0])

    def word(self, term: int, typed: str, weight: float) -> Word:
        return Word(term, typed, weight).with_rows(self._layers.term_rows(term))

    def pairs_in(self, sequence: list[Word]) -> Pairs:
        """Those that no document has are among them, and have no postings."""
        known = (pair for pair in pairwise(sequence) if pair[0].postings and pair[1].postings)
        return {pair_of(first.term, second.term): (first, second) for first, second in known}

    def of_pairs(self, pairs: Iterable[int]) -> list[Postings]:
        return [self._layers.pair_rows(pair).tobytes() for pair in pairs]


@define(eq=False, repr=False)
class Scored:
    """One query's score for every document, and what the scores were made from."""

    scores: NDArray[np.floating]
    ask: str
    folded: str
    words: list[Word]
    pairs: Pairs
    phrases: list[Phrase]
    rows: Rows
    documents: NDArray[np.intp]
    dense: list[Dense]
    length: float
    unknown: float
    scale: float

    def postings_of(self, document: int) -> list[list[float]]:
        found: list[list[float]] = self.rows.compress(self.documents == document, 0).tolist()
        for _, steps, places in self.dense:
            found.append([document, steps[document] * DENSE_STEP, places[document]])
        return found


class Hints(NamedTuple):
    """What the index takes from the documents beside its tables, as JSON values for a cache."""

    has_examples: list[bool]
    phrases: Sequence[Anchored]


class Index:
    """Its tables never change once built, so any number of threads can share it."""

    def __init__(
        self,
        documents: Sequence[Document],
        tables: Tables | Layers,
        weights: Weights,
        hints: Hints | None = None,
    ) -> None:
        self.size = len(documents)
        self.log_size = log(max(self.size, 1))
        self.smallness = smallness(self.size)
        self._weights = weights
        self._postings = (
            _FromLayers(tables) if isinstance(tables, Layers) else _FromTables(tables, self.size)
        )
        self._speller = Speller(self._postings.spellings)
        self._documents = documents
        self._rarities: list[float] = [
            rarity if rarity > _LEAST_RARITY else 0.0 for rarity in rarities(self.size).tolist()
        ]
        self.languages = [*map(language, self._postings.languages)]
        counts = zip(self.languages, self._postings.languages.values(), strict=True)
        self._is_mixed = any(
            each is not ENGLISH and count > self.size // _RARE_LANGUAGE for each, count in counts
        )
        self._known: dict[str, dict[str, Word]] = {each.code: {} for each in self.languages}
        self._copied_bytes = 0
        self.has_examples = hints.has_examples if hints else [bool(d.examples) for d in documents]
        self.typical_terms = self._postings.total / max(self.size, 1)
        self.small_share = float(np.interp(self.log_size, np.log(_SMALL_TO_LARGE), (1.0, 0.0)))
        self.depth = log1p(self.typical_terms)
        past_a_line = max(self.typical_terms / _ONE_LINE_TERMS, 1)
        self.brevity = max(1 - log(past_a_line, _SKILL_TERMS / _ONE_LINE_TERMS), 0.0)
        anchored = hints.phrases if hints else None
        self.phrases = Phrases(documents, self._term_and_frequency, anchored)

    @property
    def hints(self) -> Hints:
        return Hints(self.has_examples, self.phrases.anchored)

    def name_terms(self, document: int) -> set[int]:
        return self.terms_in(spaced_name(self._documents[document].name))

    def terms_in(self, text: str) -> set[int]:
        """The terms that a text has in any language of the library."""
        return {term for each in self.languages for term in all_terms(text, each)}

    def document_frequency(self, term: int) -> int:
        return self._postings.frequency(term)

    def score(self, query: Query) -> Scored:
        ask, folded, typed, pasted, _ = query
        is_english = len(self.languages) == 1 or (not self._is_mixed and folded.isascii())
        spoken = ENGLISH if is_english else self._language_of(typed)
        known, look_up = self._known[spoken.code].get, self._word
        sequence = [word for text in typed if (word := known(text) or look_up(text, spoken)).term]
        distinct = {word.term: word for word in sequence}
        if not folded.isascii():
            for character in characters(folded):
                if (word := look_up(character, spoken)).term:
                    distinct.setdefault(word.term, word)
        if pasted:
            for word in self._pasted_words(pasted, spoken):
                distinct.setdefault(word.term, word)
        found = list(distinct.values())
        pairs = self._postings.pairs_in(sequence)
        postings = self._postings.of_pairs(pairs)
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
        joined = b"".join(postings)
        rows: Rows = np.ndarray((len(joined) // ROW_BYTES, 3), _FLOAT32, joined)
        documents = rows[:, DOCUMENT].astype(np.intp)
        scores = self._dense_scores(dense) if dense else np.zeros(self.size, np.float32)
        np.add.at(scores, documents, rows[:, SCORE])
        scale = 1 / sqrt(length) if length > 1 else 1.0
        scores *= scale
        phrases = self.phrases.find(folded, typed)
        return Scored(
            scores,
            ask,
            folded,
            found,
            pairs,
            phrases,
            rows,
            documents,
            dense,
            length,
            unknown,
            scale,
        )

    def _dense_scores(self, dense: list[Dense]) -> NDArray[np.float32]:
        most, steps = self._postings.most_dense_in_a_sum, dense[0].steps.copy()
        for more in dense[1:most]:
            steps += more.steps
        scores: NDArray[np.float32] = steps * _FLOAT32_STEP
        return scores + self._dense_scores(dense[most:]) if len(dense) > most else scores

    def pair_postings(self, pair: int) -> Postings:
        return self._postings.of_pairs([pair])[0]

    def _language_of(self, typed: list[str]) -> Language:
        if len(ENGLISH_MARKERS.intersection(typed)) > 1:
            return ENGLISH
        if self.languages[0] is ENGLISH:
            # "Car insurance" is no French where the library has "car" as a subject.
            marked = {text for each in self.languages for text in each.markers.intersection(typed)}
            held = {text for text in marked if self.document_frequency(ENGLISH[text])}
            typed = [text for text in typed if text not in held]
        return likeliest(typed, self.languages)

    def _term_and_frequency(self, typed: str) -> tuple[int, int]:
        terms = [each[typed] for each in self.languages]
        return terms[0], max(map(self.document_frequency, terms))

    def _word(self, typed: str, spoken: Language) -> Word:
        """Look a word up, and remember it. Most queries bring a few new ones."""
        known = self._known[spoken.code]
        if word := known.get(typed):
            return word
        # `term_of` remembers nothing, so the IDs and typos of queries cannot fill the language.
        term = spoken.get(typed) or spoken.term_of(typed)
        word = self._look_up(term, typed) if term else _STOP_WORD
        if term and (not word.postings or self._is_mixed or len(typed) == 1):
            word = self._with_variants(word, spoken)
            self._copied_bytes += len(word.postings)
        is_full = len(known) > self._postings.most_remembered_words
        if is_full or self._copied_bytes > _MAX_REMEMBERED_BYTES:
            self._known, self._copied_bytes = {code: {} for code in self._known}, 0
        if len(typed) < 64:
            known[typed] = word
        return word

    def _look_up(self, term: int, typed: str) -> Word:
        if term & EVERYDAY:
            return self._postings.word(term, typed, self._weights.everyday)
        word = self._postings.word(term, typed, 1.0)
        if word.postings:
            word.rarity = self._rarities[len(word.postings) // ROW_BYTES]
        return word

    def _with_variants(self, word: Word, spoken: Language) -> Word:
        """The word with its stems in the library's other languages, or else spelt right."""
        typed, seen = word.typed, {0, word.term}
        for other in self.languages:
            if (term := other.get(typed) or other.term_of(typed)) not in seen:
                seen.add(term)
                if (also := self._look_up(term, typed)).postings:
                    word = _each_document_once(word, also) if word.postings else also
        if not (word.postings or word.is_everyday) and (near := self._speller.corrections(typed)):
            spelt = max(near, key=lambda text: self._term_and_frequency(text)[1])
            if self._term_and_frequency(spelt)[1]:
                corrected = evolve(self._word(spelt, spoken), typed=typed, corrected=spelt)
                return _weighted(corrected, self._weights.corrected)
        is_character = len(typed) == 1 and is_unspaced(typed)
        return _weighted(word, self._weights.character) if is_character else word

    def _pasted_words(self, pasted: str, spoken: Language) -> Iterator[Word]:
        """The paste's most repeated known words. They are few and light, so the ask leads."""
        if len(pasted) > 2 * _PASTED_SAMPLE_CHARACTERS:
            pasted = f"{pasted[:_PASTED_SAMPLE_CHARACTERS]} {pasted[-_PASTED_SAMPLE_CHARACTERS:]}"
        counts = Counter(text for text in words(fold(pasted)) if len(text) > 1 and text.isalpha())
        room = _MAX_PASTED_WORDS
        for text, _ in counts.most_common(4 * _MAX_PASTED_WORDS):
            is_held = room and self.document_frequency(spoken[text])
            if is_held and (word := self._word(text, spoken)).weight == 1:
                room -= 1
                yield _weighted(word, self._weights.pasted)


def as_rows(postings: Postings) -> Rows:
    return np.frombuffer(postings, np.float32).reshape(-1, 3)


def _each_document_once(word: Word, also: Word) -> Word:
    rows = as_rows(b"".join([word.postings, also.postings]))
    rows = rows[(-rows[:, SCORE]).argsort(kind="stable")]
    rows = rows[np.unique(rows[:, DOCUMENT], return_index=True)[1]]
    return word.with_rows(rows)


def _weighted(word: Word, factor: float) -> Word:
    rows = as_rows(word.postings) * np.array([1, factor, factor], np.float32)
    return evolve(word.with_rows(rows), weight=word.weight * factor, rarity=word.rarity * factor)
