"""The playground's runs. They belong to the server, so they outlive the page that started them."""

import asyncio
import time
from collections import Counter
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from attrs import asdict

from promptkit.errors import ConfigError, NotFoundError, PromptkitError
from promptkit.playground.journal import Journal, key_of, status_of

if TYPE_CHECKING:
    from promptkit.subagents import Event, Runtime, Trace

MAX_KEPT_RUNS = 20
_TITLE_CHARACTERS = 200


class Run:
    def __init__(self, runtime: "Runtime", task: str) -> None:
        self.id, self.status, self.journal = uuid4().hex[:12], "running", Journal(task)
        self._task, self._started_at = task, time.time()
        self._trace: Trace | None = None
        self._error: str | None = None
        # Two tasks, so that a stop never interrupts the journal in the middle of an update.
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._running = asyncio.create_task(self._run(runtime))
        self._running.add_done_callback(lambda _: self._events.put_nowait(None))
        self._recording = asyncio.create_task(self._record())

    async def stop(self) -> None:
        if not self._running.cancelling():
            self._running.cancel()
        await asyncio.wait([self._recording])

    def summary(self) -> dict[str, Any]:
        trace = self._trace
        summary: dict[str, Any] = {
            "id": self.id,
            "task": self._task[:_TITLE_CHARACTERS],
            "status": self.status,
            "started_at": self._started_at,
        }
        if trace is None:
            return summary
        children = Counter(status_of(child) for child in trace.children)
        children += Counter(refused=len(trace.refusals))
        running = [each for each in (trace, *trace.children) if each.status == "running"]
        return summary | {
            "agent": trace.agent,
            "skills": trace.skills,
            "children": children,
            "running": {key_of(each): _progress(each) for each in running},
            **_progress(trace),
        }

    async def _run(self, runtime: "Runtime") -> None:
        from promptkit.subagents.runtime import main_agent

        try:
            main = await main_agent(runtime, self._task, self._events.put_nowait)
        except PromptkitError as error:
            self._error = str(error)
        except Exception as error:  # No request is waiting for it, so the page must be told.
            self._error = f"{type(error).__name__}: {error}"
        else:
            self._trace = main.trace
            self.journal.start(main.trace)
            await main.run()

    async def _record(self) -> None:
        while event := await self._events.get():
            assert self._trace is not None
            await self.journal.add(event, self._trace, is_latest=self._events.empty())
        if self._trace:
            self.status = status_of(self._trace)
        else:
            self.journal.end_unstarted(self._error)
            self.status = "failed" if self._error else "stopped"


def _progress(trace: "Trace") -> dict[str, Any]:
    is_running = trace.status == "running"
    return {
        "elapsed_secs": time.time() - trace.started_at if is_running else trace.elapsed_secs,
        "usage": asdict(trace.total_usage),
        "delay": trace.delay,
    }


class Runs:
    def __init__(self) -> None:
        self._runs: dict[str, Run] = {}

    def start(self, runtime: "Runtime", task: str) -> Run:
        # Runs share the runtime's slots, so a second one would have its delegations refused.
        if any(run.status == "running" for run in self._runs.values()):
            raise ConfigError("A run is under way. Wait for it, or stop it.")
        run = Run(runtime, task)
        self._runs[run.id] = run
        if len(self._runs) > MAX_KEPT_RUNS:
            del self._runs[next(iter(self._runs))]
        return run

    def get(self, run_id: str) -> Run:
        if run_id not in self._runs:
            raise NotFoundError("That run is no longer kept.")
        return self._runs[run_id]

    def summaries(self) -> list[dict[str, Any]]:
        """The newest first."""
        return [run.summary() for run in reversed(self._runs.values())]
