"""Measure `learn_from` beside classifiers that learn from the same requests."""

import argparse
import json
import random
import resource
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import methods
from datasets import RoutingSet, Row, read_rows, read_sets, write_skills
from people import Remembering, load_kit
from report import duration, environment, percent, print_table

from promptkit import Kit
from promptkit.matching.onnx_model import load_model

Select = Callable[[str], list[str]]


def write_cases(rows: list[Row], as_agents: bool, file: Path) -> Path:
    def label(names: list[str]) -> Row:
        return {"agent": names[0] if names else "none"} if as_agents else {"skills": names}

    cases = ({"query": row["query"], **label(row["relevant"])} for row in rows)
    file.write_text("".join(json.dumps(case) + "\n" for case in cases), encoding="utf-8")
    return file


def selector(kit: Kit) -> Select:
    library = kit.skills or kit.agents
    return lambda query: [match.name for match in library.select(query)]


def scikit_learn(skills: list[Row], traffic: list[Row]) -> Select:
    """A linear support vector machine over TF-IDF, with "nothing" as one more class."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    pairs = [(text, s["name"]) for s in skills for text in (s["description"], *s["examples"])]
    pairs += [(row["query"], next(iter(row["relevant"]), "")) for row in traffic]
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    features = make_union(pieces, TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True))
    model = make_pipeline(features, LinearSVC()).fit(*zip(*pairs, strict=True))
    return lambda query: [str(name) for name in model.predict([query]) if name]


def cell(select: Select, people: RoutingSet) -> str:
    right = percent(bool({*select(row["query"])} & {*row["relevant"]}) for row in people.queries)
    return f"{right:.0f} / {percent(not select(row['query']) for row in people.off_topic):.0f}"


def accuracy(people: RoutingSet, traffic: list[Row], model: Remembering, file: Path) -> Row:
    as_agents, skills = people.name.startswith("agent-"), people.skills
    contenders = {"No learning": selector(load_kit(skills, as_agents))}
    for label, rows, semantic in (
        ("300 cases", traffic[:300], False),
        ("All cases", traffic, False),
        ("With embeddings", traffic, model),
    ):
        cases = write_cases(rows, as_agents, file)
        contenders[label] = selector(
            load_kit(skills, as_agents, learn_from=cases, semantic=semantic)
        )
    if find_spec("sklearn"):
        contenders["scikit-learn"] = scikit_learn(skills, traffic)
    if find_spec("semantic_router"):
        contenders["semantic-router"] = methods.semantic_router(skills, model, traffic).select
    return {label: cell(select, people) for label, select in contenders.items()}


def multiplied(traffic: list[Row], count: int) -> list[Row]:
    """More requests than a set has, each with a few words of another."""
    rng, rows = random.Random(0), traffic[:count]
    while len(rows) < count:
        row, words = rng.choice(traffic), rng.choice(traffic)["query"].split()
        rows.append(row | {"query": " ".join([row["query"], *rng.choices(words, k=3)])})
    return rows


def costs(people: RoutingSet, rows: list[Row], folder: Path) -> Row:
    skills = write_skills(people.skills, folder / "skills")
    cases, starts = write_cases(rows, False, folder / "cases.jsonl"), []
    for _ in ("cold", "warm"):
        started = time.perf_counter()
        kit = Kit.load(skills, learn_from=cases, cache=folder / "cache")
        starts.append(time.perf_counter() - started)
    plain, seconds = Kit.load(skills, cache=False), {True: [], False: []}
    for row in people.queries:
        for is_learned, each in ((True, kit), (False, plain)):
            started = time.perf_counter()
            each.skills.select(row["query"])
            seconds[is_learned].append(time.perf_counter() - started)
    learned, unlearned = median(seconds[True]), median(seconds[False])
    return {
        "First start": duration(starts[0]),
        "Warm start": duration(starts[1]),
        "Peak memory": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB",
        "`select` (ratio to unlearned)": f"{duration(learned)} ({learned / unlearned:.1f})",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds people/")
    parser.add_argument("--speed", metavar="SET", help="instead, time the fit on this set")
    arguments = parser.parse_args()
    sets = read_sets(arguments.data, "people")
    files = sorted(arguments.data.glob("people/*/traffic.jsonl"))
    traffic = {file.parent.name: read_rows(file) for file in files}
    print(environment("numpy", "scikit-learn", "semantic-router"))
    with tempfile.TemporaryDirectory() as scratch:
        if name := arguments.speed:
            sizes = {size: multiplied(traffic[name], size) for size in (3000, 30_000)}
            rows = {f"{n:,}": costs(sets[name], sizes[n], Path(scratch, str(n))) for n in sizes}
            print_table("Cases", rows)
        else:
            model, file = Remembering(load_model(True)), Path(scratch, "cases.jsonl")
            rows = {name: accuracy(sets[name], own, model, file) for name, own in traffic.items()}
            print_table("Selected / silent", rows)


if __name__ == "__main__":
    main()
