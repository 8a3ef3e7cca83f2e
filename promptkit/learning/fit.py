"""Turn labelled requests into a Fit: regress, then calibrate on the held-out outputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from promptkit._base.disk_cache import digest
from promptkit.learning.regression import Doubles, regress
from promptkit.matching.document import summary_of
from promptkit.matching.learned import Fit, Floats, fit_signals
from promptkit.matching.matcher import Matcher
from promptkit.matching.query import read_query
from promptkit.matching.semantic import Progress

# Documents with no cases get an output too, from their own texts, up to this many in all.
_MOST_OUTPUTS = 400
_MOST_EXAMPLES = 20
# What calibration usually finds on public intent sets, and how firmly few cases are held to it.
_USUAL_SHARES, _SHARES_PULL = np.array([10.0, 1.0]), np.array([0.3, 3.0])
_USUAL_FITS, _FITS_PULL = np.array([0.0, 5.0, -6.0, 0.2, 0.1]), np.array([1, 0.5, 0.5, 3, 10])
_LEAST_SHARES = 0.05
# Calibration sees only a case's nearest rivals, which makes it a little too sure of the best.
_SHARES_CAUTION = 0.76
# A request gets nothing at even odds that anything fits. With this few cases, it takes 1 to 2.
_CASES_FOR_HALF_THE_BAR = 180
# A document's only case, once held out, shows calibration how a document with no cases fares. When
# this share of the cases are such, those documents need no other protection.
_SHARE_OF_ONLY_CASES = 0.1
_RIVALS = 20
_NEWTON_STEPS = 12
# Trust in any request grows from none to full over these numbers of cases, and of "nothing" cases.
_ENOUGH_CASES, _ENOUGH_OF_NOTHING = (40, 160), (0, 20)
# It also needs about this many different labels, or half of all that there are.
_ENOUGH_LABELS = 5
# Short of that, a request is trusted only if its value beats those of this share of the cases. The
# share is higher for few or narrow cases, whose wording says little about their subject.
_NARROW_QUANTILE, _BROAD_QUANTILE, _LEAST_FAMILIAR = 0.25, 0.15, 0.45


class Labelled(NamedTuple):
    """A request, and how much it needs each document. With none, it needs nothing."""

    text: str
    needs: dict[int, float]


def fit_matcher(
    matcher: Matcher, cases: Sequence[Labelled], progress: Progress | None = None
) -> Fit:
    matcher = matcher.with_learned(None)
    needed = np.array([number for case in cases for number in case.needs], np.intp)
    counts = np.bincount(needed, minlength=len(matcher.documents))
    has_cases = counts > 0
    outputs = max(int(has_cases.sum()), _MOST_OUTPUTS)
    documents = np.sort(np.argsort(~has_cases, kind="stable")[:outputs])
    # A hash shuffles them, alike on every replica and whatever the order of the files.
    cases = sorted(cases, key=lambda case: digest(case.text.encode(errors="replace")))
    rows = [*_own_texts(matcher, documents.tolist()), *cases]
    targets = np.zeros((len(rows), len(documents) + 1), np.float32)
    for target, row in zip(targets, rows, strict=True):
        target[documents.searchsorted([*row.needs])] = [*row.needs.values()]
        target[-1] = not row.needs
    vectors = matcher.embedded([row.text for row in rows])
    found = regress([read_query(row.text).folded for row in rows], targets, vectors, progress)
    held_out = found.held_out[-len(cases) :]
    shares, fits = _calibrated(matcher, cases[-len(held_out) :], held_out, documents)
    labels = targets[-len(cases) :].sum(0)
    breadth = _breadth(labels)
    usual = np.quantile(held_out.max(1), (_NARROW_QUANTILE, _BROAD_QUANTILE))
    familiar = (1 - breadth) * max(usual[0], _LEAST_FAMILIAR) + breadth * usual[1]
    no_rows = np.zeros((0, 0), np.float32)
    return Fit(
        hashes=found.hashes,
        rarities=found.rarities,
        weights=found.weights,
        vectors=no_rows if vectors is None else vectors,
        coefficients=no_rows if vectors is None else found.coefficients,
        documents=documents,
        novelty=_novelty(counts, documents, len(cases)),
        has_combinations=any(sum(case.needs.values()) > 1.5 for case in cases),
        fits=fits,
        shares=shares * _SHARES_CAUTION,
        enough_odds=len(cases) / (len(cases) + _CASES_FOR_HALF_THE_BAR),
        least_trust=breadth * float(np.interp(labels[-1], _ENOUGH_OF_NOTHING, (0, 1))),
        familiar=max(float(familiar), 0.01),
        unseen_rarity=found.unseen_rarity,
    )


def _own_texts(matcher: Matcher, numbers: list[int]) -> list[Labelled]:
    rows = []
    for number in numbers:
        document = matcher.documents[number]
        texts = summary_of(document), *document.examples[:_MOST_EXAMPLES]
        rows += [Labelled(text, {number: 1.0}) for text in texts]
    return rows


def _novelty(counts: np.ndarray, documents: np.ndarray, case_count: int) -> Doubles:
    """`counts` has each document's number of cases, and `documents` are those with an output."""
    only_cases = (counts == 1).sum() / case_count
    # The regression cannot speak for a document that has no output.
    novelty = np.ones(len(counts))
    novelty[documents] = np.interp(only_cases, (0, _SHARE_OF_ONLY_CASES), (1, 0))
    novelty[counts > 0] = 0
    return novelty


