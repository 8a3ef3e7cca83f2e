"""The fitted numbers. `benchmarks/fit.py` writes them to weights.json."""

import json
from pathlib import Path

from attrs import frozen


@frozen(eq=False)
class Cut:
    """The share of the best score that a runner-up needs."""

    closeness: float
    # How much less in a library of one, and by how many points it may fall short. The points
    # let a weak best bring more runners-up than a strong one.
    when_small: float
    slack: float


@frozen(eq=False)
class GateWeights:
    # The logistic weight of each signal, and what a small library adds to some of them.
    signals: dict[str, float]
    when_small: dict[str, float]
    # For whole skills, and for one-line descriptions. Most libraries lie between.
    cut: Cut
    cut_when_brief: Cut


@frozen(eq=False)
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
    gates: dict[str, GateWeights]


def read_weights(file: Path) -> Weights:
    values = json.loads(file.read_bytes())
    gates = {
        kind: GateWeights(
            gate["signals"], gate["when_small"], Cut(**gate["cut"]), Cut(**gate["cut_when_brief"])
        )
        for kind, gate in values.pop("gates").items()
    }
    return Weights(**values, gates=gates)


WEIGHTS_FILE = Path(__file__).with_name("weights.json")
FITTED = read_weights(WEIGHTS_FILE)
