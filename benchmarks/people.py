"""Compare promptkit with its peers on requests in end users' own words."""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from statistics import mean, median
from typing import Any

import methods
import numpy as np
from datasets import RoutingSet, Row, read_sets, sample, write_skills
from methods import Method, Selector
from report import duration, environment, percent, print_table

from promptkit import ConfigError, Kit
from promptkit.matching.languages import terms
from promptkit.matching.onnx_model import OnnxModel, Vectors, load_model

_TIMED = 300
_AGENTS, _OTHER_LANGUAGES = "agent-", "home-"
_BM25S_LANGUAGES = ("de", "es", "fr", "ru")


class Remembering:
    """A model that embeds each text once, whichever method asks."""

    def __init__(self, model: OnnxModel) -> None:
        self._request = cache(lambda text: model([text])[0])
        self._passage = cache(lambda text: model.passages([text])[0])

    def __call__(self, texts: list[str]) -> Vectors:
        return np.array([*map(self._request, texts)])

    def passages(self, texts: list[str]) -> Vectors:
        return np.array([*map(self._passage, texts)])


def load_kit(rows: list[Row], as_agents: bool, **options: Any) -> Kit:
    with tempfile.TemporaryDirectory() as scratch:
        root = write_skills(rows, Path(scratch))
        if not as_agents:
            return Kit.load(root, cache=False, **options)
        for file in [*root.glob("*/SKILL.md")]:
            file.rename(root / f"{file.parent.name}.md")
        return Kit.load(agents=root, cache=False, **options)


def promptkit(rows: list[Row], as_agents: bool, semantic: Callable | bool = False) -> Selector:
    kit = load_kit(rows, as_agents, semantic=semantic)
    library = kit.agents if as_agents else kit.skills

    def select(query: str) -> list[str]:
        prompt = kit.build(query)
        return [each.name for each in (*prompt.skills, prompt.agent) if each]

    return Selector(select, lambda query: [match.name for match in library.rank(query, 1)])


def contenders(name: str, model: Remembering) -> dict[str, Method]:
    ours = partial(promptkit, as_agents=name.startswith(_AGENTS))
    code = name.removeprefix(_OTHER_LANGUAGES)
    language = code if code in _BM25S_LANGUAGES else "en"
    found: dict[str, Method] = {
        "promptkit": ours,
        "promptkit, semantic": partial(ours, semantic=model),
        "bm25s": partial(methods.bm25, with_body=True, language=language),
    }
    if find_spec("semantic_router"):
        found["semantic-router"] = partial(methods.semantic_router, model=model)
    return found


def shares_no_word(row: Row, skills: list[Row]) -> bool:
    """Whether an English request has no stem of any right skill, stop words aside."""
    right = [skill for skill in skills if skill["name"] in row["relevant"]]
    texts = [" ".join([s["name"], s["description"], s["body"], *s["examples"]]) for s in right]
    return set(terms(row["query"])).isdisjoint(terms(" ".join(texts)))


def measure(selector: Selector, people: RoutingSet) -> dict[str, str]:
    """A cell for each table that this set has a row in."""
    rows = sample(people.queries)
    picks = [selector.select(row["query"]) for row in rows]
    ranks = [selector.rank(row["query"]) for row in rows] if selector.rank else picks

    def share_right(found: list[list[str]]) -> str:
        pairs = zip(found, rows, strict=True)
        return f"{percent(bool({*names} & {*row['relevant']}) for names, row in pairs):.1f}"

    silences = [not selector.select(row["query"]) for row in sample(people.off_topic)]
    silent = f"{percent(silences):.1f}" if silences else "–"
    cells = {
        "Hit@1": share_right([names[:1] for names in ranks]),
        "Recall / picked / silent": (
            f"{share_right(picks)} / {mean(map(len, picks)):.2f} / {silent}"
        ),
    }
    answered = [({*names}, row) for names, row in zip(picks, rows, strict=True)]
    if several := [names >= {*row["relevant"]} for names, row in answered if row.get("all")]:
        cells["Every skill of several"] = f"{percent(several):.1f}"
    if paraphrases := [
        bool(names & {*row["relevant"]})
        for names, row in answered
        if "lang" not in row and shares_no_word(row, people.skills)
    ]:
        cells["Recall with no shared word"] = f"{sum(paraphrases)} of {len(paraphrases)}"
    return cells


