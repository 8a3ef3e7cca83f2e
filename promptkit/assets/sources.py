"""Where skills and agents come from."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from promptkit.assets.fields import Kind, agents_from_definitions
from promptkit.assets.model import Agent, Asset, Skill
from promptkit.assets.walk import Found, Walk
from promptkit.errors import ConfigError, suggest

PathLike = str | os.PathLike[str]
SkillSources = PathLike | Skill | Iterable[PathLike | Skill] | None
_AgentSource = PathLike | Agent | Mapping[str, Any]
AgentSources = _AgentSource | Iterable[_AgentSource] | None


class Source(ABC):
    """One place that skills or agents come from."""

    @abstractmethod
    def scan(self, walk: Walk) -> Sequence[Found | Skill | Agent]:
        """What it holds now, in order of precedence: files to parse, or finished values."""

    @property
    def cache_name(self) -> str | None:
        """What names it in the disk cache, or None when it has nothing that is worth keeping."""
        return None

    @property
    def is_stamped(self) -> bool:
        """Whether it can change only with the walk's `stamps`. If not, a watcher must scan it."""
        return False


@frozen
class Folder(Source):
    """A folder, or a single file."""

    path: Path
    # A conventional folder need not exist, and may appear while the kit is running.
    is_optional: bool = False

    def scan(self, walk: Walk) -> list[Found]:
        return walk.files(self.path, self.is_optional)

    @property
    def cache_name(self) -> str:
        return str(self.path)

    @property
    def is_stamped(self) -> bool:
        return True


@frozen
class Definition(Source):
    """A skill or agent that was made in code."""

    asset: Skill | Agent

    def scan(self, walk: Walk) -> list[Skill | Agent]:
        return [self.asset]

    @property
    def is_stamped(self) -> bool:
        return True


def resolve_sources(kind: Kind[Asset], given: Any) -> list[Source]:
    """What a caller passes as `skills=` or `agents=`, as an ordered list of sources."""
    if given is None:
        return []
    if isinstance(given, Source):
        return [given]
    if isinstance(given, kind.build):
        return [Definition(given)]
    if isinstance(given, str | os.PathLike):
        return [Folder(existing_path(given, f"{kind.label}s"))]
    if isinstance(given, Mapping):
        if all(isinstance(value, kind.build) for value in given.values()):
            return [*map(Definition, given.values())]
        if kind.build is Agent:
            return resolve_sources(kind, agents_from_definitions(given))
    elif isinstance(given, Iterable) and not isinstance(given, bytes):
        return [source for item in given for source in resolve_sources(kind, item)]
    raise ConfigError(
        f"{kind.label}s must be paths or {kind.build.__name__} values, not {type(given).__name__}."
    )


def existing_path(given: PathLike, what: str) -> Path:
    # Not resolved: a root may be a link that a deploy points somewhere new.
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if not os.fspath(given) or not os.path.exists(path):
        siblings = os.listdir(path.parent) if os.access(f"{path.parent}/.", os.R_OK) else []
        hint = suggest(path.name, siblings) if os.fspath(given) else ""
        raise ConfigError(f'The {what} path "{os.fspath(given)}" does not exist.{hint}')
    return path
