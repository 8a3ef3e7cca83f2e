"""Call the app's own function, sync or async, with a time limit and without blocking its loop."""

import inspect
import os
import threading
import time
from collections.abc import Awaitable, Callable, Collection
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

Result = TypeVar("Result")
# A function that hangs cannot be stopped, so its thread stays. This many may.
MAX_RUNNING_CALLS = 512
# More would finish no sooner, and the loop must take turns with each for the interpreter.
_COMPUTING_THREADS = 2
_PAUSE, _BETWEEN_PAUSES = 0.0001, 0.002
# Matching this much text holds an event loop for a few milliseconds at most.
_QUICK_CHARACTERS, _CHARACTERS_OF_AN_ITEM = 12_000, 40
_last_pause = 0.0
# The event loop that waits for this thread, if one does.
_app_loop: ContextVar[Any] = ContextVar("promptkit_loop", default=None)
_running: set[threading.Thread] = set()


async def in_thread(work: Callable[[], Result], only_computes: bool = False) -> Result:
    """Run blocking work beside the event loop. Async functions that it calls run on this loop."""
    # anyio serves trio apps too. It is imported late, since the sync paths never need it.
    from anyio import CapacityLimiter, lowlevel, to_thread

    # Waiting for a slow judge must not use up the threads that the app's own handlers share.
    own: lowlevel.RunVar[CapacityLimiter] = _limiter(only_computes)
    if own.get(None) is None:
        own.set(CapacityLimiter(_COMPUTING_THREADS if only_computes else MAX_RUNNING_CALLS))
    token = _app_loop.set(lowlevel.current_token())
    try:
        return await to_thread.run_sync(work, limiter=own.get(), abandon_on_cancel=True)
    finally:
        _app_loop.reset(token)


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


def call_within(seconds: float, function: Callable[[], Any], flag: ContextVar[bool]) -> Any:
    """The function's result, awaited if need be. `flag` is true wherever the function runs.

    Raises:
        TimeoutError: It took too long. An async function is then cancelled.
    """
    _running.difference_update([each for each in _running.copy() if not each.is_alive()])
    if len(_running) >= MAX_RUNNING_CALLS:
        raise TimeoutError(f"{MAX_RUNNING_CALLS} earlier calls have not returned")
    outcome: dict[str, Any] = {}

    def run() -> None:
        flag.set(True)
        try:
            result = function()
            is_async = inspect.isawaitable(result)
            outcome["result"] = _wait_for(result, seconds, flag) if is_async else result
        except BaseException as error:  # Such as the cancellation of a loop that closes.
            outcome["error"] = error

    thread = threading.Thread(target=copy_context().run, args=(run,), daemon=True)
    thread.start()
    _running.add(thread)
    thread.join(seconds)
    if "result" in outcome:
        return outcome["result"]
    error = outcome.get("error")
    if error is None or isinstance(error, TimeoutError):
        raise TimeoutError(f"no answer within {seconds:g} s")
    raise error if isinstance(error, Exception) else RuntimeError(repr(error))


def _wait_for(awaitable: Awaitable[Any], seconds: float, flag: ContextVar[bool]) -> Any:
    import asyncio

    from anyio import fail_after, from_thread

    async def limited() -> Any:
        flag.set(True)
        with fail_after(seconds):
            return await awaitable

    if loop := _app_loop.get():
        return from_thread.run(limited, token=loop)
    return asyncio.run_coroutine_threadsafe(limited(), _own_loop(os.getpid())).result()


@cache
def _limiter(only_computes: bool) -> Any:
    from anyio.lowlevel import RunVar

    return RunVar(f"promptkit_threads_{only_computes}")


_loops: dict[int, Any] = {}


def _own_loop(process: int) -> Any:
    """For callers that have none. It lasts, as an async client's connections belong to one loop."""
    import asyncio

    if process not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(process, loop) is loop:
            threading.Thread(target=loop.run_forever, name="promptkit", daemon=True).start()
        else:
            loop.close()
    return _loops[process]
