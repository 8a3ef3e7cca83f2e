"""Kernel ridge regression from texts to labels, by their n-grams and, if given, their embeddings.

Solving it is cubic in the number of texts, so many texts are solved a block at a time, each against
what the other blocks leave unexplained.
"""

from collections.abc import Sequence
from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from promptkit.matching.learned import (
    SEMANTIC_SHARE,
    Floats,
    Unit,
    features,
    semantic_kernel,
    units,
)
from promptkit.matching.semantic import Progress

Doubles = NDArray[np.float64]

_RIDGE = 0.2
_LAST_BLOCK, _BLOCK, _SWEEPS = 4000, 2000, 3
# The rarest features are left out where the weights would be more numbers than this.
_MOST_WEIGHTS = 16_000_000
# Above this many texts with a feature, a dense product is quicker than adding up their pairs.
_MOST_PAIRED = 48
_SMALLEST_SPLIT = 256


class Sparse(NamedTuple):
    """One text's TF-IDF vector."""

    features: NDArray[np.int32]
    values: Floats


class Regression(NamedTuple):
    hashes: NDArray[np.uint32]
    rarities: Floats
    unseen_rarity: float
    weights: Floats
    coefficients: Floats
    # For each of the last texts, the outputs of a regression that never saw it.
    held_out: Floats


def regress(
    texts: Sequence[str],
    targets: Floats,
    vectors: Floats | None,
    progress: Progress | None,
) -> Regression:
    """The texts are folded, and in no meaningful order."""
    count, outputs = targets.shape
    share = 1.0 if vectors is None else 1 - SEMANTIC_SHARE
    hashes, rarities, rows = _vectorised(texts, _MOST_WEIGHTS // outputs, sqrt(share))
    weights = np.zeros((len(hashes), outputs), np.float32)
    coefficients = np.zeros_like(targets)
    last = slice(max(count - _LAST_BLOCK, 0), count)
    others = [slice(max(end - _BLOCK, 0), end) for end in range(last.start, 0, -_BLOCK)]
    # The last block is solved once, at the end, so that its texts can be held out exactly.
    steps = [*others * _SWEEPS, last]
    inverses: dict[int, Floats] = {}
    for done, block in enumerate(steps, 1):
        if block is last:
            inverses.clear()
        if block.start not in inverses:
            own_vectors = None if vectors is None else vectors[block]
            inverses[block.start] = _inverse_kernel(rows[block], own_vectors)
        unexplained = targets[block] - _RIDGE * coefficients[block]
        if done > 1:
            unexplained -= [row.values @ weights[row.features] for row in rows[block]]
            if vectors is not None:
                unexplained -= _by_embeddings(vectors[block], vectors, coefficients)
        change = inverses[block.start] @ unexplained
        coefficients[block] += change
        for row, its_change in zip(rows[block], change, strict=True):
            weights[row.features] += np.outer(row.values, its_change)
        if progress and others:
            progress(done, len(steps))
    held_out = targets[last] - coefficients[last] / inverses[last.start].diagonal()[:, None]
    weights *= sqrt(share)
    return Regression(hashes, rarities, 1 + log(1 + count), weights, coefficients, held_out)


def _vectorised(
    texts: Sequence[str], most_features: int, length: float
) -> tuple[NDArray[np.uint32], Floats, list[Sparse]]:
    """The features' hashes and rarities, and each text's vector."""
    by_unit: dict[Unit, tuple[NDArray[np.uint32], Floats]] = {}
    for_texts = [units(text) or [("", "")] for text in texts]
    for unit in {unit for found in for_texts for unit in found}:
        own = features(unit)
        by_unit[unit] = np.fromiter(own, np.uint32), np.fromiter(own.values(), np.float32)
    counted = []
    for found in for_texts:
        all_hashes, counts = map(np.concatenate, zip(*map(by_unit.__getitem__, found), strict=True))
        own_hashes, places = np.unique(all_hashes, return_inverse=True)
        sums = np.bincount(places, counts), np.bincount(places, counts**2)
        counted.append((own_hashes, np.array(sums, np.float32)))
    hashes, frequencies = np.unique(np.concatenate([h for h, _ in counted]), return_counts=True)
    is_kept = np.zeros(len(hashes), np.bool_)
    is_kept[np.argsort(-frequencies, kind="stable")[:most_features]] = True
    rarities = (1 + np.log((1 + len(texts)) / (1 + frequencies * is_kept))).astype(np.float32)
    numbers = (is_kept.cumsum() - 1).astype(np.int32)
    rows = []
    for own_hashes, (counts, squares) in counted:
        places = hashes.searchsorted(own_hashes)
        # A query's length is added up unit by unit, so a text's must be too.
        values = counts * rarities[places] * (length / sqrt(squares @ rarities[places] ** 2))
        rows.append(Sparse(numbers[places][is_kept[places]], values[is_kept[places]]))
    return hashes[is_kept], rarities[is_kept], rows


def _ngram_kernel(rows: Sequence[Sparse]) -> Floats:
    """The product of each vector with each other."""
    size = len(rows)
    texts = np.repeat(np.arange(size), [len(row.features) for row in rows])
    found, values = map(np.concatenate, zip(*rows, strict=True))
    frequencies = np.bincount(found)[found]
    is_common = frequencies > _MOST_PAIRED
    common, columns = np.unique(found[is_common], return_inverse=True)
    dense = np.zeros((size, len(common)), np.float32)
    dense[texts[is_common], columns] = values[is_common]
    kernel: Floats = dense @ dense.T
    by_feature = np.argsort(found, kind="stable")
    texts, values, frequencies = texts[by_feature], values[by_feature], frequencies[by_feature]
    for frequency in range(1, _MOST_PAIRED + 1):
        has_it = frequencies == frequency
        its_texts, its_values = (each[has_it].reshape(-1, frequency, 1) for each in (texts, values))
        cells, products = its_texts * size + its_texts.mT, its_values * its_values.mT
        np.add.at(kernel.reshape(-1), cells.ravel(), products.ravel())
    return kernel


def _by_embeddings(own: Floats, vectors: Floats, coefficients: Floats) -> Floats:
    parts = (slice(start, start + _BLOCK) for start in range(0, len(vectors), _BLOCK))
    outputs = [semantic_kernel(own @ vectors[part].T) @ coefficients[part] for part in parts]
    return np.asarray(np.sum(outputs, axis=0), np.float32)


def _inverse_kernel(rows: Sequence[Sparse], vectors: Floats | None) -> Floats:
    kernel = _ngram_kernel(rows).astype(np.float64)
    if vectors is not None:
        kernel += semantic_kernel(vectors @ vectors.T)
    kernel[np.diag_indices_from(kernel)] += _RIDGE
    _invert(kernel)
    return kernel.astype(np.float32)


def _invert(matrix: Doubles) -> None:
    """In place and by halves, which takes half the time and memory of NumPy's general method."""
    if len(matrix) <= _SMALLEST_SPLIT:
        matrix[:] = np.linalg.inv(matrix)
        return
    half = len(matrix) // 2
    first, corner, second = matrix[:half, :half], matrix[:half, half:], matrix[half:, half:]
    _invert(first)
    link = first @ corner
    second -= corner.T @ link
    _invert(second)
    corner[:] = -link @ second
    first -= corner @ link.T
    matrix[half:, :half] = corner.T