def converse(people: RoutingSet, semantic: Callable | bool) -> dict[str, str]:
    """Send each conversation turn by turn. A skill that was sent stays for the later turns."""
    usages, served, needless = [], [], []
    kit = load_kit(people.skills, as_agents=False, semantic=semantic, observers=[usages.append])
    for conversation in people.conversations:
        messages, sent, needed = [], set(), set()
        for turn in conversation["turns"]:
            messages.append({"role": "user", "content": turn["query"]})
            kit.prepare({"model": "any", "messages": messages})
            usage = usages.pop()
            held = {name for name in usage.skills if usage.reductions.get(name) != "dropped"}
            sent.update(held)
            needed.update(turn["relevant"])
            if turn["relevant"]:
                served.append(not held.isdisjoint(turn["relevant"]))
            if turn["reply"]:
                messages.append({"role": "assistant", "content": turn["reply"]})
        needless.append(len(sent - needed))
    return {
        "Turns with a right skill": f"{percent(served):.1f}",
        "Needless skills": f"{mean(needless):.2f}",
    }


def time_build(people: RoutingSet, model: OnnxModel, peers_model: OnnxModel) -> dict[str, str]:
    """Each request is new to all, which take turns, so that a busy moment slows them alike."""
    kit = load_kit(people.skills, people.name.startswith(_AGENTS), semantic=model)
    steps = {"`build`": kit.build, "Forward pass": lambda query: model([query])}
    if find_spec("semantic_router"):
        steps["semantic-router"] = methods.semantic_router(people.skills, peers_model).select
    queries = [*dict.fromkeys(row["query"] for row in sample(people.queries))][:_TIMED]
    seconds = defaultdict(list)
    for number, query in enumerate(queries):
        # Whichever goes later finds the processor's caches warm.
        for name in [*steps][:: 1 if number % 2 else -1]:
            started = time.perf_counter()
            steps[name](query)
            seconds[name].append(time.perf_counter() - started)
    ours = median(seconds["`build`"])
    return {
        name: f"{duration(median(own))} ({ours / median(own):.2f})" for name, own in seconds.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds people/")
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="default: all")
    parser.add_argument(
        "--multilingual",
        metavar="MODEL",
        default="multilingual",
        help=f'the model for the {_OTHER_LANGUAGES}* sets; default: semantic="multilingual"',
    )
    parser.add_argument(
        "--speed", action="store_true", help="instead, time build beside the model and a peer"
    )
    parser.add_argument(
        "--peers-model", metavar="FOLDER", help="with --speed, semantic-router's; default: ours"
    )
    arguments = parser.parse_args()
    sets = read_sets(arguments.data, "people")
    names = arguments.sets or list(sets)
    if unknown := [name for name in names if name not in sets]:
        parser.error(f"{arguments.data} has no people/{unknown[0]}/skills.jsonl")
    try:
        models = {
            name: load_model(arguments.multilingual if name.startswith(_OTHER_LANGUAGES) else True)
            for name in names
        }
    except ConfigError as error:
        parser.error(str(error))
    print(environment("onnxruntime", "tokenizers", "bm25s", "semantic-router"))
    if arguments.speed:
        peers = load_model(arguments.peers_model) if arguments.peers_model else None
        rows = {name: time_build(sets[name], models[name], peers or models[name]) for name in names}
        print_table("Median (ratio of build to it)", rows)
        return
    if not find_spec("semantic_router"):
        print("semantic-router is not installed, so it is left out.")
    remembering = {model: Remembering(model) for model in models.values()}
    tables = defaultdict(lambda: defaultdict(dict))
    for name in names:
        print(f"Measuring {name}", file=sys.stderr)
        for label, method in contenders(name, remembering[models[name]]).items():
            for title, cell in measure(method(sets[name].skills), sets[name]).items():
                tables[title][name][label] = cell
        if sets[name].conversations:
            for label, semantic in (("no model", False), ("semantic", remembering[models[name]])):
                tables["Conversations"][f"{name}, {label}"] = converse(sets[name], semantic)
    for title, rows in tables.items():
        print_table(title, rows)


if __name__ == "__main__":
    main()
