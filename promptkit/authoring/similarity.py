"""Tell which requests are worded alike, and group them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from promptkit.authoring.requests import Request
from promptkit.matching.languages import terms
from promptkit.matching.learned import Floats, features
from promptkit.matching.query import read_query

_WIDTH, _BUCKETS = 512, 2**20
_MOST_WORDS = 200
# Above this cosine, two requests are mostly on one subject.
_ALIKE = 0.35


def vectors_of(texts: Sequence[str]) -> Floats:
    """TF-IDF of words and their pieces, hashed into a short vector of length 1 for each text."""
    hashed = [_hashes(text) for text in texts]
    counts = np.bincount(np.concatenate([[0], *hashed]) % _BUCKETS, minlength=_BUCKETS)
    rarities = np.log1p(len(texts) / counts.clip(min=1))
    vectors = np.zeros((len(texts), _WIDTH), np.float32)
    for vector, hashes in zip(vectors, hashed, strict=True):
        # With a sign from the hash, features that share a place cancel out on average.
        signs = 1 - 2 * (hashes >> 31)
        vector += np.bincount(hashes % _WIDTH, signs * rarities[hashes % _BUCKETS], _WIDTH)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9))


def nearness(vectors: Floats, others: Floats) -> Floats:
    """The cosine of each pair that is much alike, and 0 for the other pairs."""
    cosines = vectors @ others.T
    return np.where(cosines > _ALIKE, cosines, 0)


def groups_of(requests: Sequence[Request], most: int) -> list[list[Request]]:
    """The largest groups, each around its most typical request, which comes first."""
    vectors = vectors_of([request.text for request in requests])
    alike = nearness(vectors, vectors)
    left = np.array([request.times for request in requests], np.float32)
    groups: list[list[Request]] = []
    while len(groups) < most and (pull := (alike @ left) * (left > 0)).any():
        centre = alike[pull.argmax()] * (left > 0)
        members = np.argsort(-centre, kind="stable")[: np.count_nonzero(centre)]
        left[members] = 0
        groups.append([requests[number] for number in members])
    return sorted(groups, key=lambda group: -sum(request.times for request in group))


def _hashes(text: str) -> np.ndarray:
    words = read_query(text).words[:_MOST_WORDS]
    found = {each for word in words for each in _of_word(word)}
    return np.array(sorted(found), np.int64)


@lru_cache(maxsize=20_000)
def _of_word(word: str) -> tuple[int, ...]:
    """A stop word has no features, and nor has a number."""
    return tuple(features(word)) if terms(word) and not word.isdigit() else ()
