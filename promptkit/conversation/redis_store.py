"""Conversations' records in Redis, shared by replicas and kept across deploys."""

import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from operator import attrgetter
from typing import Any
from urllib.parse import quote

from attrs import define, evolve, field

from promptkit.conversation.record import Record
from promptkit.conversation.redis_connection import Command, connection_to
from promptkit.conversation.stores import MemoryStore

_PREFIX = "promptkit:conversation:"
# The longest that one request waits for Redis, in all.
DEADLINE_SECONDS = 0.5
# A Redis that takes longer than this to read is written to without waiting.
_QUICK_SECONDS = 0.1
_logger = logging.getLogger("promptkit")


class RedisStore:
    """While Redis is down, this process's own memory and plain replay carry on."""

    def __init__(self, url: str, expiry_seconds: int, namespace: str) -> None:
        self.connection, self.local = connection_to(url), MemoryStore()
        self.prefix = f"{_PREFIX}{quote(namespace, safe='', errors='surrogatepass')}:"
        self.expiry = expiry_seconds
        self.is_slow = False

    @contextmanager
    def session(self) -> Iterator["_Session"]:
        yield (session := _Session(self))
        session.finish()

    def adopt_all(self) -> int:
        """Copy every record that has no namespace into this one, and count the copies."""
        return self.connection.copy_all(_PREFIX, "[0-9a-f]" * 32, self.prefix)


@define
class _Session:
    """One request's records. Its reads share one round trip, and its writes another."""

    _store: RedisStore
    _seconds_left: float = DEADLINE_SECONDS
    _fetched: dict[str, Any] = field(factory=dict)
    _written: dict[str, Record] = field(factory=dict)
    _used: set[str] = field(factory=set)
    _newest_read: int = 0

    def fetch(self, keys: Sequence[str]) -> None:
        store, wanted = self._store, [key for key in keys if key not in self._fetched]
        if not wanted:
            return
        names = [store.prefix + key for key in wanted]
        started = time.monotonic()
        sent = store.connection.send([("MGET", *names)])
        [texts] = store.connection.replies(sent, self._seconds_left) or [[None] * len(names)]
        self._seconds_left -= (waited := time.monotonic() - started)
        store.is_slow = waited > _QUICK_SECONDS
        self._fetched.update(zip(wanted, texts, strict=True))

    def first(self, keys: Sequence[str]) -> tuple[str, Record | None]:
        self.fetch(keys)
        for key in keys:
            # Redis may have missed a write of ours, or another process may have gone on since.
            copies = [self._read(key), self._store.local.first([key])[1]]
            if record := max(filter(None, copies), key=attrgetter("saved_at"), default=None):
                self._newest_read = max(self._newest_read, record.saved_at)
                return key, record
        return "", None

    def put(self, key: str, record: Record) -> None:
        # It must be newer than what it follows, even if another machine's clock is ahead.
        after = max(self._newest_read, record.saved_at) + 1
        record = evolve(record, saved_at=max(time.time_ns() // 1_000_000, after))
        self._store.local.put(key, record)
        self._written[key] = record

    def finish(self) -> None:
        store, written = self._store, self._written
        commands: list[Command] = [
            ("EXPIRE", store.prefix + key, store.expiry) for key in self._used
        ]
        for key, record in written.items():
            commands.append(("SET", store.prefix + key, record.to_json(), "EX", store.expiry))
        # The next request may go to another replica, so a write is waited for when that is cheap.
        if (sent := store.connection.send(commands)) and not store.is_slow:
            wait([sent], self._seconds_left)

    def _read(self, key: str) -> Record | None:
        if record := _parse(self._fetched[key]):
            self._used.add(key)
        return record


def _parse(stored: object) -> Record | None:
    try:
        return Record.from_json(stored) if isinstance(stored, bytes | str) else None
    except (ValueError, LookupError, TypeError, AttributeError):
        _logger.warning("A conversation's record in Redis is damaged, so it is replayed instead.")
        return None
