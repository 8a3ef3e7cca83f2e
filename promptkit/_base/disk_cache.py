"""The disk cache: entries of named arrays, and the fingerprints of code that go into their keys.

Any failure is a miss, since a cache may cost time but must never change a result.
"""

import contextlib
import json
import logging
import mmap
import os
import sys
import time
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

MAX_CACHE_BYTES = 2 * 1024**3
# A kit has up to three entries for its skills, and three for its agents.
MAX_CACHE_FILES = 20_000
SUFFIX = ".arrays"
_ALIGNMENT = 64
# Pruning leaves this share of the limits free.
_SPARE_SHARE = 0.05
_ABANDONED_SECONDS = 3600
_PACKAGE = os.path.dirname(os.path.dirname(__file__))
# A distribution's name, where it is not its module's.
_DISTRIBUTIONS = {"Stemmer": "pystemmer", "yaml": "pyyaml"}
_logger = logging.getLogger("promptkit")

Arrays = Mapping[str, NDArray[Any]]


def default_folder() -> Path:
    if chosen := os.environ.get("PROMPTKIT_CACHE_DIR"):
        return Path(chosen).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("promptkit")


def digest(data: bytes) -> bytes:
    return sha256(data).digest()[:16]


class DiskCache:
    """An entry is a file with a JSON header, then its arrays. Each has a checksum of its own.

    A process that `is_brief`, such as the hook, takes two short cuts that would not do for an app.
    It maps entries into memory, so it would crash if another program overwrote one in place. And
    it trusts the stamps of folders in place of a walk, although a few file systems keep none.
    """

    def __init__(self, folder: Path, is_brief: bool = False) -> None:
        self.folder, self.is_brief = folder.absolute(), is_brief

    def read(self, key: str, names: Collection[str] | None = None) -> Arrays | None:
        """The entry's arrays, or only those with these names. They cannot be changed."""
        path = self.path_of(key)
        try:
            with path.open("rb") as file:
                arrays = _unpacked(file, key, names, is_mapped=self.is_brief)
        except (OSError, ValueError, TypeError) as error:
            _logger.debug("cache miss at %s: %r", path, error)
            self.warn_if_unreadable(path)
            return None
        self.note_use(path)
        return arrays

    def write(self, key: str, arrays: Arrays) -> None:
        path = self.path_of(key)
        temporary = path.with_suffix(f".{os.urandom(8).hex()}.tmp")
        try:
            self.make_folder()
            with temporary.open("xb") as file:
                file.writelines(_packed(arrays, key))
                size = file.tell()
            temporary.replace(path)
            self.note_write(size)
        except OSError as error:
            _logger.debug("cache not written at %s: %r", path, error)
            with contextlib.suppress(OSError):
                temporary.unlink()

    @property
    def is_read_only(self) -> bool:
        return os.path.exists(self.folder) and not os.access(self.folder, os.W_OK)

    def make_folder(self) -> None:
        """It is private, until `promptkit warm` opens it."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def warn_if_unreadable(self, path: Path) -> None:
        """A cache that root built would otherwise be passed over in silence, at every start."""
        try:
            os.stat(path)
            is_barred = not os.access(path, os.R_OK)
        except OSError as error:
            is_barred = isinstance(error, PermissionError)
        if is_barred:
            _warn_once(self.folder)

    def note_use(self, path: Path) -> None:
        with contextlib.suppress(OSError):
            os.utime(path)

    def path_of(self, key: str) -> Path:
        return self.folder / f"promptkit-{digest(os.fsencode(key)).hex()}{SUFFIX}"

    def note_write(self, size: int) -> None:
        """Prune only once the spare room may be used up, since pruning looks at every entry.

        Each write appends a byte to a tally, and more for a large entry. The tally is a file, so it
        counts the writes of all processes, however short they live.
        """
        spare_files = int(MAX_CACHE_FILES * _SPARE_SHARE)
        mean_bytes = MAX_CACHE_BYTES // MAX_CACHE_FILES
        tally = self.folder / "promptkit-writes"
        with tally.open("ab", buffering=0) as file:
            file.write(b"." * (1 + size // mean_bytes))
            written = file.tell()
        if written > spare_files:
            tally.unlink(missing_ok=True)
            self._prune(MAX_CACHE_FILES - spare_files, MAX_CACHE_BYTES - spare_files * mean_bytes)

    def _prune(self, most_files: int, most_bytes: int) -> None:
        """Drop the least recently used entries, and temporary files that a killed process left."""
        entries = []
        for path in self.folder.glob("promptkit-*.*"):
            # Another process may be pruning too.
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                if path.suffix == SUFFIX:
                    entries.append((status, path))
                elif path.suffix == ".tmp" and time.time() - status.st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
        entries.sort(key=lambda entry: -entry[0].st_mtime_ns)
        total = 0
        for number, (status, path) in enumerate(entries):
            total += status.st_size
            if total > most_bytes or number >= most_files:
                path.unlink(missing_ok=True)


@cache
def _warn_once(folder: Path) -> None:
    _logger.warning(
        "This user may not read the cache in %s, so every start does its work again. Run "
        "`promptkit warm` as the cache's owner, or name another folder in PROMPTKIT_CACHE_DIR.",
        folder,
    )


def _checksum(data: bytes | memoryview) -> int:
    # Every start checks megabytes, which takes zlib's CRC several times as long.
    return xxh3_64_intdigest(data) & 0xFFFFFFFF


def _packed(arrays: Arrays, key: str) -> list[bytes | memoryview]:
    layout, parts, end = [], list[bytes | memoryview](), 0
    for name, array in arrays.items():
        data, padding = array.ravel().view(np.uint8).data, bytes(-array.nbytes % _ALIGNMENT)
        layout.append((name, array.dtype.str, array.shape, end, len(data), _checksum(data)))
        parts += data, padding
        end += len(data) + len(padding)
    header = json.dumps([key, layout]).encode()
    header += b" " * (-(8 + len(header)) % _ALIGNMENT)
    return [_checksum(header).to_bytes(4), len(header).to_bytes(4), header, *parts]


def _unpacked(file: BinaryIO, key: str, names: Collection[str] | None, is_mapped: bool) -> Arrays:
    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_mapped else None
    file_size = os.fstat(file.fileno()).st_size

    def checked(start: int, size: int, checksum: int) -> bytes | memoryview:
        if start + size > file_size:
            raise ValueError("it is torn")
        file.seek(start)
        data = memoryview(mapped)[start : start + size] if mapped else file.read(size)
        if _checksum(data) != checksum:
            raise ValueError("it is corrupt")
        return data

    header_checksum, header_size = int.from_bytes(file.read(4)), int.from_bytes(file.read(4))
    stored_key, layout = json.loads(bytes(checked(8, header_size, header_checksum)))
    if stored_key != key:
        raise ValueError("it has another key")
    return {
        name: np.frombuffer(checked(8 + header_size + start, size, checksum), dtype).reshape(shape)
        for name, dtype, shape, start, size, checksum in layout
        if names is None or name in names
    }


@cache
def own_code(*places: str) -> str:
    """A fingerprint of these files of promptkit's, and of the files directly in these folders."""
    total = sha256()
    for place in places:
        for path in _files(os.path.join(_PACKAGE, place)):
            with open(path, "rb", buffering=0) as file:
                total.update(file.read())
    return total.hexdigest()[:32]


