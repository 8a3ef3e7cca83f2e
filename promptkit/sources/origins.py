"""Name the files in a source's copy by the place that the user knows."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import evolve, field, frozen

from promptkit.errors import Diagnostic, short_path

if TYPE_CHECKING:
    from promptkit.sources.mirror import Copy


@frozen
class Origin:
    """The archive or URL that a copy was made from."""

    # The same for each version. Two URLs can have one name, since a query is never shown.
    key: str
    # An archive's path, or a URL without secrets.
    name: str
    # What stands before the path of a file in the copy.
    prefix: str
    copy: "Copy" = field(eq=lambda copy: copy.root, repr=False)
    is_remote: bool
    # The commit, for a repository.
    commit: str | None = field(default=None, eq=False)

    @property
    def root(self) -> Path:
        return self.copy.root

    def key_of(self, path: Path) -> str:
        return f"{self.key} {path.relative_to(self.root)}"

    def place(self, path: Path) -> str:
        inner = path.relative_to(self.root).as_posix()
        return self.name if inner == "." else self.prefix + inner

    def notes(self) -> Iterator[Diagnostic]:
        """The entries that could not be copied as they were."""
        for name, message in self.copy.notes:
            said = f'"{name}": {message}' if name else message
            yield Diagnostic("bad-entry", "warning", self.root, 1, said)


def origin_of(path: Path, origins: Iterable[Origin]) -> Origin | None:
    text = f"{path}{os.sep}"
    return next((each for each in origins if text.startswith(f"{each.root}{os.sep}")), None)


def placed(diagnostics: Iterable[Diagnostic], origins: Iterable[Origin]) -> list[Diagnostic]:
    """Give an `origin` to each that is about a file in a copy."""
    by_root = {origin.root: origin for origin in origins}
    if not by_root:
        return list(diagnostics)
    return [_placed(each, by_root) for each in diagnostics]


def _placed(diagnostic: Diagnostic, by_root: dict[Path, Origin]) -> Diagnostic:
    message, path = diagnostic.message, diagnostic.path
    if f"{os.sep}files{os.sep}" in message:
        for root, each in by_root.items():
            prefix = each.prefix if each.is_remote else f"{short_path(Path(each.name))}{os.sep}"
            message = message.replace(f"{short_path(root)}{os.sep}", prefix)
    above = (path, *path.parents) if path else ()
    origin = next((by_root[folder] for folder in above if folder in by_root), None)
    if origin is None or path is None:
        return evolve(diagnostic, message=message)
    return evolve(diagnostic, message=message, origin=origin.place(path))
