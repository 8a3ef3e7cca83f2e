"""Compare a query with documents by embeddings, on one scale for every model."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from promptkit.cache import DiskCache, digest
from promptkit.errors import ConfigError
from promptkit.matching.document import Document, spaced_name, split_exclusions

EmbeddingFunction = Callable[[list[str]], Any]
Progress = Callable[[int, int], None]
Vectors = NDArray[np.float32]

_BATCH = 16
_MAX_TEXT_CHARACTERS = 1500
_MAX_STORED_VECTORS = 20_000
_LATIN = re.compile("[A-Za-z\u00c0-\u024f]")
_OTHER_SCRIPT = re.compile(r"[^\W\d\x00-\u024f]")
_SURROGATES = re.compile("[\ud800-\udfff]")
# Each row says one thing three ways. They show where a model puts like and unlike texts.
_PROBES = (
    ("My database query is too slow", "Speed up SQL with indexes", "我的数据库查询太慢了"),
    ("What should I cook for dinner?", "Recipes and meal plans", "晚饭我该做什么菜？"),
    ("Will it rain tomorrow?", "Weather forecasts for any city", "明天会下雨吗？"),
    ("Book me a flight to the coast", "Find airline tickets and hotels", "帮我订一张去海边的机票"),
    ("My knee hurts when I walk", "Advice on injuries and joint pain", "我走路时膝盖疼"),
    ("How do I pay less tax?", "Income deductions and tax returns", "我怎样才能少交税？"),
)


class Embedder:
    """An embedding function, with its vectors remembered by content."""

    def __init__(
        self, function: EmbeddingFunction, cache: DiskCache | None, progress: Progress | None
    ) -> None:
        self._function = function
        self._progress = progress
        # A function with no key could change between runs, so its vectors stay in memory.
        key = getattr(function, "cache_key", None)
        self._cache, self._cache_key = cache if key else None, f"vectors {key}"
        self._vectors: dict[bytes, Vectors] = {}
        if self._cache and (stored := self._cache.read(self._cache_key)):
            self._vectors = dict(zip(map(bytes, stored["texts"]), stored["vectors"], strict=True))
        probes = self.remembered([text for row in _PROBES for text in row])
        asks, answers, translations = probes[0::3], probes[1::3], probes[2::3]
        self._unlike, like = _unlike_and_like(asks @ answers.T)
        # A function that sees no likeness in the probes keeps its plain cosines.
        self._unlike, self._range = (
            (self._unlike, 2 * (like - self._unlike)) if like - self._unlike > 0.02 else (0.0, 1.0)
        )
        apart, together = _unlike_and_like(asks @ translations.T)
        self.is_multilingual = together - apart > self._range / 4

    def embed(self, texts: list[str]) -> Vectors:
        answer = self._function([_SURROGATES.sub(" ", t[:_MAX_TEXT_CHARACTERS]) for t in texts])
        vectors = np.asarray(answer, dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise ConfigError(
                f"The embedding function must return one vector of finite numbers for each text; "
                f"for {len(texts)} texts it returned the shape {vectors.shape}."
            )
        return _unit(vectors)

    def remembered(self, texts: list[str]) -> Vectors:
        keys = [digest(text.encode(errors="replace")) for text in texts]
        new = [
            item
            for item in dict(zip(keys, texts, strict=True)).items()
            if item[0] not in self._vectors
        ]
        for start in range(0, len(new), _BATCH):
            batch = dict(new[start : start + _BATCH])
            self._vectors.update(zip(batch, self.embed(list(batch.values())), strict=True))
            if self._progress and len(new) > 2 * _BATCH:
                self._progress(start + len(batch), len(new))
        wanted = {key: self._vectors.pop(key) for key in dict.fromkeys(keys)}
        room = max(_MAX_STORED_VECTORS, len(wanted))
        self._vectors = dict([*self._vectors.items(), *wanted.items()][-room:])
        if new and self._cache:
            stored = np.frombuffer(b"".join(self._vectors), np.uint8).reshape(
                len(self._vectors), -1
            )
            vectors = np.array(list(self._vectors.values()))
            self._cache.write(self._cache_key, {"texts": stored, "vectors": vectors})
        return np.array([wanted[key] for key in keys])

    def calibrate(self, cosines: Vectors) -> Vectors:
        """0 for unlike texts, and 0.5 for a request beside a description that fits it."""
        return ((cosines - self._unlike) / self._range).clip(min=0).astype(np.float32)


class Likeness(NamedTuple):
    values: Vectors
    # For each document: the model could read both texts; the two are in different scripts.
    read: NDArray[np.bool_]
    across_scripts: NDArray[np.bool_]


class MeaningIndex:
    def __init__(self, documents: Sequence[Document], embedder: Embedder) -> None:
        self._embedder = embedder
        self._is_latin = np.array([_is_latin(document.description) for document in documents])
        self._readable = self._is_latin | embedder.is_multilingual
        views = [text for document in documents for text in _views(document)]
        self._vectors = _unit(embedder.remembered(views).reshape(len(documents), 2, -1).sum(1))

    def likeness(self, ask: str) -> Likeness | None:
        """None when the model cannot read the query: then it has no vote."""
        is_latin = _is_latin(ask)
        if not (
            ask.strip() and (is_latin or self._embedder.is_multilingual) and self._readable.any()
        ):
            return None
        cosines = np.einsum("dv,v->d", self._vectors, self._embedder.embed([ask])[0])
        values = self._embedder.calibrate(cosines)
        values[~self._readable] = values[self._readable].mean()
        return Likeness(values, self._readable, self._is_latin != is_latin)


def _views(document: Document) -> tuple[str, str]:
    wanted = split_exclusions(document.description, document.name)[0]
    name = re.sub("[-_]", " ", spaced_name(document.name))
    hints = ", ".join([*document.triggers, *document.examples])
    body = "" if document.body == document.description else document.body[:_MAX_TEXT_CHARACTERS]
    return wanted, f"{name}: {wanted[:300]} {hints} {body}"


def _is_latin(text: str) -> bool:
    # Chinese is dense and borrows English terms, so a few of its characters outweigh many letters.
    sample = text[:_MAX_TEXT_CHARACTERS]
    return len(_LATIN.findall(sample)) >= 8 * len(_OTHER_SCRIPT.findall(sample))


def _unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / lengths.clip(min=1e-9), dtype=np.float32)


def _unlike_and_like(cosines: Vectors) -> tuple[float, float]:
    on_diagonal = np.eye(len(cosines), dtype=bool)
    return float(cosines[~on_diagonal].mean()), float(cosines[on_diagonal].mean())
