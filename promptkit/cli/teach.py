"""`promptkit teach`."""

import asyncio
import json
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click

from promptkit.authoring.cases import learns_from
from promptkit.authoring.cold_start import CASES_FOR_EACH, orders_for, writing_tasks
from promptkit.authoring.evaluation import summarise
from promptkit.authoring.labels import Labels, held_out
from promptkit.authoring.requests import Request, Requests
from promptkit.authoring.teaching import Teacher, label_requests, logged_cases
from promptkit.cli.flags import SELECTION, SOURCES, Flags, command_with
from promptkit.cli.learning import label_file_for, out_option, print_figures
from promptkit.cli.loading import load_kit
from promptkit.cli.models import make_model_judge
from promptkit.cli.terminal import note, progress_bar, say
from promptkit.errors import ConfigError
from promptkit.kit import Kit, engine_of
from promptkit.sources.base import existing_path
from promptkit.sources.roots import up_to_repository

_RETRIES, _TIMEOUT_SECONDS = 3, 120
_FEW_CASES = 100


@command_with("teach", SOURCES, SELECTION)
@click.argument("paths", nargs=-1, metavar="[REQUESTS]...")
@click.option(
    "--most",
    type=click.IntRange(0),
    default=500,
    show_default=True,
    help="Cases to ask the model for. A log's own verdicts come on top.",
)
@out_option
@click.option(
    "--jobs", type=click.IntRange(1, 64), default=4, show_default=True, help="Calls at a time."
)
def teach_command(
    flags: Flags, paths: tuple[str, ...], most: int, out: str | None, jobs: int
) -> int:
    """Have the model of --judge label requests, as cases for learn_from.

    REQUESTS are usage logs, CSV files with a column "query", or text with one on each line. With
    none, the model writes requests itself. A call may take 120 s, or --judge-timeout.
    """
    if not flags.judge:
        raise click.UsageError("teach needs --judge MODEL, the model that labels the requests.")
    kit = load_kit(flags, starter=False)
    sources = [existing_path(each, "requests") for each in paths]
    file = label_file_for(flags, kit, out, sources)
    read_labels = partial(Labels, kit, file.path, flags.context)
    before = read_labels()
    requests = _read(sources) if sources else None
    timeout = flags.settings.get("judge_timeout", _TIMEOUT_SECONDS)
    judge = make_model_judge(
        flags.judge, flags.judge_api, flags.judge_base_url, timeout=timeout, retries=_RETRIES
    )
    teacher = Teacher(judge, flags.judge, file, jobs)
    try:
        if requests is None:
            _write(teacher, before, most)
        else:
            free = logged_cases(before, before.unlabelled(requests))
            file.append(free)
            if free:
                say(f"Verdicts taken from the log, at no cost: {len(free):,}.")
            _label(teacher, read_labels, requests, most)
    except KeyboardInterrupt:
        note(f"Stopped, with {teacher.saved:,} new cases in {file.name}. Run it again to go on.")
        raise
    say(f"Cases that {flags.judge} added to {file.name}: {teacher.saved:,}.")
    if file.path.exists() and not teacher.has_given_up:
        _print_figures(before, read_labels(), is_cold=requests is None)
        _print_setting(kit, file.path)
    if teacher.failed:
        ending = "so the run was stopped" if teacher.has_given_up else "and gave no case"
        note(f"error: {teacher.failed:,} of the calls failed, {ending}. {teacher.last_error}")
        note("Run it again to go on. No request that has a label is asked about again.")
    return int(bool(teacher.failed))


def _read(sources: Sequence[Path]) -> list[Request]:
    requests = Requests(sources)
    for problem in requests.problems:
        note(problem)
    if not requests.by_key:
        raise ConfigError("There is no request to label in those files.")
    return list(requests.by_key.values())


def _label(
    teacher: Teacher, read_labels: Callable[[], Labels], requests: list[Request], most: int
) -> None:
    labels = read_labels()
    waiting = len(labels.unlabelled(requests))
    count = min(most, waiting, labels.room)
    note(
        f"Different requests: {len(requests):,}. With no label yet: {waiting:,}. "
        f"Asking about {count:,}, in {count * len(labels.kinds):,} calls."
    )
    with progress_bar("Labels", count) as advance:
        asyncio.run(label_requests(teacher, read_labels, requests, count, advance))


def _write(teacher: Teacher, labels: Labels, most: int) -> None:
    if not (orders := orders_for(labels, min(most, labels.room))):
        note(f"There is nothing to write, up to {CASES_FOR_EACH} cases for each. Name REQUESTS.")
        return
    count = sum(order.size for order in orders)
    note(f"No requests were named, so the model writes {count:,}, in {len(orders):,} calls.")
    with progress_bar("Requests", len(orders)) as advance:
        asyncio.run(teacher.run(writing_tasks(teacher, labels, orders), advance))


def _print_figures(before: Labels, after: Labels, *, is_cold: bool) -> None:
    labelled, tests = after.to_grade(after.by_key.values()), after.to_grade(after.tests)
    note("Working out the held-out figures.")
    for title, cases in (("the labelled requests", labelled), ("the project's tests", tests)):
        if not cases:
            continue
        say(f"\nHeld out, on {len(cases):,} of {title}:\n")
        kits = {"Before": before.taught, "After": after.taught}
        print_figures({name: summarise(kit, held_out(kit, cases)) for name, kit in kits.items()})
    say("\nEach case was graded by a fit that never saw it.")
    if is_cold:
        say("A model's requests are more alike than users' are, so expect less on real traffic.")
    elif labelled:
        say("The model's labels count as right, and hard requests were picked first.")
    if len(labelled) < _FEW_CASES:
        say("With so few cases, the figures are rough.")


def _print_setting(kit: Kit, file: Path) -> None:
    paths = list(engine_of(kit).settings.learn_from)
    if not learns_from(kit, file):
        paths.append(file)
    folders = up_to_repository(Path.cwd())
    project = next((each for each in folders if (each / "pyproject.toml").is_file()), folders[0])
    names = [Path(os.path.relpath(path, project)).as_posix() for path in paths]
    value = json.dumps(names[0] if len(names) == 1 else names, ensure_ascii=False)
    say(f"\nTo learn from them, pyproject.toml needs:\n\n[tool.promptkit]\nlearn_from = {value}")
