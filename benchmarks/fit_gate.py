"""Fit the gate by logistic regression."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from trials import Trial

from promptkit.matching import gate
from promptkit.matching.embeddings import Embedder
from promptkit.matching.matcher import LEAST_CLOSENESS
from promptkit.matching.weights import Weights

# The columns of `Decisions.signals` without embeddings.
COLUMNS = (*gate.SIGNALS, *gate.SMALL_SIGNALS)
_SMALL_COLUMNS = [gate.SIGNALS.index(name) for name in gate.SMALL_SIGNALS]
_TOP_K = 3
_GROUP_IMPORTANCE = {
    "work": 1.0,
    "brief work": 0.0,
    "near": 0.4,
    "other": 0.2,
    "chat": 0.7,
    "chinese": 0.7,
    "general": 0.25,
    "follow-up": 0.1,
}
Floats = NDArray[np.float64]


@dataclass
class Decisions:
    """A row for each query; the tables have a column for each of its top documents."""

    labels: NDArray[np.str_]
    groups: NDArray[np.str_]
    sources: NDArray[np.str_]
    is_chinese: NDArray[np.bool_]
    signals: Floats
    is_gated: NDArray[np.bool_]
    smallness: Floats
    shares: Floats
    listed: NDArray[np.bool_]
    named: NDArray[np.bool_]

    def __post_init__(self) -> None:
        kinds = list(zip(self.labels.tolist(), self.groups.tolist(), strict=True))
        counts = Counter(kinds)
        self.rows = {
            k: np.flatnonzero((self.labels == k[0]) & (self.groups == k[1])) for k in counts
        }
        self.wanted = np.char.endswith(self.groups, "work")
        importance = np.array([_importance(*kind) / counts[kind] for kind in kinds])
        # A labelled query teaches the gate only when its label is about the best document.
        is_labelled = self.wanted | (self.groups == "near")
        self.importance = importance * self.is_gated * (self.listed[:, 0] | ~is_labelled)

    def picked_if(
        self, speaks: NDArray[np.bool_], closeness: float, when_small: float
    ) -> NDArray[np.bool_]:
        """Which of each query's top documents are selected, when the gate decides like this."""
        speaks = (self.is_gated & speaks) | self.named[:, 0]
        needed = (closeness - when_small * self.smallness).clip(min=LEAST_CLOSENESS)
        return ((self.shares > needed[:, None]) & speaks[:, None]) | self.named

    def right_if(self, speaks: NDArray[np.bool_], *cut: float) -> NDArray[np.bool_]:
        """Whether each query ends as its label wants."""
        picked = self.picked_if(speaks, *cut)
        has_listed = (picked & self.listed).any(1)
        right = np.where(self.wanted, has_listed, ~picked.any(1))
        return np.where(self.groups == "near", ~has_listed, right)

    def outcomes(self, odds: Floats, *cut: float) -> dict[tuple[str, str], float]:
        """Percent right for each library and kind of query."""
        right = self.right_if(odds > 0, *cut)
        return {kind: 100 * right[rows].mean() for kind, rows in self.rows.items()}


def _importance(label: str, group: str) -> float:
    library = {"authors": 3.0, "tools": 0.3}.get(label, 0.4 if label[0].isdigit() else 1.0)
    return library * _GROUP_IMPORTANCE[group]


def decisions(trials: list[Trial], weights: Weights, embedder: Embedder | None = None) -> Decisions:
    rows = []
    for trial in trials:
        matcher = trial.matcher(weights, embedder)
        small_share = gate.small_share(matcher.index)
        for query in trial.queries:
            ranking = matcher.rank(query.text)
            if embedder and not ranking.likeness:
                continue
            top = ranking.best(_TOP_K)
            best, padding = top[0] if top else 0, [False] * (_TOP_K - len(top))
            signals = gate.signals(matcher.index, ranking.scored, best)
            if ranking.likeness:
                signals.append(float(ranking.likeness.values[best]))
            else:
                signals += [small_share * signals[column] for column in _SMALL_COLUMNS]
            named = {phrase.document for phrase, _ in ranking.bonuses if phrase.decisive}
            unlifted = max(ranking.without_bonuses(best), 1e-9)
            if top and gate.is_direct(matcher.index, ranking.scored, best):
                named.add(best)
            has_subject = (
                gate.has_subject(ranking.scored)
                if embedder
                else gate.shares_a_subject(ranking.scored, best)
            )
            is_gated = bool(top) and best not in named and has_subject
            rows.append((
                trial.label, query.group, query.source or trial.source, trial.is_chinese,
                signals, is_gated, matcher.index.smallness,
                [ranking.scores[number] / unlifted for number in top] + padding,
                [trial.documents[number].name in query.names for number in top] + padding,
                [number in named for number in top] + padding,
            ))  # fmt: skip
    return Decisions(*map(np.array, zip(*rows, strict=True)))


def _loss(
    weights: Floats, signals: Floats, signs: Floats, importance: Floats
) -> tuple[float, Floats]:
    margins = signs * (signals @ weights)
    ridge = 2e-5 * weights
    value = -importance @ log_expit(margins) + ridge @ weights / 2
    return float(value), -(importance * signs * expit(-margins)) @ signals + ridge


def fit(data: Decisions, left_out: str | None = None, without: Sequence[int] = ()) -> Floats:
    used = (data.importance > 0) & (data.sources != left_out)
    signals = data.signals[used]
    signals[:, list(without)] = 0
    arguments = (signals, np.where(data.wanted[used], 1.0, -1.0), data.importance[used])
    return minimize(_loss, np.zeros(signals.shape[1]), arguments, jac=True, method="BFGS").x


def repositories(data: Decisions) -> list[str]:
    return sorted(set(data.sources) - {""})


def held_out_odds(data: Decisions, without: Sequence[int] = ()) -> Floats:
    """Each query's log odds from a regression that never saw its repository."""
    odds = data.signals @ fit(data, without=without)
    for source in repositories(data):
        own = data.sources == source
        odds[own] = data.signals[own] @ fit(data, source, without)
    return odds


def mean_loss(data: Decisions, odds: Floats) -> float:
    """Without the Chinese rows: one repository has them all, so it cannot be held out."""
    importance = data.importance * ~data.is_chinese
    margins = np.where(data.wanted, odds, -odds)
    return float(-importance @ log_expit(margins) / importance.sum())
