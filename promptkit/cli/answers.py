"""`promptkit eval --answers`."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click
from attrs import evolve

from promptkit.answers import arms
from promptkit.answers.asking import Asker
from promptkit.answers.cases import AnswerCases, find_answer_cases, skill_evals
from promptkit.answers.reports import Summary, first_failure, html_page, junit_xml
from promptkit.answers.running import Run
from promptkit.answers.summary import summarise
from promptkit.authoring.cases import case_files
from promptkit.cli.against import arm_against
from promptkit.cli.answer_flags import AnswerFlags
from promptkit.cli.flags import Flags
from promptkit.cli.loading import boundary_of, load_kit
from promptkit.cli.models import make_model
from promptkit.cli.terminal import note, one_line, print_json, print_table, progress_bar, say
from promptkit.errors import ConfigError
from promptkit.kit import Kit

if TYPE_CHECKING:
    from promptkit.subagents import Model


def run_answers(
    flags: Flags,
    own: AnswerFlags,
    paths: Sequence[str],
    compares: bool,
    fail_under: float | None,
    as_json: bool,
) -> int:
    model, grader = _models(flags, own)
    kit = load_kit(flags, starter=False)
    found = _cases(flags, kit, paths)
    # A path that cannot be written should fail before the calls are paid for.
    for path in filter(None, (own.junit, own.html)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    if flags.judge:
        note("The judge is asked first. Its calls are not counted below, and are not cached.")
    with ExitStack() as stack:
        chosen = {arms.SELECTED: arms.selected(kit, own.system)}
        if compares:
            chosen = {arms.NO_SKILLS: arms.no_skills(kit, own.system), **chosen}
            chosen[arms.EVERYTHING] = arms.everything(kit, own.system)
        if own.against is not None:
            other = arm_against(own.against, flags, kit, own.system)
            chosen[arms.AGAINST] = stack.enter_context(other)
        asker = Asker(kit, own.jobs, flags.timeout)
        run = Run(asker, found.cases, chosen, model, grader, own.repeat)
    calls = run.calls()
    grades = f", and at most {calls.most_grades:,} to grade them" if calls.most_grades else ""
    note(f"Model calls: {calls.answers:,} for answers{grades}. Cached replies: {calls.cached:,}.")
    with progress_bar("Answers", run.size) as advance:
        results = asyncio.run(run.results(advance))
    about = {"model": flags.model, "grader": own.grader or flags.model, "calls": asker.calls}
    summary: Summary = summarise(found, results, own.against) | about
    for report, write in ((own.junit, junit_xml), (own.html, html_page)):
        if report:
            report.write_text(write(summary), encoding="utf-8", errors="replace")
    if as_json:
        print_json(summary)
    else:
        _print_failures(summary)
        _print_arms(summary)
    ours = summary["arms"][arms.SELECTED]
    least = 100 if fail_under is None else fail_under
    return int(bool(found.problems) or 100 * ours["passed"] < least * ours["runs"])


def _models(flags: Flags, own: AnswerFlags) -> tuple["Model", "Model"]:
    """The grader gets none of the model's parameters, which may not suit it."""
    if not flags.model:
        raise click.UsageError("--answers needs --model MODEL.")
    model = make_model(flags.model, flags.api, flags.base_url, own.model_parameters())
    server = own.grader_base_url or flags.base_url
    return model, make_model(own.grader or flags.model, flags.api, server, {}, "--grader-base-url")


def _cases(flags: Flags, kit: Kit, paths: Sequence[str]) -> AnswerCases:
    boundary_of(flags).check([*skill_evals(kit), *(() if paths else case_files(kit))])
    found = find_answer_cases(kit, paths)
    for place, message in found.problems:
        note(f"error: {place}: {message}")
    for place, message in found.skipped:
        note(f"Not run: {place}: {message}")
    for place, message in found.doubtful:
        note(f"The model gets no tools. {place}: {message}")
    if not found.cases:
        raise ConfigError(
            'No case with an "answer" can be run. Name a file, or write evals/answers.yaml.'
        )
    cases = [evolve(case, context={**flags.context, **case.context}) for case in found.cases]
    return evolve(found, cases=cases)


def _print_failures(summary: Summary) -> None:
    for row in summary["results"]:
        if not (run := first_failure(row)):
            continue
        runs = row["arms"][arms.SELECTED]
        passed = sum(each["passed"] for each in runs)
        tally = f" (passed {passed} of {len(runs)} runs)" if len(runs) > 1 else ""
        word = "ERROR" if run["cause"] == "error" else "FAIL"
        say(f"{word} {row['place']}: {one_line(row['query'], 200)}{tally}")
        answer = run["text"] and f"Answer: {one_line(run['text'], 300)}"
        for line in filter(None, [*run["failures"], run["explanation"], answer]):
            say(f"  {one_line(line)}")
        say()


def _print_arms(summary: Summary) -> None:
    rows = []
    for arm in summary["arms"].values():
        passed = f"{arm['passed']} of {arm['runs']} ({arm['pass_rate']:.0f}%)"
        interval = "{:.0f} to {:.0f}%".format(*arm["interval"])
        about = "~" if arm["is_estimate"] else ""
        tokens = f"{about}{arm['input_tokens']:,}", f"{about}{arm['output_tokens']:,}"
        rows.append([arm["label"], passed, interval, str(arm["errors"]), *tokens])
    print_table(["Prompt", "Passed", "95% interval", "Errors", "Tokens in", "Tokens out"], rows)
    for name, difference in summary["differences"].items():
        say(f"\nAgainst {one_line(summary['arms'][name]['label'])}: {difference['text']}.")
        for flip in difference["flipped"]:
            case = f"{flip['place']}: {one_line(flip['query'], 100)}"
            say(f"  {flip['change']} ({flip['counts']}) {case}")
    left_out = len(summary["skipped"]) + len(summary["problems"])
    not_run = f" Not run: {left_out}." if left_out else ""
    say(f"\nCases: {summary['cases']}. Failed: {summary['failed']}.{not_run}")
