"""Where the records of conversations are kept. `redis_store.py` has the shared kind."""

import operator
import threading
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from attrs import evolve

from promptkit._base.threads import after_fork
from promptkit.conversation.record import Record

MAX_REMEMBERED_RECORDS = 10_000
MAX_REMEMBERED_CHARACTERS = 32_000_000


class Session(Protocol):
    """What one request sees of a store."""

    def fetch(self, keys: Sequence[str]) -> None:
        """Name the keys that may be asked for, so that they can be read together."""

    def first(self, keys: Sequence[str]) -> tuple[str, Record | None]:
        """The first of the keys that is known, with its record, or a blank key and None."""

    def put(self, key: str, record: Record) -> None: ...


class Store(Protocol):
    def session(self) -> AbstractContextManager[Session]: ...


class MemoryStore:
    """Forgets the least recently used. Conversations with the same block share one copy of it."""

    def __init__(self) -> None:
        self._records: OrderedDict[str, Record] = OrderedDict()
        self._uses: dict[str, int] = {}
        self._copies: dict[str, str] = {}
        self._characters = 0
        self._lock = threading.Lock()
        after_fork(self, MemoryStore._renew_lock)

    def session(self) -> AbstractContextManager[Session]:
        return nullcontext(self)

    def fetch(self, keys: Sequence[str]) -> None:
        pass

    def first(self, keys: Sequence[str]) -> tuple[str, Record | None]:
        with self._lock:
            for key in keys:
                if record := self._records.get(key):
                    self._records.move_to_end(key)
                    return key, record
        return "", None

    def put(self, key: str, record: Record) -> None:
        with self._lock:
            if self._records.get(key) is record:
                return
            shared = self._sharing_texts(record)
            if replaced := self._records.pop(key, None):
                self._release(replaced)
            self._records[key] = shared
            while (
                len(self._records) > MAX_REMEMBERED_RECORDS
                or self._characters > MAX_REMEMBERED_CHARACTERS
            ) and self._records:
                self._release(self._records.popitem(last=False)[1])

    def _sharing_texts(self, record: Record) -> Record:
        texts = record.texts
        persona, *blocks = copies = list(map(self._hold, texts))
        if all(map(operator.is_, copies, texts)):
            return record
        additions = (
            each if each.text is text else evolve(each, text=text)
            for each, text in zip(record.additions, blocks, strict=True)
        )
        return evolve(record, persona=persona, additions=tuple(additions))

    def _hold(self, text: str) -> str:
        if text not in self._copies:
            self._copies[text] = text
            self._characters += len(text)
        self._uses[text] = self._uses.get(text, 0) + 1
        return self._copies[text]

    def _release(self, record: Record) -> None:
        for text in record.texts:
            self._uses[text] -= 1
            if not self._uses[text]:
                del self._uses[text], self._copies[text]
                self._characters -= len(text)

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()
