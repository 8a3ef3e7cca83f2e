"""Where the records of conversations are kept. `redis_store.py` has the shared kind."""

import operator
import threading
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from attrs import evolve

from promptkit.conversation.state import State
from promptkit.forking import after_fork

MAX_REMEMBERED_STATES = 10_000
MAX_REMEMBERED_CHARACTERS = 32_000_000


class Records(Protocol):
    """What one request sees of a store."""

    def fetch(self, keys: Sequence[str]) -> None:
        """Name the keys that may be asked for, so that they can be read together."""

    def first(self, keys: Sequence[str]) -> tuple[str, State] | None:
        """The first of the keys that is known, with its state."""

    def put(self, key: str, state: State) -> None: ...


class Store(Protocol):
    def session(self) -> AbstractContextManager[Records]: ...


class MemoryStore:
    """Forgets the least recently used. Conversations with the same block share one copy of it."""

    def __init__(self) -> None:
        self._states: OrderedDict[str, State] = OrderedDict()
        self._uses: dict[str, int] = {}
        self._copies: dict[str, str] = {}
        self._characters = 0
        self._lock = threading.Lock()
        after_fork(self, MemoryStore._renew_lock)

    def session(self) -> AbstractContextManager[Records]:
        return nullcontext(self)

    def fetch(self, keys: Sequence[str]) -> None:
        pass

    def first(self, keys: Sequence[str]) -> tuple[str, State] | None:
        with self._lock:
            for key in keys:
                if state := self._states.get(key):
                    self._states.move_to_end(key)
                    return key, state
        return None

    def put(self, key: str, state: State) -> None:
        with self._lock:
            shared = self._sharing_texts(state)
            if replaced := self._states.pop(key, None):
                self._release(replaced)
            self._states[key] = shared
            while (
                len(self._states) > MAX_REMEMBERED_STATES
                or self._characters > MAX_REMEMBERED_CHARACTERS
            ) and self._states:
                self._release(self._states.popitem(last=False)[1])

    def _sharing_texts(self, state: State) -> State:
        texts = state.texts
        persona, *blocks = copies = list(map(self._hold, texts))
        if all(map(operator.is_, copies, texts)):
            return state
        additions = (
            each if each.text is text else evolve(each, text=text)
            for each, text in zip(state.additions, blocks, strict=True)
        )
        return evolve(state, persona=persona, additions=tuple(additions))

    def _hold(self, text: str) -> str:
        if text not in self._copies:
            self._copies[text] = text
            self._characters += len(text)
        self._uses[text] = self._uses.get(text, 0) + 1
        return self._copies[text]

    def _release(self, state: State) -> None:
        for text in state.texts:
            self._uses[text] -= 1
            if not self._uses[text]:
                del self._uses[text], self._copies[text]
                self._characters -= len(text)

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()
