"""The flags of `promptkit eval --answers`."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
_OPTIONS = [
    click.option("--system", default="", metavar="TEXT", help="Your app's own system prompt."),
    click.option(
        "--parameter",
        "parameters",
        multiple=True,
        metavar="KEY=VALUE",
        help="For the model, such as temperature=0. Repeatable.",
    ),
    click.option("--grader", metavar="MODEL", help="Decides the rubrics. [default: the model]"),
    click.option("--grader-api", type=click.Choice(["chat", "responses", "anthropic"])),
    click.option("--grader-base-url", metavar="URL", help="Another server for the grader."),
    click.option("--against", metavar="REF", help="Compare with a git ref, a folder or a prompt."),
    click.option("--repeat", type=click.IntRange(1, 100), default=1, help="Runs of each case."),
    click.option("--jobs", type=click.IntRange(1, 64), default=4, help="Calls at a time."),
    click.option("--junit", type=_OUTPUT, help="Write a JUnit file."),
    click.option("--html", type=_OUTPUT, help="Write a page with the answers side by side."),
]


class AnswerFlags(NamedTuple):
    system: str = ""
    parameters: Sequence[str] = ()
    grader: str | None = None
    grader_api: str | None = None
    grader_base_url: str | None = None
    against: str | None = None
    repeat: int = 1
    jobs: int = 4
    junit: Path | None = None
    html: Path | None = None

    def model_parameters(self) -> Mapping[str, Any]:
        """A value is JSON, or else text."""
        parameters = {}
        for key, is_pair, value in (each.partition("=") for each in self.parameters):
            if not (is_pair and key.isidentifier()) or key in ("client", "name", "self"):
                raise click.UsageError("--parameter takes KEY=VALUE, such as temperature=0.")
            try:
                parameters[key] = json.loads(value)
            except (ValueError, RecursionError):
                parameters[key] = value
        return parameters


def answer_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
