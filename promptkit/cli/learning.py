"""What the commands share about learning: where labels go, and the figures that they give."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from promptkit.authoring.cases import case_files
from promptkit.authoring.label_file import LabelFile
from promptkit.authoring.labels import usual_label_file
from promptkit.authoring.requests import request_files
from promptkit.cli.flags import Flags
from promptkit.cli.loading import boundary_of
from promptkit.cli.terminal import one_line, print_table, say
from promptkit.errors import ConfigError, short_path
from promptkit.kit import Kit
from promptkit.matching.explain import percent

_FIGURES = {
    "pass_rate": "Passed",
    "recall": "Recall",
    "precision": "Precision",
    "silence": "Silence",
}
_SHOWN_DOUBTS = 20
out_option = click.option(
    "--out",
    metavar="FILE",
    help="Append the labels here. [default: learn_from's .jsonl, or evals/traffic.jsonl]",
)


def label_file_for(flags: Flags, kit: Kit, out: str | None, requests: Sequence[Path]) -> LabelFile:
    path = Path(os.path.abspath(os.path.expanduser(out))) if out else usual_label_file(kit)
    # A link in someone's project must not lead a write out of it.
    boundary_of(flags).check([*case_files(kit), *([] if out else [path])])
    if path.exists() and any(map(path.samefile, request_files(requests))):
        raise ConfigError(f"{short_path(path)} holds the requests. Name another file with --out.")
    return LabelFile(path)


def print_figures(summaries: dict[str, dict[str, Any]]) -> None:
    rows = [
        [label, *("" if each[key] is None else f"{each[key]:.1f}%" for key in _FIGURES)]
        for label, each in summaries.items()
    ]
    print_table(["", *_FIGURES.values()], rows)


def print_learning(report: dict[str, Any]) -> None:
    say("")
    print_figures({"Without learning": report["without"], "With learning": report["with"]})
    if count := report["cross_validated"]:
        say(
            f"\n{count:,} of these cases are in learn_from, so they were cross-validated in "
            f"{report['folds']} folds: each was graded by a fit that never saw it."
        )
    if doubts := report["mislabelled"]:
        say("\nThese look mislabelled:")
    for doubt in doubts[:_SHOWN_DOUBTS]:
        say(f"  {doubt['place']}: {one_line(doubt['query'], 100)}")
        likely = f"{doubt['likely']} is {percent(doubt['confidence'])} likely"
        say(f"    It is labelled {', '.join(doubt['labels']) or 'nothing'}, but {likely}.")
    if len(doubts) > _SHOWN_DOUBTS:
        say(f"  {len(doubts) - _SHOWN_DOUBTS} more; --json has them all.")
