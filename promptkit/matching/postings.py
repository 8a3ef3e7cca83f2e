"""Flat, sorted tables that say which documents hold each term and each pair of terms."""

from bisect import bisect_left
from collections.abc import Sequence
from math import log

import numpy as np
from numpy.typing import NDArray

from promptkit.matching.profile import EXCLUDED, FIELDS, FIRST_BITS, SUMMARY, Profile

# A posting is a row of three float32, so that a query's postings join with one copy.
# PLACE is 1 for a word in the summary, -1 for a word elsewhere, and 0 otherwise.
DOCUMENT, SCORE, PLACE = range(3)
Rows = NDArray[np.float32]

# BM25's k1 and b for each of FIELDS.
_SATURATION = ((1.2, 0.3), (2.0, 0.9), (1.2, 0.75), (1.6, 0.75), (0.01, 0.0))
# Plain IDF trusts one rare word too much against several that are fairly rare.
_RARITY_POWER = 0.75
# A long document holds more pairs by chance.
_PAIR_LENGTH_PENALTY = 0.3


def _rarities(size: int) -> NDArray[np.float32]:
    """BM25's IDF for each number of holders, scaled so that one holder gives 1 at any size."""
    size = max(size, 1)
    idf = np.log((size + 1) / (np.arange(size + 1).clip(min=1) + 0.5))
    return np.asarray((idf / log((size + 1) / 1.5)) ** _RARITY_POWER, dtype=np.float32)


def _sort(
    parts: list[NDArray[np.uint64]], payload: NDArray[np.uint64], bits: int
) -> tuple[NDArray[np.uint64], NDArray[np.intp], NDArray[np.intp]]:
    """The distinct hashes less their low bits, where each starts, and the payload in that order."""
    # Carrying the payload in the low bits allows a plain sort, which is far quicker than argsort.
    keys = np.concatenate([np.empty(0, np.uint64), *parts])
    keys >>= bits
    keys <<= bits
    keys |= payload
    keys.sort()
    ordered = (keys & (1 << bits) - 1).view(np.int64)
    keys >>= bits
    is_first = np.ones(len(keys) + 1, dtype=bool)
    is_first[1:-1] = keys[1:] != keys[:-1]
    starts = np.flatnonzero(is_first)
    return keys[starts[:-1]], starts, ordered


class WordPostings:
    """For each term, its documents and their finished scores, with the fields already summed."""

    def __init__(self, profiles: Sequence[Profile], field_weights: Sequence[float]) -> None:
        sizes = [len(profile.terms) for profile in profiles]
        self._bits = sum(sizes).bit_length()
        places = np.arange(sum(sizes), dtype=np.uint64)
        terms, starts, order = _sort([profile.terms for profile in profiles], places, self._bits)
        documents = np.repeat(np.arange(len(profiles), dtype=np.int32), sizes)[order]
        term_of = np.repeat(np.arange(len(terms), dtype=np.int32), np.diff(starts))
        no_counts = np.empty((0, len(FIELDS)), np.uint8)
        counts = np.concatenate([no_counts, *(profile.counts for profile in profiles)])
        rarities = _rarities(len(profiles))
        total = np.zeros(len(order), dtype=np.float32)
        place = np.full(len(order), -1, dtype=np.float32)
        for field, (k1, b) in enumerate(_SATURATION):
            column = np.ascontiguousarray(counts[:, field])[order]
            present = np.flatnonzero(column)
            if not len(present):
                continue
            count, document, term = column[present], documents[present], term_of[present]
            lengths = np.bincount(document, weights=count, minlength=len(profiles))
            damping = (k1 * (1 - b + b * lengths / lengths.mean())).astype(np.float32)
            by_term = (
                rarities.take(np.bincount(term), mode="clip") * (k1 + 1) * field_weights[field]
            )
            total[present] += by_term[term] * (count / (count + damping[document]))
            if field in (SUMMARY, EXCLUDED):
                place[present] = field == SUMMARY
        self.rows: Rows = np.stack([documents, total, place], axis=1, dtype=np.float32)
        # Indexing a memoryview gives plain numbers, several times faster than an array does.
        self._terms, self._starts = terms.data, starts.data

    def span(self, term: int) -> tuple[int, int]:
        """Where the term's rows start and end."""
        key = term >> self._bits
        at = bisect_left(self._terms, key)
        if at == len(self._terms) or self._terms[at] != key:
            return 0, 0
        return self._starts[at], self._starts[at + 1]


class PairPostings:
    """For each pair of adjacent terms, its documents. How often it occurs there adds nothing."""

    def __init__(self, profiles: Sequence[Profile], weight: float) -> None:
        self._bits = max(len(profiles).bit_length(), 64 - FIRST_BITS - 32)
        sizes = np.array([len(profile.pairs) for profile in profiles], dtype=np.intp)
        owners = np.repeat(np.arange(len(profiles), dtype=np.uint64), sizes)
        pairs, starts, documents = _sort(
            [profile.pairs for profile in profiles], owners, self._bits
        )
        lengths = sizes * len(sizes) / max(sizes.sum(), 1)
        by_document = (weight / (1 + _PAIR_LENGTH_PENALTY * (lengths - 1))).astype(np.float32)
        holders = np.diff(starts)
        self.rows: Rows = np.zeros((len(documents), 3), dtype=np.float32)
        self.rows[:, DOCUMENT] = documents
        by_pair = _rarities(len(profiles)).take(holders, mode="clip")
        self.rows[:, SCORE] = by_pair.repeat(holders) * by_document[documents]
        second_bits = 64 - FIRST_BITS - self._bits
        firsts = (pairs >> second_bits).astype(np.uint32)
        is_new = np.ones(len(firsts) + 1, dtype=bool)
        is_new[1:-1] = firsts[1:] != firsts[:-1]
        first_starts = np.flatnonzero(is_new)
        self._firsts, self._first_starts = firsts[first_starts[:-1]].data, first_starts.data
        self.seconds = (pairs & (1 << second_bits) - 1).astype(np.uint32).data
        self.starts = starts.astype(np.uint32).data

    def lookup(self, term: int) -> tuple[int, int, int]:
        """The stretch of `seconds` that follows the term, and how the term itself appears there."""
        first, second = term >> 64 - FIRST_BITS, term >> FIRST_BITS + self._bits
        at = bisect_left(self._firsts, first)
        if at == len(self._firsts) or self._firsts[at] != first:
            return 0, 0, second
        return self._first_starts[at], self._first_starts[at + 1], second
