"""Turn what a caller passes as `skills=` or `agents=` into an ordered list of sources."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from promptkit.assets.model import Agent, Asset, Skill
from promptkit.assets.parsing import Kind, agents_from_definitions
from promptkit.assets.walking import Root
from promptkit.errors import ConfigError, suggest

PathLike = str | os.PathLike[str]
SkillSources = PathLike | Skill | Iterable[PathLike | Skill] | None
_AgentSource = PathLike | Agent | Mapping[str, Any]
AgentSources = _AgentSource | Iterable[_AgentSource] | None


def resolve_sources(kind: Kind[Asset], given: Any) -> list[Root | Asset]:
    if given is None:
        return []
    if isinstance(given, Root | kind.build):
        return [given]
    if isinstance(given, str | os.PathLike):
        return [Root(existing_path(given, f"{kind.label}s"))]
    if isinstance(given, Mapping):
        if all(isinstance(value, kind.build) for value in given.values()):
            return list(given.values())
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
