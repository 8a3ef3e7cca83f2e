"""Rank documents for a query, and choose the few that fit it, if any do."""

import copy
from collections.abc import Iterable, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
from attrs import define, evolve
from numpy.typing import NDArray

from promptkit.matching.document import Document, Profile, make_profile
from promptkit.matching.gate import Gate
from promptkit.matching.index import Hints, Index
from promptkit.matching.ngrams import Centroids, NgramIndex, build_centroids
from promptkit.matching.phrases import Phrase
from promptkit.matching.query import read_query
from promptkit.matching.ranking import Mask, Ranking
from promptkit.matching.semantic import Embedder, SemanticIndex
from promptkit.matching.subjects import Subject, Subjects
from promptkit.matching.tables import Tables, build_tables
from promptkit.matching.text import fold, words
from promptkit.matching.weights import FITTED, Weights

# A whole name gets only this share of a phrase's bonus, since its words have scored already.
_NAME_SHARE = 0.1
# Above this score, for a query of this length, the gate passes 999 in 1,000. So it is skipped.
_SURE_SCORE, _SURE_LENGTH = 2.2, 5
# How far eagerness 0 and 1 move the gate's log odds, and the share that a runner-up needs.
_EAGER_ODDS = 4.0
_EAGER_CLOSENESS = 0.2
# How far a later turn's document must be ahead of those that the conversation has, and the log
# odds above which it brings its runners-up.
_LATER_RATIO, _LATER_GAP, _LATER_SEMANTIC_GAP = 1.4, 0.85, 1.4
_SURE_OF_A_NEW_SUBJECT = 6.0
# A judge is not asked above these log odds, when the runner-up has under this share of the best.
_SURE_ODDS, _SURE_CLOSENESS = 1.5, 0.75
# Agents divide all the work among them, while skills cover a few parts. So an agent fits sooner.
AGENT_PRIOR = 1.0
# Below this share of documents with examples, comparing their n-grams is not worth its time.
_FEWEST_WITH_EXAMPLES = 0.2


class Tuning(NamedTuple):
    eagerness: float = 0.5
    trigger_weight: float = 1.0
    tag_weight: float = 1.0
    # Log odds in favour of some document fitting, before the query is read.
    prior: float = 0.0

    def tables(self, profiles: Sequence[Profile], weights: Weights = FITTED) -> Tables:
        return build_tables(profiles, evolve(weights, tag=weights.tag * self.tag_weight))

    def applied_to(self, document: Document) -> Document:
        """A weight of 0 takes the field out altogether."""
        if not self.trigger_weight:
            document = document._replace(triggers=())
        return document if self.tag_weight else document._replace(tags=())


@define(eq=False, repr=False)
class Grounds:
    """What `select` found on its way, for whoever has to explain its result."""

    # The best and its runners-up. There are none when the best fails the gate.
    close: Sequence[int] = ()
    subjects: Sequence[Subject] = ()
    phrases: Sequence[Phrase] = ()


