"""Rank documents for a query, and choose the few that fit it, if any do."""

from collections.abc import Iterable, Sequence
from math import log, sqrt

import numpy as np
from attrs import define, evolve, frozen
from numpy.typing import NDArray

from promptkit.matching.build import Tables, build_tables
from promptkit.matching.document import Document, Profile, make_profile
from promptkit.matching.embeddings import Embedder, Likeness, MeaningIndex
from promptkit.matching.gate import Gate
from promptkit.matching.index import Index, Scored
from promptkit.matching.phrases import Phrase
from promptkit.matching.text import fold, words
from promptkit.matching.weights import FITTED, Weights

Mask = NDArray[np.bool_]
# A name's words and pairs have scored already.
_NAME_SHARE = 0.1
# The gate passes 999 in 1,000 such scores of such queries, so it is not worth asking.
_SURE_SCORE, _SURE_LENGTH = 2.2, 5
# How far eagerness 0 and 1 move the gate's log odds, and the share that a runner-up needs.
_EAGER_ODDS = 4.0
_EAGER_CLOSENESS = 0.2
# However small the library, a stray word must not make a runner-up.
LEAST_CLOSENESS = 0.4
# The distinct terms of a one-line description and of a short skill.
_ONE_LINE_TERMS, _SKILL_TERMS = 20, 200


@frozen
class Tuning:
    eagerness: float = 0.5
    trigger_weight: float = 1.0
    tag_weight: float = 1.0

    def tables(self, profiles: Sequence[Profile], weights: Weights = FITTED) -> Tables:
        return build_tables(profiles, evolve(weights, tag=weights.tag * self.tag_weight))

    def applied_to(self, document: Document) -> Document:
        """A weight of 0 takes the field out altogether."""
        if not self.trigger_weight:
            document = evolve(document, triggers=())
        return document if self.tag_weight else evolve(document, tags=())


@define(eq=False)
class Ranking:
    """One query's final scores. A document that is filtered out scores 0."""

    scores: NDArray[np.floating]
    scored: Scored
    bonuses: list[tuple[Phrase, float]]
    likeness: Likeness | None

    def without_bonuses(self, number: int) -> float:
        score: float = self.scores.item(number)
        for phrase, bonus in self.bonuses:
            if phrase.document == number:
                score -= bonus
        return score

    def best(self, limit: int, at_least: float = 0.0) -> list[int]:
        """The numbers of the top documents. Ties go to the earlier one."""
        numbers = (self.scores > at_least).nonzero()[0]
        if len(numbers) > 1:
            numbers = numbers[(-self.scores[numbers]).argsort(kind="stable")[:limit]]
        found: list[int] = numbers.tolist()
        return found[:limit]


class Matcher:
    def __init__(
        self,
        documents: Sequence[Document],
        tables: Tables | None = None,
        tuning: Tuning | None = None,
        embedder: Embedder | None = None,
        weights: Weights = FITTED,
    ) -> None:
        tuning = tuning or Tuning()
        tables = tables or tuning.tables([*map(make_profile, documents)], weights)
        self.documents = documents
        self.index = Index(documents, tables, weights)
        self._gate = Gate(self.index, weights)
        self._meaning = MeaningIndex(documents, embedder) if embedder and documents else None
        self._phrase_scores = {
            "trigger": weights.phrase * tuning.trigger_weight,
            "example": weights.phrase,
            "name": weights.phrase * _NAME_SHARE,
        }
        lean = 2 * tuning.eagerness - 1
        self._needed_odds = -_EAGER_ODDS * lean
        relief = weights.closeness_when_small * self.index.smallness
        self._closeness, self._semantic_closeness = (
            max(closeness - relief, LEAST_CLOSENESS) - _EAGER_CLOSENESS * lean
            for closeness in (weights.closeness, weights.semantic_closeness)
        )
        # The less text the documents have, the less their words can say, and the more meaning must.
        depth = log(
            max(self.index.typical_terms, 1) / _ONE_LINE_TERMS, _SKILL_TERMS / _ONE_LINE_TERMS
        )
        brevity = 1 - min(max(depth, 0.0), 1.0)
        self.meaning_weight = weights.meaning + weights.meaning_when_brief * brevity

    def rank(self, query: str, allowed: Mask | None = None) -> Ranking:
        scored = self.index.score(query)
        scores = scored.scores
        bonuses = self._bonuses(scored.phrases) if scored.phrases else []
        for phrase, bonus in bonuses:
            scores[phrase.document] += bonus
        likeness = self._meaning.likeness(scored.ask) if self._meaning else None
        if likeness:
            scores += self.meaning_weight * likeness.values
        if allowed is not None:
            scores *= allowed
        return Ranking(scores, scored, bonuses, likeness)

    def select(self, ranking: Ranking, top_k: int) -> list[int]:
        """The best document if it fits, those close behind, and any that a phrase names."""
        scores = ranking.scores
        if not top_k or not len(scores):
            return []
        best = int(scores.argmax())
        if scores.item(best) <= 0:
            return []
        named = {p.document for p, _ in ranking.bonuses if p.decisive and scores[p.document] > 0}
        chosen = []
        if best in named or self._is_sure(ranking, best) or self.margin(ranking, best) > 0:
            chosen = ranking.best(top_k, self.needed_to_follow(ranking, best))
        if named:
            chosen = [*_by_score(named, scores), *(n for n in chosen if n not in named)]
            chosen = _by_score(chosen[:top_k], scores)
        return chosen

    def _is_sure(self, ranking: Ranking, best: int) -> bool:
        return (
            self._needed_odds <= 0
            and not ranking.likeness
            and ranking.scored.length >= _SURE_LENGTH
            and ranking.without_bonuses(best) > _SURE_SCORE
        )

    def needed_to_follow(self, ranking: Ranking, best: int) -> float:
        """The score that a runner-up must pass. A trigger adds its document, and evicts none."""
        closeness = self._semantic_closeness if ranking.likeness else self._closeness
        return max(closeness * ranking.without_bonuses(best), 0.0)

    def margin(self, ranking: Ranking, number: int) -> float:
        """By how much the document clears the gate, in log odds. Below 0 it does not fit."""
        return self._gate.log_odds(ranking.scored, ranking.likeness, number) - self._needed_odds

    def triggered(self, query: str) -> list[int]:
        """The documents with a trigger anywhere in the query, those with the most first."""
        folded = fold(query)
        counts: dict[int, int] = {}
        for phrase in self.index.phrases.find(folded, words(folded)):
            if phrase.kind == "trigger":
                counts[phrase.document] = counts.get(phrase.document, 0) + 1
        return sorted(counts, key=lambda number: (-counts[number], number))

    def _bonuses(self, phrases: list[Phrase]) -> list[tuple[Phrase, float]]:
        """Each further phrase adds less: authors list many ways to say one thing."""
        seen: dict[tuple[int, str], int] = {}
        bonuses = []
        for phrase in phrases:
            count = seen[phrase.document, phrase.kind] = (
                seen.get((phrase.document, phrase.kind), 0) + 1
            )
            bonuses.append(
                (phrase, self._phrase_scores[phrase.kind] * (sqrt(count) - sqrt(count - 1)))
            )
        return bonuses


def _by_score(numbers: Iterable[int], scores: NDArray[np.floating]) -> list[int]:
    return sorted(numbers, key=lambda number: (-scores[number], number))
