"""The flags that commands share, and the Kit that they describe."""

import json
import sys
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import click
from attrs import frozen

from promptkit.assets.files import FileProblem, decode, read_text
from promptkit.assets.sources import Folder, Walk, existing_path
from promptkit.authoring.starter import starter_folder
from promptkit.cli.terminal import note, show_progress
from promptkit.discovery import discover_arguments
from promptkit.errors import ConfigError
from promptkit.kit import Kit

Command = Callable[..., Any]
MAX_INPUT_BYTES = 16 * 1024 * 1024
_SETTINGS = ("top_k", "budget", "eagerness", "template", "semantic", "cache")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
agent_options = [
    click.option("--agent", metavar="NAME", help="Use this agent instead of the best fit."),
    click.option("--no-agent", is_flag=True, help="Use no agent."),
]
filter_options = [
    click.option("--only", multiple=True, metavar="NAME", help="Allow only this skill or tag:TAG."),
    click.option(
        "--exclude", multiple=True, metavar="NAME", help="Leave out this skill or tag:TAG."
    ),
]
_KIT_OPTIONS = [
    click.option("--skills", multiple=True, metavar="DIR", help="A skills folder. Repeatable."),
    click.option("--agents", multiple=True, metavar="DIR", help="An agents folder. Repeatable."),
    click.option("--agents-json", metavar="JSON", help="Agent definitions, or a file of them."),
    click.option("--user", is_flag=True, default=None, help="Also read the folders in your home."),
    click.option("--top-k", type=click.IntRange(0), help="The most skills to select. [default: 3]"),
    click.option("--budget", type=click.IntRange(0), help="Tokens for skills. [default: 8000]"),
    click.option("--eagerness", type=float, help="From 0, cautious, to 1. [default: 0.5]"),
    click.option("--template", metavar="FILE", help="A Jinja template for the block."),
    click.option("--semantic/--no-semantic", default=None, help="Add embeddings to the matching."),
    click.option("--embedding-model", metavar="NAME", help="A hub model or folder for --semantic."),
    click.option("--cache/--no-cache", default=None, help="Use the disk cache. [default: cache]"),
]


def with_options(options: Sequence[Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@frozen
class KitFlags:
    skills: tuple[str, ...]
    agents: tuple[str, ...]
    agents_json: str | None
    user: bool | None
    settings: dict[str, Any]

    def arguments(self, project: str = ".", starter: bool = True) -> dict[str, Any]:
        """A folder flag replaces the project's folders of that kind."""
        found = discover_arguments(project, enable_user=self.user, agents=self._definitions())
        for kind, named in (("skills", self.skills), ("agents", self.agents)):
            if named:
                found[kind][0] = [Folder(existing_path(folder, kind)) for folder in named]
        if starter and not self.skills and not _has_files(found["skills"], skills=True):
            note(
                "No skills found here, so the starter library is in use. Name yours with --skills."
            )
            found["skills"] = starter_folder() / "skills"
            if not (self.agents or self.agents_json or _has_files(found["agents"], skills=False)):
                found["agents"] = starter_folder() / "agents"
        return {**found, "progress": partial(show_progress, "Embedding"), **self.settings}

    def load(self, project: str = ".", **overrides: Any) -> Kit:
        return Kit.load(**self.arguments(project) | overrides)

    def _definitions(self) -> dict[str, Any] | None:
        if self.agents_json is None:
            return None
        given = self.agents_json.strip()
        try:
            definitions = json.loads(given if given[:1] in "{[" else read_text(given))
        except (ValueError, RecursionError, FileProblem) as error:
            raise ConfigError(f"--agents-json is neither JSON nor a JSON file: {error}") from error
        if not isinstance(definitions, dict):
            raise ConfigError("--agents-json must be an object that maps names to definitions.")
        return definitions


def _has_files(sources: list[Any], *, skills: bool) -> bool:
    """Folders in the settings count even when empty: their owner does not want the starter."""
    project, _, personal = sources
    roots = [*project, *personal]
    walk = Walk(skills=skills)
    return any(
        not isinstance(root, Folder) or not root.is_optional or walk.files(root) for root in roots
    )


def kit_options(command: Command) -> Command:
    """Add the loading flags, and pass them to the command as one `flags` argument."""

    @wraps(command)
    def run(**values: Any) -> Any:
        values["semantic"] = values.pop("embedding_model") or values["semantic"]
        settings = {name: value for name in _SETTINGS if (value := values.pop(name)) is not None}
        skills, agents = values.pop("skills"), values.pop("agents")
        flags = KitFlags(skills, agents, values.pop("agents_json"), values.pop("user"), settings)
        return command(flags=flags, **values)

    return with_options(_KIT_OPTIONS)(run)


def text_argument(value: str) -> str:
    """The value itself, or standard input when it is "-"."""
    if value != "-":
        return value
    data = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise ConfigError(f"Standard input is over the limit of {MAX_INPUT_BYTES:,} bytes.")
    try:
        return decode(data)
    except FileProblem as problem:
        raise ConfigError(f"Standard input is {problem}") from problem
