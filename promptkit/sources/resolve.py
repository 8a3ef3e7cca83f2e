"""Turn what a caller, a flag or a setting names into sources.

Each kind of source is imported when it is named, since a start from folders needs none of them.
"""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from promptkit.errors import ConfigError
from promptkit.model import Agent, Asset, Kind, Skill
from promptkit.sources.base import Definition, Folder, PathLike, Source, existing_path
from promptkit.sources.urls import is_url, shown
from promptkit.syntax.parser import parse_definition

if TYPE_CHECKING:
    from promptkit.sources.remote import Remote

_SkillFunction = Callable[[], Iterable[Skill | str] | Mapping[str, Skill | str]]
_SkillSource = PathLike | Skill | _SkillFunction
SkillSources = _SkillSource | Iterable[_SkillSource] | None
_AgentFunction = Callable[[], Iterable[Agent | str] | Mapping[str, Agent | str]]
_AgentSource = PathLike | Agent | Mapping[str, Any] | _AgentFunction
AgentSources = _AgentSource | Iterable[_AgentSource] | None


@frozen
class Declared:
    """A URL or a function that a project's settings name, which the user may never have seen."""

    text: str = field(repr=shown)

    def is_among(self, allowed: Collection[str]) -> bool:
        """Whether the user allows it. Naming a repository allows each of its branches."""
        names = {self.text}
        if self.text.startswith("git+"):
            from promptkit.sources.git import Repository

            source = Repository(self.text)
            names |= {source.name, source.repository}
        elif "?" not in self.text:
            names.add(shown(self.text))
        return any(anchored(each, Path.cwd()) in names for each in allowed)


def is_function(text: str) -> bool:
    return text.startswith("python:")


def anchored(text: str, folder: Path) -> str:
    """A source as the command line or the settings write it, with any path in it made absolute."""
    if is_function(text):
        home, _, name = text.removeprefix("python:").rpartition(":")
        return f"python:{anchored(home, folder)}:{name}" if home.endswith(".py") else text
    return text if is_url(text) else os.path.abspath(folder / os.path.expanduser(text))


def flagged_source(text: str, what: str) -> object:
    """What a flag names. Only there, and in the settings, can text stand for a function."""
    if is_function(text):
        from promptkit.sources.functions import import_function

        return import_function(anchored(text, Path.cwd()))
    return text if is_url(text) else Folder(existing_path(text, what))


def remote_source(url: str) -> "Remote":
    if url[:4].lower() == "git+":
        from promptkit.sources.git import Repository

        return Repository(url)
    from promptkit.sources.fsspec import FileSystem

    return FileSystem(url)


def resolve_sources(kind: Kind[Asset], given: Any, allowed: Collection[str] = ()) -> list[Source]:
    """What a caller passes as `skills=` or `agents=`, as an ordered list of sources."""
    if given is None:
        return []
    if isinstance(given, Source):
        return [given]
    if isinstance(given, kind.build):
        return [Definition(given)]
    if isinstance(given, Declared):
        if is_function(given.text) and not given.is_among(allowed):
            raise ConfigError(
                f'The project\'s settings would run "{given.text}". If you trust it, name it '
                "with --allow-source, or in allow_sources."
            )
        return resolve_sources(kind, flagged_source(given.text, f"{kind.label}s"))
    if is_url(given):
        return [remote_source(given)]
    if isinstance(given, str | os.PathLike):
        return [Folder(existing_path(given, f"{kind.label}s"))]
    if isinstance(given, Mapping):
        if all(isinstance(value, kind.build) for value in given.values()):
            return [Definition(asset) for asset in given.values()]
        if kind.build is Agent:
            agents = [Agent(**parse_definition(name, keys)) for name, keys in given.items()]
            return [Definition(agent) for agent in agents]
    elif isinstance(given, Iterable) and not isinstance(given, bytes):
        return [source for item in given for source in resolve_sources(kind, item, allowed)]
    elif callable(given):
        from promptkit.sources.functions import Function

        return [Function(given, kind)]
    raise ConfigError(
        f"{kind.label}s must be paths, URLs, functions or {kind.build.__name__} values, "
        f"not {type(given).__name__}."
    )
