"""The flags that commands share, each declared once."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import click

from promptkit.cli.flag_values import Flags as Flags
from promptkit.cli.flag_values import read_flags

_COUNT = click.IntRange(0)
_API = click.Choice(["chat", "anthropic"])


def flag(*names: str, default: object = None, **arguments: Any) -> click.Option:
    """Unlike click's own switches, one that is not given is None, so a project's setting holds."""
    return click.Option(names, default=default, **arguments)


def _repeatable(*names: str, metavar: str, help: str) -> click.Option:
    return flag(*names, multiple=True, metavar=metavar, help=help)


SKILL_SOURCES = [
    _repeatable("--skills", metavar="SOURCE", help="A folder, an archive or a URL. Repeatable."),
    flag("--user", is_flag=True, help="Also read the folders in your home."),
    flag("--cache/--no-cache", help="Use the disk cache. [default: cache]"),
    _repeatable(
        "--allow-source",
        "allow_sources",
        metavar="SOURCE",
        help="Let the project use this URL, function or outside path.",
    ),
]
SOURCES = [
    *SKILL_SOURCES,
    _repeatable("--agents", metavar="SOURCE", help="As --skills, for agents."),
    flag("--agents-json", metavar="JSON", help="Agent definitions, or a file of them."),
]
RENDERING = [
    flag("--budget", type=_COUNT, help="Tokens for skills. [default: 8000]"),
    flag("--template", metavar="FILE", help="A Jinja template for the block."),
]
EMBEDDINGS = [
    flag("--semantic/--no-semantic", help="Add embeddings to the matching."),
    flag("--embedding-model", metavar="NAME", help="A hub model or folder for --semantic."),
    _repeatable("--learn-from", metavar="CASES", help="Fit matching to these cases. Repeatable."),
]
SELECTION = [
    flag("--top-k", type=_COUNT, help="The most skills to select. [default: 3]"),
    flag("--eagerness", type=float, help="From 0, cautious, to 1. [default: 0.5]"),
    *RENDERING,
    *EMBEDDINGS,
    _repeatable("--context", metavar="KEY=VALUE", help="Or a JSON object. Repeatable."),
    _repeatable("--always", metavar="NAME", help='In every prompt; tag:TAG or "*".'),
    _repeatable(
        "--fallback", metavar="NAME", help='Added when matching is unsure; tag:TAG or "*".'
    ),
    flag(
        "--ignore-pattern",
        "ignore_patterns",
        multiple=True,
        metavar="REGEX",
        help="Text of a message not to match. Repeatable.",
    ),
    flag("--menu/--no-menu", help="List the skills that are not injected."),
    flag("--judge", metavar="MODEL", help="Ask this model when matching is unsure."),
    flag("--judge-api", type=_API, help="[default: anthropic for a Claude model, or else chat]"),
    flag("--judge-base-url", metavar="URL", help="Another server for the judge."),
    flag("--judge-always", is_flag=True, help="Also ask it when sure."),
    flag("--judge-timeout", type=float, metavar="SECONDS", help="[default: 5]"),
]
AGENT = [
    flag("--agent", metavar="NAME", help="Use this agent instead of the best fit."),
    flag("--no-agent", is_flag=True, help="Use no agent."),
]
FILTERS = [
    _repeatable("--only", metavar="NAME", help="Allow only this skill or tag:TAG."),
    _repeatable("--exclude", metavar="NAME", help="Leave out this skill or tag:TAG."),
]
MODEL = [
    flag("--model", metavar="NAME", help="The model's name at its provider."),
    flag(
        "--api",
        type=click.Choice(["chat", "responses", "anthropic"]),
        help="[default: chat, or responses where the server asks for it]",
    ),
    flag("--base-url", metavar="URL", help="Another server that speaks that API."),
    flag("--timeout", type=click.IntRange(1), help="Seconds for a run. [default: 600]"),
]
STORE = [
    flag("--store", metavar="URL", help="The Redis that holds the conversations' records."),
    flag("--namespace", metavar="NAME", help="Keeps them apart from other apps' records."),
]
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def command_with(
    name: str, *groups: Sequence[click.Option]
) -> Callable[[Callable[..., Any]], click.Command]:
    """As `click.command`, for a function that takes the groups' values as its first argument."""
    shared = [option for group in groups for option in group]

    def decorate(function: Callable[..., Any]) -> click.Command:
        @wraps(function)
        def run(**values: Any) -> Any:
            given = {str(option.name): values.pop(str(option.name)) for option in shared}
            return function(read_flags(given), **values)

        command = click.command(name)(run)
        command.params += shared
        return command

    return decorate
