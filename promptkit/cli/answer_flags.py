"""The flags of `promptkit eval --answers`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from promptkit.cli.flags import flag

_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
ANSWER_OPTIONS = [
    flag("--system", default="", metavar="TEXT", help="Your app's own system prompt."),
    flag(
        "--parameter",
        "parameters",
        multiple=True,
        metavar="KEY=VALUE",
        help="For the model, such as temperature=0. Repeatable.",
    ),
    flag("--grader", metavar="MODEL", help="Decides the rubrics. [default: the model]"),
    flag("--grader-base-url", metavar="URL", help="Another server for the grader."),
    flag("--against", metavar="REF", help="Compare with a git ref, a folder or a prompt."),
    flag("--repeat", type=click.IntRange(1, 100), default=1, help="Runs of each case."),
    flag("--jobs", type=click.IntRange(1, 64), default=4, help="Calls at a time."),
    flag("--junit", type=_OUTPUT, help="Write a JUnit file."),
    flag("--html", type=_OUTPUT, help="Write a page with the answers side by side."),
]


class AnswerFlags(NamedTuple):
    system: str = ""
    parameters: Sequence[str] = ()
    grader: str | None = None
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
