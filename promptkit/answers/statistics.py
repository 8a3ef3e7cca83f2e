"""How far a pass rate, or a difference between two, could be the model's own randomness.

Both speak of these cases only. They do not say how well the cases stand for real requests.
"""

from collections.abc import Sequence
from math import comb, sqrt
from typing import NamedTuple

import numpy as np

SIGNIFICANCE = 0.05
_Z = 1.96


class Tally(NamedTuple):
    passed: int
    runs: int


def interval(tally: Tally) -> tuple[float, float]:
    """Wilson's 95% interval, in percent. Some cases are easier than others, so it errs wide."""
    share, pull = tally.passed / tally.runs, _Z**2 / tally.runs
    middle = share + pull / 2
    reach = sqrt(share * (1 - share) * pull + pull**2 / 4)
    low, high = ((middle + sign * reach) / (1 + pull) for sign in (-1, 1))
    return round(100 * max(low, 0), 1), round(100 * min(high, 1), 1)


def p_value(pairs: Sequence[tuple[Tally, Tally]]) -> float:
    """The chance of so large a difference in passes, if the two arms were alike on every case.

    It is exact: each case's runs are dealt to the two arms in every possible way. For one case that
    is Fisher's test, and for one run of each case it is McNemar's.
    """
    chances, observed = np.ones(1), 0
    for one, other in pairs:
        passed, runs = one.passed + other.passed, one.runs + other.runs
        ways = (comb(passed, k) * comb(runs - passed, one.runs - k) for k in range(one.runs + 1))
        chances = np.convolve(chances, [each / comb(runs, one.runs) for each in ways])
        observed += one.passed
    return min(1.0, 2 * float(min(chances[: observed + 1].sum(), chances[observed:].sum())))
