"""Move the fitted gate to the default: the most recall that keeps a floor under each silence."""

import numpy as np
from fit_gate import Decisions, Floats
from scipy.optimize import minimize
from scipy.special import expit

# In percent. "near" is a look-alike query that must not select its skill.
FLOORS = {
    ("authors", "near"): 89.1,
    ("authors", "chat"): 96.6,
    ("authors", "general"): 91.0,
    ("triggers", "chat"): 96.1,
    ("agents", "chat"): 96.6,
    ("chinese", "chinese"): 90.0,
    ("8 skills", "other"): 80.5,
    ("8 skills, no bodies", "other"): 66.0,
    ("8 skills", "chat"): 98.0,
    ("2 skills, no bodies", "chat"): 96.0,
    ("8 skills, no bodies", "chat"): 94.0,
    ("20 skills, no bodies", "chat"): 94.0,
    ("2 skills", "other"): 88.0,
    ("2 skills, no bodies", "other"): 74.0,
}
_RECALLS = {
    "authors": 1.0,
    "1 skills": 0.2,
    "2 skills": 0.2,
    "2 skills, no bodies": 0.2,
    "8 skills": 1.0,
    "8 skills, no bodies": 0.4,
    "triggers": 0.1,
    "tools": 0.1,
    "chinese": 0.1,
}
_CLOSENESS_WHEN_SMALL = 1.3
# The mean number of skills that a request to the main set may select, when embeddings vote.
_MOST_PICKED = 1.69
_SOFTNESS = 0.3
# Keeps the gate near the regression, which saw every library and not only the ones above.
_ANCHOR = 0.25


def _refine(data: Decisions, start: Floats, cut: tuple[float, float], used: Floats) -> Floats:
    """Maximise the merit with a soft gate, which has a slope."""
    if_silent, if_speaking = (data.right_if(np.full(len(used), s), *cut) for s in (False, True))
    gain = if_speaking.astype(float) - if_silent
    spread = np.cov(data.signals.T) + np.outer(*[data.signals.mean(0)] * 2) / 4

    def percent(weights: Floats, kind: tuple[str, str]) -> tuple[float, Floats]:
        rows = data.rows[kind][used[data.rows[kind]]]
        if not len(rows):
            return 100.0, np.zeros(len(weights))
        speaks = expit(data.signals[rows] @ weights / _SOFTNESS)
        slope = (gain[rows] * speaks * (1 - speaks) / _SOFTNESS) @ data.signals[rows] / len(rows)
        return 100 * np.mean(if_silent[rows] + gain[rows] * speaks), 100 * slope

    def cost(weights: Floats) -> tuple[float, Floats]:
        moved = weights - start
        total, gradient = _ANCHOR * moved @ spread @ moved, 2 * _ANCHOR * spread @ moved
        for label, share in _RECALLS.items():
            value, slope = percent(weights, (label, "work"))
            total, gradient = total - share * value, gradient - share * slope
        for kind, floor in FLOORS.items():
            value, slope = percent(weights, kind)
            short = max(floor - value, 0.0)
            total, gradient = total + 20 * short**2, gradient - 40 * short * slope
        return total, gradient

    return minimize(cost, start, jac=True, method="BFGS").x


def default_setting(
    data: Decisions, regression: Floats, left_out: str | None = None
) -> tuple[Floats, tuple[float, float]]:
    """The gate's weights, and the two weights of the runner-up's cut."""
    used = data.sources != left_out
    settings = []
    for closeness in np.arange(0.91, 0.945, 0.005).round(3).tolist():
        cut = closeness, _CLOSENESS_WHEN_SMALL
        refined = _refine(data, regression, cut, used)
        for shift in np.arange(-0.2, 0.21, 0.05):
            settings.append((refined + shift * np.eye(len(refined))[0], cut))

    def merit(setting: tuple[Floats, tuple[float, float]]) -> float:
        right = data.right_if(data.signals @ setting[0] > 0, *setting[1])
        own = {kind: rows[used[rows]] for kind, rows in data.rows.items()}
        result = {
            kind: 100 * right[rows].mean() if len(rows) else 100 for kind, rows in own.items()
        }
        shortfall = sum(max(floor - result[kind], 0) for kind, floor in FLOORS.items())
        recall = sum(share * result[label, "work"] for label, share in _RECALLS.items())
        return recall - 100 * shortfall

    return max(settings, key=merit)


def semantic_closeness(data: Decisions, gate: Floats) -> float:
    """The loosest cut that selects few enough. Likeness lifts all scores, so they lie closer."""
    speaks, rows = data.signals @ gate > 0, data.rows["authors", "work"]
    for closeness in np.arange(0.85, 1.1, 0.002).round(3).tolist():
        picked = data.picked_if(speaks, closeness, _CLOSENESS_WHEN_SMALL)
        if picked[rows].sum(1).mean() <= _MOST_PICKED:
            break
    return closeness
