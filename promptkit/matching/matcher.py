"""Rank documents for a query, and choose the few that fit it, if any do."""

from collections.abc import Iterable, Sequence
from math import inf, sqrt
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from promptkit.matching.build import Tables, build_tables
from promptkit.matching.document import Document, Profile, make_profile
from promptkit.matching.embeddings import Embedder
from promptkit.matching.gate import Gate
from promptkit.matching.index import Index
from promptkit.matching.meaning import MeaningIndex
from promptkit.matching.phrases import Phrase
from promptkit.matching.query import ends, read_query
from promptkit.matching.subjects import Subjects
from promptkit.matching.clauses import split_clauses
from promptkit.matching.ranking import Mask, Ranking
from promptkit.matching.text import fold, words
from promptkit.matching.weights import FITTED, Weights
from promptkit.matching.wording import WordingIndex

# A name's words and pairs have scored already.
_NAME_SHARE = 0.1
# The gate passes 999 in 1,000 such scores of such queries, so it is not worth asking.
_SURE_SCORE, _SURE_LENGTH = 2.2, 5
# How far eagerness 0 and 1 move the gate's log odds, and the share that a runner-up needs.
_EAGER_ODDS = 4.0
_EAGER_CLOSENESS = 0.2
# Below this share of documents with examples, comparing their wording is not worth its time.
_FEWEST_WITH_EXAMPLES = 0.2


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


