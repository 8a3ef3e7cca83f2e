"""Fit the matcher's weights, and validate them on repositories left out of the fit."""

import argparse
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import fit_gate
import fit_ranking
import numpy as np
from attrs import asdict, evolve
from datasets import read_off_topic, read_sets
from fit_default import default_setting, semantic_closeness
from fit_ranking import LEXICAL, SEMANTIC
from trials import Trial, small_sets, whole_sets

from promptkit.matching.embeddings import Embedder
from promptkit.matching.gate import SEMANTIC_SIGNALS, SIGNALS, SMALL_SIGNALS
from promptkit.matching.onnx_model import DEFAULT_MODEL, OnnxModel
from promptkit.matching.weights import FITTED, WEIGHTS_FILE, Weights

# People turn embeddings on for recall, and that gate has silence to spare.
_SEMANTIC_SHIFT = 1.2


def named(names: Iterable[str], values: Iterable[float]) -> dict[str, float]:
    return {name: round(float(value), 3) for name, value in zip(names, values, strict=True)}


def show(title: str, figures: dict[str, float]) -> None:
    print(f"{title}:", ", ".join(f"{name} {value:.1f}" for name, value in figures.items()))


def show_outcomes(title: str, outcomes: dict[tuple[str, str], float]) -> None:
    for label in dict.fromkeys(label for label, _ in outcomes):
        show(f"{title}, {label}", {k[1]: value for k, value in outcomes.items() if k[0] == label})


def fit_lexical(whole: list[Trial], small: list[Trial], validate: bool) -> Weights:
    sets = [fit_ranking.examples(trial, FITTED) for trial in whole]
    fitted = fit_ranking.fit(sets, LEXICAL)
    weights = evolve(FITTED, **named(LEXICAL, fitted))
    show("hit@1, fitted", {each.label: 100 * each.hits(fitted).mean() for each in sets})
    data = fit_gate.decisions(whole + small, weights)
    gate, (closeness, when_small) = default_setting(data, fit_gate.fit(data))
    show_outcomes("fitted", data.outcomes(data.signals @ gate, closeness, when_small))
    if validate:
        right = data.right_if(data.signals @ gate > 0, closeness, when_small)
        for source in fit_gate.repositories(data):
            unseen, cut = default_setting(data, fit_gate.fit(data, source), source)
            own = data.sources == source
            right[own] = data.right_if(data.signals @ unseen > 0, *cut)[own]
        show_outcomes(
            "held out", {kind: 100 * right[rows].mean() for kind, rows in data.rows.items()}
        )
        odds = fit_gate.held_out_odds(data)
        for without in ("", *LEXICAL):
            hits, loss = fit_ranking.held_out(sets, without)
            show(f"hit@1, held out, without {without or 'nothing'} (loss {loss:.4f})", hits)
        print(f"gate loss, held out: {fit_gate.mean_loss(data, odds):.4f}")
        ablations = {
            signal: [number for number, name in enumerate(fit_gate.COLUMNS) if name == signal]
            for signal in SIGNALS[1:]
        }
        ablations["gate_when_small"] = [*range(len(SIGNALS), len(fit_gate.COLUMNS))]
        for signal, columns in ablations.items():
            loss = fit_gate.mean_loss(data, fit_gate.held_out_odds(data, columns))
            print(f"  without {signal}: {loss:.4f}")
    return evolve(
        weights,
        gate=named(SIGNALS, gate[: len(SIGNALS)]),
        gate_when_small=named(SMALL_SIGNALS, gate[len(SIGNALS) :]),
        closeness=closeness,
        closeness_when_small=when_small,
    )


def fit_semantic(whole: list[Trial], small: list[Trial], weights: Weights) -> Weights:
    model = OnnxModel(DEFAULT_MODEL)
    embed_once = cache(lambda text: model([text])[0])
    embedder = Embedder(lambda texts: np.array([*map(embed_once, texts)]), None, None)
    sets = [fit_ranking.examples(trial, weights, embedder) for trial in whole]
    fitted = fit_ranking.fit(sets, (*SEMANTIC, "words"))
    show("hit@1 with embeddings", {each.label: 100 * each.hits(fitted).mean() for each in sets})
    weights = evolve(weights, **named(SEMANTIC, fitted[:-1] / fitted[-1]))
    data = fit_gate.decisions(whole + small, weights, embedder)
    gate = fit_gate.fit(data)
    gate[0] += _SEMANTIC_SHIFT
    closeness = semantic_closeness(data, gate)
    cut = closeness, weights.closeness_when_small
    show_outcomes("with embeddings", data.outcomes(data.signals @ gate, *cut))
    return evolve(
        weights, semantic_gate=named(SEMANTIC_SIGNALS, gate), semantic_closeness=closeness
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds routing/")
    parser.add_argument(
        "--validate", action="store_true", help="leave out repositories and signals"
    )
    parser.add_argument("--semantic", action="store_true", help="fit the embedding weights too")
    parser.add_argument("--write", action="store_true", help="replace the package's weights.json")
    arguments = parser.parse_args()
    sets, off_topic = read_sets(arguments.data), read_off_topic(arguments.data)
    whole, small = [*whole_sets(sets, off_topic)], [*small_sets(sets, off_topic)]
    weights = fit_lexical(whole, small, arguments.validate)
    if arguments.semantic:
        weights = fit_semantic(whole, small, weights)
    text = json.dumps(asdict(weights), indent=2) + "\n"
    if arguments.write:
        WEIGHTS_FILE.write_text(text, encoding="utf-8")
    else:
        print(text)


if __name__ == "__main__":
    main()
