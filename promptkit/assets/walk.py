"""The walk that finds the files of skills or agents in a folder."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from promptkit.errors import Diagnostic, Severity

RESOURCE_FOLDERS = ("assets", "references", "scripts")
MAX_RESOURCES = 10_000
_LITTER = {".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__", "__MACOSX", ".DS_Store"}

Stamp = tuple[int, int, int, int] | None


class Found(NamedTuple):
    """A file to load. Two equal values mean that nothing about it has changed."""

    path: str
    modified_ns: int
    stamp: tuple[int, ...]
    resources: tuple[str, ...] = ()
    has_files: bool = False


def stamp_of(path: str) -> Stamp:
    """Changes when a file is written, or a folder gains or loses an entry. None if it is absent."""
    try:
        return _stamp(os.stat(path))
    except OSError:
        return None


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


class Walk:
    """One pass over any number of roots. Each real file and folder is visited once."""

    def __init__(self, *, skills: bool) -> None:
        self.diagnostics: list[Diagnostic] = []
        # Each file and folder that the result depends on, as it was before it was read.
        self.stamps: dict[str, Stamp] = {}
        self._skills = skills
        self._seen: set[object] = set()

    def files(self, root: Path, is_optional: bool = False) -> list[Found]:
        """The files below a root, in sorted order. A named root may itself be one file."""
        if not os.path.lexists(root) and not is_optional:
            self._report("missing-root", "error", str(root), "the folder is gone. Restore it.")
        if os.path.isfile(root) and not is_optional:
            siblings = self._entries(str(root.parent)) if self._skills else []
            return list(self._found(str(root), siblings))
        found: list[Found] = []
        # Links wait until last, so that a file is known by its real place when it has one here.
        folders = deque([str(root)])
        while folders:
            folder = folders.popleft()
            if self._is_new(folder) is None:
                continue
            entries = self._entries(folder)
            wanted: list[os.DirEntry[str]] = []
            others: list[os.DirEntry[str]] = []
            for entry in entries:
                (wanted if self._is_wanted(entry) else others).append(entry)
            for entry in sorted(wanted, key=os.DirEntry.is_symlink):
                found += self._found(entry.path, entries)
            for entry in others:
                if self._skills and wanted and entry.name in RESOURCE_FOLDERS:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.appendleft(entry.path)
                elif entry.is_symlink() and not os.path.isfile(entry.path):
                    folders.append(entry.path)
        return sorted(found, key=lambda file: file.path.split(os.sep))

    def _is_wanted(self, entry: os.DirEntry[str]) -> bool:
        name = entry.name.lower()
        named = name == "skill.md" if self._skills else name.endswith(".md")
        return named and not entry.is_dir(follow_symlinks=False)

    def _found(self, path: str, siblings: list[os.DirEntry[str]]) -> Iterator[Found]:
        if status := self._is_new(path):
            stamp = (status.st_size, status.st_ctime_ns, status.st_ino)
            if self._skills and len(siblings) > 1:
                has_files = any(_is_bundled(entry) for entry in siblings)
                yield Found(path, status.st_mtime_ns, stamp, self._resources(siblings), has_files)
            else:
                yield Found(path, status.st_mtime_ns, stamp)

    def _is_new(self, path: str) -> os.stat_result | None:
        try:
            status = os.stat(path)
        except OSError as error:
            self.stamps.setdefault(path, None)
            if os.path.islink(path):
                message = f"the link leads nowhere ({error.strerror}). Repair or remove it."
                self._report("dangling-link", "warning", path, message)
            elif not isinstance(error, FileNotFoundError | NotADirectoryError):
                self._unreadable(path, error)
            return None
        self.stamps.setdefault(path, _stamp(status))
        # Some network file systems give every file the inode 0.
        identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
        if identity in self._seen:
            return None
        self._seen.add(identity)
        return status

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        if folder not in self.stamps:
            self.stamps[folder] = stamp_of(folder)
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not is_litter(entry.name)]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self._unreadable(folder, error)
            return []
        return sorted(entries, key=lambda entry: entry.name)

    def _resources(self, siblings: list[os.DirEntry[str]]) -> tuple[str, ...]:
        pending = [(entry, entry.name) for entry in siblings if entry.name in RESOURCE_FOLDERS]
        names: list[str] = []
        home = os.path.dirname(siblings[0].path)
        while pending:
            entry, name = pending.pop()
            if len(names) == MAX_RESOURCES:
                message = f"only {MAX_RESOURCES:,} bundled files are listed. Remove some."
                self._report("too-many-resources", "warning", home, message)
                break
            if entry.is_symlink() and not self._stays_inside(entry.path, home):
                continue
            if entry.is_dir(follow_symlinks=False):
                pending += [(child, f"{name}/{child.name}") for child in self._entries(entry.path)]
            elif "/" in name and entry.is_file():
                names.append(name)
        return tuple(sorted(names))

    def _stays_inside(self, link: str, folder: str) -> bool:
        target = Path(os.path.realpath(link))
        if target.is_relative_to(os.path.realpath(folder)) and os.path.isfile(target):
            return True
        message = (
            "this link is not listed: it must lead to a file in its skill's folder. Copy it in."
        )
        self._report("resource-link", "warning", link, message)
        return False

    def _unreadable(self, path: str, error: OSError) -> None:
        message = f"cannot be read ({error.strerror}). Check its permissions."
        self._report("unreadable", "error", path, message)

    def _report(self, code: str, severity: Severity, path: str, message: str) -> None:
        if (code, path) not in self._seen:
            self._seen.add((code, path))
            self.diagnostics.append(Diagnostic(code, severity, Path(path), 1, message))


def is_litter(name: str) -> bool:
    return name in _LITTER or name.startswith(("._", ".#"))


def _is_bundled(entry: os.DirEntry[str]) -> bool:
    name = entry.name.lower()
    return name not in ("skill.md", "evals") and not name.startswith((".", "readme", "licen"))
