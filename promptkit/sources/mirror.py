"""Local copies of archives and remote sources. A copy appears whole, and never changes.

promptkit-sources/RANDOM.tmp/        unfinished work
promptkit-sources/SOURCE/VERSION/    copy.json, and files/
promptkit-sources/SOURCE/REF.latest  which version was fetched last, and when

Whoever uses a copy has a shared lock on its copy.json, which keeps others from removing it. A
forked child shares its parent's locks, and the system frees those of a process that is killed.
"""

import atexit
import contextlib
import errno
import json
import os
import re
import shutil
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from promptkit._base.disk_cache import DiskCache, digest
from promptkit._base.files import SOURCES_FOLDER, check_size
from promptkit._base.lazy import regex

if sys.platform != "win32":
    import fcntl

MAX_LEVELS = 64
MAX_LINK_BYTES = 4096
_MOST_NOTES = 100
_FORMAT = 1
_RECORD = "copy.json"
_HOUR = 3600
_DAY = 24 * _HOUR
# A conversation may still point to the files of a version that has been replaced.
_REPLACED_SECONDS, _MOST_REPLACED = _DAY, 20
_UNUSED_SECONDS = 90 * _DAY
_HEX = regex(r"[0-9a-f]{32,64}")
_NAME_ERRORS = {
    errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ,
}  # fmt: skip
_NOT_ON_WINDOWS = regex(r"(?i).*[:. ]|.*:.*|(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?")
# Each lock is an open file, and a folder of many archives must leave the app enough of those.
_MOST_LOCKS = 1024 if sys.platform == "win32" else max(64, os.sysconf("SC_OPEN_MAX") // 4)
_locks: set[BinaryIO] = set()
_temporary_folders: list[Path] = []


class Copy:
    """One version of a source, which stays on disk while this object lives."""

    def __init__(self, folder: Path, record: dict[str, Any]) -> None:
        self.version = folder.name
        self.root: Path = folder / "files" / record["root"]
        self.sizes: dict[str, int] = record["sizes"]
        self.notes: list[tuple[str, str]] = [(name, text) for name, text in record["notes"]]
        # What its source needs to know at the next fetch.
        self.details: dict[str, Any] = record["details"]

    def is_whole(self) -> bool:
        try:
            files = self.sizes.items()
            return all(os.stat(f"{self.root}/{name}").st_size == size for name, size in files)
        except OSError:
            return False


class Latest(NamedTuple):
    """What came of the last fetch: a version, and why it could not be renewed."""

    copy: str = ""
    asked_at: float = 0.0
    problem: str = ""
    # For a repository, the commit. One copy serves all that have the same files.
    commit: str = ""


class Mirror:
    """One source's copies. With no cache folder, or one that is read-only, they are temporary."""

    def __init__(self, cache: Path | None, source: str, ref: str = "") -> None:
        self._top = cache and cache.absolute() / SOURCES_FOLDER
        self._key, self._latest = _hex(source), f"{_hex(ref)}.latest"

    def open(self, version: str) -> Copy | None:
        """The copy of a version, unless it is absent or damaged."""
        if not _HEX.fullmatch(version):
            return None
        folder = self._folder() / version
        try:
            with contextlib.ExitStack() as unless_kept:
                lock = unless_kept.enter_context(_lock_shared(folder / _RECORD))
                record = json.load(lock)
                copy = Copy(folder, record)
                if not (record["version"] == _FORMAT and copy.root.is_dir() and copy.is_whole()):
                    return None
                if len(_locks) < _MOST_LOCKS:
                    unless_kept.pop_all()
                    _locks.add(lock)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None
        _note_use(folder)
        weakref.finalize(copy, _release, lock, folder)
        return copy

    def make(self, root: str, fill: Callable[["CopyWriter"], str]) -> Copy:
        """A new copy in a folder called `root`. `fill` writes the files and gives their version."""
        with self.scratch() as work:
            writer = CopyWriter(work / "copy" / "files", root)
            version = fill(writer)
            (work / "copy" / _RECORD).write_text(json.dumps(writer.finish()))
            folder = self._folder() / version
            folder.parent.mkdir(exist_ok=True)
            # Another process may be making the same version, and then the first copy serves both.
            with contextlib.suppress(OSError):
                if folder.exists() and not self.open(version):
                    folder.rename(work / "damaged")
            with contextlib.suppress(OSError):
                (work / "copy").rename(folder)
            copy = self.open(version)
        if copy is None:
            raise OSError(f"The copy in {folder} cannot be used. Remove it.")
        with contextlib.suppress(OSError):
            _prune(self._folder())
        return copy

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder to work in. If the cache cannot be written, copies become temporary."""
        with contextlib.ExitStack() as stack:
            try:
                work = stack.enter_context(_scratch_in(self._folder().parent))
            except OSError:
                self._top = None
                work = stack.enter_context(_scratch_in(self._folder().parent))
            yield work

    def latest(self) -> Latest:
        path = self._folder() / self._latest
        try:
            record = json.loads(path.read_bytes())
            if record["version"] == _FORMAT:
                copy, asked_at = str(record["copy"]), float(record["asked_at"])
                return Latest(copy, asked_at, record["problem"], str(record.get("commit", "")))
        except (OSError, ValueError, LookupError, TypeError):
            if self._top:
                DiskCache(self._top.parent).warn_if_unreadable(path)
        return Latest()

    def set_latest(self, version: str, problem: str = "", commit: str = "") -> bool:
        """Note what a fetch gave, and say whether that could be written."""
        if (before := self.latest()).copy == version:
            commit = commit or before.commit
        record = {"version": _FORMAT, **Latest(version, time.time(), problem, commit)._asdict()}
        try:
            with _scratch_in(self._folder().parent) as work:
                (work / "latest").write_text(json.dumps(record))
                self._folder().mkdir(exist_ok=True)
                (work / "latest").replace(self._folder() / self._latest)
        except OSError:
            return False
        return True

    def _folder(self) -> Path:
        return (self._top or _temporary_cache() / SOURCES_FOLDER) / self._key


def safe_name(name: str) -> str:
    """The text as the name of one file or folder."""
    return re.sub(r"[\x00-\x1f/\\:*?\"<>|]", "-", name)[:60].strip(". ") or "source"


class CopyWriter:
    """Writes a source's files into a new folder called `root`, within limits and never outside."""

    def __init__(self, folder: Path, root: str) -> None:
        self.root = safe_name(root)
        # What the source will need to know at its next fetch.
        self.details: dict[str, Any] = {}
        self._top = folder / self.root
        self._top.mkdir(parents=True)
        self._sizes: dict[str, int] = {}
        self._folders: set[str] = set()
        self._links: dict[str, str] = {}
        self._notes: list[tuple[str, str]] = []
        self._size = 0

    def add(self, name: str, chunks: Iterable[bytes], *, is_executable: bool) -> None:
        if not (clean := self._accept(name)):
            return
        path, before = self._top / clean, self._size
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, flags, 0o755 if is_executable else 0o644)
        except OSError as error:
            if error.errno not in _NAME_ERRORS:
                raise
            return self.note(name, f"skipped: no file can have this name ({error.strerror}).")
        with open(descriptor, "wb") as file:
            for chunk in chunks:
                # What a source says of its sizes may be untrue.
                self._size += len(chunk)
                check_size(size=self._size)
                file.write(chunk)
        self._sizes[clean] = self._size - before
        # A file with a fresh time stamp is read again and again in case it is still changing.
        os.utime(path, (time.time() - 60,) * 2)

    def link(self, name: str, target: bytes) -> None:
        if clean := self._accept(name):
            self._links[clean] = target.decode("utf-8", "replace")

    def note(self, name: str, message: str) -> None:
        self._notes.append((name[:300], message))

    def finish(self) -> dict[str, Any]:
        """Make the links, last, so that no file is written through one. Gives the copy's record."""
        top = self._top.resolve()
        made = [name for name, target in self._links.items() if self._make_link(top, name, target)]
        for name in [name for name in made if not _stays_inside(top / name, top)]:
            (top / name).unlink()
            self.note(name, "skipped: the link leads to nothing in this source. Copy its file in.")
            if name.lower().endswith((".yaml", ".yml")):
                # The file may have made its skill manual. A broken link keeps it so.
                (top / name).symlink_to(".absent")
        notes = self._notes[:_MOST_NOTES]
        if more := len(self._notes) - len(notes):
            notes.append(("", f"{more:,} more entries have faults."))
        record = {"version": _FORMAT, "root": self.root, "sizes": self._sizes}
        return record | {"notes": notes, "details": self.details}

    def _make_link(self, top: Path, name: str, target: str) -> bool:
        path = top / name
        try:
            if os.path.realpath(path.parent) != str(path.parent):
                raise ValueError("its folder is a link")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(target)
        except (OSError, ValueError, RecursionError) as error:
            cause = getattr(error, "strerror", None) or error
            self.note(name, f"skipped: the link cannot be made ({cause}). Copy its file in.")
            return False
        return True

    def _accept(self, name: str) -> str | None:
        parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
        if ".." in parts or re.match(r"[/\\]|[A-Za-z]:", name):
            self.note(name, "skipped: its path leads outside the source. Use a relative path.")
        elif not parts or "\0" in name or _is_reserved(parts):
            self.note(name, "skipped: no file can have this name.")
        elif len(parts) > MAX_LEVELS:
            self.note(name, f"skipped: it is over {MAX_LEVELS} folders deep. Move it up.")
        else:
            self._folders.update("/".join(parts[:end]) for end in range(1, len(parts)))
            check_size(entries=len(self._sizes) + len(self._links) + len(self._folders) + 1)
            return "/".join(parts)
        return None


