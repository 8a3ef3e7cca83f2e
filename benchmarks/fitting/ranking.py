"""Fit the weights that order documents, by a softmax over each query's library."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from attrs import evolve
from numpy.typing import NDArray
from scipy.optimize import minimize

from fitting.trials import Trial
from promptkit.matching.document import FIELDS
from promptkit.matching.semantic import Embedder
from promptkit.matching.weights import Weights

# The labelled sets have almost no tags, so that weight is set by hand, between name and trigger.
LEXICAL = (*(field for field in FIELDS if field != "tag"), "pair", "phrase")
SEMANTIC = ("semantic", "semantic_when_brief")
# Scores are kept near 1 for a word that fits well; the softmax needs them sharper.
_SHARPNESS = 5.0
# The share of labels assumed to be wrong, so that none can pull a weight far.
_LABEL_NOISE = 0.002


@dataclass
class Examples:
    """The labelled queries of one library."""

    label: str
    features: NDArray[np.float32]  # query, document, feature
    right: NDArray[np.bool_]
    sources: NDArray[np.str_]
    importance: NDArray[np.float64]

    def hits(self, weights: NDArray[np.float64]) -> NDArray[np.bool_]:
        return self.right[np.arange(len(self.right)), (self.features @ weights).argmax(1)]


def examples(trial: Trial, base: Weights, embedder: Embedder | None = None) -> Examples:
    """Scores are linear in the weights, so each feature is the score with one weight at 1."""
    queries = [query for query in trial.queries if query.group == "work"]
    silent = evolve(base, tag=0.0, **dict.fromkeys(LEXICAL + SEMANTIC, 0.0))
    variants = [evolve(silent, **{name: 1.0}) for name in (SEMANTIC if embedder else LEXICAL)]
    if embedder:
        variants.append(evolve(base, **dict.fromkeys(SEMANTIC, 0.0)))
    features = []
    for weights in variants:
        matcher = trial.matcher(weights, embedder)
        features.append([matcher.rank(query.text).scores for query in queries])
    # Each repository counts by the root of its queries, so that a large one cannot rule.
    counts = Counter(query.source for query in queries)
    return Examples(
        trial.label,
        np.stack(features, axis=-1).astype(np.float32),
        np.array([[d.name in query.names for d in trial.documents] for query in queries]),
        np.array([query.source for query in queries]),
        np.array([counts[query.source] ** -0.5 for query in queries]),
    )


def loss(
    weights: NDArray[np.float64], sets: list[Examples], chosen: list[NDArray[np.bool_]]
) -> tuple[float, NDArray[np.float64]]:
    total, gradient = 0.0, np.zeros(len(weights))
    for each, mask in zip(sets, chosen, strict=True):
        logits = _SHARPNESS * (each.features @ weights.astype(np.float32))
        odds = np.exp(logits - logits.max(1, keepdims=True))
        odds /= odds.sum(1, keepdims=True)
        right = (odds * each.right).sum(1)
        importance = each.importance * mask
        total -= float(importance @ np.log(right + _LABEL_NOISE))
        slope = (
            odds * (right[:, None] - each.right) * (importance / (right + _LABEL_NOISE))[:, None]
        )
        flat = each.features.reshape(-1, len(weights))
        gradient += _SHARPNESS * (slope.astype(np.float32).ravel() @ flat)
    return total, gradient


def fit(
    sets: list[Examples], names: tuple[str, ...], left_out: str = "", without: str = ""
) -> NDArray[np.float64]:
    # An author expects "do not use for" to repel, and a word in the name to attract.
    limits = {"excluded": (None, -0.25), "name": (0.2, None), without: (0.0, 0.0)}
    bounds = [limits.get(name, (0.0, None)) for name in names]
    chosen = [each.sources != left_out for each in sets]
    start = np.full(len(names), 0.3)
    return minimize(loss, start, (sets, chosen), jac=True, bounds=bounds, tol=1e-6).x


def held_out(sets: list[Examples], without: str = "") -> tuple[dict[str, float], float]:
    """Hit@1 and mean loss, with each query ranked by weights that never saw its repository."""
    hits = [np.zeros(len(each.right), dtype=bool) for each in sets]
    total = 0.0
    for source in sorted({source for each in sets for source in each.sources}):
        weights = fit(sets, LEXICAL, source, without)
        own = [each.sources == source for each in sets]
        total += loss(weights, sets, own)[0]
        for each, mask, hit in zip(sets, own, hits, strict=True):
            hit[mask] = each.hits(weights)[mask]
    figures = {each.label: 100 * hit.mean() for each, hit in zip(sets, hits, strict=True)}
    return figures, total / sum(each.importance.sum() for each in sets)
