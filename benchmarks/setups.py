"""Measure what each option gains: examples, embeddings, and at most a judge.

The judge knows the labels, and picks a right skill whenever its shortlist has one. It shows a
ceiling, and how often a model would be asked. It says nothing of any model.
"""

import argparse
from pathlib import Path
from typing import Any

from datasets import RoutingSet, read_sets, sample
from people import Remembering, load_kit
from report import percent, print_table

from promptkit.matching.onnx_model import load_model

SETS = ("banking77", "clinc150", "hint3-curekart")


def recall(labelled: RoutingSet, with_examples: bool, is_judged: bool, semantic: Any) -> str:
    skills = [row if with_examples else row | {"examples": []} for row in labelled.skills]
    right: list[str] = []

    def judge(query: str, candidates: list[Any]) -> list[str]:
        return [each.name for each in candidates if each.name in right]

    kit = load_kit(skills, False, semantic=semantic, judge=judge if is_judged else None)
    found, asked = [], []
    for row in sample(labelled.queries):
        right[:] = row["relevant"]
        prompt = kit.build(row["query"])
        found.append(any(skill.name in right for skill in prompt.skills))
        asked.append(bool(prompt.judged))
    return f"{percent(found):.0f}" + (f", asked on {percent(asked):.0f}" if is_judged else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds people/")
    sets, model = read_sets(parser.parse_args().data, "people"), Remembering(load_model(True))
    setups = {
        "Descriptions alone": (False, False, False),
        "With examples": (True, False, False),
        "Examples and embeddings": (True, False, model),
        "Examples and a perfect judge": (True, True, False),
        "All three": (True, True, model),
    }
    rows = {
        label: {name: recall(sets[name], *setup) for name in SETS}
        for label, setup in setups.items()
    }
    print_table("Right skill selected, %", rows)


if __name__ == "__main__":
    main()