def _is_reserved(parts: list[str]) -> bool:
    return os.name == "nt" and any(map(_NOT_ON_WINDOWS.fullmatch, parts))


def _stays_inside(link: Path, top: Path) -> bool:
    # The system refuses a loop or a long chain at once, which realpath would follow.
    return os.path.exists(link) and Path(os.path.realpath(link)).is_relative_to(top)


def _hex(text: str) -> str:
    return digest(ascii(text).encode()).hex()


@contextlib.contextmanager
def _scratch_in(top: Path) -> Iterator[Path]:
    top.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    top.mkdir(mode=0o700, exist_ok=True)
    work = Path(tempfile.mkdtemp(".tmp", dir=top))
    try:
        yield work
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _lock_shared(path: Path) -> BinaryIO:
    """The open file. Closing it frees the lock, once every forked child has closed it too."""
    file = path.open("rb")
    if sys.platform != "win32":
        # Where nothing can be locked, `_remove_unless_locked` removes nothing either.
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_SH)
    return file


def _remove_unless_locked(folder: Path, lock: Path, trash: Path) -> None:
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        # Windows needs no lock, since it refuses to rename a folder that has an open file.
        if sys.platform != "win32":
            fcntl.flock(stack.enter_context(lock.open("ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Renamed first, so that nobody finds half of it.
        shutil.rmtree(folder.rename(trash / f"{os.urandom(8).hex()}.tmp"), ignore_errors=True)


def _release(lock: BinaryIO, folder: Path) -> None:
    _note_use(folder)
    _locks.discard(lock)
    lock.close()


def _note_use(folder: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(folder)


def _temporary_cache() -> Path:
    """A private folder that goes with the last of this process and its forks."""
    if not _temporary_folders:
        folder = Path(tempfile.mkdtemp(prefix="promptkit-"))
        (lock := folder / "lock").touch()
        # These run in reverse order, so this process's own lock is freed first.
        atexit.register(_remove_unless_locked, folder, lock, trash=folder.parent)
        atexit.register(_lock_shared(lock).close)
        _temporary_folders.append(folder)
    # Two threads may each have made one, and both use the first.
    return _temporary_folders[0]


def _age(path: Path) -> float:
    return time.time() - path.lstat().st_mtime


def _prune(source: Path) -> None:
    """Remove this source's old copies and, once an hour, those of all."""
    top, sources = source.parent, [source]
    stamp = top / "pruned"
    if not stamp.exists() or _age(stamp) > _HOUR:
        stamp.unlink(missing_ok=True)
        stamp.touch()
        sources = [path for path in top.iterdir() if _is_ours(path)]
        for work in top.glob("*.tmp"):
            # Here and below, another process may be pruning too.
            with contextlib.suppress(OSError):
                if _age(work) > _DAY:
                    shutil.rmtree(work)
    for each in sources:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            _prune_versions(each)


def _is_ours(path: Path) -> bool:
    return bool(_HEX.fullmatch(path.name)) and not path.is_symlink()


def _prune_versions(source: Path) -> None:
    pointers = {path: json.loads(path.read_bytes())["copy"] for path in source.glob("*.latest")}
    replaced = 0
    for folder in sorted(filter(_is_ours, source.iterdir()), key=_age):
        if folder.name in pointers.values():
            is_old = _age(folder) > _UNUSED_SECONDS
        else:
            replaced += 1
            is_old = _age(folder) > _REPLACED_SECONDS or replaced > _MOST_REPLACED
        if is_old:
            _remove_unless_locked(folder, folder / _RECORD, trash=source.parent)
    for path, version in pointers.items():
        if _age(path) > _UNUSED_SECONDS and not (version and (source / version).exists()):
            path.unlink()
    if not os.listdir(source) and _age(source) > _HOUR:
        source.rmdir()