class Matcher:
    def __init__(
        self,
        documents: Sequence[Document],
        tables: Tables | None = None,
        tuning: Tuning | None = None,
        embedder: Embedder | None = None,
        weights: Weights = FITTED,
        hints: Hints | None = None,
        centroids: Centroids | None = None,
    ) -> None:
        """`tables`, `hints` and `centroids` are built from the documents unless they are given."""
        tuning = tuning or Tuning()
        tables = tables or tuning.tables([*map(make_profile, documents)], weights)
        self.documents = documents
        self.index = Index(documents, tables, weights, hints)
        self._gate = Gate(self.index, weights)
        self._subjects = Subjects(self.index, self.rank, self.margin)
        self._semantic = SemanticIndex(documents, embedder) if embedder and documents else None
        self._phrase_scores = {
            "trigger": weights.phrase * tuning.trigger_weight,
            "example": weights.phrase,
            "name": weights.phrase * _NAME_SHARE,
        }
        self._prior = tuning.prior
        self._set_eagerness(tuning.eagerness)
        share_with_examples = sum(self.index.has_examples) / max(len(documents), 1)
        if centroids is None and share_with_examples >= _FEWEST_WITH_EXAMPLES:
            centroids = build_centroids(documents)
        self.centroids = centroids
        self._ngrams = NgramIndex(centroids) if centroids else None
        # Short documents share few words with a query, so the other evidence weighs more.
        brevity = self.index.brevity
        full_ngram_weight = weights.ngrams + weights.ngrams_when_brief * brevity
        self.ngram_weight = full_ngram_weight * share_with_examples
        self.semantic_weight = (
            weights.semantic
            + weights.semantic_when_brief * brevity
            + weights.semantic_with_examples * brevity * share_with_examples
        )

    def _set_eagerness(self, eagerness: float) -> None:
        lean = 2 * eagerness - 1
        self._needed_odds = -_EAGER_ODDS * lean - self._prior
        self._eager_closeness = _EAGER_CLOSENESS * lean

    def with_eagerness(self, eagerness: float) -> "Matcher":
        matcher = self._sharing_the_index()
        matcher._set_eagerness(eagerness)
        return matcher

    def with_embedder(self, embedder: Embedder | None) -> "Matcher":
        matcher, documents = self._sharing_the_index(), self.documents
        matcher._semantic = SemanticIndex(documents, embedder) if embedder and documents else None
        return matcher

    def _sharing_the_index(self) -> "Matcher":
        matcher = copy.copy(self)
        matcher._subjects = Subjects(self.index, matcher.rank, matcher.margin)
        return matcher

    def rank(self, text: str, allowed: Mask | None = None) -> Ranking:
        query = read_query(text)
        scored = self.index.score(query)
        scores = scored.scores
        bonuses = self._bonuses(scored.phrases) if scored.phrases else []
        for phrase, bonus in bonuses:
            scores[phrase.document] += bonus
        ngrams = self._ngrams.similarity(scored.folded) if self._ngrams else None
        if ngrams:
            scores += self.ngram_weight * ngrams.values
        semantic = self._semantic.similarity(query.ask) if self._semantic else None
        if semantic:
            scores += self.semantic_weight * semantic.values
        if allowed is not None:
            scores *= allowed
        return Ranking(scores, allowed, scored, bonuses, ngrams, semantic, query)

    def select(
        self,
        ranking: Ranking,
        top_k: int,
        present: Sequence[int] = (),
        grounds: Grounds | None = None,
    ) -> list[int]:
        """Each subject's best document, any that a phrase names, and those close to the best.

        `present` are those that the conversation has already. Another must clearly beat them.
        """
        scores = ranking.scores
        if not top_k or not len(scores):
            return []
        best = int(scores.argmax())
        phrases = ranking.decisive_phrases() if ranking.bonuses else []
        if self._fits(ranking, best, phrases):
            most = top_k + len(phrases)
            close = ranking.best(most, self.needed_to_follow(ranking, best)) or [best]
            subjects = self._subjects.several(ranking, best, top_k) if top_k > 1 else []
        else:
            close, subjects = [], self._subjects.buried(ranking)
        if grounds is not None:
            grounds.close, grounds.subjects, grounds.phrases = close, subjects, phrases
        if present:
            is_sure = len(close) > 1 and self.margin(ranking, best) > _SURE_OF_A_NEW_SUBJECT
            close = [n for n in (close if is_sure else close[:1]) if adds_to(ranking, n, present)]
            subjects = [each for each in subjects if adds_to(each.ranking, each.best, present)]
        if not (phrases or subjects):
            return close
        firm = _by_score({phrase.document for phrase in phrases if phrase.firm}, scores)
        leaders = [subject.best for subject in subjects]
        # A common word as a trigger gives no claim to a place over a document that fits better.
        others = sorted({*close, *(phrase.document for phrase in phrases)})
        rest = sorted(others, key=lambda n: (n != best, -ranking.without_bonuses(n)))
        runners_up = [] if present else self._runners_up(subjects, top_k)
        claims = [*firm, *leaders, *rest[:2], *runners_up, *rest]
        return _by_score([*dict.fromkeys(claims)][:top_k], scores)

    def _runners_up(self, subjects: list[Subject], top_k: int) -> list[int]:
        shares = [
            (-each.share_of(number), number)
            for each in subjects
            if each.is_clear
            for number in each.ranking.best(top_k, self.needed_to_follow(each.ranking, each.best))
        ]
        return [number for _, number in sorted(shares)]

    def _fits(self, ranking: Ranking, best: int, phrases: list[Phrase]) -> bool:
        if ranking.scores.item(best) <= 0:
            return False
        is_sure = (
            self._needed_odds <= 0
            and not (ranking.semantic or ranking.ngrams)
            and ranking.scored.length >= _SURE_LENGTH
            and ranking.without_bonuses(best) > _SURE_SCORE
        )
        is_named = phrases and any(phrase.document == best for phrase in phrases)
        return bool(is_sure or is_named) or self.margin(ranking, best) > 0

    def is_sure(self, ranking: Ranking) -> bool:
        """Whether one document fits so clearly that a second opinion is not worth its price."""
        if not (leaders := ranking.best(2)):
            return False
        best, *others = leaders
        is_named = any(p.firm and p.document == best for p in ranking.decisive_phrases())
        if not is_named and self.margin(ranking, best) <= _SURE_ODDS:
            return False
        return all(ranking.scores[n] < _SURE_CLOSENESS * ranking.scores[best] for n in others)

    def needed_to_follow(self, ranking: Ranking, best: int) -> float:
        """The score that a runner-up must pass. A trigger adds its document, and evicts none."""
        closeness = self._gate.closeness(ranking, best) - self._eager_closeness
        return max(closeness * ranking.without_bonuses(best), 0.0)

    def without_own_examples(self, ranking: Ranking, number: int) -> float:
        """The score without the parts that a document gets when the query is its own example."""
        ngrams = ranking.ngrams
        from_examples = self.ngram_weight * ngrams.values.item(number) if ngrams else 0.0
        return ranking.without_bonuses(number) - from_examples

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
            key = phrase.document, phrase.kind
            count = seen[key] = seen.get(key, 0) + 1
            share = sqrt(count) - sqrt(count - 1)
            bonuses.append((phrase, self._phrase_scores[phrase.kind] * share))
        return bonuses


def adds_to(ranking: Ranking, number: int, present: Sequence[int]) -> bool:
    """Most later turns go on with the subject, in words that a stranger's skill may have too."""
    if number in present:
        return True
    score, covered = ranking.scores.item(number), float(ranking.scores[list(present)].max())
    gap = _LATER_SEMANTIC_GAP if ranking.semantic else _LATER_GAP
    return score > max(_LATER_RATIO * covered, covered + gap)


def _by_score(numbers: Iterable[int], scores: NDArray[np.floating]) -> list[int]:
    return sorted(numbers, key=lambda number: (-scores[number], number))
