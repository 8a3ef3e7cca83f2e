"""Run a blocking tool where it can hang without holding up anything else."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any

from promptkit.errors import PromptkitError

MAX_HUNG_CALLS = 128


class ToolThreads:
    """One tool's calls, each in a daemon thread of its own.

    In a pool, hung calls would use up the workers, and the process would wait for them to exit.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._abandoned: set[threading.Thread] = set()

    async def run(self, work: Callable[[], Any]) -> Any:
        self._abandoned -= {each for each in self._abandoned.copy() if not each.is_alive()}
        if len(self._abandoned) >= MAX_HUNG_CALLS:
            raise PromptkitError(f"{self._name} is stuck: its earlier calls have not returned.")
        # The error travels as a value, because an asyncio future cannot hold StopIteration.
        done: Future[tuple[Any, BaseException | None]] = Future()
        done.set_running_or_notify_cancel()

        def call() -> None:
            try:
                done.set_result((work(), None))
            except BaseException as error:
                done.set_result((None, error))

        thread = threading.Thread(
            target=copy_context().run, args=(call,), name=f"promptkit-{self._name}", daemon=True
        )
        thread.start()
        try:
            result, error = await asyncio.wrap_future(done)
        except asyncio.CancelledError:
            self._abandoned.add(thread)
            raise
        if error is not None:
            raise error
        return result
