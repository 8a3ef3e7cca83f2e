"""Apply what was learned from an app's labelled requests to the ranking of a new one.

A regression gives a value for each document and one for "nothing": near 1 for the label of similar
requests, and near 0 for the others. Those values and the built-in scores together give the learned
confidences, which replace the built-in ones as far as the cases can be trusted on this request.
"""

from itertools import pairwise
from math import exp, log, sqrt
from operator import mul
from typing import NamedTuple
from zlib import crc32

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from promptkit._base.lazy import regex
from promptkit.matching.confidence import MOST_RIVALS, WIDEST_GAP
from promptkit.matching.ranking import Lesson, Ranking
from promptkit.matching.replies import is_small_talk
from promptkit.matching.text import is_unspaced, overlapping, runs

Floats = NDArray[np.float32]
# A word, or two in a row. An empty word stands for the start or the end of the text.
Unit = str | tuple[str, str]

_PIECE_SIZES, _UNSPACED_PIECE_SIZES = (2, 3, 4, 5), (1, 2, 3)
_PIECE_WEIGHT, _WORD_WEIGHT, _PAIR_WEIGHT = 1.0, 2.0, 2.0
_DIGITS = regex(r"\d+")
# Of a long text, this much of each end is read. What it asks for may be at either.
_END_CHARACTERS = 500
_MAX_REMEMBERED_BYTES = 8 * 1024 * 1024
# With embeddings, this much of two requests' similarity is that of their vectors.
SEMANTIC_SHARE, _SEMANTIC_SHARPNESS = 0.7, 1.5
# The built-in score of a request that names its subject, which a value of 1 is worth.
_FULL_SCORE = 2.5
_MOST_ODDS = 6.0
# Trust is full for a request whose value is this far above `Fit.familiar`.
_TRUST_RAMP = 0.2
# Under this share of `Fit.familiar` there is no trust. At twice as much there is `least_trust`.
_FAINT_SHARE = 0.17
# Above this value, most of the similar cases have the label.
_MAJORITY = 0.5


class Fit(NamedTuple):
    """All that learning keeps. It has no request's text, only hashes of its pieces."""

    # By feature: its hash, its weight, and what it adds to each output.
    hashes: NDArray[np.uint32]
    rarities: Floats
    weights: Floats
    # By text, with embeddings: its vector, and what it adds to each output.
    vectors: Floats
    coefficients: Floats
    # The document of each output. The last output is "nothing", and has none.
    documents: NDArray[np.intp]
    # By document, from 0 to 1: how far the built-in matching must decide, since it has no cases.
    novelty: NDArray[np.float64]
    # Whether any case needs several documents at once.
    has_combinations: bool
    # The weights of `fit_signals`, and those of a value and a built-in score in a document's share.
    fits: NDArray[np.float64]
    shares: NDArray[np.float64]
    # The odds that anything fits under which a request gets nothing.
    enough_odds: float
    # From 0 to 1, how far the cases decide even an unfamiliar request.
    least_trust: float
    # A request whose best value is above this resembles the cases, and they are trusted more on it.
    familiar: float
    unseen_rarity: float


def units(folded: str) -> list[Unit]:
    if len(folded) > 2 * _END_CHARACTERS:
        folded = f"{folded[:_END_CHARACTERS]} {folded[-_END_CHARACTERS:]}"
    found = runs(_DIGITS.sub("0", folded))
    words_and_pairs: list[Unit] = [*found, *pairwise(["", *found, ""])]
    return list(dict.fromkeys(words_and_pairs)) if found else []


def features(unit: Unit) -> dict[int, float]:
    """By hash, the weights of a pair of words, or of a word and its pieces."""
    if isinstance(unit, tuple):
        return {_hash("\t".join(unit)): _PAIR_WEIGHT}
    if is_unspaced(unit):
        pieces = (piece for size in _UNSPACED_PIECE_SIZES for piece in overlapping(unit, size))
        return dict.fromkeys(map(_hash, pieces), _PIECE_WEIGHT)
    pieces = (piece for size in _PIECE_SIZES for piece in overlapping(f" {unit} ", size))
    return dict.fromkeys(map(_hash, pieces), _PIECE_WEIGHT) | {_hash(f"\n{unit}"): _WORD_WEIGHT}


def _hash(text: str) -> int:
    return crc32(text.encode(errors="surrogatepass"))


def semantic_kernel(cosines: Floats) -> Floats:
    return np.asarray(SEMANTIC_SHARE * np.exp(_SEMANTIC_SHARPNESS * (cosines - 1)), np.float32)


def fit_signals(value: float, nothing: float, score: float, odds: float) -> list[float]:
    """What tells whether the library has anything for a request, given its best document."""
    return [1.0, value, nothing, score, min(max(odds, -_MOST_ODDS), _MOST_ODDS)]


