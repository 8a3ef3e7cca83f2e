"""The exceptions that promptkit raises, and the diagnostics that it reports instead."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeVar
from urllib.parse import urlsplit

from attrs import frozen

Item = TypeVar("Item")
Severity = Literal["error", "warning", "info"]


class PromptkitError(Exception):
    """Base class of every error that promptkit raises."""


class ConfigError(PromptkitError, ValueError):
    """A setting, argument, folder or template cannot be used."""


class NotFoundError(PromptkitError, KeyError):
    """No skill, agent, tag or resource has the name."""

    def __str__(self) -> str:
        # KeyError would wrap the message in quotes.
        return str(self.args[0])


class TemplateError(PromptkitError):
    """A body with `template: true` cannot be rendered. The message names the file and the fault."""


@frozen
class Diagnostic:
    """Something to know about one file or definition. `str()` gives it as one line.

    Attributes:
        code: The kind of finding, such as "no-description".
        severity: "error", "warning" or "info". A file with an error is not loaded anew.
        path: The file, or None for a definition that was made in code.
        line: The line in that file, from 1.
        message: The cause, and how to fix it.
        origin: The place in an archive, at a URL or in a function's result, if it is in one.
            `path` is then the local copy, or None.
    """

    code: str
    severity: Severity
    path: Path | None
    line: int
    message: str
    origin: str | None = None

    def __str__(self) -> str:
        # A path's bytes need not be UTF-8, and a log's must.
        return f"{self.location}: {self.severity}: {self.message}".encode(errors="replace").decode()

    @property
    def location(self) -> str:
        """The place as "path:line", from the working folder when the file lies inside it."""
        if self.origin:
            is_local = Path(self.origin).is_absolute()
            return f"{short_path(Path(self.origin)) if is_local else self.origin}:{self.line}"
        return f"{short_path(self.path)}:{self.line}" if self.path else "<definition>"


def short_path(path: Path) -> Path:
    """The path from the working folder, when it lies inside it."""
    try:
        return path.relative_to(Path.cwd())
    except (ValueError, OSError):
        return path


def nearest(name: str, known: Iterable[str], cutoff: float) -> str | None:
    from rapidfuzz import fuzz, process

    best = process.extractOne(
        name[:200],
        list(known),
        scorer=fuzz.ratio,
        processor=str.casefold,
        score_cutoff=100 * cutoff,
    )
    return best[0] if best else None


def suggest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    known = list(known)
    longer = (each for each in known if len(name) > 3 and name.casefold() in each.casefold())
    near = nearest(name, known, cutoff) or next(longer, None)
    return f' Did you mean "{near}"?' if near else ""


def not_found(kind: str, name: str, known: Iterable[str]) -> NotFoundError:
    return NotFoundError(f'No {kind} is named "{name[:200]}".{suggest(name, known)}')


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into an error that gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigError(
            f'The package "{error.name}" is not installed. '
            f'In your clone of promptkit, run: pip install ".[{extra}]"'
        ) from error


def check_text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise ConfigError(f"{name} must be text, not {type(value).__name__}.")
    return value


def check_list(name: str, value: Iterable[Item]) -> tuple[Item, ...]:
    if not isinstance(value, Iterable):
        raise ConfigError(f"{name} must be a list, not {type(value).__name__}.")
    return tuple(value)


def check_path(name: str, value: "str | os.PathLike[str]") -> str:
    if not isinstance(value, str | os.PathLike):
        raise ConfigError(f"{name} must be a path, not {type(value).__name__}.")
    return os.fspath(value)


def check_count(name: str, value: object) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < 0:
        raise ConfigError(f"{name} must be a whole number, 0 or more, not {value!r}.")
    return value


def check_base_url(name: str, url: str) -> str:
    """A URL that paths can be joined to, and that is safe to print."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.query or parts.fragment or parts.username:
        raise ConfigError(f"{name} must be a plain URL, such as http://127.0.0.1:8080.")
    return url
