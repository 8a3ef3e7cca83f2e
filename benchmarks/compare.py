"""Compare promptkit's selection with its peers' on labelled routing sets."""

import argparse
import asyncio
import random
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import mean, median

import methods
from chart import draw
from datasets import RoutingSet, Row, read_off_topic, read_sets, with_typos
from methods import Method, Selector
from report import duration, environment, percent, print_table

from promptkit.matching.onnx_model import load_model

MAIN_SET = "authors"
EAGERNESS = (0, 0.25, 0.5, 0.75, 1)
_CHART = {
    "Right skill first": "First",
    "Right skill selected": "Recall",
    "Silent on small talk": "Silent, chat",
}
_TWO_SUBJECT_REQUESTS = 500
_SMALL_SIZE, _DRAWS_PER_REPOSITORY = 8, 10
_CHINESE_SIZES = (2, 4, 8)
Figures = dict[str, float]
OffTopic = dict[str, list[str]]


def has_any(found: list[str], wanted: list[str]) -> bool:
    return not set(found).isdisjoint(wanted)


def hit_at_1(selector: Selector, queries: list[Row], typos: bool = False) -> float:
    rank = selector.rank or selector.select
    return percent(
        has_any(rank(with_typos(row["query"]) if typos else row["query"])[:1], row["relevant"])
        for row in queries
    )


def selection(selector: Selector, routing: RoutingSet, off_topic: OffTopic) -> Figures:
    picks, seconds = [], []
    for row in routing.queries:
        started = time.perf_counter()
        picks.append(selector.select(row["query"]))
        seconds.append(time.perf_counter() - started)
    figures = {
        "Recall": percent(map(has_any, picks, (row["relevant"] for row in routing.queries))),
        "Picked": mean(map(len, picks)),
    }
    if routing.near_misses:
        figures["Near miss"] = percent(
            not has_any(selector.select(row["query"]), row["irrelevant"])
            for row in routing.near_misses
        )
    for kind, queries in off_topic.items():
        figures[f"Silent, {kind}"] = percent(not selector.select(query) for query in queries)
    return figures | {"Time": median(seconds)}


def cells(figures: Figures, without: tuple[str, ...] = ()) -> dict[str, str]:
    formats = {"Time": duration, "Picked": "{:.2f}".format}
    return {
        name: formats.get(name, "{:.1f}".format)(value)
        for name, value in figures.items()
        if name not in without
    }


def contenders(runner: asyncio.Runner, semantic: bool) -> dict[str, Method]:
    found: dict[str, Method] = {"promptkit": methods.promptkit}
    if semantic:
        found["promptkit, semantic"] = partial(methods.promptkit, semantic=True)
    found["bm25s, whole file"] = partial(methods.bm25, with_body=True)
    found["bm25s, frontmatter"] = partial(methods.bm25, with_body=False)
    if semantic and find_spec("semantic_router"):
        found["semantic-router, MiniLM"] = partial(methods.semantic_router, model=load_model(True))
    elif semantic:
        print("semantic-router is not installed, so it is left out.")
    if find_spec("agentskills_retrieval"):
        peer = partial(methods.agentskills, runner=runner)
        found["agentskills-retrieval, BM25"] = partial(peer, semantic=False)
        if semantic:
            found["agentskills-retrieval, MiniLM"] = partial(peer, semantic=True)
    else:
        print("agentskills-retrieval is not installed (it needs Python 3.12), so it is left out.")
    return found | {"substring triggers": methods.substrings}


def compare(sets: dict[str, RoutingSet], off_topic: OffTopic, semantic: bool) -> dict[str, Figures]:
    """Print both tables, and return each method's figures on the main set."""
    main, hits, details = sets[MAIN_SET], {}, {}
    with asyncio.Runner() as runner:
        for label, method in contenders(runner, semantic).items():
            print(f"Measuring {label}", file=sys.stderr)
            selector = method(main.skills)
            # Timed first, while no method has seen the queries.
            details[label] = selection(selector, main, off_topic)
            hits[label] = {
                MAIN_SET: hit_at_1(selector, main.queries),
                f"{MAIN_SET}, typos": hit_at_1(selector, main.queries, typos=True),
            }
            for other in (routing for routing in sets.values() if routing is not main):
                hits[label][other.name] = hit_at_1(method(other.skills), other.queries)
    print_table("Hit@1", {label: cells(row) for label, row in hits.items()})
    print_table(f"On {MAIN_SET}", {label: cells(row) for label, row in details.items()})
    return {label: details[label] | {"First": hits[label][MAIN_SET]} for label in hits}


def eagerness(main: RoutingSet, off_topic: OffTopic) -> None:
    rows = {}
    for value in EAGERNESS:
        figures = selection(methods.promptkit(main.skills, eagerness=value), main, off_topic)
        rows[str(value)] = cells(figures, without=("Time",))
    print_table("Eagerness", rows)


