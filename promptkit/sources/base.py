"""`Source`, and the two that need no fetching: a folder and a value made in code."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from promptkit.errors import ConfigError, check_path, suggest
from promptkit.model import Agent, Skill
from promptkit.sources.urls import is_url, redacted
from promptkit.sources.walk import Found, Walk

PathLike = str | os.PathLike[str]


class Source(ABC):
    """One place that skills or agents come from."""

    @abstractmethod
    def scan(self, walk: Walk) -> Sequence[Found | Skill | Agent]:
        """What it holds now, in order of precedence: files to parse, or finished values."""

    @property
    def cache_name(self) -> str | None:
        """What names it in the disk cache. It outlasts edits, and has no secret."""
        return None

    @property
    def identity(self) -> str | None:
        """All that its scan depends on, beside the walk's `stamps`. None if that cannot be said."""
        return None

    @property
    def revision(self) -> int:
        """Grows when a fetch has changed what `scan` gives."""
        return 0

    def start(self, cache: Path | None) -> None:  # noqa: B027
        """Begin the first fetch. All sources do, before any is waited for."""

    def wait_for_start(self) -> None:  # noqa: B027
        """Raises ConfigError if there is nothing to start from."""

    def refresh(self) -> None:  # noqa: B027
        """Fetch again, and wait. A failure becomes a diagnostic of the next scan."""

    def poll(self, interval: float) -> None:  # noqa: B027
        """Begin a fetch if the last one ended that many seconds ago. It never waits."""


class LocalSource(Source):
    """A frozen source whose scan depends only on its fields and on the files that it looks at."""

    @property
    def identity(self) -> str:
        return repr(self)


@frozen
class Folder(LocalSource):
    """A folder, a single file or an archive."""

    path: Path
    # A conventional folder need not exist, and may appear while the kit is running.
    is_optional: bool = False

    def scan(self, walk: Walk) -> list[Found]:
        return walk.files(self.path, is_optional=self.is_optional)

    @property
    def cache_name(self) -> str:
        return str(self.path)


@frozen
class Definition(Source):
    """A skill or agent that was made in code."""

    asset: Skill | Agent

    def scan(self, walk: Walk) -> list[Skill | Agent]:
        return [self.asset]


def existing_path(given: PathLike, what: str) -> Path:
    # Not resolved: a root may be a link that a deploy points somewhere new.
    path = Path(os.path.abspath(os.path.expanduser(check_path(f"The {what} path", given))))
    text = os.fspath(given)
    if text and os.path.exists(path):
        return path
    hint = ""
    if re.match(r"[\w.-]+@[\w.-]+:", text):
        hint = " For a repository, write git+ssh://USER@HOST/PATH."
    elif is_url(given):
        hint = " Only --skills and --agents take a URL."
    elif text and os.access(f"{path.parent}/.", os.R_OK):
        hint = suggest(path.name, os.listdir(path.parent))
    # A URL that is mistyped, or that was made a Path, ends up here with its login.
    named = re.sub(r"[^/\s@]+:[^/\s]*@|(?<=https//)[^/\s]+@", "", redacted(text))
    raise ConfigError(f'The {what} path "{named}" does not exist.{hint}')
