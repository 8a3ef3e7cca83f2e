"""The flags that commands share, and the Kit that they describe."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click
from attrs import evolve, field, frozen

from promptkit._base.files import FileProblem, decode, read_text
from promptkit.authoring.starter import Starter, starter_folder
from promptkit.cli.models import make_judge
from promptkit.cli.terminal import note, show_progress
from promptkit.discovery import Fallback, discover_arguments, unread_folders
from promptkit.errors import ConfigError, Diagnostic
from promptkit.hook.sources import HookKit
from promptkit.kit import Kit
from promptkit.selection.judge import Judge
from promptkit.sources.base import Folder, existing_path
from promptkit.sources.resolve import flagged_source
from promptkit.sources.roots import up_to_repository
from promptkit.sources.walk import Walk
from promptkit.syntax.context import plain_context
from promptkit.trust import OUTSIDE_PROJECT, Boundary, Trust

Command = Callable[..., Any]
MAX_INPUT_BYTES = 16 * 1024 * 1024
# The warnings that explain a missing skill, which every command prints.
SAID_AT_LOAD = ("empty-root", OUTSIDE_PROJECT)
_INCOMPLETE = "What was skipped may hold a policy. Allow it, or take it out of the project."
_NAMED_FOLDERS = 5
_SETTINGS = ("top_k", "budget", "eagerness", "template", "semantic", "cache", "allow_sources")
_SELECTING_SETTINGS = ("menu", "judge_always", "judge_timeout")
_JUDGE_FLAGS = ("judge", "judge_api", "judge_base_url")

_COUNT = click.IntRange(0)


def _each(metavar: str, help_text: str) -> dict[str, Any]:
    return {"multiple": True, "metavar": metavar, "help": help_text}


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
# By the name of its value: a flag, and the arguments of `click.option`.
_KIT_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "skills": ("--skills", _each("SOURCE", "A folder, an archive or a URL. Repeatable.")),
    "agents": ("--agents", _each("SOURCE", "The same, for agents.")),
    "agents_json": (
        "--agents-json",
        {"metavar": "JSON", "help": "Agent definitions, or a file of them."},
    ),
    "user": ("--user", {"is_flag": True, "help": "Also read the folders in your home."}),
    "top_k": ("--top-k", {"type": _COUNT, "help": "The most skills to select. [default: 3]"}),
    "budget": ("--budget", {"type": _COUNT, "help": "Tokens for skills. [default: 8000]"}),
    "eagerness": (
        "--eagerness",
        {"type": float, "help": "From 0, cautious, to 1. [default: 0.5]"},
    ),
    "template": ("--template", {"metavar": "FILE", "help": "A Jinja template for the block."}),
    "semantic": ("--semantic/--no-semantic", {"help": "Add embeddings to the matching."}),
    "embedding_model": (
        "--embedding-model",
        {"metavar": "NAME", "help": "A hub model or folder for --semantic."},
    ),
    "cache": ("--cache/--no-cache", {"help": "Use the disk cache. [default: cache]"}),
    "allow_sources": (
        "--allow-source",
        _each("SOURCE", "Let the project use this URL, function or outside path."),
    ),
}
# What a command that only loads has no use for.
MATCHING_FLAGS = ("top_k", "budget", "eagerness", "template", "semantic", "embedding_model")
_SELECTING_OPTIONS = [
    click.option(
        "--context", multiple=True, metavar="KEY=VALUE", help="Or a JSON object. Repeatable."
    ),
    click.option(
        "--always", multiple=True, metavar="NAME", help='In every prompt; tag:TAG or "*".'
    ),
    click.option("--menu/--no-menu", default=None, help="List the skills that are not injected."),
    click.option("--judge", metavar="MODEL", help="Ask this model when matching is unsure."),
    click.option(
        "--judge-api",
        type=click.Choice(["chat", "anthropic"]),
        help="[default: anthropic for a Claude model, or else chat]",
    ),
    click.option("--judge-base-url", metavar="URL", help="Another server for the judge."),
    click.option("--judge-always", is_flag=True, default=None, help="Also ask it when sure."),
    click.option("--judge-timeout", type=float, metavar="SECONDS", help="[default: 5]"),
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
    context: dict[str, Any] = field(factory=dict)
    judge: dict[str, str] = field(factory=dict)

    def boundary(self, project: str = ".") -> Boundary:
        allowed = self.settings.get("allow_sources", ())
        return Boundary.around(project, [*allowed, *self.skills, *self.agents])

    def arguments(
        self, project: str = ".", starter: bool = True, is_strict: bool = False, **overrides: Any
    ) -> dict[str, Any]:
        """A folder flag replaces the project's folders of that kind.

        With `is_strict`, a skipped setting or a project with no files is an error.
        """
        flagged = {"skills": self.skills, "agents": self.agents, "enable_user": self.user}
        replaced = [*self.settings, *overrides, *(name for name in flagged if flagged[name])]
        trust = Trust(self.boundary(project), self.settings.get("allow_sources", ()), replaced)
        found = discover_arguments(
            project, enable_user=self.user, agents=self._definitions(), search_up=True, trust=trust
        )
        for message in trust.skipped:
            note(message)
        for kind, named in (("skills", self.skills), ("agents", self.agents)):
            if named:
                found[kind][1] = [flagged_source(text, kind) for text in named]
        if self.skills:
            found["agents"][1] = [e for e in found["agents"][1] if not isinstance(e, Fallback)]
        if is_strict and trust.skipped:
            raise ConfigError(_INCOMPLETE)
        if (starter or is_strict) and not _has_files(found["skills"], skills=True):
            has_agents = self.agents_json or _has_files(found["agents"], skills=False)
            if starter:
                self._use_starter(found, project, bool(has_agents))
            elif not has_agents:
                raise ConfigError("No skills or agents found here. Name yours with --skills.")
        if self.judge:
            found["judge"] = self._judge()
        found["progress"] = partial(show_progress, "Embedding")
        return found | self.settings | overrides

    def load(
        self,
        project: str = ".",
        starter: bool = True,
        is_hook: bool = False,
        is_strict: bool = False,
        **overrides: Any,
    ) -> Kit:
        arguments = self.arguments(project, starter, is_strict, **overrides)
        if is_hook and isinstance(arguments.get("cache"), Path):
            # The hook trusts a cache's list of files, and a project could have written its own.
            arguments["cache"] = True
        kit = (HookKit if is_hook else Kit).load(**arguments)
        for diagnostic in kit.diagnostics:
            if diagnostic.code in SAID_AT_LOAD:
                note(str(diagnostic))
        if is_strict and any(each.code == OUTSIDE_PROJECT for each in kit.diagnostics):
            raise ConfigError(_INCOMPLETE)
        return kit

    def load_in_context(self, project: str = ".", **overrides: Any) -> Kit:
        """For a command that serves many requests, all of which have --context."""
        kit = self.load(project, **overrides)
        return kit.view(context=self.context) if self.context else kit

    def _use_starter(self, found: dict[str, Any], project: str, has_agents: bool) -> None:
        note("No skills found here, so the starter library is in use. Name yours with --skills.")
        # The starter is about to replace the sources that could have said this.
        for diagnostic in _scanned(found["skills"], skills=True)[1]:
            note(str(diagnostic))
        agents = _scanned(found["agents"], skills=False)[0]
        _note_unread(self, agents, project, with_rules=True)
        own = found["skills"]
        found["skills"] = Starter.instead_of(own)
        if not has_agents:
            found["agents"] = Starter.instead_of(own, found["agents"])

    def _judge(self) -> Judge:
        judge = self.judge
        return make_judge(judge["judge"], judge_api(judge), judge.get("judge_base_url"))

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
    boundary, project, _, personal = sources
    walk = Walk(skills=skills)
    boundary.scan(walk)
    has_files = any(not _is_default(root) or root.scan(walk) for root in [*project, *personal])
    # Nor does one whose skills lie behind a link that is not allowed.
    return has_files or any(each.code == OUTSIDE_PROJECT for each in walk.diagnostics)


def _scanned(sources: list[Any], *, skills: bool) -> tuple[set[Path | None], list[Diagnostic]]:
    walk = Walk(skills=skills)
    sources[0].scan(walk)
    found = [each for root in sources[1] if _is_default(root) for each in root.scan(walk)]
    return {Path(each.path) for each in found}, walk.diagnostics


def _is_default(root: object) -> bool:
    return isinstance(root, Fallback) or (isinstance(root, Folder) and root.is_optional)


def note_unread_beside(flags: KitFlags, kit: Kit) -> None:
    """With the starter in use, loading has said this already."""
    loaded = {each.path for each in kit.skills.values()} | {a.path for a in kit.agents.values()}
    is_starter = any(path and path.is_relative_to(starter_folder() / "skills") for path in loaded)
    if not is_starter:
        _note_unread(flags, loaded | {each.path for each in kit.diagnostics}, ".", not kit.skills)


def _note_unread(flags: KitFlags, loaded: set[Path | None], project: str, with_rules: bool) -> None:
    """Name the project's folders that nothing was loaded from, and the flag that reads them."""
    unread = unread_folders(up_to_repository(existing_path(project, "project"))[-1], loaded)
    for kind, folders in unread.items():
        flag = "agents" if kind == "agents" else "skills"
        # Whoever has skills has no need to hear of an editor's rules.
        is_wanted = with_rules or kind != "rules"
        if folders and is_wanted and not (flags.skills or getattr(flags, flag)):
            words = [f"--{flag}={os.path.relpath(each)}" for each in folders[:_NAMED_FOLDERS]]
            more = len(folders) - len(words)
            rest = f" (and {more} more folders)" if more else ""
            note(f"There are {kind} that were not read. To read them: {shlex.join(words)}{rest}")