class Part(NamedTuple):
    """Some clauses of a request, ranked apart from the rest."""

    ranking: Ranking
    best: int
    odds: float
    gain: float

    def share_of(self, number: int) -> float:
        return float(self.ranking.scores[number] / self.ranking.scores[self.best])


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
        self._subjects = Subjects(self.index)
        self._meaning = MeaningIndex(documents, embedder) if embedder and documents else None
        self._phrase_scores = {
            "trigger": weights.phrase * tuning.trigger_weight,
            "example": weights.phrase,
            "name": weights.phrase * _NAME_SHARE,
        }
        lean = 2 * tuning.eagerness - 1
        self._needed_odds = -_EAGER_ODDS * lean
        self._eager_closeness = _EAGER_CLOSENESS * lean
        taught = sum(self.index.has_examples) / max(len(documents), 1)
        self._wording = WordingIndex(documents) if taught >= _FEWEST_WITH_EXAMPLES else None
        # The less text the documents have, the less their words can say, and the more else must.
        brevity = self.index.brevity
        self.wording_weight = (weights.wording + weights.wording_when_brief * brevity) * taught
        self.meaning_weight = (
            weights.meaning
            + weights.meaning_when_brief * brevity
            + weights.meaning_with_examples * brevity * taught
        )

    def rank(self, query: str, allowed: Mask | None = None) -> Ranking:
        ask, pasted, letter = read_query(query)
        return self._rank(ask, pasted, letter, allowed)

    def _rank(self, ask: str, pasted: str, letter: str, allowed: Mask | None) -> Ranking:
        scored = self.index.score(ask, pasted)
        scores = scored.scores
        bonuses = self._bonuses(scored.phrases) if scored.phrases else []
        for phrase, bonus in bonuses:
            scores[phrase.document] += bonus
        resemblance = self._wording.resemblance(scored.folded) if self._wording else None
        if resemblance:
            scores += self.wording_weight * resemblance.values
        likeness = self._meaning.likeness(ask) if self._meaning else None
        if likeness:
            scores += self.meaning_weight * likeness.values
        if allowed is not None:
            scores *= allowed
        return Ranking(scores, allowed, scored, bonuses, resemblance, likeness, letter)

    def select(self, ranking: Ranking, top_k: int) -> list[int]:
        """Each subject's best document, any that a phrase names, and those close to the best."""
        scores = ranking.scores
        if not top_k or not len(scores):
            return []
        best = int(scores.argmax())
        is_letter = len(ranking.letter) > len(ranking.scored.ask)
        if scores.item(best) <= 0 and not is_letter:
            return []
        phrases = [p for p, _ in ranking.bonuses if p.decisive and scores[p.document] > 0]
        named = {phrase.document for phrase in phrases}
        fits = best in named or (scores.item(best) > 0 and self._fits(ranking, best))
        close = (ranking.best(top_k, self.needed_to_follow(ranking, best)) or [best]) if fits else []
        leaders, their_close = close[:1], []
        if not fits:
            leaders = self._point_of(ranking)
        elif top_k > 1 and (parts := self._parts(ranking, best, top_k)):
            leaders = [part.best for part in parts]
            their_close = self._runners_up(parts, top_k)
        if not named and not their_close and leaders == close[:1]:
            return close
        firm = _by_score({phrase.document for phrase in phrases if phrase.firm}, scores)
        rest = _by_score({*close, *named}, scores)
        by_claim = dict.fromkeys([*firm, *leaders, *rest[:1], *their_close, *rest])
        return _by_score([*by_claim][:top_k], scores)

    def _parts(self, whole: Ranking, best: int, most: int) -> list[Part]:
        """The request's subjects, when it has several."""
        by_words_alone = not whole.likeness
        if by_words_alone and not self._subjects.leaves_words_over(whole.scored, best):
            return []
        clauses = split_clauses(whole.letter)
        cut = self._subjects.cut(clauses, by_words_alone) if clauses else None
        if not cut:
            return []
        sides = [self._part(". ".join(side), whole.allowed, cut.gain) for side in cut.sides]
        first, second = sides
        if first.best == second.best:
            return []
        found = [
            side
            for side, other in ((first, second), (second, first))
            if side.odds > P.tau and side.share_of(other.best) < P.theta
        ]
        if len(found) < 2:
            others = [side for side in found if side.share_of(best) < P.theta]
            return [Part(whole, best, 0.0, 0.0), *others] if others else []
        for side in sides:
            if len(found) < most and cut.gain > P.clear:
                more = self._parts(side.ranking, side.best, 2)
                known = {part.best for part in found}
                found += [p for p in more if p.best not in known and p.gain > P.third and p.odds > 0][:1]
        return found

    def _part(self, text: str, allowed: Mask | None, gain: float = 0.0) -> Part:
        ranking = self._rank(ends(text), "", text, allowed)
        best = int(ranking.scores.argmax())
        odds = self.margin(ranking, best) if ranking.scores.item(best) > 0 else -inf
        return Part(ranking, best, odds, gain)

    def _runners_up(self, parts: list[Part], top_k: int) -> list[int]:
        shares = [
            (-part.share_of(number), number)
            for part in parts
            if part.gain > P.clear
            for number in part.ranking.best(top_k, self.needed_to_follow(part.ranking, part.best))
        ]
        return [number for _, number in sorted(shares)]

    def _point_of(self, whole: Ranking) -> list[int]:
        """What one clause clearly asks for, where the rest of a message drowns it out."""
        if whole.scored.length < P.drown or not (clauses := split_clauses(whole.letter)):
            return []
        part = self._part(self._subjects.strongest(clauses), whole.allowed)
        return [part.best] if part.odds > P.tau0 else []

    def _fits(self, ranking: Ranking, best: int) -> bool:
        return self._is_sure(ranking, best) or self.margin(ranking, best) > 0

    def _is_sure(self, ranking: Ranking, best: int) -> bool:
        return (
            self._needed_odds <= 0
            and not (ranking.likeness or ranking.resemblance)
            and ranking.scored.length >= _SURE_LENGTH
            and ranking.without_bonuses(best) > _SURE_SCORE
        )

    def needed_to_follow(self, ranking: Ranking, best: int) -> float:
        """The score that a runner-up must pass. A trigger adds its document, and evicts none."""
        closeness = self._gate.closeness(ranking, best) - self._eager_closeness
        return max(closeness * ranking.without_bonuses(best), 0.0)

    def margin(self, ranking: Ranking, number: int) -> float:
        """By how much the document clears the gate, in log odds. Below 0 it does not fit."""
        return self._gate.log_odds(ranking, number) - self._needed_odds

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

class P: tau=-2; tau0=3; theta=.8; clear=.35; third=.5; drown=8
