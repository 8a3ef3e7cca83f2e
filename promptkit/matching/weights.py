"""The fitted numbers. `benchmarks/fit.py` writes them to weights.json."""

import json
from pathlib import Path

from attrs import frozen


@frozen
class Weights:
    # What a word scores in each field, and a pair of adjacent words anywhere.
    name: float
    tag: float
    summary: float
    opening: float
    text: float
    excluded: float
    pair: float
    # What a whole trigger or example adds, whatever the query's length.
    phrase: float
    # How much less some words of a query count.
    everyday: float
    character: float
    corrected: float
    pasted: float
    # What a cosine of 1 adds, when embeddings are on.
    meaning: float
    meaning_when_brief: float
    # A runner-up needs this share of the best score, without and with embeddings.
    closeness: float
    semantic_closeness: float
    closeness_when_small: float
    # The logistic gate's weight for each signal, what a small library adds to some of them,
    # and the weights with embeddings.
    gate: dict[str, float]
    gate_when_small: dict[str, float]
    semantic_gate: dict[str, float]


WEIGHTS_FILE = Path(__file__).with_name("weights.json")
FITTED = Weights(**json.loads(WEIGHTS_FILE.read_bytes()))
