"""Sum up a run of answer cases as plain values, from which every report is made."""

from collections.abc import Sequence
from typing import Any

from attrs import asdict

from promptkit.answers.arms import SELECTED
from promptkit.answers.cases import AnswerCases
from promptkit.answers.running import AnswerResult, Results
from promptkit.answers.statistics import SIGNIFICANCE, Tally, interval, p_value

REPORT_VERSION = 1
Runs = Sequence[AnswerResult]


def summarise(found: AnswerCases, results: Results) -> dict[str, Any]:
    """A case passes when every run of it does, with the selected skills."""
    ours = results[SELECTED]
    arms = {name: _arm(cases) for name, cases in results.items()}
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
    rows = [(a[0].case, _judged(a), _judged(b)) for a, b in zip(ours, theirs, strict=True)]
    # A case whose runs all came out alike cannot tell the arms apart.
    mixed = [(c, a, b) for c, a, b in rows if a.runs and b.runs]
    mixed = [(c, a, b) for c, a, b in mixed if 0 < a.passed + b.passed < a.runs + b.runs]
    chance = p_value([(a, b) for _, a, b in mixed])
    gain = sum((_share(a) - _share(b)) * a.runs * b.runs / (a.runs + b.runs) for _, a, b in mixed)
    flipped = [
        {
            "place": case.place,
            "query": str(case),
            "change": "gained" if _share(a) > _share(b) else "lost",
            "selected": a._asdict(),
            "other": b._asdict(),
            # Among many cases one will look clear by chance, so each needs a smaller chance.
            "is_clear": p_value([(a, b)]) < SIGNIFICANCE / len(mixed),
        }
        for case, a, b in mixed
        if abs(_share(a) - _share(b)) > 0.5
    ]
    verdict = "unclear" if chance >= SIGNIFICANCE else "better" if gain > 0 else "worse"
    return {"verdict": verdict, "p_value": round(chance, 4), "flipped": flipped}


def _share(tally: Tally) -> float:
    return tally.passed / tally.runs
