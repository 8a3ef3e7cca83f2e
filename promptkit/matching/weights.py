"""The fitted numbers. `benchmarks/fit.py` writes them to weights.json."""

import json
from pathlib import Path

from attrs import frozen


@frozen(eq=False, repr=False)
class Model:
    """The weights of `confidence.py` for one kind of evidence."""

    # The logistic weight of each signal, and what a small library adds to some of them.
    signals: dict[str, float]
    when_small: dict[str, float]
    # And these, where its documents are short as well.
    when_small_and_brief: dict[str, float]
    for_agents: float
    # The weights of the log of the softmax's sharpness.
    spread: dict[str, float]


@frozen(eq=False, repr=False)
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
    # What an n-gram similarity of 1 adds, and how much more where documents are brief.
    ngrams: float
    ngrams_when_brief: float
    # The same for a semantic similarity of 1, and how much more if brief documents have examples.
    semantic: float
    semantic_when_brief: float
    semantic_with_examples: float
    models: dict[str, Model]


def read_weights(file: Path) -> Weights:
    values = json.loads(file.read_bytes())
    models = {kind: Model(**model) for kind, model in values.pop("models").items()}
    return Weights(**values, models=models)


WEIGHTS_FILE = Path(__file__).with_name("weights.json")
FITTED = read_weights(WEIGHTS_FILE)
