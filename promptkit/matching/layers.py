"""An index in layers, of which many kits can share the large ones.

A finished score depends on the whole library, so two kits that differ in one skill can share no
`Tables`. A layer has only counts, and a word gets its scores when a query brings it. They are the
scores that tables of the same documents would hold.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from promptkit.matching.document import EXCLUDED, FIELD_BITS, FIELDS, SUMMARY, Profile
from promptkit.matching.languages import EVERYDAY
from promptkit.matching.tables import (
    DENSE_STEP,
    DOCUMENT,
    EVERYDAY_PLACE,
    IN_BODY,
    IN_SUMMARY,
    PAIR_OR_EXCLUSION,
    SATURATION,
    SCORE,
    Rows,
    as_steps,
    dampings,
    field_weights,
    language_counts,
    least_dense_frequency,
    pair_scores,
    rarities,
    spellings_of,
)
from promptkit.matching.weights import Weights

_NO_COUNTS = np.empty((0, len(FIELDS)), np.uint8)
_CEILINGS = np.array([k1 + 1 for k1, _ in SATURATION], np.float32)


class _Sorted:
    """Each document's terms, or its pairs, in one order."""

    def __init__(self, by_document: list[NDArray[np.uint64]]) -> None:
        keys = np.concatenate([np.empty(0, np.uint64), *by_document])
        owners = np.arange(len(by_document), dtype=np.int32).repeat([*map(len, by_document)])
        self.order = keys.argsort(kind="stable").astype(np.int32)
        self._keys, self.documents = keys[self.order], owners[self.order]

    def span(self, key: int) -> slice:
        wanted = np.uint64(key)
        return slice(self._keys.searchsorted(wanted), self._keys.searchsorted(wanted, "right"))


class Layer:
    """Which of some documents hold each term and each pair. It depends on no other document."""

    def __init__(self, profiles: Mapping[str, Profile]) -> None:
        self.profiles = profiles
        self.terms = _Sorted([each.terms for each in profiles.values()])
        self.pairs = _Sorted([each.pairs for each in profiles.values()])
        counts = [each.counts for each in profiles.values()]
        self.counts = np.concatenate([_NO_COUNTS, *counts])[self.terms.order]
        self.lengths = {key: each.counts.sum(0) for key, each in profiles.items()}


class Layers:
    """One kit's documents, by their keys and in its own order. It leaves out a layer's others."""

    def __init__(self, layers: Sequence[Layer], keys: Sequence[str], weights: Weights) -> None:
        homes = {key: layer for layer in layers for key in layer.profiles}
        profiles = [homes[key].profiles[key] for key in keys]
        numbers = {(homes[key], key): number for number, key in enumerate(keys)}
        # Each layer, with the kit's number for each of its documents, or -1.
        self.layers = {
            layer: np.array([numbers.get((layer, key), -1) for key in layer.profiles], np.intp)
            for layer in layers
        }
        self.total = sum(len(each.terms) for each in profiles)
        self.spellings, self.languages = spellings_of(profiles), language_counts(profiles)
        lengths = np.array([homes[key].lengths[key] for key in keys], float).reshape(
            -1, len(FIELDS)
        )
        self._dampings = np.stack([dampings(*each) for each in enumerate(lengths.T)], axis=1)
        self._field_weights = np.array(field_weights(weights, len(keys)), np.float32)
        self._pair_scores = pair_scores(profiles, weights.pair).astype(np.float32)
        self._rarities, self._everyday = rarities(len(keys)), weights.everyday

    def term_rows(self, term: int) -> Rows:
        documents, counts = self.holding(term)
        rarity = self._rarities.take(np.count_nonzero(counts, axis=0))
        saturated = counts / (counts + self._dampings[documents])
        scores = (rarity * _CEILINGS * self._field_weights * saturated).sum(1)
        places = np.where(counts[:, SUMMARY], IN_SUMMARY, IN_BODY)
        places[counts[:, EXCLUDED] > 0] = PAIR_OR_EXCLUSION
        if term & EVERYDAY:
            scores *= self._everyday
            places[:] = EVERYDAY_PLACE
        if len(documents) > least_dense_frequency(len(self._dampings)):
            scores = as_steps(scores) * DENSE_STEP
        return np.stack([documents, scores, places], axis=1, dtype=np.float32)

    def holding(self, term: int) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
        """The documents that hold a term, in order, and how often each field of theirs does."""
        spans = [layer.terms.span(term >> FIELD_BITS << FIELD_BITS) for layer in self.layers]
        found = list(zip(self.layers, spans, strict=True))
        documents = np.concatenate([self.layers[k][k.terms.documents[span]] for k, span in found])
        counts = np.concatenate([layer.counts[span] for layer, span in found])
        kept = documents.argsort()[np.count_nonzero(documents < 0) :]
        return documents[kept], counts[kept]

    def pair_rows(self, pair: int) -> Rows:
        documents = np.concatenate([
            numbers[layer.pairs.documents[layer.pairs.span(pair)]]
            for layer, numbers in self.layers.items()
        ])  # fmt: skip
        documents = documents[documents >= 0]
        rows = np.full((len(documents), 3), PAIR_OR_EXCLUSION, np.float32)
        rows[:, DOCUMENT] = documents
        rows[:, SCORE] = self._pair_scores[documents] * self._rarities[len(documents)]
        return rows
