"""Semantic matching: embed texts with any model, and compare a query with each document."""

import logging
import re
import time
import unicodedata
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from promptkit._base.disk_cache import DiskCache, digest, own_code
from promptkit._base.lazy import regex
from promptkit.errors import ConfigError
from promptkit.matching.document import SHORT_BODY, Document, spaced_name, split_exclusions
from promptkit.matching.languages import ENGLISH, detect
from promptkit.matching.ngrams import mean_of_pairs
from promptkit.matching.wordlists import ENGLISH_MARKERS

EmbeddingFunction = Callable[[list[str]], Any]
Progress = Callable[[int, int], None]
Vectors = NDArray[np.float32]

_BATCH = 16
_MAX_TEXT_CHARACTERS = 1500
# A caller that repeats its requests, as a comparison of settings does, may have more kept.
most_recent_requests = ContextVar("most_recent_requests", default=256)
_MAX_VECTORS_IN_MEMORY = 50_000
_SLOW_FAILURE_SECONDS, _REST_SECONDS = 0.25, 10.0
_OUTAGE = "Embedding a request failed, so requests are matched by their words until it works again."
_SURROGATES = regex("[\ud800-\udfff]")
# Each row says one thing three ways. They show where a model puts like and unlike texts.
_PROBES = (
    ("My database query is too slow", "Speed up SQL with indexes", "我的数据库查询太慢了"),
    ("What should I cook for dinner?", "Recipes and meal plans", "晚饭我该做什么菜？"),
    ("Will it rain tomorrow?", "Weather forecasts for any city", "明天会下雨吗？"),
    ("Book me a flight to the coast", "Find airline tickets and hotels", "帮我订一张去海边的机票"),
    ("My knee hurts when I walk", "Advice on injuries and joint pain", "我走路时膝盖疼"),
    ("How do I pay less tax?", "Income deductions and tax returns", "我怎样才能少交税？"),
)
_LATIN = regex("[A-Za-z\u00c0-\u024f\u1e00-\u1eff]")
_OTHER_SCRIPT = regex(r"[^\W\d\x00-\u024f\u1e00-\u1eff]")
# Languages that share the Latin script are easily mistaken for one another, so they are one here.
_ENGLISH, _OTHER_LATIN = "English", "LATIN"
# How a document with examples is compared: by their centroid, by the nearest, and as a whole.
_CENTROID, _NEAREST, _WHOLE = 0.55, 0.25, 0.2
# How much a short body counts: by its nearest sentence, and as much again by their centroid.
_SENTENCES_SHARE = 0.22
_MOST_SENTENCES, _SHORTEST_SENTENCE = 16, 15
_SENTENCE_END = regex(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
# A direction that holds 1 / this of all the variation within documents loses half its variance.
_WHITENING = 38.0
_MOST_DIRECTIONS, _MOST_WHITENED_EXAMPLES = 96, 1000
_USUAL_TEXTS = 6
_BREADTH_LIMITS = (0.75, 1.4)
_logger = logging.getLogger("promptkit")


class Outage(Exception):
    """A request cannot be embedded now."""


class Embedder:
    """An embedding function, with its vectors remembered by content."""

    def __init__(
        self, function: EmbeddingFunction, cache: DiskCache | None, progress: Progress | None
    ) -> None:
        self._function = function
        self._progress = progress
        # A function with no key could change between runs, so its vectors stay in memory.
        self.key = key = getattr(function, "cache_key", None)
        self._cache = None
        if cache and key:
            # Imported late: a start without embeddings has no use for SQLite.
            from promptkit.matching.vector_cache import VectorCache

            self._cache = VectorCache(cache, f"vectors {key} {own_code(__file__)}")
        # Only those that are not on disk, since many kits may have the same texts.
        self._vectors: dict[bytes, Vectors] = {}
        self._is_down, self._retry_at = False, 0.0
        self._requests: dict[str, Vectors] = {}
        asks, answers, translations = map(list, zip(*_PROBES, strict=True))
        self.asks, self.answers = self.remembered(asks), self.remembered(answers, as_passages=True)
        apart, together = _unlike_and_like(self.asks @ self.remembered(translations).T)
        self.is_multilingual = together - apart > _scale_of(self.asks, self.answers).range / 4

    def _embed(self, texts: list[str], function: EmbeddingFunction) -> Vectors:
        answer = function([_SURROGATES.sub(" ", text[:_MAX_TEXT_CHARACTERS]) for text in texts])
        vectors = np.asarray(answer, dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise ConfigError(
                f"The embedding function must return one vector of finite numbers for each text; "
                f"for {len(texts)} texts it returned the shape {vectors.shape}."
            )
        return _normalized(vectors)

    def remembered(self, texts: list[str], as_passages: bool = False) -> Vectors:
        """The texts' vectors. Some models embed a passage to be found differently from a query."""
        passages = getattr(self._function, "passages", None) if as_passages else None
        function, kind = (passages, b"passage") if passages else (self._function, b"request")
        keys = [digest(kind + text.encode(errors="replace")) for text in texts]
        by_key = dict(zip(keys, texts, strict=True))
        found = {key: self._vectors[key] for key in by_key if key in self._vectors}
        if self._cache and len(found) < len(by_key):
            found |= self._cache.read(by_key.keys() - found.keys())
        if missing := {key: text for key, text in by_key.items() if key not in found}:
            new = self._in_batches(missing, function)
            if not (self._cache and self._cache.write(new)):
                room = max(_MAX_VECTORS_IN_MEMORY, len(by_key))
                self._vectors = dict([*self._vectors.items(), *new.items()][-room:])
            found |= new
        return np.array([found[key] for key in keys])

    def _in_batches(
        self, texts: dict[bytes, str], function: EmbeddingFunction
    ) -> dict[bytes, Vectors]:
        keys, vectors = list(texts), dict[bytes, Vectors]()
        for start in range(0, len(keys), _BATCH):
            batch = keys[start : start + _BATCH]
            answer = self._embed([texts[key] for key in batch], function)
            vectors.update(zip(batch, answer, strict=True))
            if self._progress and len(keys) > 2 * _BATCH:
                self._progress(len(vectors), len(keys))
        return vectors

    def of_request(self, ask: str) -> Vectors:
        """Skills and agents ask about the same words in turn, and the model runs once for both.

        Raises:
            Outage: The function has failed, now or a moment ago.
        """
        recent = self._requests
        if (vector := recent.get(ask)) is None:
            if len(recent) >= most_recent_requests.get():
                self._requests = recent = {}
            vector = recent[ask] = self._unless_down(ask)
        return vector

    def of_requests(self, asks: list[str]) -> Vectors:
        """For requests that will come again, at later starts and one by one in a moment."""
        vectors = self.remembered(asks)
        self._requests = dict(zip(asks, vectors, strict=True))
        return vectors

    def _unless_down(self, ask: str) -> Vectors:
        if (started := time.monotonic()) < self._retry_at:
            raise Outage
        try:
            vector: Vectors = self._embed([ask], self._function).reshape(self.asks.shape[1])
        except Exception as error:
            if not self._is_down:
                _logger.warning(_OUTAGE, exc_info=True)
            self._is_down = True
            # A service that times out must not make every request wait for that.
            if time.monotonic() - started > _SLOW_FAILURE_SECONDS:
                self._retry_at = time.monotonic() + _REST_SECONDS
            raise Outage from error
        self._is_down = False
        return vector


class _Scale(NamedTuple):
    """Where a model puts unlike texts, and twice how far above that it puts like ones."""

    unlike: float
    range: float

    def __call__(self, cosines: Vectors) -> Vectors:
        """0 for unlike texts, and 0.5 for a request beside a description that fits it."""
        return np.maximum((cosines - self.unlike) / self.range, 0)


def _scale_of(asks: Vectors, answers: Vectors) -> _Scale:
    unlike, like = _unlike_and_like(asks @ answers.T)
    # A function that cannot tell like probes from unlike ones keeps its plain cosines.
    return _Scale(unlike, 2 * (like - unlike)) if like - unlike > 0.02 else _Scale(0.0, 1.0)


def _normalized(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), dtype=np.float32)


def _unlike_and_like(cosines: Vectors) -> tuple[float, float]:
    on_diagonal = np.eye(len(cosines), dtype=bool)
    return float(cosines[~on_diagonal].mean()), float(cosines[on_diagonal].mean())


class SemanticSimilarity(NamedTuple):
    """Each field has an entry for each document."""

    values: Vectors
    # Whether the model knows the document's language.
    is_readable: NDArray[np.bool_]
    # Whether the document and the query share no language.
    across_languages: NDArray[np.bool_]
    # How similar the document's own examples are to one another.
    cohesion: Vectors


class SemanticIndex:
    """The embeddings of each document's description, opening and examples."""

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
        self._with_examples = np.flatnonzero([len(document.examples) for document in documents])
        examples = iter(embedder.remembered([text for d in documents for text in d.examples]))
        groups = [
            np.array([passages[number, 0], *(next(examples) for _ in documents[number].examples)])
            for number in self._with_examples.tolist()
        ]
        self._directions, self._shrinkage = _variation_within(groups, passages.shape[-1])
        self._scale = _scale_of(self._whitened(embedder.asks), self._whitened(embedder.answers))
        groups = [*map(self._whitened, groups)]
        centroids = [_normalized(group.mean(0))[None] for group in groups]
        wholes = _normalized(self._whitened(passages).sum(1))
        self._vectors = np.concatenate([wholes, *centroids, *groups])
        self._starts = np.cumsum([0, *map(len, groups[:-1])])
        self._add_sentences([*map(_sentences, documents)])
        self._cohesion = np.zeros(len(documents), np.float32)
        self._breadths = None
        if groups:
            sizes = np.array([*map(len, groups)])
            products = np.array([np.square(group.sum(0)).sum() for group in groups]) - sizes
            cohesion = self._scale(mean_of_pairs(products, sizes))
            self._cohesion[self._with_examples] = np.minimum(cohesion, 1)
            self._breadths = _breadths(self._cohesion[self._with_examples])

    def _add_sentences(self, bodies: list[list[str]]) -> None:
        """One vector for a whole policy is an average, in which each of its rules gets lost."""
        self._with_sentences = np.flatnonzero([*map(len, bodies)])
        if not len(self._with_sentences):
            return
        texts = [text for body in bodies for text in body]
        vectors = self._whitened(self._embedder.remembered(texts, as_passages=True))
        self._sentence_starts = np.cumsum([0, *filter(None, map(len, bodies))])[:-1]
        self._sentences = vectors
        self._sentence_centroids = _normalized(np.add.reduceat(vectors, self._sentence_starts))

    def similarity(self, ask: str) -> SemanticSimilarity | None:
        """None when the model is down or cannot read the query. Words alone then match it."""
        code = _language(ask)
        if not (ask.strip() and self._readable.any()):
            return None
        if code != _ENGLISH and not self._embedder.is_multilingual:
            return None
        try:
            query = self._whitened(self._embedder.of_request(ask))
        except Outage:
            return None
        # Not `@`: the BLAS threads that it wakes would spin, and slow the model's next run.
        found = self._scale(np.vecdot(self._vectors, query))
        size, with_examples = len(self._readable), self._with_examples
        values = found[:size]
        if self._breadths is not None:
            centroids = found[size : size + len(with_examples)] * self._breadths
            nearest = np.maximum.reduceat(found[size + len(with_examples) :], self._starts)
            wholes = values[with_examples]
            values[with_examples] = _CENTROID * centroids + _NEAREST * nearest + _WHOLE * wholes
        if len(self._with_sentences):
            by_sentence = self._scale(np.vecdot(self._sentences, query))
            nearest = np.maximum.reduceat(by_sentence, self._sentence_starts)
            centroids = self._scale(np.vecdot(self._sentence_centroids, query))
            others = values[self._with_sentences]
            values[self._with_sentences] += _SENTENCES_SHARE * (nearest + centroids - 2 * others)
        if not self._readable.all():
            values[~self._readable] = values[self._readable].mean()
        shares_language = self._has_language.get(code, np.zeros(size, dtype=bool))
        return SemanticSimilarity(values, self._readable, ~shares_language, self._cohesion)

    def _whitened(self, vectors: Vectors) -> Vectors:
        """Shrink the directions in which one document's examples differ, such as tone or length."""
        if not len(self._directions):
            return vectors
        along = np.vecdot(vectors[..., None, :], self._directions) * self._shrinkage
        return _normalized(vectors - np.einsum("...d,dv->...v", along, self._directions))


def _breadths(cohesion: Vectors) -> Vectors:
    """Above 1 where examples lie far apart: a new request will lie far from them all too."""
    centroid_lengths = np.sqrt(cohesion + (1 - cohesion) / _USUAL_TEXTS)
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
    body = "" if document.body == document.description else document.body[:_MAX_TEXT_CHARACTERS]
    return wanted, f"{name}: {wanted[:300]} {hints} {body}"


def _sentences(document: Document) -> list[str]:
    if len(document.body) > SHORT_BODY:
        return []
    found = [text.strip() for text in _SENTENCE_END.split(document.body)]
    # A heading or a body of one sentence says no more than the whole does.
    sentences = [text for text in found if len(text) > _SHORTEST_SENTENCE][:_MOST_SENTENCES]
    return sentences if len(sentences) > 1 else []


def _languages(document: Document) -> set[str]:
    return {_language(text) for text in (document.description, " ".join(document.examples)) if text}


def _language(text: str) -> str:
    """English, or else the name of the text's script."""
    sample = text[:_MAX_TEXT_CHARACTERS]
    others = [] if sample.isascii() else _OTHER_SCRIPT.findall(sample)
    # Chinese is dense and borrows English terms, so a few of its characters outweigh many letters.
    # That is not so where English grammar holds the terms together.
    latin = len(_LATIN.findall(sample))
    is_english = latin > len(others) > 0 and not ENGLISH_MARKERS.isdisjoint(sample.lower().split())
    if latin < 8 * len(others) and not is_english:
        script = unicodedata.name(others[len(others) // 2], "CJK").split()[0]
        return "CJK" if "HIRAGANA" in script or "KATAKANA" in script else script
    return _ENGLISH if detect(sample) is ENGLISH else _OTHER_LATIN
