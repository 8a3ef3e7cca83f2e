"""Compare a query with each document's description and examples, by their embeddings."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from promptkit._base.lazy import regex
from promptkit.matching.document import Document, spaced_name, split_exclusions
from promptkit.matching.embeddings import MAX_TEXT_CHARACTERS, Embedder, Vectors, scale_of, unit
from promptkit.matching.languages import ENGLISH, detect
from promptkit.matching.ngrams import mean_of_pairs
from promptkit.matching.wordlists import ENGLISH_MARKERS

_LATIN = regex("[A-Za-z\u00c0-\u024f\u1e00-\u1eff]")
_OTHER_SCRIPT = regex(r"[^\W\d\x00-\u024f\u1e00-\u1eff]")
# Languages that share the Latin script are easily mistaken for one another, so they are one here.
_ENGLISH, _OTHER_LATIN = "English", "LATIN"
# How a document with examples is compared: by their centroid, by the nearest, and as a whole.
_CENTROID, _NEAREST, _WHOLE = 0.55, 0.25, 0.2
# A direction that holds 1 / this of all the variation within documents loses half its variance.
_WHITENING = 38.0
_MOST_DIRECTIONS, _MOST_WHITENED_EXAMPLES = 96, 1000
_USUAL_TEXTS = 6
_BREADTH_LIMITS = (0.75, 1.4)


class Likeness(NamedTuple):
    values: Vectors
    # For each document: the model could read both texts; the two share no language.
    read: NDArray[np.bool_]
    across_languages: NDArray[np.bool_]
    # How alike each document's own examples are.
    alike: Vectors


class MeaningIndex:
    def __init__(self, documents: Sequence[Document], embedder: Embedder) -> None:
        self._embedder = embedder
        written_in = [_languages(document) for document in documents]
        # Short examples often show no language, and then those of the other documents do.
        if 2 * sum(_OTHER_LATIN in each for each in written_in) > len(documents):
            written_in = [each | {_OTHER_LATIN} for each in written_in]
        self._has_language = {
            code: np.array([code in codes for codes in written_in])
            for code in {_ENGLISH}.union(*written_in)
        }
        self._readable = self._has_language[_ENGLISH] | embedder.is_multilingual
        texts = [text for document in documents for text in _passages(document)]
        passages = embedder.remembered(texts, as_passages=True).reshape(len(documents), 2, -1)
        self._taught = np.flatnonzero([len(document.examples) for document in documents])
        examples = iter(embedder.remembered([text for d in documents for text in d.examples]))
        groups = [
            np.array([passages[number, 0], *(next(examples) for _ in documents[number].examples)])
            for number in self._taught.tolist()
        ]
        self._directions, self._shrinkage = _variation_within(groups, passages.shape[-1])
        self._scale = scale_of(self._whitened(embedder.asks), self._whitened(embedder.answers))
        groups = [*map(self._whitened, groups)]
        centroids = [unit(group.mean(0))[None] for group in groups]
        self._vectors = np.concatenate([unit(self._whitened(passages).sum(1)), *centroids, *groups])
        self._starts = np.cumsum([0, *map(len, groups[:-1])])
        self._alike = np.zeros(len(documents), np.float32)
        self._breadths = None
        if groups:
            sizes = np.array([*map(len, groups)])
            products = np.array([np.square(group.sum(0)).sum() for group in groups]) - sizes
            self._alike[self._taught] = np.minimum(self._scale(mean_of_pairs(products, sizes)), 1)
            self._breadths = _breadths(self._alike[self._taught])

    def likeness(self, ask: str) -> Likeness | None:
        """None when the model cannot read the query: then it has no vote."""
        code = _language(ask)
        if not (ask.strip() and self._readable.any()):
            return None
        if code != _ENGLISH and not self._embedder.is_multilingual:
            return None
        query = self._whitened(self._embedder.of_request(ask))
        # Not `@`: the BLAS threads that it wakes would spin, and slow the model's next run.
        found = self._scale(np.vecdot(self._vectors, query))
        size, taught = len(self._readable), self._taught
        values = found[:size]
        if self._breadths is not None:
            centroids = found[size : size + len(taught)] * self._breadths
            nearest = np.maximum.reduceat(found[size + len(taught) :], self._starts)
            values[taught] = _CENTROID * centroids + _NEAREST * nearest + _WHOLE * values[taught]
        if not self._readable.all():
            values[~self._readable] = values[self._readable].mean()
        shares_language = self._has_language.get(code, np.zeros(size, dtype=bool))
        return Likeness(values, self._readable, ~shares_language, self._alike)

    def _whitened(self, vectors: Vectors) -> Vectors:
        """Less of the ways in which one document's examples differ, such as tone and length."""
        if not len(self._directions):
            return vectors
        along = np.vecdot(vectors[..., None, :], self._directions) * self._shrinkage
        return unit(vectors - np.einsum("...d,dv->...v", along, self._directions))


def _breadths(alike: Vectors) -> Vectors:
    """Above 1 where examples lie far apart: a new request will lie far from them all too."""
    centroid_lengths = np.sqrt(alike + (1 - alike) / _USUAL_TEXTS)
    breadths = (centroid_lengths.mean() / centroid_lengths).clip(*_BREADTH_LIMITS)
    return np.asarray(breadths, dtype=np.float32)


def _variation_within(groups: list[Vectors], width: int) -> tuple[Vectors, Vectors]:
    """The main directions in which texts of one document differ, and how much to take of each."""
    deviations = np.concatenate(
        [np.empty((0, width), np.float32), *(g - g.mean(0) for g in groups)]
    )
    deviations = deviations[:: len(deviations) // _MOST_WHITENED_EXAMPLES + 1]
    if len(groups) < 2 or not deviations.any():
        return deviations[:0], deviations[:0, 0]
    _, spreads, directions = np.linalg.svd(deviations, full_matrices=False)
    shares = (spreads**2 / np.square(spreads).sum())[:_MOST_DIRECTIONS]
    return directions[:_MOST_DIRECTIONS], 1 - 1 / np.sqrt(1 + _WHITENING * shares)


def _passages(document: Document) -> tuple[str, str]:
    """The description alone, and the start of the whole."""
    wanted = split_exclusions(document.description, document.name)[0]
    name = re.sub("[-_]", " ", spaced_name(document.name))
    hints = ", ".join([*document.triggers, *document.examples])
    body = "" if document.body == document.description else document.body[:MAX_TEXT_CHARACTERS]
    return wanted, f"{name}: {wanted[:300]} {hints} {body}"


def _languages(document: Document) -> set[str]:
    return {_language(text) for text in (document.description, " ".join(document.examples)) if text}


def _language(text: str) -> str:
    """English, or else the name of the text's script."""
    sample = text[:MAX_TEXT_CHARACTERS]
    others = [] if sample.isascii() else _OTHER_SCRIPT.findall(sample)
    # Chinese is dense and borrows English terms, so a few of its characters outweigh many letters.
    # That is not so where English grammar holds the terms together.
    latin = len(_LATIN.findall(sample))
    is_english = latin > len(others) > 0 and not ENGLISH_MARKERS.isdisjoint(sample.lower().split())
    if latin < 8 * len(others) and not is_english:
        script = unicodedata.name(others[len(others) // 2], "CJK").split()[0]
        return "CJK" if "HIRAGANA" in script or "KATAKANA" in script else script
    return _ENGLISH if detect(sample) is ENGLISH else _OTHER_LATIN