def kit_options(
    *, ignoring: Sequence[str] = (), without: Sequence[str] = ()
) -> Callable[[Command], Command]:
    """Add the loading flags, and pass them to the command as one `flags` argument.

    Args:
        ignoring: Flags that the command has no use for, but that a release took.
        without: Flags that it has no use for and never took.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**values: Any) -> Any:
            given = {name: values.pop(name, None) for name in _KIT_OPTIONS}
            given = {name: value for name, value in given.items() if value not in (None, ())}
            for name in ignoring:
                if given.pop(name, None) is not None:
                    flag, where = _KIT_OPTIONS[name][0], click.get_current_context().info_name
                    note(f"{flag} does nothing in {where}.")
            if model := given.get("embedding_model"):
                given["semantic"] = model
            if "semantic" in (*ignoring, *without):
                given["semantic"] = False
            settings = {name: given[name] for name in _SETTINGS if name in given}
            # A command without --store keeps no records, so it has no use for the project's.
            if values.get("store") or "store" not in values:
                settings["store"] = values.get("store")
            sources = given.get("skills", ()), given.get("agents", ()), given.get("agents_json")
            return command(flags=KitFlags(*sources, given.get("user"), settings), **values)

        return with_options([
            click.option(flag, name, default=None, hidden=name in ignoring, **arguments)
            for name, (flag, arguments) in _KIT_OPTIONS.items()
            if name not in without
        ])(run)  # fmt: skip

    return decorate


def selecting_options(command: Command, ignoring: Sequence[str] = ()) -> Command:
    """Add those, and the flags that only a command which selects has a use for."""

    @wraps(command)
    def run(flags: KitFlags, **values: Any) -> Any:
        given = {name: values.pop(name) for name in _SELECTING_SETTINGS}
        given["always"] = values.pop("always") or None
        settings = flags.settings | {name: v for name, v in given.items() if v is not None}
        judge = {name: value for name in _JUDGE_FLAGS if (value := values.pop(name))}
        if "judge" not in judge and (judge or {"judge_always", "judge_timeout"} & settings.keys()):
            raise ConfigError("The judge's flags need --judge MODEL.")
        context = _context(values.pop("context"))
        return command(evolve(flags, settings=settings, context=context, judge=judge), **values)

    return kit_options(ignoring=ignoring)(with_options(_SELECTING_OPTIONS)(run))


def judge_api(judge: dict[str, str]) -> str:
    is_claude = judge.get("judge", "").startswith("claude")
    return judge.get("judge_api", "anthropic" if is_claude else "chat")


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
