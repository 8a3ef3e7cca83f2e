"""One query's score for every document, with each kind of evidence that went into it."""

from typing import NamedTuple

import numpy as np
from attrs import define
from numpy.typing import NDArray

from promptkit.matching.index import Scored
from promptkit.matching.ngrams import NgramSimilarity
from promptkit.matching.phrases import Phrase
from promptkit.matching.query import Query
from promptkit.matching.semantic import SemanticSimilarity

Mask = NDArray[np.bool_]
_FEW = 8


class Lesson(NamedTuple):
    """What the app's labelled requests make of a query."""

    # What they add to each document's score, or take from it.
    added: NDArray[np.floating]
    # Of the best few documents, best first, and that the library has anything for the query.
    confidences: dict[int, float]
    log_odds: float
    # The cases say where the app wants nothing. Under these odds that anything fits, it gets that.
    enough_odds: float


@define(eq=False, repr=False)
class Ranking:
    """A document that is filtered out scores 0."""

    scores: NDArray[np.floating]
    allowed: Mask | None
    scored: Scored
    bonuses: list[tuple[Phrase, float]]
    ngrams: NgramSimilarity | None
    semantic: SemanticSimilarity | None
    query: Query
    lesson: Lesson | None = None

    def decisive_phrases(self) -> list[Phrase]:
        return [p for p, _ in self.bonuses if p.decisive and self.scores.item(p.document) > 0]

    def plain_scores(self) -> NDArray[np.floating]:
        """Every score without its bonuses."""
        if not self.bonuses:
            return self.scores
        scores = self.scores.copy()
        for phrase, bonus in self.bonuses:
            scores[phrase.document] -= bonus
        return scores.clip(min=0)

    def without_bonuses(self, number: int) -> float:
        score: float = self.scores.item(number)
        for phrase, bonus in self.bonuses:
            if phrase.document == number:
                score -= bonus
        return score

    def best(self, limit: int, at_least: float = 0.0) -> list[int]:
        """The numbers of the top documents. Ties go to the earlier one."""
        if limit > _FEW:
            numbers = (self.scores > at_least).nonzero()[0]
            order = (-self.scores[numbers]).argsort(kind="stable")
            return list(numbers[order[:limit]].tolist())
        # Taking the largest a few times is quicker than a filter and a sort.
        left, found = self.scores.copy(), []
        for _ in range(min(limit, len(left))):
            number = int(left.argmax())
            if left.item(number) <= at_least:
                break
            found.append(number)
            left[number] = -1
        return found
