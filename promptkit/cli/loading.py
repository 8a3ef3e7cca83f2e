"""Load the kit that a command's flags and its project describe, and say what was left out."""

import json
import os
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from promptkit._base.files import FileProblem, read_text
from promptkit.authoring.starter import Starter, starter_folder
from promptkit.cli.flag_values import Flags
from promptkit.cli.terminal import note, show_progress
from promptkit.discovery import Fallback, discover_arguments, unread_folders
from promptkit.errors import ConfigError, Diagnostic
from promptkit.hook.sources import HookKit
from promptkit.kit import Kit
from promptkit.settings import JUDGE_SECONDS
from promptkit.sources.base import Folder, existing_path
from promptkit.sources.resolve import flagged_source
from promptkit.sources.roots import up_to_repository
from promptkit.sources.walk import Walk
from promptkit.trust import OUTSIDE_PROJECT, Boundary, Trust

# The warnings that explain a missing skill or case, which every command prints.
SAID_AT_LOAD = ("empty-root", OUTSIDE_PROJECT, "unknown-label")
_INCOMPLETE = "What was skipped may hold a policy. Allow it, or take it out of the project."
_NAMED_FOLDERS = 5


def load_kit(
    flags: Flags,
    project: str = ".",
    *,
    starter: bool = True,
    is_hook: bool = False,
    is_strict: bool = False,
    **settings: Any,
) -> Kit:
    arguments = kit_arguments(flags, project, starter=starter, is_strict=is_strict, **settings)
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


def load_in_context(flags: Flags, project: str = ".", **arguments: Any) -> Kit:
    """For a command that serves many requests, all of which have --context."""
    kit = load_kit(flags, project, **arguments)
    return kit.view(context=flags.context) if flags.context else kit


def kit_arguments(
    flags: Flags,
    project: str = ".",
    *,
    starter: bool = False,
    is_strict: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """The arguments of `Kit.load`. A folder flag replaces the project's folders of that kind.

    With `is_strict`, a skipped setting or a project with no files is an error.
    """
    settings = flags.settings | settings
    flagged = {"skills": flags.skills, "agents": flags.agents, "enable_user": flags.user}
    replaced = [*settings, *(name for name in flagged if flagged[name])]
    trust = Trust(boundary_of(flags, project), settings.get("allow_sources", ()), replaced)
    found = discover_arguments(
        project, enable_user=flags.user, agents=_definitions(flags), search_up=True, trust=trust
    )
    for message in trust.skipped:
        note(message)
    if "namespace" in settings and not (settings.get("store") or found.get("store")):
        raise ConfigError("--namespace needs --store URL.")
    for kind, named in (("skills", flags.skills), ("agents", flags.agents)):
        if named:
            found[kind][1] = [flagged_source(text, kind) for text in named]
    if flags.skills:
        found["agents"][1] = [e for e in found["agents"][1] if not isinstance(e, Fallback)]
    if is_strict and trust.skipped:
        raise ConfigError(_INCOMPLETE)
    if (starter or is_strict) and not _has_files(found["skills"], skills=True):
        has_agents = bool(flags.agents_json) or _has_files(found["agents"], skills=False)
        if starter:
            _use_starter(flags, found, project, has_agents=has_agents)
        elif not has_agents:
            raise ConfigError("No skills or agents found here. Name yours with --skills.")
    if flags.judge:
        from promptkit.cli.models import make_judge

        timeout = (found | settings).get("judge_timeout") or JUDGE_SECONDS
        found["judge"] = make_judge(flags.judge, flags.judge_api, flags.judge_base_url, timeout)
    found["progress"] = partial(show_progress, "Indexing")
    return found | settings


def boundary_of(flags: Flags, project: str = ".") -> Boundary:
    allowed = flags.settings.get("allow_sources", ())
    return Boundary.around(project, [*allowed, *flags.skills, *flags.agents])


def _use_starter(flags: Flags, found: dict[str, Any], project: str, *, has_agents: bool) -> None:
    note("No skills found here, so the starter library is in use. Name yours with --skills.")
    # The starter is about to replace the sources that could have said this.
    for diagnostic in _scanned(found["skills"], skills=True)[1]:
        note(str(diagnostic))
    agents = _scanned(found["agents"], skills=False)[0]
    _note_unread(flags, agents, project, with_rules=True)
    own = found["skills"]
    found["skills"] = Starter.instead_of(own)
    if not has_agents:
        found["agents"] = Starter.instead_of(own, found["agents"])


def _definitions(flags: Flags) -> dict[str, Any] | None:
    if flags.agents_json is None:
        return None
    given = flags.agents_json.strip()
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


def note_unread_beside(flags: Flags, kit: Kit) -> None:
    """With the starter in use, loading has said this already."""
    loaded = {each.path for each in kit.skills.values()} | {a.path for a in kit.agents.values()}
    is_starter = any(path and path.is_relative_to(starter_folder() / "skills") for path in loaded)
    if not is_starter:
        loaded |= {each.path for each in kit.diagnostics}
        _note_unread(flags, loaded, ".", with_rules=not kit.skills)


def _note_unread(flags: Flags, loaded: set[Path | None], project: str, *, with_rules: bool) -> None:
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
