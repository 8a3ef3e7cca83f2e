"""What a command or the hook may read and fetch on the word of a project that anyone wrote."""

import os
import shlex
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from attrs import field, frozen

from promptkit._base.disk_cache import default_folder
from promptkit.errors import ConfigError, Diagnostic, short_path
from promptkit.settings import read_project_settings
from promptkit.sources.base import LocalSource, PathLike
from promptkit.sources.plugins import is_below
from promptkit.sources.resolve import Declared, anchored, is_function
from promptkit.sources.roots import up_to_repository
from promptkit.sources.urls import is_url, shown
from promptkit.sources.walk import Found, Walk

OUTSIDE_PROJECT = "outside-project"


@frozen
class Boundary(LocalSource):
    """A source that holds nothing, and keeps those after it from following links out of `root`."""

    root: str
    # The real paths of the files and folders that the user has named.
    allowed: tuple[str, ...]

    @classmethod
    def around(cls, project: PathLike, allowed: Iterable[str] = ()) -> "Boundary":
        root = up_to_repository(Path(os.path.abspath(os.path.expanduser(project))))[-1]
        paths = [text for text in allowed if text and not (is_url(text) or is_function(text))]
        return cls(str(root), tuple(os.path.realpath(anchored(p, Path.cwd())) for p in paths))

    def way_out(self, path: str, real_paths: dict[str, str]) -> str | None:
        """Where a path of the project really leads, if that is outside and not allowed."""
        if not is_below(path, self.root):
            return None
        real = _real_path(path, real_paths)
        places = (_real_path(self.root, real_paths), *self.allowed)
        return None if any(is_below(real, place) for place in places) else real

    def check(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if real := self.way_out(str(path), {}):
                raise ConfigError(f"{short_path(path)}: {_about_link(real)}")

    def scan(self, walk: Walk) -> list[Found]:
        real_paths: dict[str, str] = {}
        reported: set[str] = set()

        def may_read(path: str) -> bool:
            real = self.way_out(path, real_paths)
            if real and not any(is_below(path, link) for link in reported):
                reported.add(path)
                message = _about_link(real)
                walk.diagnostics.append(
                    Diagnostic(OUTSIDE_PROJECT, "warning", Path(path), 1, message)
                )
            return real is None

        walk.may_read = may_read
        return []


@frozen(eq=False, repr=False)
class Trust:
    """Reads a project's settings without those that reach outside it, unless the user agrees."""

    boundary: Boundary
    # What the user gave to --allow-source.
    allowed: Collection[str] = ()
    # The settings that flags replace, or that the command has no use for.
    replaced: Collection[str] = ()
    # One message for each value that was left out.
    skipped: list[str] = field(factory=list)

    def read_settings(self, folder: Path) -> dict[str, Any]:
        if (folder / "pyproject.toml").is_file():
            self.boundary.check([folder / "pyproject.toml"])
        kept: dict[str, Any] = {}
        # In order, so that the cache is known before the model that may be in it.
        for name, value in sorted(read_project_settings(folder).items()):
            if name in self.replaced:
                continue
            if name in ("skills", "agents"):
                # None holds a skipped source's place, so that no other library stands in for it.
                kept[name] = [each if self._accepts(name, each) else None for each in value]
            elif name == "learn_from":
                kept[name] = [each for each in value if self._accepts(name, each)]
            elif self._accepts(name, value, kept.get("cache", "cache" not in self.replaced)):
                kept[name] = value
        return kept

    def _accepts(self, name: str, value: Any, cache: bool | Path = False) -> bool:
        if not (value and (needed := self._permission_needed(name, value, cache))):
            return True
        cause, flag = needed
        self.skipped.append(
            f'The project\'s "{name}" setting {cause}, so it was skipped. '
            f"To allow it, add {shlex.quote(flag)}"
        )
        return False

    def _permission_needed(
        self, name: str, value: Any, cache: bool | Path
    ) -> tuple[str, str] | None:
        """Why the value needs the user's word, and the flag that gives it."""
        if name == "enable_user":
            return "reads your home folder", "--user"
        if name == "store":
            value = Declared(value)
        if isinstance(value, Declared) and not value.is_among(self.allowed):
            cause = "runs code" if is_function(value.text) else "names a URL"
            return cause, f"--allow-source={shown(value.text)}"
        if isinstance(value, Path):
            # A walk checks the links in a folder of skills, but nothing walks the others.
            inside = value.rglob("*") if name in ("cache", "semantic", "learn_from") else ()
            if real := self._outside(value, inside):
                return "leads out of the project", f"--allow-source={real}"
        elif name == "semantic":
            from promptkit.matching.onnx_model import needs_download

            flag = "--semantic" if value is True else f"--embedding-model={value}"
            if isinstance(value, str) and os.path.isdir(value):
                return "names no folder beside its pyproject.toml", flag
            if needs_download(value, default_folder() if cache is True else cache or None):
                return "names a model that is not downloaded", flag
        return None

    def _outside(self, path: Path, inside: Iterable[Path]) -> str | None:
        boundary, real_paths = self.boundary, dict[str, str]()
        if not is_below(str(path), boundary.root):
            real = os.path.realpath(path)
            return None if any(is_below(real, each) for each in boundary.allowed) else real
        if way_out := boundary.way_out(str(path), real_paths):
            return way_out
        return next(filter(None, (boundary.way_out(str(p), real_paths) for p in inside)), None)


def _about_link(real: str) -> str:
    flag = shlex.quote(f"--allow-source={real}")
    return f"a link leads out of the project, so it was not read. To allow it, add {flag}"


def _real_path(path: str, known: dict[str, str]) -> str:
    """`os.path.realpath` would look at every folder above each of thousands of files."""
    if path not in known:
        folder, name = os.path.split(path)
        if not name or os.path.islink(path):
            known[path] = os.path.realpath(path)
        else:
            known[path] = os.path.join(_real_path(folder, known), name)
    return known[path]
