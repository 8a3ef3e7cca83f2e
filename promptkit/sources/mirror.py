"""Local copies of archives and remote sources. A copy appears whole, and never changes.

promptkit-sources/HOLDER.alive               a running process
promptkit-sources/HOLDER.RANDOM.tmp/         its unfinished work
promptkit-sources/SOURCE/VERSION/            copy.json, and files/
promptkit-sources/SOURCE/VERSION.HOLDER.RANDOM.held
promptkit-sources/SOURCE/REF.latest          which version was fetched last, and when
"""

import contextlib
import json
import os
import shutil
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from promptkit._base.disk_cache import SOURCES_FOLDER, digest
from promptkit._base.lazy import regex
from promptkit.sources.drafts import Draft
from promptkit.sources.holders import HOLDER, is_running

_FORMAT = 1
_HOUR = 3600
# A conversation may still point to the files of a version that has been replaced.
_REPLACED_SECONDS, _MOST_REPLACED = 24 * _HOUR, 20
_UNUSED_SECONDS = 90 * 24 * _HOUR
_HEX = regex(r"[0-9a-f]{32,64}")


class Copy:
    """One version of a source. No process removes it while this object lives."""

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
    copy: str = ""
    asked_at: float = 0.0
    problem: str = ""


class Copies:
    """One source's copies. With no cache folder, or one that is read-only, they are temporary."""

    def __init__(self, cache: Path | None, source: str, ref: str = "") -> None:
        self._top = cache and cache.absolute() / SOURCES_FOLDER
        self._key, self._latest = _hex(source), f"{_hex(ref)}.latest"

    def open(self, version: str) -> Copy | None:
        folder = self._folder() / version
        if not _HEX.fullmatch(version) or not folder.is_dir():
            return None
        # Marked first: whoever removes a copy looks for marks again afterwards.
        mark = _hold(folder)
        try:
            record = json.loads((folder / "copy.json").read_bytes())
            copy = Copy(folder, record)
            if record["version"] == _FORMAT and copy.root.is_dir() and copy.is_whole():
                weakref.finalize(copy, _release, mark, folder, HOLDER.forks)
                return copy
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            pass
        _release(mark, folder, HOLDER.forks)
        return None

    def make(self, root: str, fill: Callable[[Draft], tuple[str, dict[str, Any]]]) -> Copy:
        """`fill` writes the files, and gives their version and the copy's `details`."""
        with self.scratch() as work:
            draft = Draft(work / "copy" / "files", root)
            version, details = fill(draft)
            record = {"version": _FORMAT, **draft.finish(), "details": details}
            (work / "copy" / "copy.json").write_text(json.dumps(record))
            folder = self._folder() / version
            for is_last_try in (False, False, True):
                if copy := self.open(version):  # This process may not be the first to make it.
                    break
                if is_last_try:
                    raise OSError(f"The copy in {folder} cannot be used. Remove it.")
                folder.parent.mkdir(exist_ok=True)
                with contextlib.suppress(OSError):
                    if folder.exists() and not self.open(version):
                        folder.rename(work / "damaged")
                    (work / "copy").rename(folder)
            assert copy
        with contextlib.suppress(OSError):
            _prune(self._folder())
        return copy

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        try:
            work = _new_scratch(self._folder().parent)
        except OSError:
            self._top = None
            work = _new_scratch(self._folder().parent)
        try:
            yield work
        finally:
            _remove(work)

    def latest(self) -> Latest:
        try:
            record = json.loads((self._folder() / self._latest).read_bytes())
            if record["version"] == _FORMAT:
                return Latest(str(record["copy"]), float(record["asked_at"]), record["problem"])
        except (OSError, ValueError, LookupError, TypeError):
            pass
        return Latest()

    def set_latest(self, version: str, problem: str = "") -> bool:
        """Whether it could be written."""
        record = {"version": _FORMAT, **Latest(version, time.time(), problem)._asdict()}
        try:
            work = _new_scratch(self._folder().parent)
        except OSError:
            return False
        try:
            (work / "latest").write_text(json.dumps(record))
            self._folder().mkdir(exist_ok=True)
            (work / "latest").replace(self._folder() / self._latest)
        except OSError:
            return False
        finally:
            _remove(work)
        return True

    def _folder(self) -> Path:
        return (self._top or HOLDER.temporary_folder() / SOURCES_FOLDER) / self._key


def _hex(text: str) -> str:
    return digest(ascii(text).encode()).hex()


def _new_scratch(top: Path) -> Path:
    work = top / f"{HOLDER.name_in(top)}.{os.urandom(8).hex()}.tmp"
    work.mkdir()
    return work


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def _hold(folder: Path) -> Path | None:
    try:
        holder = HOLDER.name_in(folder.parent.parent)
        mark = folder.with_name(f"{folder.name}.{holder}.{os.urandom(4).hex()}.held")
        mark.touch()
        os.utime(folder)
    except OSError:
        return None
    return mark


def _release(mark: Path | None, folder: Path, forks: int) -> None:
    if mark and forks == HOLDER.forks:
        with contextlib.suppress(OSError):
            mark.unlink()
            os.utime(folder)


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
        for path in [*top.glob("*.tmp"), *top.glob("*.alive")]:
            # Here and below, another process may be pruning too.
            with contextlib.suppress(OSError):
                if _age(path) > _HOUR and not is_running(top, path.name.partition(".")[0]):
                    _remove(path) if path.suffix == ".tmp" else path.unlink()
    for each in sources:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            _prune_versions(each)


def _is_ours(path: Path) -> bool:
    return bool(_HEX.fullmatch(path.name)) and not path.is_symlink()


def _prune_versions(source: Path) -> None:
    pointers = {path: json.loads(path.read_bytes())["copy"] for path in source.glob("*.latest")}
    replaced = 0
    for folder in sorted(filter(_is_ours, source.iterdir()), key=_age):
        if _is_held(folder):
            continue
        if folder.name in pointers.values():
            is_old = _age(folder) > _UNUSED_SECONDS
        else:
            replaced += 1
            is_old = _age(folder) > _REPLACED_SECONDS or replaced > _MOST_REPLACED
        if is_old:
            work = _new_scratch(source.parent)
            folder.rename(work / "old")
            if _is_held(folder):
                (work / "old").rename(folder)
            _remove(work)
    for path, version in pointers.items():
        if _age(path) > _UNUSED_SECONDS and not (version and (source / version).exists()):
            path.unlink()
    if not os.listdir(source) and _age(source) > _HOUR:
        source.rmdir()


def _is_held(folder: Path) -> bool:
    for mark in folder.parent.glob(f"{folder.name}.*.held"):
        if is_running(folder.parent.parent, mark.name.split(".")[1]):
            return True
        mark.unlink(missing_ok=True)
    return False
