"""Rank documents for a query, and choose the few that fit it, if any do."""

import copy
import re
from collections.abc import Iterable, Sequence
from math import exp, inf, sqrt
from typing import Literal, NamedTuple

import numpy as np
from attrs import define, evolve
from numpy.typing import NDArray

from promptkit.matching.confidence import Confidence
from promptkit.matching.document import Document, Profile, make_profile
from promptkit.matching.index import Hints, Index, Scored
from promptkit.matching.layers import Layers
from promptkit.matching.learned import Floats, Learned
from promptkit.matching.ngrams import Centroids, NgramIndex, build_centroids
from promptkit.matching.phrases import Phrase
from promptkit.matching.query import read_query
from promptkit.matching.ranking import Mask, Ranking
from promptkit.matching.semantic import Embedder, Outage, SemanticIndex
from promptkit.matching.subjects import Subject, Subjects
from promptkit.matching.tables import Tables, build_tables
from promptkit.matching.text import fold, words
from promptkit.matching.weights import FITTED, Weights

# A whole name gets only this share of a phrase's bonus, since its words have scored already.
_NAME_SHARE = 0.1
# A missed skill costs as much as this many spare ones of the usual length, in characters.
_SPARES_IN_A_MISS, _USUAL_LENGTH = 15, 700
# A spare skill distracts however short it is, so its cost grows more slowly than its length.
_SHORTEST_LENGTH, _COST_POWER = 300, 0.2
# A wrong agent changes the whole answer, whatever its length.
_AGENT_ODDS = 1 / 4
# Where labelled requests guard against a needless choice, this much less confidence is enough.
_SKILL_RELIEF, _AGENT_RELIEF = 0.2, 0.5
# How far eagerness 0 and 1 move the log odds that are enough.
_EAGER_ODDS = 3.5
# How far a later turn's document must be ahead of those that the conversation has, and the log
# odds above which it brings its runners-up.
_LATER_RATIO, _LATER_GAP, _LATER_SEMANTIC_GAP = 1.4, 0.7, 1.4
_SURE_OF_A_NEW_SUBJECT = 4.0
# Above this confidence in the best document, a safeguard is not worth its price: with words alone,
# which often miss a second subject, and with examples or embeddings. A judge also costs a wait.
Safeguard = Literal["fallback", "judge"]
_SURE: dict[Safeguard, tuple[float, float]] = {"fallback": (0.72, 0.47), "judge": (0.6, 0.4)}
# Under this share of the odds that are enough, labelled requests say that nothing fits. That spares
# a judge, but not a fallback, which may be meant for just such requests.
_SURELY_NOTHING = 0.05
# Below this share of documents with examples, comparing their n-grams is not worth its time.
_FEWEST_WITH_EXAMPLES = 0.2


class Tuning(NamedTuple):
    eagerness: float = 0.5
    trigger_weight: float = 1.0
    tag_weight: float = 1.0
    is_of_agents: bool = False

    def tables(self, profiles: Sequence[Profile], weights: Weights = FITTED) -> Tables:
        return build_tables(profiles, self.weighted(weights))

    def weighted(self, weights: Weights = FITTED) -> Weights:
        return evolve(weights, tag=weights.tag * self.tag_weight)

    def applied_to(self, document: Document) -> Document:
        """A weight of 0 takes the field out altogether."""
        if not self.trigger_weight:
            document = document._replace(triggers=())
        return document if self.tag_weight else document._replace(tags=())


@define(eq=False, repr=False)
class Grounds:
    """What `select` found on its way, for whoever has to explain its result."""

    # Those whose confidence is enough, for the request as a whole.
    close: Sequence[int] = ()
    subjects: Sequence[Subject] = ()
    phrases: Sequence[Phrase] = ()


