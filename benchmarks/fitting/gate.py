"""Fit each kind of gate by logistic regression."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from fitting.trials import Trial
from promptkit.matching import gate
from promptkit.matching.matcher import AGENT_PRIOR
from promptkit.matching.semantic import Embedder
from promptkit.matching.weights import Cut, Weights

# The signals that a small library weighs differently, where a gate has them.
_WHEN_SMALL = (
    "bias",
    "unknown_words",
    "query_length",
    "library_depth",
    "ngram_depth",
    "semantic_lead",
)
# More evidence must never close the gate, whatever one set of requests suggests.
_EVIDENCE = ("strongest_word", "other_evidence", "pairs", "author_phrase", "shares_a_subject")
_EVIDENCE += ("ngrams", "semantic", "semantic_lead")
_TOP_K = 3
_ALL = slice(None)
_GROUP_IMPORTANCE = {
    "work": 1.0,
    "brief work": 0.0,
    "near": 0.4,
    "other": 0.2,
    "chat": 0.7,
    "chinese": 0.7,
    "off-topic": 0.7,
    "general": 0.25,
    "long": 0.25,
    "follow-up": 0.1,
}
Floats = NDArray[np.float64]


def small_signals(kind: gate.Kind) -> list[str]:
    return [name for name in _WHEN_SMALL if name in gate.SIGNALS[kind]]


def bounds(kind: gate.Kind) -> list[tuple[float | None, float | None]]:
    limits = dict.fromkeys(_EVIDENCE, (0.0, None))
    if kind.startswith("examples"):
        # The large sets with examples have no bodies. Left free, this weight would only tell those
        # sets apart, and silence any large library that has both.
        limits["library_depth"] = (-1.0, 1.0)
    names = (*gate.SIGNALS[kind], *small_signals(kind))
    return [limits.get(name, (None, None)) for name in names]


@dataclass
class Decisions:
    """A row for each query; the tables have a column for each of its top documents."""

    kind: gate.Kind
    labels: NDArray[np.str_]
    groups: NDArray[np.str_]
    sources: NDArray[np.str_]
    # The gate's signals, then its `small_signals` times the library's share of them.
    signals: Floats
    is_gated: NDArray[np.bool_]
    smallness: Floats
    brevity: Floats
    best_scores: Floats
    shares: Floats
    listed: NDArray[np.bool_]
    named: NDArray[np.bool_]

    def __post_init__(self) -> None:
        kinds = list(zip(self.labels.tolist(), self.groups.tolist(), strict=True))
        counts = Counter(kinds)
        self.rows = {
            k: np.flatnonzero((self.labels == k[0]) & (self.groups == k[1])) for k in counts
        }
        self.is_agent = np.char.startswith(self.labels, "agent")
        self.priors = AGENT_PRIOR * self.is_agent
        self.wanted = np.char.endswith(self.groups, "work")
        # A handful of rows must not count as much as a whole set.
        importance = np.array([_importance(*kind) / max(counts[kind], 30) for kind in kinds])
        # A labelled query teaches the gate only when its label is about the best document.
        is_labelled = self.wanted | (self.groups == "near")
        self.importance = importance * self.is_gated * (self.listed[:, 0] | ~is_labelled)

    def speaks(self, weights: Floats) -> NDArray[np.bool_]:
        return self.signals @ weights + self.priors > 0

    def picked_if(
        self,
        speaks: NDArray[np.bool_],
        deep: Cut,
        brief: Cut,
        rows: NDArray[np.intp] | slice = _ALL,
    ) -> NDArray[np.bool_]:
        """Which of each query's top documents are selected, when the gate decides like this."""
        named = self.named[rows]
        speaks = (self.is_gated[rows] & speaks[rows]) | named[:, 0]
        closeness, slack = gate.closeness_and_slack(
            deep, brief, self.smallness[rows], self.brevity[rows]
        )
        needed = (closeness - slack / self.best_scores[rows]).clip(
            gate.LEAST_CLOSENESS, gate.MOST_CLOSENESS
        )
        picked = ((self.shares[rows] > needed[:, None]) & speaks[:, None]) | named
        picked[self.is_agent[rows], 1:] = False
        return picked

    def right_if(self, speaks: NDArray[np.bool_], *cut: Cut) -> NDArray[np.bool_]:
        """Whether each query ends as its label wants."""
        picked = self.picked_if(speaks, *cut)
        has_listed = (picked & self.listed).any(1)
        right = np.where(self.wanted, has_listed, ~picked.any(1))
        return np.where(self.groups == "near", ~has_listed, right)


def _importance(label: str, group: str) -> float:
    is_derived = label[0].isdigit() or "," in label
    library = {"authors": 3.0, "tools": 0.3}.get(label, 0.4 if is_derived else 1.0)
    return library * _GROUP_IMPORTANCE[group]


def decisions(
    trials: Iterable[tuple[Trial, Embedder | None]], weights: Weights
) -> dict[gate.Kind, Decisions]:
    """Each query goes to the gate that would judge its best document."""
    rows = defaultdict(list)
    for trial, embedder in trials:
        matcher = trial.matcher(weights, embedder)
        index, small_share = matcher.index, gate.small_share(matcher.index)
        for query in trial.queries:
            ranking = matcher.rank(query.text)
            if embedder and not ranking.semantic:
                continue
            top = ranking.best(_TOP_K)
            best, padding = top[0] if top else 0, [False] * (_TOP_K - len(top))
            kind = gate.kind_of(index, ranking, best)
            signals = gate.signals(kind, index, ranking, best)
            by_name = dict(zip(gate.SIGNALS[kind], signals, strict=True))
            signals += [small_share * by_name[name] for name in small_signals(kind)]
            named = {phrase.document for phrase, _ in ranking.bonuses if phrase.decisive}
            unlifted = max(ranking.without_bonuses(best), 1e-9)
            if top and gate.is_direct(index, ranking.scored, best):
                named.add(best)
            is_gated = bool(top) and best not in named and gate.may_pass(kind, ranking, best)
            rows[kind].append((
                trial.label, query.group, query.source or trial.source,
                signals, is_gated, index.smallness, index.brevity, unlifted,
                [ranking.scores[number] / unlifted for number in top] + padding,
                [trial.documents[number].name in query.names for number in top] + padding,
                [number in named for number in top] + padding,
            ))  # fmt: skip
    return {
        kind: Decisions(kind, *map(np.array, zip(*own, strict=True))) for kind, own in rows.items()
    }


def _loss(
    weights: Floats, signals: Floats, signs: Floats, importance: Floats
) -> tuple[float, Floats]:
    margins = signs * (signals @ weights)
    ridge = 2e-4 * weights
    value = -importance @ log_expit(margins) + ridge @ weights / 2
    return float(value), -(importance * signs * expit(-margins)) @ signals + ridge


def fit(data: Decisions, left_out: str | None = None) -> Floats:
    used = (data.importance > 0) & (data.sources != left_out)
    signals = data.signals[used]
    arguments = (signals, np.where(data.wanted[used], 1.0, -1.0), data.importance[used])
    start = np.zeros(signals.shape[1])
    return minimize(_loss, start, arguments, jac=True, bounds=bounds(data.kind), tol=1e-10).x
