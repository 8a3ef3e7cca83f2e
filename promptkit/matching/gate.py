"""Decide whether the best document fits a query well enough to say anything at all."""

from math import inf, log, log1p
from operator import mul

import numpy as np

from promptkit.matching.build import IN_BODY, PAIR_OR_EXCLUSION
from promptkit.matching.embeddings import Likeness
from promptkit.matching.index import Index, Scored
from promptkit.matching.text import EVERYDAY_TERMS, fold, is_unspaced, words
from promptkit.matching.weights import Weights
from promptkit.matching.wordlists import REACTIONS

# In the order in which `signals` returns them.
SIGNALS = (
    "bias",
    "strongest_word",
    "other_evidence",
    "pairs",
    "author_phrase",
    "unknown_words",
    "known_unspaced",
    "query_length",
    "library_size",
    "library_depth",
)
_STRONGEST_WORD = SIGNALS.index("strongest_word")
SEMANTIC_SIGNALS = (*SIGNALS, "meaning")
# A few documents lack most words of even a fitting query, so these weigh differently there:
# fully up to the first size, and not at all from the second.
SMALL_SIGNALS = ("bias", "unknown_words", "query_length", "library_depth")
_SMALL_TO_LARGE = (8, 100)
# A query in another script shares no words with the document, so meaning decides alone. Among
# more documents the best is more alike by chance. The likeness is held beyond the sizes measured.
_ACROSS_SCRIPTS_SIZES = (24, 270)
_ACROSS_SCRIPTS_LIKENESS = (0.25, 0.33)
_ACROSS_SCRIPTS_SLOPE = 25.0
# Labelled requests are whole sentences that avoid their skill's name, so the fit learns nothing
# about "sql indexes" or "help me with docker". A rule gives those these log odds.
_DIRECT_ODDS = 2.0
_DIRECT_WORDS = 3


def signals(index: Index, scored: Scored, document: int) -> list[float]:
    total = pairs = strongest = 0.0
    for _, score, place in scored.postings_of(document):
        total += score
        if place > PAIR_OR_EXCLUSION:
            if score > strongest:
                strongest = score
        elif place == PAIR_OR_EXCLUSION and score > 0:
            pairs += score
    length = max(scored.length, 1.0)
    unspaced = 0.0
    if not scored.ask.isascii():
        unspaced = sum(w.weight for w in scored.words if w.postings and is_unspaced(w.typed))
    return [
        1.0,
        strongest,
        log1p(max(total - strongest, 0.0) * scored.scale),
        log1p(pairs * scored.scale),
        bool(scored.phrases) and any(phrase.document == document for phrase in scored.phrases),
        log1p(scored.unknown),
        unspaced / length,
        log(length),
        index.log_size,
        index.depth,
    ]


def has_subject(scored: Scored) -> bool:
    return any(word.term not in EVERYDAY_TERMS for word in scored.words)


def shares_a_subject(scored: Scored, document: int) -> bool:
    """False when only everyday words, as in "thanks, write it again", lead to the document."""
    places = (place for _, _, place in scored.postings_of(document))
    return any(place != PAIR_OR_EXCLUSION and place >= IN_BODY for place in places) or any(
        phrase.document == document for phrase in scored.phrases
    )


def is_direct(index: Index, scored: Scored, document: int) -> bool:
    """The summary has every telling word, and the query is very short or uses the name."""
    telling = [word for word in scored.words if word.term not in EVERYDAY_TERMS]
    if not 0 < len(telling) <= _DIRECT_WORDS or any(w.typed in REACTIONS for w in scored.words):
        return False
    in_summary = sum(
        place for _, _, place in scored.postings_of(document) if place > PAIR_OR_EXCLUSION
    )
    if in_summary < 0.99 * sum(word.weight for word in telling):
        return False
    name = index.name_terms(document)
    return len(words(fold(scored.ask))) <= _DIRECT_WORDS or any(w.term in name for w in telling)


def small_share(index: Index) -> float:
    """How much of `gate_when_small` applies to this library."""
    return _by_size(index, _SMALL_TO_LARGE, (1.0, 0.0))


def _by_size(index: Index, sizes: tuple[int, int], values: tuple[float, float]) -> float:
    return float(np.interp(index.log_size, np.log(sizes), values))


class Gate:
    """The weights for one library, worked out once."""

    def __init__(self, index: Index, weights: Weights) -> None:
        self._index = index
        share, when_small = small_share(index), weights.gate_when_small
        self._lexical = [weights.gate[name] + share * when_small.get(name, 0) for name in SIGNALS]
        self._semantic = [weights.semantic_gate[name] for name in SEMANTIC_SIGNALS]
        self._across_scripts = _by_size(index, _ACROSS_SCRIPTS_SIZES, _ACROSS_SCRIPTS_LIKENESS)

    def log_odds(self, scored: Scored, likeness: Likeness | None, document: int) -> float:
        values = signals(self._index, scored, document)
        odds: float = sum(map(mul, values, self._lexical))
        # A word in the summary is a subject already, which saves looking.
        if not values[_STRONGEST_WORD] and not shares_a_subject(scored, document):
            odds = -inf
        if likeness and likeness.read[document] and has_subject(scored):
            meaning = likeness.values.item(document)
            if likeness.across_scripts[document]:
                odds = max(odds, _ACROSS_SCRIPTS_SLOPE * (meaning - self._across_scripts))
            else:
                odds = sum(map(mul, [*values, meaning], self._semantic))
        if odds < _DIRECT_ODDS and is_direct(self._index, scored, document):
            return _DIRECT_ODDS
        return odds