class Matcher:
    def __init__(
        self,
        documents: Sequence[Document],
        tables: Tables | Layers | None = None,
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
        self._confidence = Confidence(self.index, weights, tuning.is_of_agents)
        self._subjects = Subjects(self.index, self.rank, self.margin)
        self._semantic = SemanticIndex(documents, embedder) if embedder and documents else None
        self.embedder = embedder
        self._learned: Learned | None = None
        self._phrase_scores = {
            "trigger": weights.phrase * tuning.trigger_weight,
            "example": weights.phrase,
            "name": weights.phrase * _NAME_SHARE,
        }
        self._is_of_agents = tuning.is_of_agents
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
        self._lean = _EAGER_ODDS * (2 * eagerness - 1)
        self._least_needed = needed_confidence(0, self._is_of_agents, self._lean)
        self._needed: dict[int, float] = {}

    def with_eagerness(self, eagerness: float) -> "Matcher":
        matcher = self._sharing_the_index()
        matcher._set_eagerness(eagerness)
        return matcher

    def with_embedder(self, embedder: Embedder | None) -> "Matcher":
        """What was learned is left behind, since it depends on the embedder."""
        matcher, documents = self.with_learned(None), self.documents
        matcher.embedder = embedder
        matcher._semantic = SemanticIndex(documents, embedder) if embedder and documents else None
        return matcher

    def with_learned(self, learned: Learned | None) -> "Matcher":
        matcher = self._sharing_the_index()
        matcher._learned = learned
        return matcher

    def embedded(self, texts: Sequence[str]) -> Floats | None:
        """The vectors that `rank` would make of these requests."""
        if not self.embedder:
            return None
        asks = [_with_corrections(self.index.score(read_query(text))) for text in texts]
        return self.embedder.of_requests(asks)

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
        semantic = self._semantic.similarity(_with_corrections(scored)) if self._semantic else None
        if semantic:
            scores += self.semantic_weight * semantic.values
        if allowed is not None:
            scores *= allowed
        ranking = Ranking(scores, allowed, scored, bonuses, ngrams, semantic, query)
        if not self._learned:
            return ranking
        try:
            vector = self.embedder.of_request(_with_corrections(scored)) if self.embedder else None
        except Outage:
            return ranking
        odds = self.log_odds(ranking)
        return self._learned.applied_to(ranking, self.confidences(ranking), odds, vector)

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
        close = self.worthwhile(ranking, best)[: top_k + len(phrases)]
        if close:
            subjects = self._subjects.several(ranking, best, top_k) if top_k > 1 else []
        else:
            subjects = self._subjects.buried(ranking)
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
            for number in self.worthwhile(each.ranking, each.best)
        ]
        return [number for _, number in sorted(shares)]

    def confidences(self, ranking: Ranking) -> dict[int, float]:
        """How likely it is that each of the best few is needed. Any other is very unlikely."""
        if ranking.lesson:
            return ranking.lesson.confidences
        if not len(ranking.scores):
            return {}
        return self._confidence.of_leaders(ranking, int(ranking.scores.argmax()), 0.0)

    def log_odds(self, ranking: Ranking) -> float:
        """That the library has anything for the request, by the built-in weights."""
        return self._confidence.log_odds(ranking, int(ranking.scores.argmax()))

    def needed(self, ranking: Ranking, number: int) -> float:
        """The confidence above which a document is worth its tokens."""
        if (needed := self._needed.get(number)) is None:
            length = len(self.documents[number].body)
            needed = needed_confidence(length, self._is_of_agents, self._lean)
            self._needed[number] = needed
        if not (lesson := ranking.lesson):
            return needed
        needed *= 1 - lesson.enough_odds * (_AGENT_RELIEF if self._is_of_agents else _SKILL_RELIEF)
        enough = lesson.enough_odds * exp(-self._lean)
        share = lesson.confidences.get(number, 0.0) * (1 + exp(-lesson.log_odds))
        return max(needed, share * enough / (1 + enough))

    def worthwhile(self, ranking: Ranking, best: int) -> list[int]:
        if lesson := ranking.lesson:
            return [
                n for n, chance in lesson.confidences.items() if chance > self.needed(ranking, n)
            ]
        leaders = self._confidence.of_leaders(ranking, best, self._least_needed).items()
        # This runs for every request, and most thresholds are known already.
        known = self._needed.get
        return [n for n, chance in leaders if chance > (known(n) or self.needed(ranking, n))]

    def is_sure(self, ranking: Ranking, safeguard: Safeguard) -> bool:
        lesson = ranking.lesson
        is_nothing = lesson and exp(lesson.log_odds) < _SURELY_NOTHING * lesson.enough_odds
        if is_nothing and safeguard == "judge":
            return True
        by_words, with_more = _SURE[safeguard]
        enough = with_more if ranking.semantic or ranking.ngrams else by_words
        return max(self.confidences(ranking).values(), default=0.0) > enough

    def without_own_examples(self, ranking: Ranking, number: int) -> float:
        """The score without the parts that a document gets when the query is its own example."""
        ngrams = ranking.ngrams
        from_examples = self.ngram_weight * ngrams.values.item(number) if ngrams else 0.0
        return ranking.without_bonuses(number) - from_examples

    def margin(self, ranking: Ranking, number: int) -> float:
        """The log odds that anything fits, given this as the best, moved by the eagerness."""
        if lesson := ranking.lesson:
            odds = lesson.log_odds + self._lean
            return odds if exp(odds) > lesson.enough_odds else -inf
        return self._confidence.log_odds(ranking, number) + self._lean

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


def needed_confidence(length: int, is_agent: bool = False, lean: float = 0.0) -> float:
    """The confidence at which the expected costs of a miss and of a spare document are equal."""
    cost = (max(length, _SHORTEST_LENGTH) / _USUAL_LENGTH) ** _COST_POWER
    odds = (_AGENT_ODDS if is_agent else cost / _SPARES_IN_A_MISS) * exp(-lean)
    return odds / (1 + odds)


def adds_to(ranking: Ranking, number: int, present: Sequence[int]) -> bool:
    """Most later turns go on with the subject, in words that a stranger's skill may have too."""
    if number in present:
        return True
    score, covered = ranking.scores.item(number), float(ranking.scores[list(present)].max())
    gap = _LATER_SEMANTIC_GAP if ranking.semantic else _LATER_GAP
    return score > max(_LATER_RATIO * covered, covered + gap)


def _with_corrections(scored: Scored) -> str:
    """An embedding model makes little of a misspelt word. It stays, since it may be a rare one."""
    both = {w.typed: f"{w.typed} {w.corrected}" for w in scored.words if w.corrected}
    if not both:
        return scored.ask
    return re.sub(r"\w+", lambda word: both.get(fold(word[0]), word[0]), scored.ask)


def _by_score(numbers: Iterable[int], scores: NDArray[np.floating]) -> list[int]:
    return sorted(numbers, key=lambda number: (-scores[number], number))
