"""Print what learning does for a set of cases."""

from typing import Any

from promptkit.cli.terminal import one_line, print_table, say
from promptkit.matching.explain import percent

_FIGURES = {
    "pass_rate": "Passed",
    "recall": "Recall",
    "precision": "Precision",
    "silence": "Silence",
}
_SHOWN_DOUBTS = 20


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
