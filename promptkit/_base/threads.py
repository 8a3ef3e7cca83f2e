"""Threads for work that may block or hang, and their repair after a fork.

asyncio, anyio and futures are imported late, since a short sync process needs none of them.
"""

import inspect
import os
import threading
import time
from collections.abc import Awaitable, Callable, Collection
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from concurrent.futures import Future

Owner = TypeVar("Owner")
Result = TypeVar("Result")
_MOST_WAITING_THREADS = 512
# More would finish no sooner, and the loop must take turns with each for the interpreter.
_COMPUTING_THREADS = 2
_PAUSE, _BETWEEN_PAUSES = 0.0001, 0.002
# Matching this much text holds an event loop for a few milliseconds at most.
_QUICK_CHARACTERS, _CHARACTERS_OF_AN_ITEM = 12_000, 40
_last_pause = 0.0
# The event loop that waits for this thread, if one does.
_app_loop: ContextVar[Any] = ContextVar("promptkit_loop", default=None)
_own_loops: dict[int, Any] = {}
_repairs: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()


def after_fork(owner: Owner, repair: Callable[[Owner], None]) -> None:
    """Let an object repair its locks and threads in a forked child, without keeping it alive."""
    _repairs[owner] = repair


def _repair_all() -> None:
    for owner, repair in list(_repairs.items()):
        repair(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_repair_all)


class DeadlineThreads:
    """Calls that their caller may give up on, each in a thread of its own.

    In a pool, hung calls would use up the workers. A thread cannot be stopped, so the hung ones are
    counted, and a caller should start no more while `is_stuck`.
    """

    def __init__(self, name: str, *, most_hung: int, daemon: bool = True) -> None:
        self._name, self._most_hung, self._daemon = f"promptkit-{name}", most_hung, daemon
        self._hung: set[Future[Any]] = set()
        after_fork(self, lambda threads: threads._hung.clear())

    @property
    def is_stuck(self) -> bool:
        return len(self._hung) >= self._most_hung

    def start(self, work: Callable[[], Result]) -> "Future[Result]":
        """Begin a call, which sees the caller's context variables."""
        from concurrent.futures import Future

        call: Future[Result] = Future()
        context = copy_context()

        def run() -> None:
            try:
                call.set_result(context.run(work))
            except BaseException as error:  # The app's code can raise anything, even SystemExit.
                call.set_exception(error)

        threading.Thread(target=run, name=self._name, daemon=self._daemon).start()
        return call

    def wait(self, call: "Future[Any]", seconds: float) -> bool:
        """Whether the call ends in time. If not, it counts as hung until it does."""
        try:
            call.exception(max(seconds, 0))
        except TimeoutError:
            self._give_up(call)
            return False
        return True

    async def run(self, work: Callable[[], Result]) -> Result:
        """Await a call. One whose caller is cancelled counts as hung until it ends."""
        import asyncio
        from concurrent.futures import Future

        # The call's own future may hold StopIteration, which one of asyncio's cannot.
        ended: Future[None] = Future()
        ended.set_running_or_notify_cancel()
        call = self.start(work)
        call.add_done_callback(lambda _: ended.set_result(None))
        try:
            await asyncio.wrap_future(ended)
        except asyncio.CancelledError:
            self._give_up(call)
            raise
        return call.result()

    def _give_up(self, call: "Future[Any]") -> None:
        self._hung.add(call)
        call.add_done_callback(self._hung.discard)


_callbacks = DeadlineThreads("callback", most_hung=_MOST_WAITING_THREADS)


def call_within(seconds: float, function: Callable[[], Any], flag: ContextVar[bool]) -> Any:
    """The result of the app's function, awaited if need be. `flag` is true wherever it runs.

    Raises:
        TimeoutError: It took too long. An async function is then cancelled.
    """
    if _callbacks.is_stuck:
        raise TimeoutError(f"{_MOST_WAITING_THREADS} earlier calls have not returned")

    def work() -> Any:
        flag.set(True)
        result = function()
        return _wait_for(result, seconds, flag) if inspect.isawaitable(result) else result

    call = _callbacks.start(work)
    if not _callbacks.wait(call, seconds) or isinstance(call.exception(), TimeoutError):
        raise TimeoutError(f"no answer within {seconds:g} s")
    # The cancellation of a loop that closes, for example, must not end the caller too.
    if not isinstance(call.exception(), Exception | None):
        raise RuntimeError(repr(call.exception()))
    return call.result()


def _wait_for(awaitable: Awaitable[Any], seconds: float, flag: ContextVar[bool]) -> Any:
    import asyncio

    from anyio import fail_after, from_thread

    async def limited() -> Any:
        flag.set(True)
        with fail_after(seconds):
            return await awaitable

    if loop := _app_loop.get():
        return from_thread.run(limited, token=loop)
    return asyncio.run_coroutine_threadsafe(limited(), _own_loop()).result()


def _own_loop() -> Any:
    """For callers that have none. It lasts, as an async client's connections belong to one loop."""
    import asyncio

    process = os.getpid()
    if process not in _own_loops:
        loop = asyncio.new_event_loop()
        if _own_loops.setdefault(process, loop) is loop:
            threading.Thread(target=loop.run_forever, name="promptkit", daemon=True).start()
        else:
            loop.close()
    return _own_loops[process]


async def in_thread(work: Callable[[], Result], only_computes: bool = False) -> Result:
    """Run blocking work beside the event loop. Async functions that it calls run on this loop."""
    # anyio serves trio apps too.
    from anyio import CapacityLimiter, lowlevel, to_thread

    # Waiting for a slow judge must not use up the threads that the app's own handlers share.
    own: lowlevel.RunVar[CapacityLimiter] = _limiter(only_computes)
    if own.get(None) is None:
        own.set(CapacityLimiter(_COMPUTING_THREADS if only_computes else _MOST_WAITING_THREADS))
    token = _app_loop.set(lowlevel.current_token())
    try:
        return await to_thread.run_sync(work, limiter=own.get(), abandon_on_cancel=True)
    finally:
        _app_loop.reset(token)


@cache
def _limiter(only_computes: bool) -> Any:
    from anyio.lowlevel import RunVar

    return RunVar(f"promptkit_threads_{only_computes}")


async def beside_loop(work: Callable[[], Result], text: object, may_block: bool) -> Result:
    """Do the work on this text in a thread, unless it is sure to take only a moment."""
    if may_block or _is_long(text):
        return await in_thread(work, only_computes=not may_block)
    return work()


def _is_long(text: object) -> bool:
    """Whether the strings in a request may take milliseconds to match. It looks at few of them."""
    left, pending = _QUICK_CHARACTERS, [text]
    while pending and left >= 0:
        value = pending.pop()
        if isinstance(value, str):
            left -= len(value)
        elif isinstance(value, Collection) and not isinstance(value, bytes):
            left -= _CHARACTERS_OF_AN_ITEM * len(value)
            if left >= 0:
                pending += value.values() if isinstance(value, dict) else value
        elif hasattr(value, "__dict__"):
            pending.append(dict(vars(value)))
    return left < 0


def give_way() -> None:
    """Let an event loop that waits for this thread have the interpreter for a moment.

    Python hands it over only after 5 ms without a pause, and NumPy's brief ones restart that clock.
    """
    global _last_pause
    if _app_loop.get() and time.monotonic() - _last_pause > _BETWEEN_PAUSES:
        time.sleep(_PAUSE)
        _last_pause = time.monotonic()