def small_libraries(main: RoutingSet) -> None:
    """Libraries drawn from one repository, each asked all the requests for its skills."""
    rng, recalls = random.Random(0), []
    labelled = {name for row in main.queries for name in row["relevant"]}
    for source in sorted({row["source"] for row in main.queries}) * _DRAWS_PER_REPOSITORY:
        own = [s for s in main.skills if s["source"] == source and s["name"] in labelled]
        skills = rng.sample(own, min(_SMALL_SIZE, len(own)))
        select, names = methods.promptkit(skills).select, [skill["name"] for skill in skills]
        rows = [row for row in main.queries if has_any(row["relevant"], names)]
        recalls += [has_any(select(row["query"]), row["relevant"]) for row in rows]
    print_table("Small libraries", {f"{_SMALL_SIZE} skills": cells({"Recall": percent(recalls)})})


def small_chinese_libraries(chinese: RoutingSet, off_topic: list[str]) -> None:
    """A few skills cannot show which pairs of characters are common, and so mean nothing."""
    rng, rows = random.Random(0), {}
    for size in _CHINESE_SIZES:
        draws = [rng.sample(chinese.skills, size) for _ in range(_DRAWS_PER_REPOSITORY)]
        figures = {}
        for title, body in (("Silent", {}), ("Silent, no bodies", {"body": ""})):
            libraries = [methods.promptkit([skill | body for skill in draw]) for draw in draws]
            figures[title] = percent(
                not library.select(query) for library in libraries for query in off_topic
            )
        rows[f"{size} skills"] = cells(figures)
    print_table("Small Chinese libraries", rows)


def two_subjects(main: RoutingSet) -> None:
    """Join requests from two repositories, each of which selects its skill when asked alone."""
    select, rng = methods.promptkit(main.skills).select, random.Random(0)
    served = [row for row in main.queries if has_any(select(row["query"]), row["relevant"])]
    if len({row["source"] for row in served}) < 2:
        return
    counts = []
    for first in rng.choices(served, k=_TWO_SUBJECT_REQUESTS):
        second = rng.choice([row for row in served if row["source"] != first["source"]])
        picked = select(f"{first['query']} Also: {second['query']}")
        counts.append(sum(has_any(picked, row["relevant"]) for row in (first, second)))
    shares = {
        name: percent(count == wanted for count in counts)
        for wanted, name in enumerate(("Neither", "One", "Both"))
    }
    print_table("Two subjects", {"Skills selected": cells(shares)})


def across_scripts(sets: dict[str, RoutingSet], off_topic: OffTopic, model: str) -> None:
    """Ask the Chinese queries of the English skills that have the same names."""
    chinese, english = sets["chinese"], sets[MAIN_SET].skills
    names = {skill["name"] for skill in chinese.skills}
    twins = [skill for skill in english if skill["name"] in names]
    shared = [skill["name"] for skill in twins]
    queries = [row for row in chinese.queries if has_any(row["relevant"], shared)]
    rows = {}
    for skills in (twins, english):
        for label, semantic in (("no model", False), ("multilingual", model)):
            selector = methods.promptkit(skills, semantic=semantic)
            routing = RoutingSet("across scripts", skills, queries, [], [], [])
            figures = selection(selector, routing, {"chinese": off_topic["chinese"]})
            first = {"Hit@1": hit_at_1(selector, queries)}
            rows[f"{len(skills)} skills, {label}"] = cells(first | figures, without=("Time",))
    print_table(f"{len(queries)} Chinese queries", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds routing/")
    parser.add_argument("--semantic", action="store_true", help="add the methods that embed")
    parser.add_argument(
        "--chart", type=Path, default=Path("selection.svg"), help="default: selection.svg"
    )
    parser.add_argument(
        "--across-scripts",
        nargs="?",
        const="multilingual",
        metavar="MODEL",
        help='instead, match Chinese queries to English skills; default: semantic="multilingual"',
    )
    arguments = parser.parse_args()
    sets = read_sets(arguments.data)
    for needed in (MAIN_SET, "chinese") if arguments.across_scripts else (MAIN_SET,):
        if needed not in sets:
            parser.error(f"{arguments.data} has no routing/{needed}/skills.jsonl")
    off_topic = read_off_topic(arguments.data)
    print(environment("bm25s", "semantic-router", "agentskills-retrieval"))
    if arguments.across_scripts:
        across_scripts(sets, off_topic, arguments.across_scripts)
        return
    routing, english = sets[MAIN_SET], {kind: off_topic[kind] for kind in ("chat", "general")}
    figures = compare(sets, english, arguments.semantic)
    eagerness(routing, english)
    small_libraries(routing)
    if "chinese" in sets:
        small_chinese_libraries(sets["chinese"], off_topic["chinese"])
    two_subjects(routing)
    panels = {
        title: {label: row[column] for label, row in figures.items()}
        for title, column in _CHART.items()
    }
    caption = (
        f"Percent. {len(routing.skills)} skills, {len(routing.queries):,} requests, "
        f"{len(english['chat']):,} lines of small talk. Each method selects at most "
        f"{methods.TOP_K} skills."
    )
    draw(panels, caption, arguments.chart)
    print(f"\nThe chart is in {arguments.chart}")


if __name__ == "__main__":
    main()
