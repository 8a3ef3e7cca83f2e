"""Compare a query with each document's examples, by TF-IDF over character and word n-grams.

A description of one line shares few whole words with a customer's message. Character n-grams see
through endings, compounds and typos in any language, and small words such as "on" and "why" count.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from promptkit._base.lazy import regex
from promptkit.matching.document import Document, summary_of
from promptkit.matching.text import fold, is_unspaced, overlapping, runs, without_courtesies

Floats = NDArray[np.float32]
# A word, or two in a row. An empty word stands for the start or the end of the text.
Unit = str | tuple[str, str]

_PIECE_SIZES, _UNSPACED_PIECE_SIZES = (3, 4), (1, 2, 3)
# A pair is of its words' starts, which stand in for their stems.
_START_CHARACTERS = 4
_PAIR_WEIGHT = 1.5
_BETWEEN = "\t"
_POSTING = np.dtype([("document", np.intp), ("product", np.float32)], align=True)
_DIGITS = regex(r"\d+")
_MAX_TEXT_CHARACTERS = 2000
_MAX_REMEMBERED_BYTES = 16 * 1024 * 1024
# As if this many more documents shared nothing, so that one alone still stands out.
_UNSEEN_DOCUMENTS = 1


class NgramSimilarity(NamedTuple):
    # The cosine to each document's texts, once what they all share is taken out.
    values: Floats
    # The share of the query that occurs in any document.
    coverage: float
    # How similar each document's own texts are to one another. A request can hardly be closer.
    cohesion: Floats
    # The log of how many n-grams a document usually has. The more it has, the more match by chance.
    depth: float


def _units(folded: str) -> list[Unit]:
    text = _DIGITS.sub("0", folded[:_MAX_TEXT_CHARACTERS])
    found = runs(text if text.isascii() else without_courtesies(text))
    starts = ["", *(word[:_START_CHARACTERS] for word in found), ""]
    return [*found, *pairwise(starts)] if found else []


def _features(unit: Unit) -> list[str]:
    if isinstance(unit, tuple):
        return [_BETWEEN.join(unit)]
    text, sizes = (
        (unit, _UNSPACED_PIECE_SIZES) if is_unspaced(unit) else (f" {unit} ", _PIECE_SIZES)
    )
    return [piece for size in sizes if size <= len(text) for piece in overlapping(text, size)]


class Centroids(NamedTuple):
    """Each document is the centroid of TF-IDF vectors: its summary's, and each example's."""

    # One feature on each line. The next three have an entry for each.
    features: NDArray[np.uint8]
    offsets: NDArray[np.int64]
    means: NDArray[np.float64]
    squares: NDArray[np.float64]
    postings: NDArray[np.uint8]
    # These have an entry for each document.
    cohesion: Floats
    spreads: Floats


def build_centroids(documents: Sequence[Document]) -> Centroids:
    size, numbers = len(documents), dict[str, int]()
    views = [(n, text) for n, d in enumerate(documents) for text in (summary_of(d), *d.examples)]
    view, feature, counts = _count([text for _, text in views], numbers)
    owner = np.array([number for number, _ in views])[view]
    postings, posting = np.unique(feature * size + owner, return_inverse=True)
    features, owners = np.divmod(postings, size)
    frequencies = np.bincount(features, minlength=len(numbers))
    is_pair = np.array([_BETWEEN in each for each in numbers], dtype=bool)
    weights = (1 + np.log((1 + size) / (1 + frequencies))) * np.where(is_pair, _PAIR_WEIGHT, 1)
    values = _unit_length((1 + np.log(counts)) * weights[feature], view)
    sums = np.bincount(posting, values)
    centroids = _unit_length(sums, owners)
    texts = np.bincount(owner[np.unique(view, return_index=True)[1]], minlength=size)
    products = np.bincount(owners, sums**2, size) - texts
    # Rocchio's rule: a document is its centroid less the mean of them all.
    mean = np.bincount(features, centroids) / (size + _UNSEEN_DOCUMENTS)
    shared = np.bincount(owners, centroids * mean[features], size)
    rows = np.zeros(len(postings), _POSTING)
    rows["document"], rows["product"] = owners, centroids * weights[features]
    return Centroids(
        np.frombuffer("\n".join(numbers).encode(errors="surrogatepass"), np.uint8),
        np.concatenate([[0], frequencies.cumsum() * _POSTING.itemsize]),
        mean * weights,
        weights**2,
        rows.view(np.uint8),
        np.sqrt(mean_of_pairs(products, texts).clip(min=0)),
        np.sqrt((1 - 2 * shared + mean @ mean).clip(min=1e-3)).astype(np.float32),
    )


class NgramIndex:
    def __init__(self, centroids: Centroids) -> None:
        self._size = size = len(centroids.cohesion)
        features = centroids.features.tobytes().decode(errors="surrogatepass").split("\n")
        self._numbers = dict(zip(features, range(len(centroids.means)), strict=False))
        # A view gives plain numbers, as quickly as a list and without the copy.
        self._offsets, self._bytes = centroids.offsets.data, centroids.postings.data
        self._means, self._squares = centroids.means.data, centroids.squares.data
        self._cohesion, self._spreads = centroids.cohesion, centroids.spreads
        self._unseen_weight = 1 + log(1 + size)
        unseen_pair = np.zeros(size + 3, np.float32)
        unseen_pair[-1] = (_PAIR_WEIGHT * self._unseen_weight) ** 2
        self._unseen_pair = unseen_pair.tobytes()
        self._depth = log(1 + len(centroids.postings) / _POSTING.itemsize / size)
        self._known: dict[Unit, bytes] = {}
        self._most_known = _MAX_REMEMBERED_BYTES // (4 * size + 200)

    def similarity(self, folded: str) -> NgramSimilarity | None:
        known = self._known.get
        rows = b"".join([known(unit) or self._row(unit) for unit in dict.fromkeys(_units(folded))])
        if not rows:
            return None
        total = np.frombuffer(rows, np.float32).reshape(-1, self._size + 3).sum(0)
        mean, known_squares, squared_length = total[self._size :].tolist()
        values = (total[: self._size] - mean) / (self._spreads * sqrt(squared_length))
        return NgramSimilarity(
            np.maximum(values, 0), known_squares / squared_length, self._cohesion, self._depth
        )

    def _row(self, unit: Unit) -> bytes:
        """A unit's product with each centroid and their mean, then its known and whole squares."""
        size, features = self._size, _features(unit)
        numbers = [n for n in map(self._numbers.get, features) if n is not None]
        if not numbers and isinstance(unit, tuple):
            return self._unseen_pair
        postings = b"".join([self._bytes[self._offsets[n] : self._offsets[n + 1]] for n in numbers])
        rows = np.frombuffer(postings, _POSTING)
        row = np.zeros(size + 3, np.float32)
        np.add.at(row, rows["document"], rows["product"])
        known_squares = sum([self._squares[n] for n in numbers])
        unseen = (len(features) - len(numbers)) * self._unseen_weight**2
        row[size:] = sum([self._means[n] for n in numbers]), known_squares, known_squares + unseen
        if len(self._known) >= self._most_known:
            self._known = {}
        found = row.tobytes()
        if len(unit) < 64:
            self._known[unit] = found
        return found


