"""Fit the matcher's weights, and validate them on repositories left out of the fit."""

import argparse
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from attrs import asdict, evolve
from fitting import gate, ranking
from fitting.default import AIMS, default_setting
from fitting.trials import Trial, all_trials

from promptkit.matching.embeddings import Embedder
from promptkit.matching.gate import SIGNALS
from promptkit.matching.onnx_model import load_model
from promptkit.matching.weights import FITTED, WEIGHTS_FILE, GateWeights, Weights


def named(names: Iterable[str], values: Iterable[float]) -> dict[str, float]:
    return {name: round(float(value), 3) for name, value in zip(names, values, strict=True)}


def show(title: str, figures: dict[str, float]) -> None:
    print(f"{title}:", ", ".join(f"{name} {value:.1f}" for name, value in figures.items()))


def fit_words(whole: list[Trial], validate: bool) -> Weights:
    sets = [ranking.examples(trial, FITTED) for trial in whole]
    fitted = ranking.fit(sets, ranking.LEXICAL)
    show("hit@1, fitted", {each.label: 100 * each.hits(fitted).mean() for each in sets})
    for without in ("", *ranking.LEXICAL) if validate else ():
        hits, loss = ranking.held_out(sets, without)
        show(f"hit@1, held out, without {without or 'nothing'} (loss {loss:.4f})", hits)
    return evolve(FITTED, **named(ranking.LEXICAL, fitted))


def fit_meaning(whole: list[Trial], weights: Weights, embedder: Embedder) -> Weights:
    sets = [ranking.examples(trial, weights, embedder) for trial in whole]
    fitted = ranking.fit(sets, (*ranking.SEMANTIC, "words"))
    show("hit@1 with embeddings", {each.label: 100 * each.hits(fitted).mean() for each in sets})
    return evolve(weights, **named(ranking.SEMANTIC, fitted[:-1] / fitted[-1]))


def fit_gate(data: gate.Decisions, validate: bool) -> GateWeights:
    weights, cuts = default_setting(data, gate.fit(data))
    results = {"fitted": data.right_if(data.speaks(weights), *cuts)}
    if validate:
        right = results["held out"] = results["fitted"].copy()
        for source in gate.repositories(data):
            unseen, its_cuts = default_setting(data, gate.fit(data, source), source)
            own = data.sources == source
            right[own] = data.right_if(data.speaks(unseen), *its_cuts)[own]
    for label in {**AIMS[data.kind].floors, **AIMS[data.kind].recalls}:
        for title, right in results.items():
            groups = {group: rows for (own, group), rows in data.rows.items() if own == label}
            figures = {group: 100 * right[rows].mean() for group, rows in groups.items()}
            show(f"{data.kind}, {label}, {title}", figures)
    names = SIGNALS[data.kind]
    when_small = named(gate.small_signals(data.kind), weights[len(names) :])
    return GateWeights(named(names, weights[: len(names)]), when_small, *cuts)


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
    weights, english, others = FITTED, None, None
    if arguments.semantic:
        english, others = remembering(True), remembering(arguments.multilingual)
        weights = fit_meaning(whole, weights, english) if arguments.ranking else weights
    elif arguments.ranking:
        weights = fit_words(whole, arguments.validate)
    pairs = [(trial, english if trial.is_english else others) for trial in trials]
    gates = {
        kind: fit_gate(data, arguments.validate)
        for kind, data in gate.decisions(pairs, weights).items()
    }
    text = json.dumps(asdict(evolve(weights, gates=weights.gates | gates)), indent=2) + "\n"
    if arguments.write:
        WEIGHTS_FILE.write_text(text, encoding="utf-8")
    else:
        print(text)


if __name__ == "__main__":
    main()
