"""Decide whether a document fits a query well enough to say anything at all."""

from math import inf, log, log1p
from operator import mul
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from promptkit._base.lazy import regex
from promptkit.matching.index import Index, Scored
from promptkit.matching.languages import EVERYDAY
from promptkit.matching.ranking import Ranking
from promptkit.matching.tables import IN_BODY, PAIR_OR_EXCLUSION
from promptkit.matching.text import HAN, HIRAGANA, THAI, words
from promptkit.matching.weights import Cut, Weights
from promptkit.matching.wordlists import REACTIONS

# What there is to go by. Each kind has its own weights.
Kind = Literal["words", "examples", "semantic", "examples_and_semantic", "across_languages"]

_WORD_SIGNALS = (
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
_STRONGEST_WORD = _WORD_SIGNALS.index("strongest_word")
_EXAMPLE_SIGNALS = (
    "ngrams",
    "ngram_coverage",
    "ngram_cohesion",
    "shares_a_subject",
    "shortness",
    "ngram_depth",
)
_SEMANTIC_SIGNALS = ("semantic", "semantic_lead", "semantic_mean")
# In the order in which `signals` returns them.
SIGNALS: dict[Kind, tuple[str, ...]] = {
    "words": _WORD_SIGNALS,
    "examples": _WORD_SIGNALS + _EXAMPLE_SIGNALS,
    "semantic": _WORD_SIGNALS + _SEMANTIC_SIGNALS,
    "examples_and_semantic": _WORD_SIGNALS
    + _EXAMPLE_SIGNALS
    + _SEMANTIC_SIGNALS
    + ("semantic_cohesion",),
    "across_languages": ("bias", "library_size", "has_examples", *_SEMANTIC_SIGNALS),
}
# A few documents lack most words of even a fitting query, so some signals weigh differently
# there: fully up to the first size, and not at all from the second.
_SMALL_TO_LARGE = (8, 100)
# In longer documents the examples are a small part, and the gates for words do better.
_LEAST_BREVITY = 0.25
_RIVALS = 4
# Above these similarities, a query of everyday words says what a document's examples say.
_SAME_BY_NGRAMS, _SAME_BY_EMBEDDING = 0.2, 0.45
# Labelled requests are whole sentences that avoid their skill's name, so the fit learns nothing
# about "sql indexes" or "help me with docker". A rule gives those these log odds.
_DIRECT_ODDS = 2.0
_DIRECT_WORDS = 3
# However small the library, a stray word must not make a runner-up.
LEAST_CLOSENESS, MOST_CLOSENESS = 0.4, 0.99
# Nothing marks where a Chinese or Thai word ends, so many of a query's pieces are no words.
_UNSEGMENTED, _JAPANESE = regex(f"[{HAN}{THAI}]"), regex(f"[{HIRAGANA}]")


def kind_of(index: Index, ranking: Ranking, document: int) -> Kind:
    semantic = ranking.semantic
    has_examples = (
        ranking.ngrams is not None
        and index.has_examples[document]
        and index.brevity > _LEAST_BREVITY
    )
    if not (semantic and semantic.is_readable[document]):
        return "examples" if has_examples else "words"
    if semantic.across_languages[document]:
        return "across_languages"
    return "examples_and_semantic" if has_examples else "semantic"


def signals(kind: Kind, index: Index, ranking: Ranking, document: int) -> list[float]:
    scored, ngrams, semantic = ranking.scored, ranking.ngrams, ranking.semantic
    if kind == "across_languages":
        values = [1.0, index.log_size, index.has_examples[document]]
    else:
        values = _word_signals(index, scored, document)
    if ngrams and kind in ("examples", "examples_and_semantic"):
        values += [ngrams.values.item(document), ngrams.coverage]
        values += [ngrams.cohesion.item(document), shares_a_subject(scored, document)]
        values += [1 / max(scored.length + 1, 2), ngrams.depth]
    if semantic and kind not in ("words", "examples"):
        similarity = semantic.values.item(document)
        mean_of_others = (float(semantic.values.sum()) - similarity) / index.size
        values += [similarity, _lead(semantic.values, document), mean_of_others]
        if kind == "examples_and_semantic":
            values.append(semantic.cohesion.item(document))
    return values


def _word_signals(index: Index, scored: Scored, document: int) -> list[float]:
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
    if not scored.ask.isascii() and not _JAPANESE.search(scored.ask):
        unspaced = sum(w.weight for w in scored.words if w.postings and _UNSEGMENTED.match(w.typed))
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


def _lead(values: NDArray[np.floating], document: int) -> float:
    """How far a document is ahead of the mean of the next few."""
    top: list[float] = np.sort(values)[-_RIVALS - 1 :].tolist()
    return max(values.item(document) - sum(top[:-1]) / _RIVALS, 0.0)


def has_subject(scored: Scored) -> bool:
    return not all(word.is_everyday for word in scored.words)


def shares_a_subject(scored: Scored, document: int) -> bool:
    """False when only everyday words, as in "thanks, write it again", lead to the document."""
    places = (place for _, _, place in scored.postings_of(document))
    return any(place != PAIR_OR_EXCLUSION and place >= IN_BODY for place in places) or any(
        phrase.document == document for phrase in scored.phrases
    )


def may_pass(kind: Kind, ranking: Ranking, document: int) -> bool:
    """Everyday words alone select nothing, unless a document's examples say just that."""
    if kind == "words":
        return shares_a_subject(ranking.scored, document)
    if has_subject(ranking.scored):
        return True
    ngrams, semantic = ranking.ngrams, ranking.semantic
    if kind == "examples_and_semantic" and semantic:
        return semantic.values.item(document) > _SAME_BY_EMBEDDING
    return bool(ngrams and ngrams.values.item(document) > _SAME_BY_NGRAMS)


def is_direct(index: Index, scored: Scored, document: int) -> bool:
    """The summary has every telling word, and the query is very short or uses the name."""
    telling = [word for word in scored.words if not word.term & EVERYDAY]
    if not 0 < len(telling) <= _DIRECT_WORDS or any(w.typed in REACTIONS for w in scored.words):
        return False
    in_summary = sum(
        place for _, _, place in scored.postings_of(document) if place > PAIR_OR_EXCLUSION
    )
    if in_summary < 0.99 * sum(word.weight for word in telling):
        return False
    name = index.name_terms(document)
    return len(words(scored.folded)) <= _DIRECT_WORDS or any(w.term in name for w in telling)


def small_share(index: Index) -> float:
    """How much of a gate's `when_small` applies to this library."""
    return float(np.interp(index.log_size, np.log(_SMALL_TO_LARGE), (1.0, 0.0)))


def closeness_and_slack(deep: Cut, brief: Cut, smallness: Any, brevity: Any) -> tuple[Any, Any]:
    """The cut of one library, or with arrays those of many."""
    shares = (deep, 1 - brevity), (brief, brevity)
    return (
        sum(share * (cut.closeness - cut.when_small * smallness) for cut, share in shares),
        sum(share * cut.slack for cut, share in shares),
    )


class Gate:
    """The weights for one library, worked out once."""

    def __init__(self, index: Index, weights: Weights) -> None:
        self._index = index
        self._weights: dict[Kind, list[float]] = {}
        self._closeness: dict[Kind, tuple[float, float]] = {}
        share = small_share(index)
        for kind, names in SIGNALS.items():
            gate = weights.gates[kind]
            self._weights[kind] = [
                gate.signals.get(name, 0) + share * gate.when_small.get(name, 0) for name in names
            ]
            self._closeness[kind] = closeness_and_slack(
                gate.cut, gate.cut_when_brief, index.smallness, index.brevity
            )

    def closeness(self, ranking: Ranking, best: int) -> float:
        """The share of the best score that a runner-up needs."""
        has_more = ranking.semantic or ranking.ngrams
        closeness, slack = self._closeness[
            kind_of(self._index, ranking, best) if has_more else "words"
        ]
        if slack:
            closeness -= slack / max(ranking.without_bonuses(best), 1e-9)
        return min(max(closeness, LEAST_CLOSENESS), MOST_CLOSENESS)

    def log_odds(self, ranking: Ranking, document: int) -> float:
        kind = kind_of(self._index, ranking, document)
        odds = self._log_odds(kind, ranking, document)
        if kind == "across_languages":
            # Names and technical terms are the same in many languages.
            odds = max(odds, self._log_odds("words", ranking, document))
        if odds < _DIRECT_ODDS and is_direct(self._index, ranking.scored, document):
            return _DIRECT_ODDS
        return odds

    def _log_odds(self, kind: Kind, ranking: Ranking, document: int) -> float:
        values = signals(kind, self._index, ranking, document)
        # A word in the summary is a subject already, which saves looking.
        is_about_it = kind == "words" and values[_STRONGEST_WORD]
        if not (is_about_it or may_pass(kind, ranking, document)):
            return -inf
        return float(sum(map(mul, values, self._weights[kind])))