def _count(texts: list[str], numbers: dict[str, int]) -> tuple[NDArray[np.intp], ...]:
    """Number the features, and return each text and feature that meet, and how often."""
    by_unit: dict[Unit, list[int]] = {}
    found: list[int] = []
    sizes = []
    for text in texts:
        before = len(found)
        for unit in _units(fold(text)):
            if unit not in by_unit:
                by_unit[unit] = [numbers.setdefault(f, len(numbers)) for f in _features(unit)]
            found += by_unit[unit]
        sizes.append(len(found) - before)
    width = max(len(numbers), 1)
    keys = np.repeat(np.arange(len(texts)), sizes) * width + np.array(found, dtype=np.intp)
    distinct, counts = np.unique(keys, return_counts=True)
    return *np.divmod(distinct, width), counts


def mean_of_pairs(products: NDArray[np.number], texts: NDArray[np.intp]) -> Floats:
    """Each document's mean cosine between two of its texts, given the sum over ordered pairs."""
    pairs = texts * (texts - 1)
    # One or two examples say little, so the library's mean counts as one more pair.
    usual = products.sum() / max(pairs.sum(), 1)
    return np.asarray((products + 2 * usual) / (pairs + 2), dtype=np.float32)


def _unit_length(values: NDArray[np.number], vectors: NDArray[np.intp]) -> NDArray[np.floating]:
    """Sparse vectors, each scaled to a length of 1. `vectors` says which one a value is in."""
    return np.asarray(values / np.sqrt(np.bincount(vectors, values**2))[vectors])
