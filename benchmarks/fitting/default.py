"""Move a fitted gate to the default: the most recall that keeps a floor under each figure."""

from bisect import bisect_left
from collections import defaultdict
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from fitting.gate import Decisions, Floats, bounds
from promptkit.matching.weights import Cut

Cuts = tuple[Cut, Cut]
_SOFTNESS = 0.3
# A cut's `when_small` and `slack`: those tried for brief libraries, and those for deep ones.
_SHAPES = [*product((0.0, 0.6, 1.3, 2.0, 3.0), (0.0, 0.5, 1.2, 2.0, 3.0, 4.0, 6.0))]
_DEEP_SHAPES = defaultdict(lambda: (0.8, 0.0), words=(1.3, 0.0))
_STEPS = 500
_USUAL_CUT = Cut(0.9, 0.8, 0.0)
# Keeps the gate near the regression, which saw every library and not only the ones named here.
_ANCHOR = 0.75
_FLOOR_PULL = 5.0


class Aims(NamedTuple):
    # In percent, by library and group. "near" is a look-alike that must not select its skill.
    floors: dict[str, dict[str, float]]
    # What a point of each library's recall is worth, and how many skills a request may get.
    recalls: dict[str, float]
    most_picked: dict[str, float]


_FEW = [f"{size} intents" for size in (1, 2, 4, 8, 20)]
_FEW += [f"{size} intents, bodies" for size in (4, 8, 20)]
_FEW_INTENTS = {
    label: {"chat": 90.0, "other": 80.0, "follow-up": 93.0, "long": 80.0} for label in _FEW
}
_WITH_EXAMPLES = (
    "8 skills, no bodies, examples",
    "authors, one line, examples",
    "chinese, one line, examples",
)
_HOMES = ("home-es", "home-de", "home-fr", "home-ru")
AIMS = {
    "words": Aims(
        {
            "authors": {"near": 89.2, "chat": 97.2, "general": 90.8},
            "triggers": {"chat": 96.6},
            "agents": {"chat": 97.0},
            "chinese": {"chinese": 90.0},
            "tools": {"work": 47.0},
            "agent-files": {"work": 37.0},
            "clinc150, no examples": {"work": 58.0},
            "2 skills": {"other": 88.0},
            "2 skills, no bodies": {"chat": 96.0, "other": 74.0},
            "8 skills": {"other": 81.0, "chat": 99.0},
            "8 skills, no bodies": {"work": 88.0, "other": 66.0, "chat": 94.0},
            "20 skills, no bodies": {"chat": 94.0},
        },
        {"authors": 1.0, "8 skills": 1.0, "8 skills, no bodies": 0.4, "sgd": 0.3}
        | dict.fromkeys(("1 skills", "2 skills", "2 skills, no bodies", "agent-files"), 0.2)
        | dict.fromkeys(("triggers", "tools", "chinese"), 0.1),
        {"authors": 1.73, "8 skills": 1.45, "metatool-multi": 1.8},
    ),
    "examples": Aims(
        {
            "banking77": {"work": 83.5, "off-topic": 87.5, "long": 80.0},
            "clinc150": {"work": 77.0, "off-topic": 73.0},
            "hint3-curekart": {"work": 59.0, "off-topic": 70.0},
            "agent-experts": {"work": 19.0, "off-topic": 83.0},
            **{name: {"work": 82.0, "off-topic": 93.0} for name in _HOMES},
            "home-ja": {"work": 93.0, "off-topic": 93.0},
            "8 skills, no bodies, examples": {"other": 72.0, "chat": 95.0},
            **_FEW_INTENTS,
            "authors, one line, examples": {"chat": 96.0},
            "chinese, one line, examples": {"chinese": 90.0},
        },
        dict.fromkeys((*_WITH_EXAMPLES, *_FEW_INTENTS), 0.2),
        {"banking77": 1.8, "clinc150": 1.4, "hint3-curekart": 1.42, "8 intents": 1.5},
    ),
    "semantic": Aims(
        {
            "authors": {"near": 87.0, "chat": 97.3, "general": 88.0},
            "triggers": {"chat": 95.0},
            "8 skills": {"other": 78.0, "chat": 98.0},
            "8 skills, no bodies": {"other": 70.0, "chat": 96.0},
            "banking77, no examples": {"off-topic": 92.0},
        },
        {"authors": 1.0, "8 skills": 0.5, "8 skills, no bodies": 0.5, "sgd": 0.5}
        | dict.fromkeys(("agent-files", "tools", "banking77, no examples"), 0.2),
        {"authors": 1.69, "8 skills": 1.4, "metatool-multi": 1.8},
    ),
    "examples_and_semantic": Aims(
        {
            "banking77": {"work": 90.3, "off-topic": 95.0, "long": 80.0},
            "clinc150": {"work": 89.3, "off-topic": 82.0},
            "hint3-curekart": {"work": 74.0, "off-topic": 60.0},
            "agent-experts": {"work": 41.0, "off-topic": 82.5},
            **{name: {"work": 90.0, "off-topic": 93.0} for name in _HOMES},
            "8 skills, no bodies, examples": {"other": 72.0, "chat": 95.0},
            **_FEW_INTENTS,
            "authors, one line, examples": {"chat": 96.0},
            "chinese, one line, examples": {"chinese": 90.0},
        },
        dict.fromkeys((*_WITH_EXAMPLES, *_FEW_INTENTS), 0.2),
        {"banking77": 1.64, "clinc150": 1.3, "hint3-curekart": 1.5, "8 intents": 1.5},
    ),
    "across_languages": Aims(
        {
            "home-cross": {"off-topic": 88.0},
            **{f"{name}, no examples": {"off-topic": 85.0} for name in ("home-cross", *_HOMES)},
        },
        {"home-cross": 1.0, "home-cross, no examples": 0.5},
        {"home-cross": 1.95},
    ),
}


