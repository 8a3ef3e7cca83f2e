"""Turn texts into vectors with any model, remember them, and put its cosines on one scale."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from promptkit._base.disk_cache import DiskCache, digest, own_code
from promptkit._base.lazy import regex
from promptkit.errors import ConfigError

EmbeddingFunction = Callable[[list[str]], Any]
Progress = Callable[[int, int], None]
Vectors = NDArray[np.float32]

_BATCH = 16
MAX_TEXT_CHARACTERS = 1500
_MAX_STORED_VECTORS = 50_000
_MAX_RECENT_REQUESTS = 256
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


class Embedder:
    """An embedding function, with its vectors remembered by content."""

    def __init__(
        self, function: EmbeddingFunction, cache: DiskCache | None, progress: Progress | None
    ) -> None:
        self._function = function
        self._progress = progress
        # A function with no key could change between runs, so its vectors stay in memory.
        key = getattr(function, "cache_key", None)
        self._cache = cache if key else None
        self._cache_key = f"vectors {key} {own_code(__file__)}"
        self._vectors: dict[bytes, Vectors] = {}
        if self._cache and (stored := self._cache.read(self._cache_key)):
            self._vectors = dict(zip(map(bytes, stored["texts"]), stored["vectors"], strict=True))
        self._requests: dict[str, Vectors] = {}
        asks, answers, translations = map(list, zip(*_PROBES, strict=True))
        self.asks, self.answers = self.remembered(asks), self.remembered(answers, as_passages=True)
        apart, together = _unlike_and_like(self.asks @ self.remembered(translations).T)
        self.is_multilingual = together - apart > scale_of(self.asks, self.answers).range / 4

    def _embed(self, texts: list[str], function: EmbeddingFunction) -> Vectors:
        answer = function([_SURROGATES.sub(" ", text[:MAX_TEXT_CHARACTERS]) for text in texts])
        vectors = np.asarray(answer, dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise ConfigError(
                f"The embedding function must return one vector of finite numbers for each text; "
                f"for {len(texts)} texts it returned the shape {vectors.shape}."
            )
        return unit(vectors)

    def remembered(self, texts: list[str], as_passages: bool = False) -> Vectors:
        """Some models read a text that is to be found otherwise than one that looks for it."""
        passages = getattr(self._function, "passages", None) if as_passages else None
        function, kind = (passages, b"passage") if passages else (self._function, b"request")
        keys = [digest(kind + text.encode(errors="replace")) for text in texts]
        new = [
            item
            for item in dict(zip(keys, texts, strict=True)).items()
            if item[0] not in self._vectors
        ]
        for start in range(0, len(new), _BATCH):
            batch = dict(new[start : start + _BATCH])
            vectors = self._embed(list(batch.values()), function)
            self._vectors.update(zip(batch, vectors, strict=True))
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

    def of_request(self, ask: str) -> Vectors:
        """Skills and agents ask about the same words in turn, and the model runs once for both."""
        recent = self._requests
        if (vector := recent.get(ask)) is None:
            if len(recent) >= _MAX_RECENT_REQUESTS:
                self._requests = recent = {}
            vector = recent[ask] = self._embed([ask], self._function)[0]
        return vector


class Scale(NamedTuple):
    """Where a model puts unlike texts, and twice how far above that it puts like ones."""

    unlike: float
    range: float

    def __call__(self, cosines: Vectors) -> Vectors:
        """0 for unlike texts, and 0.5 for a request beside a description that fits it."""
        return np.maximum((cosines - self.unlike) / self.range, 0)


def scale_of(asks: Vectors, answers: Vectors) -> Scale:
    unlike, like = _unlike_and_like(asks @ answers.T)
    # A function that sees no likeness in the probes keeps its plain cosines.
    return Scale(unlike, 2 * (like - unlike)) if like - unlike > 0.02 else Scale(0.0, 1.0)


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), dtype=np.float32)


def _unlike_and_like(cosines: Vectors) -> tuple[float, float]:
    on_diagonal = np.eye(len(cosines), dtype=bool)
    return float(cosines[~on_diagonal].mean()), float(cosines[on_diagonal].mean())
