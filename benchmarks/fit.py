"""Fit the matcher's weights, and validate them on repositories left out of the fit."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import mean

import numpy as np
from attrs import asdict, evolve
from datasets import read_sets, sample
from fitting import confidence, ranking
from fitting.aims import AIMS
from fitting.decisions import Decisions, decisions
from fitting.trials import Query, Trial, all_trials
from report import percent, print_table

from promptkit.matching.matcher import Tuning
from promptkit.matching.onnx_model import load_model
from promptkit.matching.semantic import Embedder
from promptkit.matching.weights import FITTED, WEIGHTS_FILE, Model, Weights

_TOP_K = 3
_SMALL_LIBRARIES = ("8 skills", "8 intents")
_SILENCES = ("chat", "off-topic", "chinese")
# For each repository, the weights that were fitted without it.
Unseen = dict[str, Weights]


def named(names: Iterable[str], values: Iterable[float]) -> dict[str, float]:
    return {name: round(float(value), 3) for name, value in zip(names, values, strict=True)}


def show(title: str, figures: dict[str, float]) -> None:
    print(f"{title}:", ", ".join(f"{name} {value:.1f}" for name, value in figures.items()))


def fit_words(whole: list[Trial], unseen: Unseen, ablate: bool) -> Weights:
    sets = [ranking.examples(trial, FITTED) for trial in whole]
    fitted = ranking.fit(sets, ranking.LEXICAL)
    show("hit@1, fitted", {each.label: 100 * each.hits(fitted).mean() for each in sets})
    for without in ("", *ranking.LEXICAL) if ablate else ():
        hits, loss = ranking.held_out(sets, without)
        show(f"hit@1, held out, without {without or 'nothing'} (loss {loss:.4f})", hits)
    for source in unseen:
        its_own = ranking.fit(sets, ranking.LEXICAL, source)
        unseen[source] = evolve(unseen[source], **named(ranking.LEXICAL, its_own))
    return evolve(FITTED, **named(ranking.LEXICAL, fitted))


def fit_semantic(whole: list[Trial], unseen: Unseen, embedder: Embedder) -> Weights:
    sets = [ranking.examples(trial, FITTED, embedder) for trial in whole]
    fitted = ranking.fit(sets, (*ranking.SEMANTIC, "words"))
    show("hit@1 with embeddings", {each.label: 100 * each.hits(fitted).mean() for each in sets})
    for source in unseen:
        its_own = ranking.fit(sets, (*ranking.SEMANTIC, "words"), source)
        ratios = named(ranking.SEMANTIC, its_own[:-1] / its_own[-1])
        unseen[source] = evolve(unseen[source], **ratios)
    return evolve(FITTED, **named(ranking.SEMANTIC, fitted[:-1] / fitted[-1]))


def fit_confidence(data: Decisions, unseen: Unseen) -> Model:
    weights = confidence.fit(data)
    fitted = confidence.as_model(data.kind, weights)
    results = {"fitted": confidence.picked(data, weights)}
    if unseen:
        results["held out"] = results["fitted"].copy()
    for source, others in unseen.items():
        its_model = fitted
        if (own := data.sources == source).any():
            its_weights = confidence.fit(data, source)
            results["held out"][own] = confidence.picked(data, its_weights)[own]
            its_model = confidence.as_model(data.kind, its_weights)
        unseen[source] = evolve(others, models=others.models | {data.kind: its_model})
    for label in AIMS[data.kind]:
        for title, picked in results.items():
            right = confidence.is_right(data, picked)
            groups = {group: rows for (own, group), rows in data.rows.items() if own == label}
            figures = {group: 100 * right[rows].mean() for group, rows in groups.items()}
            show(f"{data.kind}, {label}, {title}", figures)
    show(f"{data.kind}, needed by confidence", confidence.calibration(data, weights))
    return fitted


def benchmarked(trials: list[Trial], data: Path) -> list[Trial]:
    """The libraries of compare.py and people.py, with the same requests, and some small ones."""
    routing, people = read_sets(data), read_sets(data, "people")
    found = [t for t in trials if t.label in routing or t.label in _SMALL_LIBRARIES]
    for trial in (t for t in trials if t.label in people):
        own = people[trial.label]
        queries = [Query(row["query"], "work", row["relevant"], "") for row in sample(own.queries)]
        queries += [Query(row["query"], "off-topic", [], "") for row in sample(own.off_topic)]
        found.append(replace(trial, queries=queries))
    return found


def outcomes(trial: Trial, embedder: Embedder | None, unseen: Unseen) -> dict[str, list[int]]:
    """What the matcher itself does with each request, given weights that never saw its source."""
    is_agents = trial.label.startswith("agent-")
    tuning = Tuning(is_of_agents=is_agents)
    sources = sorted({query.source for query in trial.queries} - {""}) or [trial.source]
    found = defaultdict(list)
    for source in sources:
        matcher = trial.matcher(unseen[source], embedder, tuning)
        # Off-topic requests belong to no repository, so each one's weights are asked them all.
        for query in trial.queries:
            if query.group not in ("work", *_SILENCES) or query.source not in ("", source):
                continue
            ranked = matcher.rank(query.text)
            picked = matcher.select(ranked, 1 if is_agents else _TOP_K)
            if query.group != "work":
                found["Silent"].append(not picked)
                continue
            for title, numbers in (("Hit@1", ranked.best(1)), ("Recall", picked)):
                found[title].append(any(trial.documents[n].name in query.names for n in numbers))
            found["Picked"].append(len(picked))
    return found


def show_held_out(pairs: list[tuple[Trial, Embedder | None]], unseen: Unseen) -> None:
    pooled = defaultdict(lambda: {"Hit@1": [], "Recall": [], "Picked": [], "Silent": []})
    for trial, embedder in pairs:
        for title, values in outcomes(trial, embedder, unseen).items():
            pooled[trial.label][title] += values

    def cell(title: str, values: list[int]) -> str:
        if not values:
            return "–"
        return f"{mean(values):.2f}" if title == "Picked" else f"{percent(values):.1f}"

    rows = {label: {t: cell(t, v) for t, v in own.items()} for label, own in pooled.items()}
    print_table("Held out", rows)


def remembering(model: str | bool) -> Embedder:
    """Every trial embeds the same requests again."""
    loaded = load_model(model)
    embed_once = cache(lambda text: loaded([text])[0])
    return Embedder(lambda texts: np.array([*map(embed_once, texts)]), None, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds routing/ and people/")
    parser.add_argument("--validate", action="store_true", help="leave out each repository")
    parser.add_argument("--ranking", action="store_true", help="fit the scores' weights too")
    parser.add_argument("--semantic", action="store_true", help="fit those of embeddings instead")
    parser.add_argument("--multilingual", default="multilingual", metavar="MODEL")
    parser.add_argument("--write", action="store_true", help="replace the package's weights.json")
    arguments = parser.parse_args()
    whole, trials = all_trials(arguments.data)
    sources = {query.source or trial.source for trial in trials for query in trial.queries} - {""}
    unseen = dict.fromkeys(sorted(sources) if arguments.validate else (), FITTED)
    weights, english, others = FITTED, None, None
    if arguments.semantic:
        english, others = remembering(True), remembering(arguments.multilingual)
        if arguments.ranking and unseen:
            fit_words(whole, unseen, ablate=False)
        weights = fit_semantic(whole, unseen, english) if arguments.ranking else weights
    elif arguments.ranking:
        weights = fit_words(whole, unseen, ablate=arguments.validate)

    def with_embedders(chosen: list[Trial]) -> list[tuple[Trial, Embedder | None]]:
        return [(trial, english if trial.is_english else others) for trial in chosen]

    by_kind = decisions(with_embedders(trials), weights)
    models = {kind: fit_confidence(data, unseen) for kind, data in by_kind.items()}
    if unseen:
        show_held_out(with_embedders(benchmarked(trials, arguments.data)), unseen)
    text = json.dumps(asdict(evolve(weights, models=weights.models | models)), indent=2) + "\n"
    if arguments.write:
        WEIGHTS_FILE.write_text(text, encoding="utf-8")
    else:
        print(text)


if __name__ == "__main__":
    main()
