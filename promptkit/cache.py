"""Named arrays on disk. Any failure is a miss: a cache may cost time, never a result."""

import contextlib
import logging
import os
import time
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_CACHE_BYTES = 512 * 1024 * 1024
MAX_CACHE_FILES = 200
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


@cache
def code_digest() -> str:
    """Changes with the code that fills the cache, so no release can read another's entries."""
    package = Path(__file__).parent
    sources = sorted(
        path for part in ("assets", "catalog", "matching") for path in (package / part).glob("*.*")
    )
    return digest(b"".join(path.read_bytes() for path in sources)).hex()


class DiskCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()

    def read(self, key: str) -> Arrays | None:
        path = self._path(key)
        try:
            # The archive's own checksums catch a torn or corrupted file.
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                arrays = {name: archive[name] for name in archive.files}
            if arrays.pop("key").tobytes() != os.fsencode(key):
                return None
        except Exception as error:  # Damage surfaces as a dozen unrelated exception types.
            _logger.debug("cache miss at %s: %r", path, error)
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return arrays

    def write(self, key: str, arrays: Arrays) -> None:
        path = self._path(key)
        draft = path.with_suffix(f".{os.urandom(8).hex()}.tmp")
        contents: dict[str, Any] = {**arrays, "key": np.frombuffer(os.fsencode(key), np.uint8)}
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with draft.open("xb") as file:
                np.savez(file, **contents)
            draft.replace(path)
            self._prune()
        except OSError as error:
            _logger.debug("cache not written at %s: %r", path, error)
            with contextlib.suppress(OSError):
                draft.unlink()

    def _path(self, key: str) -> Path:
        return self._folder / f"promptkit-{digest(os.fsencode(key)).hex()}.npz"

    def _prune(self) -> None:
        """Drop the least recently used entries, and drafts that a killed process left."""
        for draft in self._folder.glob("promptkit-*.tmp"):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink(missing_ok=True)
        entries = [(path.stat(), path) for path in self._folder.glob("promptkit-*.npz")]
        entries.sort(key=lambda entry: -entry[0].st_mtime_ns)
        total = 0
        for number, (status, path) in enumerate(entries):
            total += status.st_size
            if total > MAX_CACHE_BYTES or number >= MAX_CACHE_FILES:
                path.unlink(missing_ok=True)
