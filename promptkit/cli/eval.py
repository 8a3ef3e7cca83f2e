"""`promptkit eval`."""

from pathlib import Path
from typing import Any

import click
from attrs import asdict, evolve

from promptkit.authoring.baseline import compare, save_baseline
from promptkit.authoring.cases import read_cases
from promptkit.authoring.evaluation import Result, run_case, summarise
from promptkit.cli.options import KitFlags, json_option, selecting_options
from promptkit.cli.terminal import one_line, print_json, say, show_progress
from promptkit.errors import ConfigError

_PROGRESS_EVERY = 250
_SHOWN_FAILURES = 50
_FIGURES = {"pass_rate": "passed", "hit_at_1": "hit@1"} | {
    name: name for name in ("recall", "precision", "silence")
}
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("eval")
@click.argument("cases", nargs=-1)
@click.option("--fail-under", type=click.FloatRange(0, 100), help="The percentage that must pass.")
@click.option("--baseline", type=_FILE, help="List changes since this file; fail on regressions.")
@click.option("--save-baseline", "save_to", type=_FILE, help="Write the results to this file.")
@json_option
@selecting_options
def eval_command(
    flags: KitFlags,
    cases: tuple[str, ...],
    fail_under: float | None,
    baseline: Path | None,
    save_to: Path | None,
    as_json: bool,
) -> int:
    """Run routing tests: the files and folders in CASES, or those of this project."""
    kit = flags.load()
    if not (listed := read_cases(kit, *cases)):
        raise ConfigError("No cases found. Name a file, or write evals/routing.yaml.")
    results = []
    for done, case in enumerate(listed, 1):
        results.append(run_case(kit, evolve(case, context={**flags.context, **case.context})))
        if len(listed) > _PROGRESS_EVERY and (done % _PROGRESS_EVERY == 0 or done == len(listed)):
            show_progress("Cases", done, len(listed))
    summary = summarise(kit, results)
    changes, new = compare(baseline, results) if baseline else ([], results)
    if save_to:
        save_baseline(save_to, results)
    regressed = {change.place for change in changes if change.verdict == "regressed"}
    failures = [result for result in results if not result.passed]
    if as_json:
        print_json(
            summary | {"failures": [*map(_plain, failures)], "changes": [*map(asdict, changes)]}
        )
    else:
        _print_failures(
            [r for r in failures if r.case.place in regressed] + [r for r in new if not r.passed]
        )
        for change in changes:
            say(f"{change.verdict}: {one_line(change.query, 200)}")
            say(f"  {change.before} → {change.after}")
        if baseline:
            counts = f"Changed hands: {len(changes)}. Regressed: {len(regressed)}."
            say(f"{counts} New cases: {len(new)}.\n")
        _print_summary(summary)
    if fail_under is not None and 100 * (len(results) - len(failures)) < fail_under * len(results):
        return 1
    if baseline:
        return int(bool(regressed) or not all(result.passed for result in new))
    return int(bool(failures) and fail_under is None and not save_to)


def _plain(result: Result) -> dict[str, Any]:
    case = result.case
    got = {"agent": result.agent, "skills": result.skills, "reasons": result.failures}
    return {"place": case.place, "query": str(case), **got}


def _print_failures(failures: list[Result]) -> None:
    for result in failures[:_SHOWN_FAILURES]:
        say(f"FAIL {result.case.place}: {one_line(str(result.case), 200)}")
        say("".join(f"  {one_line(reason)}\n" for reason in result.failures))
    if len(failures) > _SHOWN_FAILURES:
        say(f"{len(failures) - _SHOWN_FAILURES} more failures; --json has them all.\n")


def _print_summary(summary: dict[str, Any]) -> None:
    say(f"{'cases':<10} {summary['cases']} ({summary['failed']} failed)")
    for key, label in _FIGURES.items():
        if summary[key] is not None:
            say(f"{label:<10} {summary[key]:.1f}%")
    everything = f"{summary['all_skills_tokens']:,} for every skill"
    say(f"{'tokens':<10} {summary['mean_tokens']:,} a request, against {everything}")
    if summary["judged"]:
        say(f"{'judge':<10} decided {summary['judged']} cases, in {summary['judge_ms']:,} ms each")
    for number, pair in enumerate(summary["confused"]):
        label = "" if number else "confused"
        say(f"{label:<10} {pair['expected']} lost to {pair['won']} ({pair['count']})")
