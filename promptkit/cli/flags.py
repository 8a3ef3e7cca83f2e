"""The flags that commands share, each declared once, and the values that a user gave them."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

import click
from attrs import field, fields_dict, frozen

from promptkit.errors import ConfigError
from promptkit.syntax.context import plain_context

_COUNT = click.IntRange(0)
_API = click.Choice(["chat", "anthropic"])
_ABOUT_THE_JUDGE = ("judge_api", "judge_base_url", "judge_always", "judge_timeout")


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


@frozen(kw_only=True)
class Flags:
    """The shared flags of one command. One with no field here is the setting of its name."""

    settings: dict[str, Any]
    skills: Sequence[str] = ()
    agents: Sequence[str] = ()
    agents_json: str | None = None
    user: bool | None = None
    context: dict[str, Any] = field(factory=dict)
    judge: str | None = None
    judge_api: str = "chat"
    judge_base_url: str | None = None
    agent: str | bool | None = None
    only: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    model: str | None = None
    api: str = "chat"
    base_url: str | None = None
    timeout: int = 600

    @property
    def filters(self) -> dict[str, Any]:
        return {"only": self.only, "exclude": self.exclude}


def command_with(
    name: str, *groups: Sequence[click.Option]
) -> Callable[[Callable[..., Any]], click.Command]:
    """As `click.command`, for a function that takes the groups' values as its first argument."""
    shared = [option for group in groups for option in group]

    def decorate(function: Callable[..., Any]) -> click.Command:
        @wraps(function)
        def run(**values: Any) -> Any:
            flags = _read({str(option.name): values.pop(str(option.name)) for option in shared})
            return function(flags, **values)

        command = click.command(name)(run)
        command.params += shared
        return command

    return decorate


def _read(values: Mapping[str, Any]) -> Flags:
    given = {name: value for name, value in values.items() if value not in (None, ())}
    # A script may pass these from a variable that is not set.
    for name in ("store", "namespace", "embedding_model", "judge", "judge_base_url"):
        if given.get(name) == "":
            del given[name]
    if "embedding_model" in given:
        given["semantic"] = given.pop("embedding_model")
    # A command that lacks one of these flags has no use for the project's setting either.
    if "semantic" not in values:
        given |= {"semantic": False, "learn_from": ()}
    if "store" not in values:
        given["store"] = None
    if given.pop("no_agent", False):
        given["agent"] = False
    if "judge" not in given and any(name in given for name in _ABOUT_THE_JUDGE):
        raise ConfigError("The judge's flags need --judge MODEL.")
    if given.get("judge", "").startswith("claude"):
        given.setdefault("judge_api", "anthropic")
    given["context"] = _context(given.get("context", ()))
    own = {name: given.pop(name) for name in fields_dict(Flags) if name in given}
    return Flags(settings=given, **own)


def _context(given: Sequence[str]) -> dict[str, Any]:
    """A key that comes twice gets a list."""
    context: dict[str, Any] = {}
    pairs: dict[str, list[str]] = {}
    for item in given:
        key, is_pair, value = item.partition("=")
        if item.lstrip().startswith("{"):
            try:
                context |= json.loads(item)
            except (ValueError, RecursionError) as error:
                raise ConfigError(f"--context starts like JSON, but is not: {error}") from error
        elif is_pair and key.strip():
            pairs.setdefault(key.strip(), []).append(value.strip())
        else:
            raise ConfigError("--context takes KEY=VALUE, such as plan=pro, or a JSON object.")
    context |= {key: values if len(values) > 1 else values[0] for key, values in pairs.items()}
    plain_context(context)
    return context
