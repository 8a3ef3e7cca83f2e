"""Named arrays on disk. Any failure is a miss: a cache may cost time, never a result."""

import contextlib
import json
import logging
import mmap
import os
import time
import zlib
from collections.abc import Mapping
from hashlib import sha256
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_CACHE_BYTES = 2 * 1024**3
# A kit has up to seven entries for its skills, seven for its agents, and its embeddings.
MAX_CACHE_FILES = 20_000
SUFFIX = ".arrays"
_ALIGNMENT = 64
_SPARE_PART = 20
_ABANDONED_SECONDS = 3600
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
    """An entry is a checksum, the length of its header, the header as JSON, and the arrays.

    A process that `is_brief` takes two short cuts that would not do for an app. It maps entries
    into memory, where another program that overwrote one in place could end it. And it trusts
    the stamps of folders in place of a walk, although a few file systems do not keep them.
    """

    def __init__(self, folder: Path, is_brief: bool = False) -> None:
        self.folder, self.is_brief = folder.absolute(), is_brief

    def read(self, key: str) -> Arrays | None:
        path = self._path(key)
        try:
            with path.open("rb") as file:
                if self.is_brief:
                    data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
                else:
                    data = memoryview(file.read())
            arrays = _unpacked(data, key)
        except (OSError, ValueError, TypeError) as error:
            _logger.debug("cache miss at %s: %r", path, error)
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return arrays

    def write(self, key: str, arrays: Arrays) -> None:
        path = self._path(key)
        draft = path.with_suffix(f".{os.urandom(8).hex()}.tmp")
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with draft.open("xb") as file:
                file.writelines(_packed(arrays, key))
                size = file.tell()
            draft.replace(path)
            self._note_write(size)
        except OSError as error:
            _logger.debug("cache not written at %s: %r", path, error)
            with contextlib.suppress(OSError):
                draft.unlink()

    def _path(self, key: str) -> Path:
        return self.folder / f"promptkit-{digest(os.fsencode(key)).hex()}{SUFFIX}"

    def _note_write(self, size: int) -> None:
        """Prune only once the spare room may be used up, since pruning looks at every entry.

        The tally grows by a byte for each entry's share of the limits. As a file that is only
        appended to, it counts for all processes, however short they live.
        """
        spare, share = MAX_CACHE_FILES // _SPARE_PART, MAX_CACHE_BYTES // MAX_CACHE_FILES
        tally = self.folder / "promptkit-writes"
        with tally.open("ab", buffering=0) as file:
            file.write(b"." * (1 + size // share))
            written = file.tell()
        if written > spare:
            tally.unlink(missing_ok=True)
            self._prune(MAX_CACHE_FILES - spare, MAX_CACHE_BYTES - spare * share)

    def _prune(self, most_files: int, most_bytes: int) -> None:
        """Drop the least recently used entries, and drafts that a killed process left."""
        entries = []
        for path in self.folder.glob("promptkit-*.*"):
            # Another process may be pruning too.
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                # Earlier releases wrote NumPy archives.
                if path.suffix in (SUFFIX, ".npz"):
                    entries.append((status, path))
                elif path.suffix == ".tmp" and time.time() - status.st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
        entries.sort(key=lambda entry: -entry[0].st_mtime_ns)
        total = 0
        for number, (status, path) in enumerate(entries):
            total += status.st_size
            if total > most_bytes or number >= most_files:
                path.unlink(missing_ok=True)


def _packed(arrays: Arrays, key: str) -> list[bytes | memoryview]:
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    header = json.dumps([key, layout]).encode()
    parts: list[bytes | memoryview] = [len(header).to_bytes(4), header]
    end = 8 + len(header)
    for array in arrays.values():
        padding = bytes(-end % _ALIGNMENT)
        parts += padding, array.ravel().view(np.uint8).data
        end += len(padding) + array.nbytes
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return [checksum.to_bytes(4), *parts]


def _unpacked(data: memoryview, key: str) -> Arrays:
    """The arrays share the data's memory, and cannot be changed."""
    if int.from_bytes(data[:4]) != zlib.crc32(data[4:]):
        raise ValueError("it is torn or corrupt")
    end = 8 + int.from_bytes(data[4:8])
    stored_key, layout = json.loads(bytes(data[8:end]))
    if stored_key != key:
        raise ValueError("it has another key")
    arrays = {}
    for name, dtype, shape in layout:
        end += -end % _ALIGNMENT
        arrays[name] = np.frombuffer(data, dtype, prod(shape), end).reshape(shape)
        end += arrays[name].nbytes
    return arrays
