"""`promptkit eval`."""

import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click
from attrs import asdict, evolve

from promptkit.authoring.baseline import compare, save_baseline
from promptkit.authoring.cases import case_files, learned_cases, learns_from, read_cases
from promptkit.authoring.comparison import Embeddings, Row, compare_settings
from promptkit.authoring.evaluation import Result, run_case, summarise
from promptkit.authoring.held_out import learning_report
from promptkit.cases import Case
from promptkit.cli.answer_flags import ANSWER_OPTIONS, AnswerFlags
from promptkit.cli.flags import MODEL, SELECTION, SOURCES, Flags, command_with, json_option
from promptkit.cli.learning import print_learning
from promptkit.cli.loading import boundary_of, load_kit
from promptkit.cli.terminal import note, one_line, print_json, print_table, say, show_progress
from promptkit.errors import ConfigError
from promptkit.kit import Kit, engine_of
from promptkit.matching.onnx_model import DEFAULT_MODEL, needs_download

_PROGRESS_EVERY = 250
_SHOWN_FAILURES = 50
_FIGURES = {"pass_rate": "passed", "hit_at_1": "hit@1"} | {
    name: name for name in ("recall", "precision", "silence")
}
_FILE = click.Path(dir_okay=False, path_type=Path)


@command_with("eval", SOURCES, SELECTION, MODEL)
@click.argument("cases", nargs=-1)
@click.option("--fail-under", type=click.FloatRange(0, 100), help="The percentage that must pass.")
@click.option("--baseline", type=_FILE, help="List changes since this file; fail on regressions.")
@click.option("--save-baseline", "save_to", type=_FILE, help="Write the results to this file.")
@click.option(
    "--compare",
    "compares",
    is_flag=True,
    help="Try eagerness levels and embeddings; with --answers, no skills and all of them.",
)
@json_option
@click.option("--answers", is_flag=True, help="Test the answers of --model, and not the routing.")
def eval_command(
    flags: Flags,
    cases: tuple[str, ...],
    fail_under: float | None,
    baseline: Path | None,
    save_to: Path | None,
    compares: bool,
    as_json: bool,
    answers: bool,
    **about_answers: Any,
) -> int:
    """Test routing or answers: the files and folders in CASES, or those of this project."""
    # No comparison holds for NaN, so it gets past click's range.
    if fail_under is not None and math.isnan(fail_under):
        raise click.UsageError("--fail-under must be a percentage from 0 to 100, not nan.")
    own = AnswerFlags(**about_answers)
    if answers and (baseline or save_to):
        raise click.UsageError("A baseline holds routing. To compare answers, use --against.")
    if answers:
        from promptkit.cli.answers import run_answers

        return run_answers(flags, own, cases, compares, fail_under, as_json)
    if flags.model or flags.base_url or own != AnswerFlags():
        raise click.UsageError("The flags for a model and its answers need --answers.")
    if compares and (baseline or save_to or fail_under is not None):
        raise click.UsageError(
            "--compare passes or fails nothing, so it takes no baseline or limit."
        )
    kit = load_kit(flags, starter=False)
    if not cases:
        boundary_of(flags).check(case_files(kit))
    # Traffic outlives skills. The load has warned of those that its cases name and the kit lacks.
    is_traffic = cases and all(learns_from(kit, Path(each)) for each in cases)
    listed = learned_cases(kit, *cases) if is_traffic else read_cases(kit, *cases)
    if not (cases or any(case.tests_routing for case in listed)):
        listed += learned_cases(kit)
    if not listed:
        raise ConfigError("No cases found. Name a file, or write evals/routing.yaml.")
    if with_answers := sum(case.answer is not None for case in listed):
        note(f"Cases with an answer: {with_answers}. To check those, add --answers --model MODEL.")
    listed = [evolve(c, context={**flags.context, **c.context}) for c in listed if c.tests_routing]
    if not listed:
        raise ConfigError("No case expects anything of the routing.")
    if compares:
        wants_none = flags.settings.get("semantic") is False
        _compare(kit, listed, "never" if wants_none else "download", as_json)
        return 0
    results = []
    for done, case in enumerate(listed, 1):
        results.append(run_case(kit, case))
        _progress(len(listed), done)
    summary, learning = summarise(kit, results), learning_report(kit, results)
    changes, new = compare(baseline, results) if baseline else ([], results)
    if save_to:
        save_baseline(save_to, results)
    regressed = {change.place for change in changes if change.verdict == "regressed"}
    failures = [result for result in results if not result.passed]
    if as_json:
        lists = {"failures": [*map(_plain, failures)], "changes": [*map(asdict, changes)]}
        print_json(summary | lists | {"learning": learning})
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
        if learning:
            print_learning(learning)
    if fail_under is not None and 100 * (len(results) - len(failures)) < fail_under * len(results):
        return 1
    if baseline:
        return int(bool(regressed) or not all(result.passed for result in new))
    return int(bool(failures) and fail_under is None and not save_to)


eval_command.params += ANSWER_OPTIONS


def _progress(total: int, done: int) -> None:
    if total > _PROGRESS_EVERY and (done % _PROGRESS_EVERY == 0 or done == total):
        show_progress("Cases", done, total)


def _compare(kit: Kit, cases: list[Case], embeddings: Embeddings, as_json: bool) -> None:
    settings = engine_of(kit).settings
    if settings.judge:
        note("The judge is not asked in a comparison.")
    # A missing extra is reported below.
    with suppress(ConfigError):
        if embeddings == "download" and not settings.semantic and needs_download(True):
            note(f"Downloading {DEFAULT_MODEL}, about 25 MB. --no-semantic does without it.")
    comparison = compare_settings(kit, cases, embeddings, partial(_progress, len(cases)))
    if as_json:
        print_json(asdict(comparison))
        return
    rows = [
        [
            "on" if row.semantic else "off",
            f"{row.eagerness:g}",
            f"{row.passed} of {comparison.cases}",
            *("" if share is None else f"{share:.0f}%" for share in row.shares),
            f"{row.mean_tokens:,}",
            _change(row),
        ]
        for row in comparison.rows
    ]
    columns = ["Embeddings", "Eagerness", "Passed", "Recall", "Precision", "Silence", "Tokens"]
    print_table([*columns, "Change"], rows)
    say(f"\n{comparison.advice}")
    if comparison.settings:
        say(f"\n{comparison.settings}")
    if comparison.problem:
        note(f"Embeddings were not compared. {comparison.problem}")


def _change(row: Row) -> str:
    counts = {"fixed": len(row.fixed), "broken": len(row.broken)}
    changes = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return "current" if row.is_current else changes or "none"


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
    caveat = "with caching, sending every skill may cost less: see promptkit cost"
    say(f"{'tokens':<10} {summary['mean_tokens']:,} a request ({caveat})")
    if summary["fallback"]:
        say(f"{'fallback':<10} added skills in {summary['fallback']} cases")
    if summary["judged"]:
        say(f"{'judge':<10} decided {summary['judged']} cases, in {summary['judge_ms']:,} ms each")
    for number, pair in enumerate(summary["confused"]):
        label = "" if number else "confused"
        say(f"{label:<10} {pair['expected']} lost to {pair['won']} ({pair['count']})")
