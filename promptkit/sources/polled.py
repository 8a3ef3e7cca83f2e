"""A source that has to be asked for its contents, and that may be slow, fail or hang."""

import threading
import time
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from promptkit._base.forking import after_fork
from promptkit.errors import ConfigError, Diagnostic, PromptkitError
from promptkit.model import Agent, Skill
from promptkit.sources.base import Source
from promptkit.sources.urls import redacted
from promptkit.sources.walk import Found, Walk

FETCH_SECONDS = 120.0
# A thread cannot be stopped, so a source that hangs gets only so many.
_MOST_HUNG = 3

Result = TypeVar("Result")


class _Call(NamedTuple):
    number: int
    started: float
    thread: threading.Thread


class Polled(Source, Generic[Result]):
    """`scan` gives the last good result at once. Only `start`, `refresh` and `poll` fetch."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._state: tuple[Result | None, str] = None, ""
        self._asked = self._answered = self._revision = 0
        self._idle_since = time.monotonic()
        self._reset()
        after_fork(self, Polled._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._calls: list[_Call] = []

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    @abstractmethod
    def fetch(self) -> Result:
        """What it holds now. Two results are equal if nothing has changed."""

    @abstractmethod
    def items(self, result: Result, walk: Walk) -> Sequence[Found | Skill | Agent]: ...

    @property
    def revision(self) -> int:
        return self._revision

    @property
    def problem(self) -> str:
        """Why the latest fetch failed, if it did."""
        return self._state[1]

    def scan(self, walk: Walk) -> Sequence[Found | Skill | Agent]:
        result, problem = self._state
        if problem:
            kept = "" if result is None else " Its last good version stays in use."
            error = Diagnostic("source-failed", "error", None, 1, problem + kept, self.name)
            walk.diagnostics.append(error)
        return [] if result is None else self.items(result, walk)

    def start(self, cache: Path | None) -> None:
        self.refresh()
        result, problem = self._state
        if result is None:
            raise ConfigError(f"{self.name}: {problem}")

    def refresh(self) -> None:
        call = self._begin()
        call.thread.join(FETCH_SECONDS)
        if call.thread.is_alive():
            self._give_up(call.number)

    def poll(self, interval: float) -> None:
        now = time.monotonic()
        with self._lock:
            calls = self._calls = [call for call in self._calls if call.thread.is_alive()]
        if calls and calls[-1].number > self._answered:
            if now - calls[-1].started < FETCH_SECONDS:
                return
            self._give_up(calls[-1].number)
            now -= FETCH_SECONDS
        if now - self._idle_since >= interval and len(calls) < _MOST_HUNG:
            self._begin()

    def describe(self, error: BaseException) -> str:
        return redacted(cause_of(error))

    def _begin(self) -> _Call:
        with self._lock:
            number = self._next_number()
            thread = threading.Thread(
                target=self._ask, args=(number,), name="promptkit-fetch", daemon=True
            )
            thread.start()
            self._calls.append(call := _Call(number, time.monotonic(), thread))
        return call

    def _next_number(self) -> int:
        self._asked, self._idle_since = self._asked + 1, time.monotonic()
        return self._asked

    def _ask(self, number: int) -> None:
        try:
            self._settle(number, self.fetch(), "")
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # The app's function can raise anything, even SystemExit.
            self._settle(number, None, self.describe(error))

    def _settle(self, number: int, result: Result | None, problem: str) -> None:
        with self._lock:
            # A slow answer must not replace a later one.
            if number > self._answered:
                self._change(self._state[0] if result is None else result, problem)
                self._answered, self._idle_since = number, time.monotonic()

    def _give_up(self, number: int) -> None:
        """Its answer still counts, should it come."""
        with self._lock:
            if number > self._answered:
                self._change(self._state[0], f"it gave no answer in {FETCH_SECONDS:g} seconds.")

    def _change(self, result: Result | None, problem: str) -> None:
        if (result, problem) != self._state:
            self._state = result, problem
            self._revision += 1


def cause_of(error: BaseException) -> str:
    # Cut at a space, since half a URL could not be told from other text.
    words = " ".join(str(error).split()[:80])
    if not isinstance(error, PromptkitError):
        words = f"it failed with {type(error).__name__}: {words}".removesuffix(": ")
    return words if words.endswith((".", "?", '"')) else f"{words}."
