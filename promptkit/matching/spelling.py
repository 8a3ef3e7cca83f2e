"""Correct a word that is one slip away from a word in some name or description."""

from collections import defaultdict
from collections.abc import Iterable

from rapidfuzz.distance import OSA

_SHORTEST_CORRECTED = 5


class Speller:
    def __init__(self, spellings: Iterable[str]) -> None:
        # People rarely miss a word's first letter, and other real words often differ only there.
        self._by_start: dict[tuple[str, int], list[str]] = defaultdict(list)
        for word in spellings:
            self._by_start[word[0], len(word)].append(word)

    def corrections(self, word: str) -> list[str]:
        if len(word) < _SHORTEST_CORRECTED or not word.isalpha():
            return []
        return [
            known
            for length in (len(word), len(word) + 1, len(word) - 1)
            for known in self._by_start.get((word[0], length), ())
            # One slip leaves the second letter or the last in place.
            if (known[1] == word[1] or known[-1] == word[-1])
            and OSA.distance(word, known, score_cutoff=1) == 1
        ]
