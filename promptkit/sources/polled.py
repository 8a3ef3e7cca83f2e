"""A source that has to be asked for its contents, and that may be slow, fail or hang."""

import threading
import time
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from promptkit._base.threads import DeadlineThreads, after_fork
from promptkit.errors import Diagnostic, PromptkitError
from promptkit.model import Agent, Skill
from promptkit.sources.base import Source
from promptkit.sources.urls import redacted
from promptkit.sources.walk import Found, Walk

if TYPE_CHECKING:
    from concurrent.futures import Future

FETCH_SECONDS = 120.0
# For a start that has a copy to fall back on. gunicorn kills a worker after 30 seconds.
START_SECONDS = 10.0
_MOST_HUNG = 3

Result = TypeVar("Result")


class Fetch(NamedTuple):
    number: int
    seconds: float
    deadline: float
    call: "Future[None]"


class Polled(Source, Generic[Result]):
    """`scan` gives the last good result at once. Only a start, `refresh` and `poll` fetch."""

    def __init__(self, name: str) -> None:
        self.name = name
        # The last good result, and why the latest fetch failed.
        self._state: tuple[Result | None, str] = None, ""
        # Fetches are numbered, so that a slow answer cannot replace a later one.
        self._asked = self._answered = 0
        self._revision = 0
        self._idle_since = time.monotonic()
        self._threads = DeadlineThreads("fetch", most_hung=_MOST_HUNG)
        self._reset()
        after_fork(self, Polled._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._pending: Fetch | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    @abstractmethod
    def fetch(self) -> Result:
        """What it holds now. Two results are equal if nothing has changed."""

    @abstractmethod
    def items(self, result: Result, walk: Walk) -> Sequence[Found | Skill | Agent]:
        """What `scan` gives for a result."""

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

    def refresh(self) -> None:
        self._finish(self._begin(FETCH_SECONDS))

    def poll(self, interval: float) -> None:
        if fetch := self._pending:
            if not fetch.call.done() and time.monotonic() < fetch.deadline:
                return
            self._finish(fetch)
        if time.monotonic() - self._idle_since >= interval and not self._threads.is_stuck:
            self._begin(FETCH_SECONDS)

    def describe(self, error: BaseException) -> str:
        return redacted(cause_of(error))

    def _begin(self, seconds: float) -> Fetch:
        number = self._next_number()
        call = self._threads.start(lambda: self._ask(number))
        self._pending = fetch = Fetch(number, seconds, time.monotonic() + seconds, call)
        return fetch

    def _finish(self, fetch: Fetch) -> None:
        """Wait until its deadline. A later answer still counts, should it come."""
        is_in_time = self._threads.wait(fetch.call, fetch.deadline - time.monotonic())
        with self._lock:
            if self._pending is fetch:
                self._pending = None
            if not is_in_time and fetch.number > self._answered:
                self._change(self._state[0], f"it gave no answer in {fetch.seconds:g} seconds.")
                self._idle_since = time.monotonic()

    def _next_number(self) -> int:
        with self._lock:
            self._asked += 1
            self._idle_since = time.monotonic()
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
            if number > self._answered:
                self._change(self._state[0] if result is None else result, problem)
                self._answered, self._idle_since = number, time.monotonic()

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
