"""Sum up a run of answer cases as plain values, from which every report is made."""

from collections.abc import Sequence
from typing import Any

from attrs import asdict

from promptkit.answers.arms import EVERYTHING, NO_SKILLS, SELECTED
from promptkit.answers.cases import AnswerCases
from promptkit.answers.running import AnswerResult, Results
from promptkit.answers.statistics import SIGNIFICANCE, Tally, interval, p_value

REPORT_VERSION = 1
Runs = Sequence[AnswerResult]
_LABELS = {NO_SKILLS: "no skills", SELECTED: "selected skills", EVERYTHING: "whole library"}
_VERDICTS = {
    "better": "the selected skills do better",
    "worse": "the selected skills do worse",
    "unclear": "no clear difference",
}


def summarise(found: AnswerCases, results: Results, against: str | None) -> dict[str, Any]:
    """A case passes when every run of it does, with the selected skills."""
    ours = results[SELECTED]
    arms = {n: {"label": _LABELS.get(n, against), **_arm(cases)} for n, cases in results.items()}
    return {
        "version": REPORT_VERSION,
        "cases": len(ours),
        "failed": sum(not _all_pass(runs) for runs in ours),
        "pass_rate": arms[SELECTED]["pass_rate"],
        "repeat": len(ours[0]),
        "arms": arms,
        "differences": {
            n: _difference(ours, cases) for n, cases in results.items() if n != SELECTED
        },
        "results": [
            {
                "place": runs[0].case.place,
                "query": str(runs[0].case),
                "passed": _all_pass(runs),
                "arms": {name: [*map(_plain, cases[number])] for name, cases in results.items()},
            }
            for number, runs in enumerate(ours)
        ],
        "skipped": [each._asdict() for each in found.skipped],
        "may_need_tools": [each._asdict() for each in found.doubtful],
        "problems": [each._asdict() for each in found.problems],
    }


def _all_pass(runs: Runs) -> bool:
    return all(run.passed for run in runs)


def _plain(result: AnswerResult) -> dict[str, Any]:
    return {"passed": result.passed, **asdict(result, filter=lambda field, _: field.name != "case")}


def _arm(cases: Sequence[Runs]) -> dict[str, Any]:
    runs = [run for each in cases for run in each]
    tally = Tally(sum(run.passed for run in runs), len(runs))
    answered = [run for run in runs if run.input_tokens]
    return {
        **tally._asdict(),
        "errors": sum(run.cause == "error" for run in runs),
        "pass_rate": round(100 * tally.passed / tally.runs, 2),
        "interval": interval(tally),
        "input_tokens": round(sum(run.input_tokens for run in answered) / max(len(answered), 1)),
        "output_tokens": round(sum(run.output_tokens for run in answered) / max(len(answered), 1)),
        "is_estimate": any(run.is_estimate for run in runs),
    }


def _judged(runs: Runs) -> Tally:
    """An outage says nothing about a prompt, so errors are left out of a comparison."""
    return Tally(sum(run.passed for run in runs), sum(run.cause != "error" for run in runs))


def _difference(ours: Sequence[Runs], theirs: Sequence[Runs]) -> dict[str, Any]:
    """How the selected skills do against another arm."""
    mixed = []
    for our_runs, their_runs in zip(ours, theirs, strict=True):
        one, other = _judged(our_runs), _judged(their_runs)
        # A case whose runs all came out alike cannot tell the arms apart.
        if one.runs and other.runs and 0 < one.passed + other.passed < one.runs + other.runs:
            mixed.append((our_runs[0].case, one, other))
    chance = p_value([(one, other) for _, one, other in mixed])
    gain, flipped = 0.0, []
    for case, one, other in mixed:
        # Our passes beyond those to expect, if the two arms were alike.
        gain += one.passed - one.runs * (one.passed + other.passed) / (one.runs + other.runs)
        change = one.passed / one.runs - other.passed / other.runs
        if abs(change) > 0.5:
            # Among many cases one will look clear by chance, so each needs a smaller chance.
            doubt = "" if p_value([(one, other)]) < SIGNIFICANCE / len(mixed) else ", may be noise"
            counts = f"{other.passed}/{other.runs} → {one.passed}/{one.runs}{doubt}"
            flip = {"change": "gained" if change > 0 else "lost", "counts": counts}
            flipped.append({"place": case.place, "query": str(case), **flip})
    verdict = "unclear" if chance >= SIGNIFICANCE else "better" if gain > 0 else "worse"
    odds = "p < 0.001" if chance < 0.001 else f"p = {chance:.2g}"
    text = f"{_VERDICTS[verdict]} ({odds})"
    return {"verdict": verdict, "p_value": round(chance, 4), "text": text, "flipped": flipped}
