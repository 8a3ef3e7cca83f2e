"""Order requests by how much a label would teach: typical, unsure, and unlike those labelled."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from promptkit.authoring.requests import Request
from promptkit.authoring.similarity import nearness, vectors_of
from promptkit.matching.learned import Floats
from promptkit.selection.rank import Search

# Each is matched and compared with the others, so only the most frequent and recent are considered.
MOST_CONSIDERED = 10_000
_MOST_COMPARED, _CHUNK = 5_000, 500
# A label is worth 1 where matching has no idea, and this much where it is sure. It may be sure and
# wrong, and a fit that has seen only hard cases misjudges the easy ones.
_WORTH_WHEN_SURE = 0.5
# A request is wholly in doubt when its likeliest outcome has no more than this chance.
_LEAST_CHANCE = 1 / 3


class LabelQueue:
    """Once a request is removed, those that resemble it move further back.

    Args:
        requests: Those with no label yet, the newest last.
        search_for: Matches one of them.
        labelled: The texts that have a label.
    """

    def __init__(
        self,
        requests: Sequence[Request],
        search_for: Callable[[Request], Search[Any]],
        labelled: Sequence[str],
    ) -> None:
        by_frequency = sorted(requests, key=lambda request: request.times)
        self._requests = by_frequency[-MOST_CONSIDERED:][::-1]
        self._numbers = {request.key: number for number, request in enumerate(self._requests)}
        self._is_waiting = np.ones(len(self._requests), np.bool_)
        # Those for which matching selects nothing.
        self.unmatched: list[Request] = []
        doubts = []
        for request in self._requests:
            search = search_for(request)
            doubts.append(_doubt(search))
            if not search.by_words():
                self.unmatched.append(request)

        texts = [request.text for request in self._requests]
        vectors = vectors_of([*texts, *labelled[-_MOST_COMPARED:]])
        self._vectors, known = vectors[: len(texts)], vectors[len(texts) :]
        # For each request, its cosine to the nearest one that is labelled or has left.
        self._nearest = np.zeros(len(texts), np.float32)
        for chunk in _chunks(known):
            self._nearest = np.maximum(self._nearest, (self._vectors @ chunk.T).max(1))
        unsureness = _WORTH_WHEN_SURE + (1 - _WORTH_WHEN_SURE) * np.array(doubts)
        self._worth = unsureness * (1 + np.log(self._times_alike()))

    def _times_alike(self) -> Floats:
        """How often each request, or one much like it, was asked."""
        times = np.array([request.times for request in self._requests], np.float32)
        alike = [nearness(chunk, self._vectors) @ times for chunk in _chunks(self._vectors)]
        # One of only stop words resembles nothing, not even itself.
        return np.maximum(np.concatenate(alike), times) if alike else times

    def first(self) -> Request | None:
        if not self._is_waiting.any():
            return None
        gains = np.where(self._is_waiting, self._worth * (1 - self._nearest), -np.inf)
        return self._requests[int(gains.argmax())]

    def remove(self, key: str) -> None:
        if (number := self._numbers.get(key)) is not None and self._is_waiting[number]:
            self._is_waiting[number] = False
            self._nearest = np.maximum(self._nearest, self._vectors @ self._vectors[number])

    def take(self, most: int) -> list[Request]:
        taken: list[Request] = []
        while len(taken) < most and (request := self.first()):
            self.remove(request.key)
            taken.append(request)
        return taken


def _doubt(search: Search[Any]) -> float:
    """From 0 to 1. That the request needs nothing is an outcome too."""
    chances = search.matcher.confidences(search.ranking).values()
    likeliest = max([*chances, 1 - sum(chances)])
    return min((1 - likeliest) / (1 - _LEAST_CHANCE), 1.0)


def _chunks(vectors: Floats) -> Iterator[Floats]:
    return (vectors[start : start + _CHUNK] for start in range(0, len(vectors), _CHUNK))
