"""Build the flat, sorted arrays that say which documents hold each term and each pair of terms."""

from collections import Counter
from collections.abc import Sequence
from math import log, log2
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from promptkit.matching.document import (
    EXCLUDED,
    FIELD_BITS,
    FIELDS,
    FIRST_BITS,
    SUMMARY,
    TEXT,
    Profile,
)
from promptkit.matching.languages import EVERYDAY
from promptkit.matching.weights import Weights

# A posting is a row of three float32, so that a query's postings join with one copy.
DOCUMENT, SCORE, PLACE = range(3)
# Where a document has the term. A row's place is scaled by its word's weight, which is at most 1,
# so the places are far enough apart to be told by comparing.
IN_SUMMARY, PAIR_OR_EXCLUSION, IN_BODY, EVERYDAY_PLACE = 1, 0, -1, -100
ROW_BYTES = 12
Rows = NDArray[np.float32]
DENSE_STEP = 1 / 256
MOST_STEPS = 2**15 - 1
_MOST_DIRECTORY_BITS = 14

# BM25's k1 and b for each of FIELDS.
SATURATION = ((1.2, 0.3), (1.2, 0.0), (2.0, 0.9), (1.2, 0.75), (1.6, 0.75), (0.01, 0.0))
# Plain IDF trusts one rare word too much against several that are fairly rare.
_RARITY_POWER = 0.75
# A long document holds more pairs by chance.
_PAIR_LENGTH_PENALTY = 0.3
_LEAST_DENSE_FREQUENCY = 300
_SMALL_LIBRARY_DOUBT = 6.0


class Tables(NamedTuple):
    """Only arrays, so that they can be cached as they are. Offsets count bytes of rows."""

    # Pairs of adjacent terms, sorted by their first. How often one occurs adds nothing.
    pair_rows: Rows
    pair_offsets: NDArray[np.uint32]
    pair_seconds: NDArray[np.uint32]
    # Terms in order, each with its finished scores and the stretch of pairs that it starts.
    terms: NDArray[np.uint64]
    directory: NDArray[np.intp]
    rows: Rows
    offsets: NDArray[np.intp]
    followers_start: NDArray[np.intp]
    followers_end: NDArray[np.intp]
    # A term that many documents hold also has a score and a place for each, which add up faster.
    # Memory limits the speed of that sum, so the scores are small whole numbers of DENSE_STEP.
    dense_terms: NDArray[np.intp]
    dense_steps: NDArray[np.int16]
    dense_places: NDArray[np.int8]
    spellings: NDArray[np.uint8]
    # The codes of the library's languages, and how many documents have each.
    languages: NDArray[np.uint8]
    language_counts: NDArray[np.intp]


def smallness(size: int) -> float:
    return 1 / log2(max(size, 1) + 1)


def term_bits(postings: int) -> int:
    """How many low bits the tables drop from a term."""
    return max(postings.bit_length(), FIELD_BITS)


def pair_bits(size: int) -> int:
    """How many low bits the tables drop from a pair."""
    return max(size.bit_length(), 32 - FIRST_BITS)


def build_tables(profiles: Sequence[Profile], weights: Weights) -> Tables:
    firsts, pair_tables = _pair_tables(profiles, weights.pair)
    languages = language_counts(profiles)
    return Tables(
        **pair_tables,
        **_term_tables(profiles, weights, firsts),
        spellings=np.frombuffer(spellings_of(profiles).encode(), np.uint8),
        languages=np.frombuffer(" ".join(languages).encode(), np.uint8),
        language_counts=np.array([*languages.values()]),
    )


def spellings_of(profiles: Sequence[Profile]) -> str:
    return " ".join(sorted({*" ".join(profile.spellings for profile in profiles).split()}))


def language_counts(profiles: Sequence[Profile]) -> dict[str, int]:
    """English and the documents' other languages, with first the one that a query likely has."""
    counts = Counter(code for profile in profiles for code in profile.languages.split())
    # Authors write names and descriptions in English for users who speak another language.
    counts["en"] = len(profiles) // 2
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0] != "en", item[0])))


def rarities(size: int) -> NDArray[np.float32]:
    """BM25's IDF for each document frequency, scaled so that 1 gives 1 in a library of any size."""
    size = max(size, 1)
    idf = np.log((size + 1) / (np.arange(size + 1).clip(min=1) + 0.5))
    return np.asarray((idf / log((size + 1) / 1.5)) ** _RARITY_POWER, dtype=np.float32)


def field_weights(weights: Weights, size: int) -> list[float]:
    by_field = [getattr(weights, field) for field in FIELDS]
    # A few documents cannot show which of their bodies' words are rare, so those count less.
    by_field[TEXT] /= 1 + _SMALL_LIBRARY_DOUBT * smallness(size) ** 2
    return by_field


def dampings(field: int, lengths: NDArray[np.number]) -> NDArray[np.float32]:
    """For each document, the count at which a term has half of the most that it can score."""
    k1, b = SATURATION[field]
    usual = lengths.mean() if lengths.any() else 1
    return np.asarray(k1 * (1 - b + b * lengths / usual), np.float32)


def pair_scores(profiles: Sequence[Profile], weight: float) -> NDArray[np.floating]:
    """For each document, what a pair that no other has is worth."""
    sizes = np.array([len(profile.pairs) for profile in profiles], dtype=np.intp)
    lengths = sizes * len(sizes) / max(sizes.sum(), 1)
    return np.asarray(weight / (1 + _PAIR_LENGTH_PENALTY * (lengths - 1)))


