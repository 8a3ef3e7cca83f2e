"""Measure small support libraries on customers' messages, with and without a fallback."""

import argparse
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import mean

from datasets import RoutingSet, read_sets
from people import Remembering, load_kit
from report import environment, print_table

from promptkit.matching.onnx_model import load_model


def measure(sets: list[RoutingSet], with_examples: bool, **options: object) -> dict[str, str]:
    seen = defaultdict(list)
    for library in sets:
        rows = [row if with_examples else row | {"examples": []} for row in library.skills]
        kit = load_kit(rows, as_agents=False, **options)
        for row in library.queries:
            sent = {skill.name for skill in kit.build(row["query"]).skills}
            seen["Served"].append(100 * (sent >= {*row["relevant"]}))
            seen["Skills sent"].append(len(sent))
            seen["Share of the library"].append(100 * len(sent) / len(rows))
        for row in library.off_topic:
            title = "Silent on small talk" if row["kind"] == "chat" else "Silent on other subjects"
            seen[title].append(100 * (not kit.build(row["query"]).skills))
    return {title: f"{mean(values):.1f}" for title, values in seen.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds support/")
    parser.add_argument("--model", default=True, help="default: that of semantic=True")
    arguments = parser.parse_args()
    sets = [*read_sets(arguments.data, "support").values()]
    model = Remembering(load_model(arguments.model))
    print(environment("onnxruntime"))
    rows = {}
    for fallback, semantic, examples in product(([], "*"), (False, model), (False, True)):
        parts = {"examples": examples, "embeddings": semantic, "fallback": fallback}
        label = ", ".join(name for name, is_on in parts.items() if is_on) or "descriptions alone"
        rows[label] = measure(sets, examples, semantic=semantic, fallback=fallback)
    print_table("Set-up", rows)


if __name__ == "__main__":
    main()
