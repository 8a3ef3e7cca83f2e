"""Fit a confidence model: by likelihood, bent only as far as the aims below require."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp

from fitting.aims import AIMS
from fitting.decisions import Decisions, Floats, small_signals
from promptkit.matching.confidence import SIGNALS, SPREAD_SIGNALS, WIDEST_GAP, Kind
from promptkit.matching.weights import Model

_TOP_K = 3
_BANDS = (0.05, 0.15, 0.3, 0.5, 0.75, 1.0)
# More evidence must never lower the confidence, whatever one set of requests suggests.
_EVIDENCE = ("strongest_word", "other_evidence", "pairs", "author_phrase", "shares_a_subject")
_EVIDENCE += ("body_words", "ngrams", "semantic", "semantic_lead")
# A decision is a step, which has no slope. The fit softens it, and less in each round.
_SOFTNESS = (0.3, 0.12)
_RIDGE = 1e-4
# What a point under a floor, or a hundredth of a skill over a limit, costs in likelihood.
_PULL = 0.6


def as_model(kind: Kind, weights: Floats) -> Model:
    values = iter(np.round(weights, 3).tolist())
    return Model(
        signals={name: next(values) for name in SIGNALS[kind]},
        when_small={name: next(values) for name in small_signals(kind)},
        when_small_and_brief={name: next(values) for name in small_signals(kind)},
        for_agents=next(values),
        spread={name: next(values) for name in SPREAD_SIGNALS},
    )


class Chances(NamedTuple):
    """The log confidence of each top document, and its slopes by the log odds and the spread."""

    log: Floats
    by_odds: Floats
    by_spread: Floats


def chances(data: Decisions, weights: Floats) -> Chances:
    count = data.signals.shape[1]
    free = data.signals @ weights[:count]
    odds = free.clip(data.least_odds, data.most_odds)
    gaps = data.gaps * np.exp((data.spread_signals @ weights[count:]).clip(-5, 6))[:, None]
    gaps = gaps.clip(max=30)
    shares = -gaps - logsumexp(-gaps, axis=1, keepdims=True)
    mean_gap = (np.exp(shares) * gaps).sum(1, keepdims=True)
    by_odds = (expit(-odds) * (free == odds))[:, None]
    return Chances(log_expit(odds)[:, None] + shares, by_odds, (mean_gap - gaps) * (gaps < 30))


def picked(data: Decisions, weights: Floats) -> NDArray[np.bool_]:
    log = chances(data, weights).log
    is_near = log > log[:, :1] - WIDEST_GAP
    return (((log > np.log(data.needed)) & is_near) | data.named) & _has_a_place(data)


def is_right(data: Decisions, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether each query ends as its label wants."""
    has_listed = (chosen & data.listed).any(1)
    right = np.where(data.wanted, has_listed, ~chosen.any(1))
    return np.where(data.groups == "near", ~has_listed, right)


def calibration(data: Decisions, weights: Floats) -> dict[str, float]:
    """For each band of confidence, the percentage of its documents that were needed."""
    chance = np.exp(chances(data, weights).log)
    counts = (data.importance * (data.groups != "near"))[:, None]
    bands = {
        f"{low:.0%} to {high:.0%}": counts * ((chance > low) & (chance <= high))
        for low, high in pairwise(_BANDS)
    }
    return {name: 100 * np.average(data.listed, weights=band) for name, band in bands.items()}


def fit(data: Decisions, left_out: str | None = None) -> Floats:
    used = data.sources != left_out
    weights = np.zeros(data.signals.shape[1] + len(SPREAD_SIGNALS))
    # The signals have very different scales, and the search is quick only once they are alike.
    scales = 1 / np.hstack([data.signals, data.spread_signals]).std(0).clip(min=0.05)
    scales[[0, data.signals.shape[1]]] = 1
    for softness in (None, *_SOFTNESS):

        def cost(scaled: Floats, softness: float | None = softness) -> tuple[float, Floats]:
            value, slope = _cost(data, scaled * scales, used, softness)
            return value, slope * scales

        options = {"maxcor": 40, "maxiter": 400}
        found = minimize(cost, weights / scales, jac=True, bounds=_bounds(data), options=options)
        weights = found.x * scales
    return weights


