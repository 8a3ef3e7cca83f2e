"""Decide whether the best document fits a query well enough to say anything at all."""

from math import inf, log, log1p
from operator import mul

from promptkit.matching.index import Index, Scored
from promptkit.matching.meaning import Likeness
from promptkit.matching.text import EVERYDAY_TERMS, fold, is_unspaced, words
from promptkit.matching.weights import Weights

# In the order in which `signals` returns them.
SIGNALS = (
    "bias",
    "strongest_word",
    "other_evidence",
    "pairs",
    "author_phrase",
    "share_in_summary",
    "summary_words_by_length",
    "summary_words_by_depth",
    "unknown_words",
    "known_unspaced",
    "query_length",
    "library_size",
    "library_depth",
    "library_smallness",
)
SEMANTIC_SIGNALS = (*SIGNALS, "meaning")
# A query in another script shares no words with the document, so meaning decides alone.
_ACROSS_SCRIPTS_LIKENESS = 0.33
_ACROSS_SCRIPTS_SLOPE = 25.0
# Labelled requests are whole sentences that avoid their skill's name, so the fit learns nothing
# about "sql indexes" or "help me with docker". A rule gives those these log odds.
_DIRECT_ODDS = 2.0
_DIRECT_WORDS = 3


def signals(index: Index, scored: Scored, document: int) -> list[float]:
    total = pairs = strongest = in_summary = 0.0
    for _, score, place in scored.postings_of(document):
        total += score
        if place > 0:
            in_summary += place
            if score > strongest:
                strongest = score
        elif not place and score > 0:
            pairs += score
    length = max(scored.length, 1.0)
    unknown = sum([word.weight for word in scored.words if not word.postings])
    unspaced = 0.0
    if not scored.ask.isascii():
        unspaced = sum(w.weight for w in scored.words if w.postings and is_unspaced(w.typed))
    summary_words, query_length, depth = log1p(in_summary), log(length), log1p(index.typical_terms)
    return [
        1.0,
        strongest,
        log1p(max(total - strongest, 0.0) * scored.scale),
        log1p(pairs * scored.scale),
        bool(scored.phrases) and any(phrase.document == document for phrase in scored.phrases),
        in_summary / length,
        summary_words * query_length,
        summary_words * depth,
        log1p(unknown),
        unspaced / length,
        query_length,
        log(index.size),
        depth,
        index.smallness,
    ]


def has_subject(scored: Scored) -> bool:
    """False for "thanks, try again": everyday words alone ask for no skill."""
    return bool(scored.phrases) or any(word.term not in EVERYDAY_TERMS for word in scored.words)


def is_direct(index: Index, scored: Scored, document: int) -> bool:
    """The summary has every telling word, and the query is very short or uses the name."""
    telling = [word for word in scored.words if word.term not in EVERYDAY_TERMS]
    in_summary = sum(place for _, _, place in scored.postings_of(document) if place > 0)
    if not telling or in_summary < 0.99 * sum(word.weight for word in telling):
        return False
    name = index.name_terms(document)
    return len(words(fold(scored.ask))) <= _DIRECT_WORDS or any(w.term in name for w in telling)


def log_odds(
    index: Index, scored: Scored, likeness: Likeness | None, document: int, weights: Weights
) -> float:
    if not has_subject(scored):
        return -inf
    values = signals(index, scored, document)
    odds: float = sum(map(mul, values, weights.gate.values()))
    if likeness and likeness.read[document]:
        meaning = likeness.values.item(document)
        if likeness.across_scripts[document]:
            odds = max(odds, _ACROSS_SCRIPTS_SLOPE * (meaning - _ACROSS_SCRIPTS_LIKENESS))
        else:
            odds = sum(map(mul, [*values, meaning], weights.semantic_gate.values()))
    return _DIRECT_ODDS if odds < _DIRECT_ODDS and is_direct(index, scored, document) else odds
