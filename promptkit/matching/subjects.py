"""Find where a request turns from one subject to another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from promptkit.matching.index import Index, Scored

# Two documents must explain this much more of a request than one does.
_LEAST_GAIN = 0.15
_MAX_CLAUSES = 48
# The more documents there are, the likelier a few stray words are to fit one. So the rarity that
# the best document must leave unexplained grows with the library, unless it explains little too.
_STRAY_RARITY_SIZES, _STRAY_RARITY = (50, 300, 5000), (0.3, 0.8, 2.0)
_STRAY_SHARE = 0.3


class Cut(NamedTuple):
    """Two sides of a request, and how much more their best documents explain than one does."""

    sides: tuple[Sequence[str], Sequence[str]]
    gain: float


class Subjects:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._stray = float(np.interp(index.log_size, np.log(_STRAY_RARITY_SIZES), _STRAY_RARITY))

    def leaves_words_over(self, scored: Scored, best: int) -> bool:
        """Whether the request starts or ends with rare words that the best document lacks.

        This takes a few microseconds, and spares most requests the search for a cut.
        """
        total = highest = lowest = 0.0
        for word in scored.words:
            if word.rarity:
                total += word.rarity - word.score_in(best)
                if total > highest:
                    highest = total
                elif total < lowest:
                    lowest = total
        over = max(highest, total - lowest)
        return over > self._stray or over * scored.scale > _STRAY_SHARE * scored.scores.item(best)

    def cut(self, clauses: Sequence[str], by_words_alone: bool) -> Cut | None:
        """The cut between clauses that gains the most, if that is enough."""
        clauses = _at_most(clauses)
        running = np.cumsum([_plain(self._index.score(clause)) for clause in clauses], axis=0)
        before, after = running[:-1].max(1), (running[-1] - running[:-1]).max(1)
        gains = (before + after) / max(running[-1].max(), 1e-6) - 1
        at = int(gains.argmax())
        if gains[at] < _LEAST_GAIN:
            # A side with no known word may still have a meaning.
            wordless = np.flatnonzero(np.minimum(before, after) < 1e-3)
            if by_words_alone or not len(wordless):
                return None
            at = int(wordless[np.abs(wordless + 1 - len(clauses) / 2).argmin()])
        return Cut((clauses[: at + 1], clauses[at + 1 :]), float(gains[at]))

    def strongest(self, clauses: Sequence[str]) -> str:
        """The clause that fits some document best, such as the point of a long letter."""
        return max(clauses, key=lambda clause: self._index.score(clause).scores.max())


def _plain(scored: Scored) -> np.ndarray:
    """Scores that add up over clauses."""
    return scored.scores / scored.scale


def _at_most(clauses: Sequence[str]) -> Sequence[str]:
    size = -(-len(clauses) // _MAX_CLAUSES)
    return [". ".join(clauses[start : start + size]) for start in range(0, len(clauses), size)]
