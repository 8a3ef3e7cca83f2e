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

MAX_CACHE_BYTES = 2 * 1024**3
# A kit has up to three entries for its skills, three for its agents, and its embeddings.
MAX_CACHE_FILES = 10_000
# The copies of archives and remote sources lie in this folder of the cache.
SOURCES_FOLDER = "promptkit-sources"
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
        self.folder = folder.absolute()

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
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with draft.open("xb") as file:
                np.savez(file, **contents)
                size = file.tell()
            draft.replace(path)
            self._note_write(size)
        except OSError as error:
            _logger.debug("cache not written at %s: %r", path, error)
            with contextlib.suppress(OSError):
                draft.unlink()

    def _path(self, key: str) -> Path:
        return self.folder / f"promptkit-{digest(os.fsencode(key)).hex()}.npz"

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
                if path.suffix == ".npz":
                    entries.append((status, path))
                elif path.suffix == ".tmp" and time.time() - status.st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
        entries.sort(key=lambda entry: -entry[0].st_mtime_ns)
        total = 0
        for number, (status, path) in enumerate(entries):
            total += status.st_size
            if total > most_bytes or number >= most_files:
                path.unlink(missing_ok=True)