def _refine(data: Decisions, start: Floats, cut: Cuts, used: Floats) -> tuple[float, Floats]:
    """Minimise the cost with a soft gate, which has a slope."""
    aims = AIMS[data.kind]
    if_silent, if_speaking = (data.right_if(np.full(len(used), s), *cut) for s in (False, True))
    gain = if_speaking.astype(float) - if_silent
    spread = np.cov(data.signals.T) + np.outer(*[data.signals.mean(0)] * 2) / 4
    own = {kind: rows[used[rows]] for kind, rows in data.rows.items()}

    @cache
    def columns(label: str, group: str) -> list[Floats]:
        return [each[own[label, group]] for each in (data.signals, data.priors, gain, if_silent)]

    def percent(weights: Floats, label: str, group: str) -> tuple[float, Floats]:
        if not len(own.get((label, group), ())):
            return 100.0, np.zeros(len(weights))
        signals, priors, gains, silent = columns(label, group)
        speaks = expit((signals @ weights + priors) / _SOFTNESS)
        slope = (gains * speaks * (1 - speaks) / _SOFTNESS) @ signals / len(signals)
        return 100 * np.mean(silent + gains * speaks), 100 * slope

    def cost(weights: Floats) -> tuple[float, Floats]:
        moved = weights - start
        total, gradient = _ANCHOR * moved @ spread @ moved, 2 * _ANCHOR * spread @ moved
        for label, share in aims.recalls.items():
            value, slope = percent(weights, label, "work")
            total, gradient = total - share * value, gradient - share * slope
        for label, floors in aims.floors.items():
            for group, floor in floors.items():
                value, slope = percent(weights, label, group)
                short = max(floor - value, 0.0)
                # The pull levels off, so that a floor out of reach cannot bend the whole gate.
                bent = np.hypot(short, 1)
                total += _FLOOR_PULL * (bent - 1)
                gradient = gradient - _FLOOR_PULL * short / bent * slope
        return total, gradient

    found = minimize(cost, start, jac=True, bounds=bounds(data.kind), options={"maxcor": 30})
    return found.fun, found.x


def _loosest(
    data: Decisions, weights: Floats, used: Floats, shape: tuple[float, float], deep: Cut | None
) -> Cut:
    """The cut of this shape with the lowest closeness at which no library gets too many skills.

    With no `deep` cut yet, this finds that one. With it, this finds the one for brief libraries.
    """
    speaks, limits = data.speaks(weights), []
    for label, most in AIMS[data.kind].most_picked.items():
        rows = data.rows[label, "work"]
        if (data.brevity[rows].mean() > 0.5) == (deep is not None):
            # A limit that rests on the repository left out is all that there is to go by.
            limits.append((rows[used[rows]] if used[rows].any() else rows, most))

    def is_strict_enough(step: int) -> bool:
        cut = Cut(step / 200, *shape)
        return all(
            data.picked_if(speaks, deep or cut, cut, rows).sum(1).mean() <= most
            for rows, most in limits
        )

    if not limits:
        return deep or _USUAL_CUT
    return Cut(bisect_left(range(_STEPS), True, key=is_strict_enough) / 200, *shape)


def default_setting(
    data: Decisions, regression: Floats, left_out: str | None = None, like: Cut | None = None
) -> tuple[Floats, Cuts]:
    """The gate's weights, and the runner-up's cuts.

    Trying every shape takes minutes, so validation keeps that of the whole fit's cut, `like`.
    """
    shapes = [(like.when_small, like.slack)] if like else _SHAPES
    used = data.sources != left_out
    settings, weights = [], regression
    # The cuts and the gate depend on each other, so each is set twice.
    for shape, is_final in product(shapes, (False, True)):
        deep = _loosest(data, weights, used, _DEEP_SHAPES[data.kind], None)
        cuts = deep, _loosest(data, weights, used, shape, deep)
        cost, weights = _refine(data, regression, cuts, used)
        if is_final and (like or cuts[1].closeness < _STEPS / 200):
            settings.append((cost, weights, cuts))
    return min(settings, key=lambda setting: setting[0])[1:]
