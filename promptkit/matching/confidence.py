"""How likely it is that a request needs a document.

That is the chance that the library has anything for the request, which a logistic model tells from
the best document's evidence, times the document's share among the best few, which is a softmax.
"""

from math import exp, inf, log, log1p
from operator import mul
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from promptkit._base.lazy import regex
from promptkit.matching.index import Index, Scored
from promptkit.matching.languages import EVERYDAY
from promptkit.matching.ranking import Ranking
from promptkit.matching.replies import is_small_talk
from promptkit.matching.tables import IN_BODY, PAIR_OR_EXCLUSION
from promptkit.matching.text import HAN, HIRAGANA, THAI, words
from promptkit.matching.weights import Weights
from promptkit.matching.wordlists import PLEASANTRIES, REACTIONS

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
    "body_words",
    "pleasantries",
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
# In longer documents the examples are a small part, and the models for words do better.
_LEAST_BREVITY = 0.25
_LEAD_RIVALS = 4
# Above these similarities, a query of everyday words says what a document's examples say.
_SAME_BY_NGRAMS, _SAME_BY_EMBEDDING = 0.2, 0.45
# Labelled requests are whole sentences that avoid their skill's name, so the fit learns nothing
# about "sql indexes" or "help me with docker". A rule gives those these log odds.
DIRECT_ODDS = 2.0
_DIRECT_WORDS, _FEW_SUMMARIES = 3, 30
# With this score for a query of this many words, the model is usually over 99% sure, and all but
# never refuses. So it is skipped.
_SURE_SCORE, _SURE_LENGTH, SURE_ODDS = 1.7, 6, 6.0
_HOPELESS_ODDS = -50
# The softmax is over at most this many documents, and none whose weight is under e to minus that.
MOST_RIVALS, WIDEST_GAP = 6, 3.5
# What the softmax's sharpness depends on, in the order of `spread_signals`.
SPREAD_SIGNALS = ("bias", "best_score", "query_length", "smallness", "brevity", "small_and_brief")
# Nothing marks where a Chinese or Thai word ends, so many of a query's pieces are no words.
_UNSPACED = regex(f"[{HAN}{THAI}{HIRAGANA}]")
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
        values = _word_signals(index, ranking, document)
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


def _word_signals(index: Index, ranking: Ranking, document: int) -> list[float]:
    scored = ranking.scored
    total = pairs = strongest = strongest_in_body = 0.0
    for _, score, place in scored.postings_of(document):
        total += score
        if place > PAIR_OR_EXCLUSION:
            if score > strongest:
                strongest = score
        elif place == PAIR_OR_EXCLUSION and score > 0:
            pairs += score
        elif place >= IN_BODY and score > strongest_in_body:
            strongest_in_body = score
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
        strongest_in_body,
        len(PLEASANTRIES.intersection(ranking.query.words)) / (length + 1),
    ]


def _lead(values: NDArray[np.floating], document: int) -> float:
    """How far a document is ahead of the mean of the next few."""
    top: list[float] = np.sort(values)[-_LEAD_RIVALS - 1 :].tolist()
    return max(values.item(document) - sum(top[:-1]) / _LEAD_RIVALS, 0.0)


def has_subject(scored: Scored) -> bool:
    return not (all(word.is_everyday for word in scored.words) or is_small_talk(scored.ask))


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
        # The n-grams of an unspaced script are single characters too, which match by chance.
        is_unspaced = kind == "examples" and _UNSPACED.search(ranking.scored.ask)
        if not is_unspaced or shares_a_subject(ranking.scored, document):
            return True
    ngrams, semantic = ranking.ngrams, ranking.semantic
    if kind == "examples_and_semantic" and semantic:
        return semantic.values.item(document) > _SAME_BY_EMBEDDING
    return bool(ngrams and ngrams.values.item(document) > _SAME_BY_NGRAMS)


def is_direct(index: Index, scored: Scored, document: int) -> bool:
    """The summary has every telling word, and that is unlikely to be chance."""
    telling = [word for word in scored.words if not word.term & EVERYDAY]
    if not 0 < len(telling) <= _DIRECT_WORDS or any(w.typed in REACTIONS for w in scored.words):
        return False
    in_summary = sum(
        place for _, _, place in scored.postings_of(document) if place > PAIR_OR_EXCLUSION
    )
    if in_summary < 0.99 * sum(word.weight for word in telling):
        return False
    if index.size <= _FEW_SUMMARIES or len(words(scored.folded)) <= _DIRECT_WORDS:
        return True
    name = index.name_terms(document)
    return any(word.term in name for word in telling)


