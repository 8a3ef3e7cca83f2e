"""One model's vectors on disk, by a digest of their text.

All kits share them, and each reads and writes only the rows that it needs. So they are in SQLite,
where an entry of the disk cache would be read and written whole. Here too, any failure is a miss.
"""

import logging
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress

import numpy as np
from numpy.typing import NDArray

from promptkit._base.disk_cache import DiskCache

MAX_VECTORS = 250_000
_TABLE = "create table if not exists vectors (key blob primary key, vector blob, checksum integer)"
_BUSY_SECONDS = 2
_logger = logging.getLogger("promptkit")

Vectors = NDArray[np.float32]


class VectorCache:
    def __init__(self, cache: DiskCache, key: str) -> None:
        self._cache, self._path = cache, cache.path_of(key)

    def read(self, keys: Iterable[bytes]) -> dict[bytes, Vectors]:
        """Those of the vectors that it has."""
        found, query = {}, "select vector, checksum from vectors where key = ?"
        with suppress(OSError, sqlite3.Error), self._connection("ro") as database:
            for key in keys:
                for data, checksum in database.execute(query, [key]):
                    if isinstance(data, bytes) and zlib.crc32(key + data) == checksum:
                        found[key] = np.frombuffer(data, np.float32)
            self._cache.note_use(self._path)
        return found

    def write(self, vectors: Mapping[bytes, Vectors]) -> bool:
        """Add them, and say whether that could be done. The oldest make room."""
        rows = [(key, v.tobytes(), zlib.crc32(key + v.tobytes())) for key, v in vectors.items()]
        try:
            self._cache.make_folder()
            with self._connection("rwc") as database:
                database.execute(_TABLE)
                database.executemany("replace into vectors values (?, ?, ?)", rows)
                [newest] = database.execute("select max(rowid) from vectors").fetchone()
                database.execute("delete from vectors where rowid <= ?", [newest - MAX_VECTORS])
            self._cache.note_write(sum(vector.nbytes for vector in vectors.values()))
        except (OSError, sqlite3.Error):
            return False
        return True

    @contextmanager
    def _connection(self, mode: str) -> Iterator[sqlite3.Connection]:
        """One transaction. The connection is not kept, since it would not survive a fork."""
        address = f"{self._path.as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, _BUSY_SECONDS, uri=True)) as database, database:
                # Each row has a checksum, so what a power cut damages is only a miss.
                database.execute("pragma synchronous = off")
                database.execute("begin" if mode == "ro" else "begin immediate")
                yield database
        except sqlite3.Error as error:
            _logger.debug("vectors not cached at %s: %r", self._path, error)
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                self._path.unlink()
            self._cache.warn_if_unreadable(self._path)
            raise
