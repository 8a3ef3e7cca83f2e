"""Where skills and agents come from."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from promptkit.errors import ConfigError, check_path, suggest
from promptkit.model import Agent, Asset, Kind, Skill
from promptkit.sources.urls import is_url, redacted, shown
from promptkit.sources.walk import Found, Walk
from promptkit.syntax.parser import parse_definition

if TYPE_CHECKING:
    from promptkit.sources.remote import Remote

PathLike = str | os.PathLike[str]
_SkillFunction = Callable[[], Iterable[Skill | str] | Mapping[str, Skill | str]]
_SkillSource = PathLike | Skill | _SkillFunction
SkillSources = _SkillSource | Iterable[_SkillSource] | None
_AgentFunction = Callable[[], Iterable[Agent | str] | Mapping[str, Agent | str]]
_AgentSource = PathLike | Agent | Mapping[str, Any] | _AgentFunction
AgentSources = _AgentSource | Iterable[_AgentSource] | None


class Source(ABC):
    """One place that skills or agents come from."""

    @abstractmethod
    def scan(self, walk: Walk) -> Sequence[Found | Skill | Agent]:
        """What it holds now, in order of precedence: files to parse, or finished values."""

    @property
    def cache_name(self) -> str | None:
        """What names it in the disk cache and in a store. It outlasts edits, and has no secret."""
        return None

    @property
    def is_stamped(self) -> bool:
        """Whether it can change only with the walk's `stamps`. If not, a watcher must scan it."""
        return False

    @property
    def identity(self) -> str | None:
        """All that its scan depends on, beside the walk's `stamps`. None if that cannot be said."""
        return None

    @property
    def revision(self) -> int:
        """Grows when a fetch has changed what `scan` gives."""
        return 0

    def start(self, cache: Path | None) -> None:  # noqa: B027
        """Fetch for the first time. Raises ConfigError if there is nothing to start from."""

    def refresh(self) -> None:  # noqa: B027
        """Fetch again, and wait. A failure becomes a diagnostic of the next scan."""

    def poll(self, interval: float) -> None:  # noqa: B027
        """Begin a fetch if the last one ended that many seconds ago. It never waits."""


@frozen
class Folder(Source):
    """A folder, a single file or an archive."""

    path: Path
    # A conventional folder need not exist, and may appear while the kit is running.
    is_optional: bool = False

    def scan(self, walk: Walk) -> list[Found]:
        return walk.files(self.path, self.is_optional)

    @property
    def cache_name(self) -> str:
        return str(self.path)

    @property
    def identity(self) -> str:
        return repr(self)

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


@frozen
class Declared:
    """A URL or a function that a project's settings name, which the user may never have seen."""

    text: str = field(repr=shown)

    def is_among(self, allowed: Collection[str]) -> bool:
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
    # Imported late, like a function's module: a start from folders needs none of them.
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
            return [*map(Definition, given.values())]
        if kind.build is Agent:
            return [Definition(Agent(**parse_definition(*pair))) for pair in given.items()]
    elif isinstance(given, Iterable) and not isinstance(given, bytes):
        return [source for item in given for source in resolve_sources(kind, item, allowed)]
    elif callable(given):
        from promptkit.sources.functions import Function

        return [Function(given, kind)]
    raise ConfigError(
        f"{kind.label}s must be paths, URLs, functions or {kind.build.__name__} values, "
        f"not {type(given).__name__}."
    )


def existing_path(given: PathLike, what: str) -> Path:
    # Not resolved: a root may be a link that a deploy points somewhere new.
    path = Path(os.path.abspath(os.path.expanduser(check_path(f"The {what} path", given))))
    if not os.fspath(given) or not os.path.exists(path):
        siblings = os.listdir(path.parent) if os.access(f"{path.parent}/.", os.R_OK) else []
        hint = suggest(path.name, siblings) if os.fspath(given) else ""
        if re.match(r"[\w.-]+@[\w.-]+:", os.fspath(given)):
            hint = " For a repository, write git+ssh://USER@HOST/PATH."
        elif is_url(given):
            hint = " Only --skills and --agents take a URL."
        # A URL that is mistyped, or that was made a Path, ends up here.
        named = re.sub(r"[^/\s@]+:[^/\s]*@|(?<=https//)[^/\s]+@", "", redacted(os.fspath(given)))
        raise ConfigError(f'The {what} path "{named}" does not exist.{hint}')
    return path