def _breadth(counts: Floats) -> float:
    """How far the cases can speak for any request, given the number with each label."""
    shares = counts[counts > 0] / counts.sum()
    labels = np.exp(-shares @ np.log(shares))
    enough_labels = max(min(len(counts) / 2, _ENOUGH_LABELS), 1.5)
    return float(
        np.interp(counts.sum(), _ENOUGH_CASES, (0, 1))
        * np.interp(labels, (1, enough_labels), (0, 1)) ** 2
    )


def _calibrated(
    matcher: Matcher, cases: Sequence[Labelled], held_out: Floats, documents: np.ndarray
) -> tuple[Doubles, Doubles]:
    """The weights of a document's share, and of the odds that anything fits."""
    evidence, needs, odds = [], [], []
    for case, outputs in zip(cases, held_out, strict=True):
        ranking = matcher.rank(case.text)
        values, scores = np.zeros(len(ranking.scores)), ranking.plain_scores()
        values[documents] = outputs[:-1].clip(min=0)
        both = np.stack([values, scores], axis=1)
        rivals = np.argsort(-both @ _USUAL_SHARES, kind="stable")[:_RIVALS]
        evidence.append(both[rivals])
        needs.append([case.needs.get(number, 0.0) for number in rivals.tolist()])
        odds.append(matcher.log_odds(ranking))
    rivals_evidence = np.array(evidence)
    shares = _softmax_weights(rivals_evidence, np.array(needs), _USUAL_SHARES, _SHARES_PULL)
    shares = shares.clip(min=_LEAST_SHARES)
    best = rivals_evidence[np.arange(len(cases)), (rivals_evidence @ shares).argmax(1)]
    signals = np.array([*map(fit_signals, best[:, 0], held_out[:, -1], best[:, 1], odds)])
    has_needs = np.array([bool(case.needs) for case in cases])
    if has_needs.all() or not has_needs.any():
        return shares, _USUAL_FITS
    # A logistic model is a softmax between its signals and nothing.
    choices = np.stack([signals, np.zeros_like(signals)], axis=1)
    chosen = np.stack([has_needs, ~has_needs], axis=1).astype(np.float64)
    return shares, _softmax_weights(choices, chosen, _USUAL_FITS, _FITS_PULL)


def _softmax_weights(signals: Doubles, chosen: Doubles, usual: Doubles, pull: Doubles) -> Doubles:
    """The most likely weights, by Newton's method. `signals` is by case, choice and signal."""
    weights, counts = np.zeros_like(usual), chosen.sum(1, keepdims=True)
    for _ in range(_NEWTON_STEPS):
        logits = signals @ weights
        chances = np.exp(logits - logits.max(1, keepdims=True))
        chances /= chances.sum(1, keepdims=True)
        centred = signals - np.einsum("nc,ncs->ns", chances, signals)[:, None]
        slope = np.einsum("nc,ncs->s", chosen, centred) - pull * (weights - usual)
        curve = np.einsum("nc,ncs,nct->st", counts * chances, centred, centred) + np.diag(pull)
        step = np.linalg.solve(curve, slope)
        # A full step can overshoot far from the optimum.
        weights = weights + step / max(1.0, float(np.abs(centred @ step).max()) / 4)
    return weights