def is_certain(ranking: Ranking, best: int) -> bool:
    """Whether an author's phrase, or words beyond doubt, show that the request is for `best`."""
    if ranking.bonuses and any(each.document == best for each in ranking.decisive_phrases()):
        return True
    if ranking.semantic or ranking.ngrams or ranking.scored.length < _SURE_LENGTH:
        return False
    return ranking.without_bonuses(best) > _SURE_SCORE


def spread_signals(index: Index, top: float, length: float) -> list[float]:
    length, brevity = max(length, 1.0), index.brevity
    return [1.0, log(top), log(length), index.smallness, brevity, index.small_share * brevity]


class Confidence:
    """The fitted models, with their weights worked out once for one library."""

    def __init__(self, index: Index, weights: Weights, is_of_agents: bool) -> None:
        self._index = index
        self._weights: dict[Kind, list[float]] = {}
        # The sharpness at a score and a length of 1, and the powers of those two.
        self._spreads: dict[Kind, tuple[float, float, float]] = {}
        share = index.small_share
        for kind, names in SIGNALS.items():
            model = weights.models[kind]
            own = [
                model.signals[name]
                + share * model.when_small.get(name, 0)
                + share * index.brevity * model.when_small_and_brief.get(name, 0)
                for name in names
            ]
            # Agents divide all the work among them, while skills cover a few parts of it.
            own[0] += model.for_agents * is_of_agents
            self._weights[kind] = own
            spread = [model.spread[name] for name in SPREAD_SIGNALS]
            usual = exp(sum(map(mul, spread_signals(index, 1.0, 1.0), spread)))
            self._spreads[kind] = usual, model.spread["best_score"], model.spread["query_length"]

    def of_leaders(self, ranking: Ranking, best: int, at_least: float) -> dict[int, float]:
        """The confidence of the best few documents, best first, where it is over `at_least`."""
        odds = self.log_odds(ranking, best)
        fits = 1 / (1 + exp(-odds)) if odds > _HOPELESS_ODDS else 0.0
        if fits <= at_least:
            return {}
        # A trigger brings its own document, and must not push the others out.
        top = max(ranking.without_bonuses(best), 1e-3)
        has_more = ranking.semantic or ranking.ngrams
        usual, by_score, by_length = self._spreads[
            kind_of(self._index, ranking, best) if has_more else "words"
        ]
        sharpness = usual * top**by_score * max(ranking.scored.length, 1.0) ** by_length
        leaders = ranking.best(MOST_RIVALS, max(top - WIDEST_GAP / sharpness, 0.0))
        if len(leaders) < 2:
            return {best: fits}
        weights, score = [], ranking.scores.item
        for number in leaders:
            behind = top - score(number)
            weights.append(exp(-sharpness * behind) if behind > 0 else 1.0)
        scale, found = fits / sum(weights), {}
        for number, weight in zip(leaders, weights, strict=False):
            if scale * weight <= at_least:
                break
            found[number] = scale * weight
        return found

    def log_odds(self, ranking: Ranking, best: int) -> float:
        """That the library has anything for the request, given its best document."""
        if ranking.scores.item(best) <= 0:
            return -inf
        if is_certain(ranking, best):
            return SURE_ODDS
        kind = kind_of(self._index, ranking, best)
        odds = self._log_odds(kind, ranking, best)
        if kind == "across_languages":
            # Names and technical terms are the same in many languages.
            odds = max(odds, self._log_odds("words", ranking, best))
        if odds < DIRECT_ODDS and is_direct(self._index, ranking.scored, best):
            return DIRECT_ODDS
        return odds

    def _log_odds(self, kind: Kind, ranking: Ranking, document: int) -> float:
        values = signals(kind, self._index, ranking, document)
        # A word in the summary is a subject already, which saves looking.
        is_about_it = kind == "words" and values[_STRONGEST_WORD]
        if not (is_about_it or may_pass(kind, ranking, document)):
            return -inf
        return float(sum(map(mul, values, self._weights[kind])))