def _bounds(data: Decisions) -> list[tuple[float | None, float | None]]:
    limits = dict.fromkeys(_EVIDENCE, (0.0, None)) | {"pleasantries": (None, 0.0)}
    names = (*SIGNALS[data.kind], *small_signals(data.kind))
    free = len(small_signals(data.kind)) + 1 + len(SPREAD_SIGNALS)
    return [limits.get(name, (None, None)) for name in names] + [(None, None)] * free


def _has_a_place(data: Decisions) -> NDArray[np.bool_]:
    return np.arange(data.gaps.shape[1]) < np.where(data.is_agent, 1, _TOP_K)[:, None]


def _cost(
    data: Decisions, weights: Floats, used: NDArray[np.bool_], softness: float | None
) -> tuple[float, Floats]:
    found = chances(data, weights)
    value, slopes = _likelihood(data, found.log, used)
    if softness:
        shortfall, more = _shortfall(data, found.log, used, softness)
        value, slopes = value + shortfall, slopes + more
    by_odds = (slopes * found.by_odds).sum(1) @ data.signals
    by_spread = (slopes * found.by_spread).sum(1) @ data.spread_signals
    return value + _RIDGE * weights @ weights, np.hstack(
        [by_odds, by_spread]
    ) + 2 * _RIDGE * weights


def _likelihood(data: Decisions, log: Floats, used: NDArray[np.bool_]) -> tuple[float, Floats]:
    """The cross-entropy of the documents' confidences, and its slope by each log confidence."""
    is_near = (data.groups == "near")[:, None]
    # A look-alike's label is about one document, which it does not need.
    counts = (data.importance * used)[:, None] * (data.listed | ~is_near)
    is_needed = data.listed & ~is_near
    # A few labels are wrong, and none may pull a weight far.
    noise, chance = 0.002, np.exp(log)
    likely = np.where(is_needed, chance, 1 - chance) + noise
    slopes = counts * np.where(is_needed, -chance, chance) / likely
    return float(-(counts * np.log(likely)).sum()), slopes


def _shortfall(
    data: Decisions, log: Floats, used: NDArray[np.bool_], softness: float
) -> tuple[float, Floats]:
    soft = expit((log - np.log(data.needed)) / softness) * (1 - 1e-9)
    chosen = np.where(data.named, 1 - 1e-9, soft) * _has_a_place(data)
    steepness = chosen * (1 - chosen) / softness
    total, slopes = 0.0, np.zeros_like(log)
    for label, aims in AIMS[data.kind].items():
        for group, bound in aims.items():
            rows = data.rows.get((label, "work" if group == "picked" else group), [])
            if not len(rows := rows[used[rows]] if len(rows) else rows):
                continue
            if group == "picked":
                short, slope = 100 * (chosen[rows].sum(1).mean() - bound), 100 * steepness[rows]
            else:
                counted = data.listed[rows] if group in ("work", "near") else 1
                left = 1 - chosen[rows] * counted
                none = left.prod(1, keepdims=True)
                slope = 100 * none / left * steepness[rows] * counted
                if group == "work":
                    short, slope = bound - 100 * (1 - none.mean()), -slope
                else:
                    short = bound - 100 * none.mean()
            if short > 0:
                # The pull levels off, so that an aim out of reach cannot bend the whole model.
                pull = _PULL / 4 if group == "picked" else _PULL
                bent = np.hypot(short, 1)
                total += pull * (bent - 1)
                slopes[rows] += pull * short / bent * slope / len(rows)
    return total, slopes