class Learned:
    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self._rows = dict(zip(fit.hashes.tolist(), range(len(fit.hashes)), strict=True))
        self._width = len(fit.documents) + 2
        self._fits: list[float] = fit.fits.tolist()
        self._by_value, self._by_score = map(float, fit.shares)
        self._known: dict[Unit, bytes] = {}
        self._most_known = _MAX_REMEMBERED_BYTES // (4 * self._width + 200)

    def applied_to(
        self, ranking: Ranking, confidences: dict[int, float], odds: float, vector: Floats | None
    ) -> Ranking:
        """`confidences` and `odds` are the built-in ones, and `vector` is the query's embedding."""
        outputs = self._outputs(ranking.query.folded, vector)
        values, nothing = np.zeros(len(ranking.scores), np.float32), outputs.item(-1)
        values[self.fit.documents] = outputs[:-1].clip(min=0)
        trust = self._trust(values, nothing, ranking, confidences)
        if not trust:
            return ranking
        plain = ranking.plain_scores()
        logits = self._by_value * values + self._by_score * plain
        if ranking.allowed is not None:
            logits *= ranking.allowed
        scale = 1 / (self._by_value / _FULL_SCORE + self._by_score)
        added = trust * (scale * logits - plain)
        best = int(logits.argmax())
        signals = fit_signals(values.item(best), nothing, plain.item(best), odds)
        learned_odds = sum(map(mul, signals, self._fits))
        blended = {number: (1 - trust) * chance for number, chance in confidences.items()}
        fits = 1 / (1 + exp(-learned_odds))
        shares = _shares(logits, best)
        if self.fit.has_combinations:
            shares |= _needed_together(values * (logits > 0), shares)
        for number, share in shares.items():
            blended[number] = blended.get(number, 0.0) + trust * fits * share
        leaders = sorted(blended.items(), key=lambda item: (-item[1], item[0]))[:MOST_RIVALS]
        total = min(max((1 - trust) * sum(confidences.values()) + trust * fits, 1e-6), 1 - 1e-6)
        lesson = Lesson(
            added, dict(leaders), log(total / (1 - total)), trust * self.fit.enough_odds
        )
        return evolve(ranking, scores=ranking.scores + added, lesson=lesson)

    def _trust(
        self, values: Floats, nothing: float, ranking: Ranking, confidences: dict[int, float]
    ) -> float:
        best = int(values.argmax())
        value = values.item(best)
        if value > nothing and ranking.allowed is not None and not ranking.allowed[best]:
            # The cases point to what this request may not have, and say nothing about the rest.
            return 0.0
        top = max(value, nothing)
        trust = min((top - self.fit.familiar) / _TRUST_RAMP, 1.0)
        if trust < self.fit.least_trust and not is_small_talk(ranking.query.ask):
            # However many the cases are, they say nothing about a request unlike them all.
            likeness = min(max(top / (_FAINT_SHARE * self.fit.familiar) - 1, 0.0), 1.0)
            trust = max(trust, self.fit.least_trust * likeness)
        # The cases know nothing of a new document, whose own text must speak for it.
        untaught = sum(chance * self.fit.novelty.item(n) for n, chance in confidences.items())
        return max(trust, 0.0) * (1 - untaught)

    def _outputs(self, folded: str, vector: Floats | None) -> Floats:
        known = self._known.get
        rows = b"".join([known(unit) or self._row(unit) for unit in units(folded)])
        total: Floats = np.frombuffer(rows, np.float32).reshape(-1, self._width).sum(0)
        outputs = total[:-1] / (sqrt(total.item(-1)) or 1.0)
        if vector is not None:
            # Not `@`: the BLAS threads that it wakes would spin, and slow the model's next run.
            similarities = semantic_kernel(np.vecdot(self.fit.vectors, vector))
            outputs += np.einsum("t,to->o", similarities, self.fit.coefficients)
        return outputs

    def _row(self, unit: Unit) -> bytes:
        """What a unit adds to each output, then to the squared length of the query."""
        row, squares = np.zeros(self._width, np.float32), 0.0
        numbers: list[int] = []
        values: list[float] = []
        for feature, weight in features(unit).items():
            number = self._rows.get(feature)
            weight *= self.fit.unseen_rarity if number is None else self.fit.rarities.item(number)
            squares += weight**2
            if number is not None:
                numbers.append(number)
                values.append(weight)
        if numbers:
            row[:-1] = np.array(values, np.float32) @ self.fit.weights[numbers]
        row[-1] = squares
        if len(self._known) >= self._most_known:
            self._known = {}
        found = self._known[unit] = row.tobytes()
        return found


def _shares(logits: Floats, best: int) -> dict[int, float]:
    """A softmax, of which only the documents that have a score and are near the best are given."""
    top = logits.item(best)
    weights = np.exp(logits - top)
    near: list[int] = (logits > max(top - WIDEST_GAP, 0.0)).nonzero()[0].tolist()
    total = float(weights.sum())
    return {number: weights.item(number) / total for number in near}


def _needed_together(values: Floats, shares: dict[int, float]) -> dict[int, float]:
    """Documents that the similar cases need all at once are no rivals for a share."""
    numbers: list[int] = (values > _MAJORITY).nonzero()[0].tolist()
    if len(numbers) < 2:
        return {}
    return dict.fromkeys(numbers, sum(shares.get(number, 0.0) for number in numbers))
