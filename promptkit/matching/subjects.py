"""Find the subjects of a request that has several, or the one that a long message buries."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from promptkit._base.threads import give_way
from promptkit.matching.clauses import may_have_clauses, split_clauses
from promptkit.matching.index import Index, Scored
from promptkit.matching.query import as_query
from promptkit.matching.ranking import Mask, Ranking

# Two documents must explain this much more of a request than one does. With the second gain its
# subjects are clearly apart, and with the third a side has two subjects itself.
_LEAST_GAIN, _CLEAR_GAIN, _FURTHER_GAIN = 0.15, 0.3, 0.5
# A side is a subject of its own when the other's document scores under this share of its best.
_MOST_SHARED = 0.9
# The log odds that a clause needs: less beside a subject that fits, and more where it stands
# alone, since among many clauses one will pass by chance.
_ODDS_BESIDE, _ODDS_ALONE = -4.0, 3.0
# By its embedding, almost any clause is like one document of a large library, so it needs more.
_MORE_ODDS_BY_EMBEDDING = 2.0
_FEWEST_WORDS_TO_BURY = 20
_MAX_CUTS, _MAX_LETTER_CLAUSES = 48, 200
# The more documents there are, the likelier a few stray words are to fit one. So the rarity that
# the best document must leave unexplained grows with the library, unless it explains little too.
_STRAY_RARITY_SIZES, _STRAY_RARITY = (50, 500, 5000), (0.2, 1.5, 2.4)
_STRAY_SHARE = 0.3


class Subject(NamedTuple):
    """Some clauses of a request, ranked apart from the rest."""

    ranking: Ranking
    best: int
    odds: float
    # How much more the two sides explained, at the cut that set it apart.
    gain: float = 0.0

    @property
    def is_clear(self) -> bool:
        return self.gain > _CLEAR_GAIN

    def share_of(self, number: int) -> float:
        return float(self.ranking.scores[number] / self.ranking.scores[self.best])


class Subjects:
    def __init__(
        self,
        index: Index,
        rank: Callable[[str, Mask | None], Ranking],
        odds: Callable[[Ranking, int], float],
    ) -> None:
        self._index, self._rank, self._odds = index, rank, odds
        self._stray = float(np.interp(index.log_size, np.log(_STRAY_RARITY_SIZES), _STRAY_RARITY))

    def several(self, whole: Ranking, best: int, most: int) -> list[Subject]:
        """Nothing when the request has one subject. `best` fits the whole of it."""
        if not may_have_clauses(whole.query.ask, whole.query.words):
            return []
        if not (whole.semantic or self._leaves_words_over(whole.scored, best)):
            return []
        sides = self._sides(whole)
        if not sides or sides[0].best == sides[1].best:
            return []
        enough = _ODDS_BESIDE
        if whole.semantic:
            enough += _MORE_ODDS_BY_EMBEDDING * (1 - self._index.small_share)
        found = [
            side
            for side, other in (sides, sides[::-1])
            if side.odds > enough and side.share_of(other.best) < _MOST_SHARED
        ]
        if len(found) < 2:
            is_new = found and found[0].share_of(best) < _MOST_SHARED
            return [Subject(whole, best, inf), *found] if is_new else []
        for side in sides:
            if len(found) < most and side.is_clear:
                known = {subject.best for subject in found}
                found += [
                    part
                    for part in self.several(side.ranking, side.best, most - 1)
                    if part.best not in known and part.gain > _FURTHER_GAIN and part.odds > 0
                ]
        return found[:most]

    def buried(self, whole: Ranking) -> list[Subject]:
        """What one clause clearly asks for, in a message that as a whole fits nothing."""
        scored = whole.scored
        is_letter = len(whole.query.letter) > len(scored.ask)
        if not is_letter and scored.length < _FEWEST_WORDS_TO_BURY:
            return []
        clauses = _grouped(split_clauses(whole.query.letter), _MAX_LETTER_CLAUSES)
        if not clauses:
            return []
        strongest = max(clauses, key=lambda clause: self._scores(clause, whole.allowed)[0].max())
        subject = self._subject([strongest], whole.allowed, 0.0)
        return [subject] if subject.odds > _ODDS_ALONE else []

    def _leaves_words_over(self, scored: Scored, best: int) -> bool:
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

    def _sides(self, whole: Ranking) -> list[Subject]:
        """The two sides of the cut between clauses that gains the most, if that is enough."""
        clauses = _grouped(split_clauses(whole.query.letter), _MAX_CUTS)
        if len(clauses) < 2:
            return []
        # Without their scale, scores add up over clauses.
        scores = [np.divide(*self._scores(clause, whole.allowed)) for clause in clauses]
        running = np.cumsum(scores, axis=0)
        before, after = running[:-1].max(1), (running[-1] - running[:-1]).max(1)
        gains = (before + after) / max(running[-1].max(), 1e-6) - 1
        at = int(gains.argmax())
        if gains[at] < _LEAST_GAIN:
            # A side with hardly a known word may still match by its embedding.
            wordless = np.flatnonzero(np.minimum(before, after) <= _LEAST_GAIN * running[-1].max())
            if not (whole.semantic and len(wordless)):
                return []
            at = int(wordless[np.abs(wordless + 1 - len(clauses) / 2).argmin()])
        sides = clauses[: at + 1], clauses[at + 1 :]
        return [self._subject(side, whole.allowed, gains.item(at)) for side in sides]

    def _scores(self, clause: str, allowed: Mask | None) -> tuple[NDArray[np.floating], float]:
        give_way()
        scored = self._index.score(as_query(clause))
        return scored.scores if allowed is None else scored.scores * allowed, scored.scale

    def _subject(self, clauses: Sequence[str], allowed: Mask | None, gain: float) -> Subject:
        ranking = self._rank(". ".join(clauses), allowed)
        best = int(ranking.scores.argmax())
        odds = self._odds(ranking, best) if ranking.scores.item(best) > 0 else -inf
        return Subject(ranking, best, odds, gain)


def _grouped(clauses: Sequence[str], most: int) -> Sequence[str]:
    size = len(clauses) // most + 1
    return [". ".join(clauses[start : start + size]) for start in range(0, len(clauses), size)]