def least_dense_frequency(size: int) -> int:
    return max(_LEAST_DENSE_FREQUENCY, size // 16)


def as_steps(scores: Rows) -> Rows:
    return (scores / DENSE_STEP).round().clip(-MOST_STEPS, MOST_STEPS)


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
    ordered = np.bitwise_and(keys, (1 << bits) - 1, out=payload).view(np.int64)
    keys >>= bits
    is_first = np.ones(len(keys) + 1, dtype=bool)
    is_first[1:-1] = keys[1:] != keys[:-1]
    starts = np.flatnonzero(is_first)
    return keys[starts[:-1]], starts, ordered


def _pair_tables(
    profiles: Sequence[Profile], weight: float
) -> tuple[NDArray[np.uint32], dict[str, Any]]:
    bits = pair_bits(len(profiles))
    sizes = np.array([len(profile.pairs) for profile in profiles], dtype=np.intp)
    owners = np.repeat(np.arange(len(profiles), dtype=np.uint64), sizes)
    pairs, starts, documents = _sort([profile.pairs for profile in profiles], owners, bits)
    by_document = pair_scores(profiles, weight)
    places = np.full(len(sizes), PAIR_OR_EXCLUSION)
    by_owner = np.stack([np.arange(len(sizes)), by_document, places], 1, dtype=np.float32)
    rows, frequencies = by_owner.take(documents, axis=0), np.diff(starts)
    rows[:, SCORE] *= rarities(len(profiles)).take(frequencies, mode="clip").repeat(frequencies)
    second_bits = 64 - FIRST_BITS - bits
    return (pairs >> second_bits).astype(np.uint32), {
        "pair_rows": rows,
        "pair_offsets": (starts * ROW_BYTES).astype(np.min_scalar_type(max(rows.nbytes, 2**31))),
        "pair_seconds": (pairs & (1 << second_bits) - 1).astype(np.uint32),
    }


def _term_tables(
    profiles: Sequence[Profile], weights: Weights, pair_firsts: NDArray[np.uint32]
) -> dict[str, Any]:
    sizes = [len(profile.terms) for profile in profiles]
    bits, places = term_bits(sum(sizes)), np.arange(sum(sizes), dtype=np.uint64)
    terms, starts, order = _sort([profile.terms for profile in profiles], places, bits)
    documents = np.repeat(np.arange(len(profiles), dtype=np.int32), sizes)[order]
    frequencies = np.diff(starts)
    term_of = np.repeat(np.arange(len(terms), dtype=np.int32), frequencies)
    by_field = field_weights(weights, len(profiles))
    scores, place = _score(profiles, by_field, order, documents, term_of)
    is_everyday = (terms & (EVERYDAY >> bits) > 0).repeat(frequencies)
    scores[is_everyday] *= weights.everyday
    place[is_everyday] = EVERYDAY_PLACE
    dense = np.flatnonzero(frequencies > least_dense_frequency(len(profiles)))
    dense_steps = np.zeros((len(dense), len(profiles)), np.int16)
    dense_places = np.zeros((len(dense), len(profiles)), np.int8)
    for row, at in enumerate(dense.tolist()):
        own = slice(starts[at], starts[at + 1])
        steps = as_steps(scores[own])
        dense_steps[row, documents[own]], dense_places[row, documents[own]] = steps, place[own]
        scores[own] = steps * DENSE_STEP
    firsts = (terms >> 64 - FIRST_BITS - bits).astype(np.uint32)
    directory_bits = min(len(terms).bit_length(), _MOST_DIRECTORY_BITS)
    buckets = (firsts >> FIRST_BITS - directory_bits).astype(np.intp)
    return {
        "terms": terms,
        "directory": buckets.searchsorted(np.arange(2**directory_bits + 1)),
        "rows": np.stack([documents, scores, place], axis=1, dtype=np.float32),
        "offsets": starts * ROW_BYTES,
        "followers_start": pair_firsts.searchsorted(firsts),
        "followers_end": pair_firsts.searchsorted(firsts, "right"),
        "dense_terms": dense,
        "dense_steps": dense_steps,
        "dense_places": dense_places,
    }


def _score(
    profiles: Sequence[Profile],
    by_field: Sequence[float],
    order: NDArray[np.intp],
    documents: NDArray[np.int32],
    term_of: NDArray[np.int32],
) -> tuple[Rows, NDArray[np.int8]]:
    """Each posting's weighted sum of one BM25 score for each field, and its place."""
    no_counts = np.empty((0, len(FIELDS)), np.uint8)
    counts = np.concatenate([no_counts, *(profile.counts for profile in profiles)]).take(order, 0)
    by_frequency = rarities(len(profiles))
    total = np.zeros(len(order), dtype=np.float32)
    place = np.full(len(order), IN_BODY, dtype=np.int8)
    for field, (k1, _) in enumerate(SATURATION):
        column = np.ascontiguousarray(counts[:, field])
        present = np.flatnonzero(column > 0)
        if not len(present):
            continue
        count, document, term = column[present], documents[present], term_of[present]
        damping = dampings(field, np.bincount(document, weights=count, minlength=len(profiles)))
        rarity = by_frequency.take(np.bincount(term), mode="clip")
        by_term = rarity * (k1 + 1) * by_field[field]
        total[present] += by_term[term] * (count / (count + damping[document]))
        if field in (SUMMARY, EXCLUDED):
            place[present] = IN_SUMMARY if field == SUMMARY else PAIR_OR_EXCLUSION
    return total, place