@cache
def installed(*modules: str) -> str:
    """A fingerprint of Python with its Unicode tables, and of each module's version and build.

    Every start pays for this, so it imports neither the modules nor `importlib.metadata`.
    """
    python = sys.version, sys.byteorder, unicodedata.unidata_version
    return sha256(ascii([python, *map(_build_of, modules)]).encode()).hexdigest()[:32]


def _build_of(module: str) -> list[object]:
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        spec = None
    if not (spec and spec.origin):
        return []
    place = os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin
    prefix = _DISTRIBUTIONS.get(module, module)
    versions = [name for name in _distributions(os.path.dirname(place)) if name.startswith(prefix)]
    # In whole seconds, which is all that a container's layer keeps.
    builds = [(each.st_size, int(each.st_mtime)) for each in map(os.stat, _files(place))]
    return [spec.origin, *versions, *builds]


@cache
def _distributions(folder: str) -> list[str]:
    """The names of the folder's `.dist-info` records, which hold the versions."""
    try:
        return sorted(name.lower() for name in os.listdir(folder) if name.endswith("-info"))
    except OSError:
        return []


def _files(place: str) -> Iterator[str]:
    if os.path.isdir(place):
        with os.scandir(place) as entries:
            yield from sorted(entry.path for entry in entries if entry.is_file())
    elif os.path.isfile(place):
        yield place
