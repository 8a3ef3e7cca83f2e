import numpy as np
import pytest
from attrs import evolve

from promptkit.matching import gate
from promptkit.matching.matcher import LEAST_CLOSENESS, Matcher
from promptkit.matching.meaning import Likeness
from promptkit.matching.profile import Document
from promptkit.matching.weights import FITTED


def matcher_of(size, weights=FITTED):
    documents = [Document(f"s{number}", f"Topic{number} glazes.") for number in range(size)]
    return Matcher(documents, weights=weights)


def with_likeness(ranking, value, across_scripts=False):
    size = len(ranking.scores)
    columns = (np.full(size, each) for each in (value, True, across_scripts))
    return evolve(ranking, likeness=Likeness(*columns))


def test_the_weights_are_those_of_the_signals():
    assert tuple(FITTED.gate) == gate.SIGNALS
    assert tuple(FITTED.gate_when_small) == gate.SMALL_SIGNALS
    assert tuple(FITTED.semantic_gate) == gate.SEMANTIC_SIGNALS


@pytest.mark.parametrize(("size", "share"), [(1, 1), (8, 1), (28, 0.5), (100, 0), (300, 0)])
def test_small_library_weights_fade_with_size(size, share):
    def margin(when_small):
        matcher = matcher_of(size, evolve(FITTED, gate_when_small=when_small))
        return matcher.margin(matcher.rank("glazes crack whenever winter kilns cool"), 0)

    assert margin({"bias": 1.0}) - margin({}) == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize(
    ("size", "needed"), [(2, 0.25), (24, 0.25), (80, 0.29), (270, 0.33), (1000, 0.33)]
)
def test_a_larger_library_needs_more_likeness_across_scripts(size, needed):
    matcher = matcher_of(size)
    ranking = matcher.rank("这条数据库查询太慢了")
    below, above = (with_likeness(ranking, needed + step, True) for step in (-0.01, 0.01))
    assert matcher.margin(below, 0) < 0 < matcher.margin(above, 0)


def test_runners_up_must_be_closer_when_embeddings_vote():
    matcher = matcher_of(24)
    ranking = matcher.rank("topic0")
    voted = with_likeness(ranking, 0.5)
    assert matcher.needed_to_follow(voted, 0) > matcher.needed_to_follow(ranking, 0)


def test_a_tiny_library_still_has_a_cut():
    matcher = matcher_of(2)
    ranking = matcher.rank("topic0 glazes")
    needed = matcher.needed_to_follow(ranking, 0)
    assert needed == pytest.approx(LEAST_CLOSENESS * ranking.scores[0])
    assert matcher.select(ranking, 3) == [0]
