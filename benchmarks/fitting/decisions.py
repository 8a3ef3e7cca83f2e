"""What the confidence models see of every trial's requests, as arrays to fit them on."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fitting.trials import Query, Trial
from promptkit.matching import confidence
from promptkit.matching.confidence import MOST_RIVALS, SIGNALS, Kind
from promptkit.matching.matcher import Matcher, needed_confidence
from promptkit.matching.ranking import Ranking
from promptkit.matching.semantic import Embedder
from promptkit.matching.weights import Weights

# The signals that a small library weighs differently, where a model has them.
_WHEN_SMALL = (
    "bias",
    "strongest_word",
    "unknown_words",
    "query_length",
    "library_depth",
    "ngram_depth",
    "semantic",
    "semantic_lead",
)
# How common each kind of request is taken to be, beside those that need a skill.
_GROUP_IMPORTANCE = {
    "work": 1.0,
    "brief work": 0.0,
    "several": 0.0,
    "near": 0.2,
    "other": 0.2,
    "chat": 0.5,
    "chinese": 0.5,
    "off-topic": 0.5,
    "general": 0.2,
    "long": 0.2,
    "follow-up": 0.1,
}
Floats = NDArray[np.float64]


def small_signals(kind: Kind) -> list[str]:
    return [name for name in _WHEN_SMALL if name in SIGNALS[kind]]


@dataclass
class Decisions:
    """A row for each query. The last four have a column for each of its top documents."""

    kind: Kind
    labels: NDArray[np.str_]
    groups: NDArray[np.str_]
    sources: NDArray[np.str_]
    # In the order of a `Model`'s weights: its signals, those for small libraries, and for agents.
    signals: Floats
    spread_signals: Floats
    # The log odds are kept between these, where a rule has a say.
    least_odds: Floats
    most_odds: Floats
    # How far each is behind the best, and the confidence that it needs.
    gaps: Floats
    needed: Floats
    listed: NDArray[np.bool_]
    named: NDArray[np.bool_]

    def __post_init__(self) -> None:
        kinds = list(zip(self.labels.tolist(), self.groups.tolist(), strict=True))
        counts = Counter(kinds)
        self.rows = {
            k: np.flatnonzero((self.labels == k[0]) & (self.groups == k[1])) for k in counts
        }
        self.is_agent = np.char.startswith(self.labels, "agent")
        self.wanted = np.char.endswith(self.groups, "work")
        # A handful of rows must not count as much as a whole set.
        self.importance = np.array([_importance(*kind) / max(counts[kind], 30) for kind in kinds])


def _importance(label: str, group: str) -> float:
    is_derived = label[0].isdigit() or "," in label
    library = {"authors": 3.0, "tools": 0.3}.get(label, 0.4 if is_derived else 1.0)
    return (3.0 if label.startswith("support") else library) * _GROUP_IMPORTANCE[group]


def decisions(
    trials: Iterable[tuple[Trial, Embedder | None]], weights: Weights
) -> dict[Kind, Decisions]:
    """Each query goes to the model that would judge its best document."""
    rows = defaultdict(list)
    for trial, embedder in trials:
        matcher = trial.matcher(weights, embedder)
        for query in trial.queries:
            ranking = matcher.rank(query.text)
            if ranking.semantic or not embedder:
                kind, row = _row(trial, query, matcher, ranking)
                rows[kind].append(row)
    return {
        kind: Decisions(kind, *map(np.array, zip(*own, strict=True))) for kind, own in rows.items()
    }


def _row(trial: Trial, query: Query, matcher: Matcher, ranking: Ranking) -> tuple[Kind, tuple]:
    index, leaders = matcher.index, ranking.best(MOST_RIVALS)
    best, missing = leaders[0] if leaders else 0, MOST_RIVALS - len(leaders)
    kind, is_agent = confidence.kind_of(index, ranking, best), trial.label.startswith("agent")
    signals = confidence.signals(kind, index, ranking, best)
    by_name = dict(zip(SIGNALS[kind], signals, strict=True))
    small = [index.small_share * by_name[name] for name in small_signals(kind)]
    signals += [*small, *(index.brevity * value for value in small)]
    least, most = -30.0, 30.0 if leaders and confidence.may_pass(kind, ranking, best) else -30.0
    if leaders and confidence.is_certain(ranking, best):
        least = most = confidence.SURE_ODDS
    elif leaders and confidence.is_direct(index, ranking.scored, best):
        least, most = confidence.DIRECT_ODDS, max(most, confidence.DIRECT_ODDS)
    top = max(ranking.without_bonuses(best), 1e-3)
    documents = [trial.documents[number] for number in leaders]
    named = {phrase.document for phrase in ranking.decisive_phrases()}
    return kind, (
        *(trial.label, query.group, query.source or trial.source),
        [*signals, is_agent],
        confidence.spread_signals(index, top, ranking.scored.length),
        *(least, most),
        [max(top - ranking.scores[number], 0.0) for number in leaders] + [1e4] * missing,
        [needed_confidence(len(each.body), is_agent) for each in documents] + [1.0] * missing,
        [each.name in query.names for each in documents] + [False] * missing,
        [number in named for number in leaders] + [False] * missing,
    )
