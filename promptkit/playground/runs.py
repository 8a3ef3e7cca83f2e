"""The playground's runs. They belong to the server, so they outlive the page that started them."""

import asyncio
import time
from collections import Counter
from contextlib import aclosing
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from attrs import asdict

from promptkit.errors import ConfigError, NotFoundError, PromptkitError
from promptkit.playground.journal import Journal, status_of

if TYPE_CHECKING:
    from promptkit.subagents import Event, Runtime, Trace

MAX_KEPT_RUNS = 20
_TITLE_CHARACTERS = 200


class Run:
    def __init__(self, runtime: "Runtime", task: str) -> None:
        self.id, self.status, self.journal = uuid4().hex[:12], "running", Journal(task)
        self._runtime, self._task, self._started_at = runtime, task, time.time()
        self._trace: Trace | None = None
        self._error: str | None = None
        # The traces of agents that have started and not ended in the journal, by execution id.
        self._open: dict[str, Trace] = {}
        # Two tasks, so that a stop never interrupts the journal in the middle of an update.
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._running = asyncio.create_task(self._run())
        self._running.add_done_callback(lambda _: self._events.put_nowait(None))
        self._recording = asyncio.create_task(self._record())

    async def stop(self) -> None:
        if not self._running.cancelling():
            self._running.cancel()
        await asyncio.wait([self._recording])

    def summary(self) -> dict[str, Any]:
        trace = self._main_trace()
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
        is_running = trace.status == "running"
        return summary | {
            "agent": trace.agent,
            "skills": trace.skills,
            "children": children,
            "elapsed_secs": time.time() - trace.started_at if is_running else trace.elapsed_secs,
            "usage": asdict(trace.total_usage),
        }

    def _main_trace(self) -> "Trace | None":
        """No event marks the main agent's start, and its first may be minutes away."""
        if self._trace is None and self.status == "running":
            for trace in self._runtime.traces.values():
                is_new = trace.started_at >= self._started_at
                if is_new and trace.task == self._task and not trace.parent_execution_id:
                    self._trace = trace
                    self._open_agent(trace)
                    break
        return self._trace

    async def _run(self) -> None:
        try:
            async with aclosing(self._runtime.stream(self._task)) as events:
                async for event in events:
                    self._events.put_nowait(event)
        except PromptkitError as error:
            self._error = str(error)
        except Exception as error:  # No request is waiting for it, so the page must be told.
            self._error = f"{type(error).__name__}: {error}"

    async def _record(self) -> None:
        while event := await self._events.get():
            await self._add(event)
        trace = self._main_trace()
        # A stream that is closed yields no more events, but the traces say how each agent ended.
        for unfinished in reversed(self._open.values()):
            await self.journal.end(unfinished)
        if trace:
            self.status = status_of(trace)
        else:
            self.journal.end_unstarted(self._error)
            self.status = "failed" if self._error else "stopped"

    async def _add(self, event: "Event") -> None:
        main = self._main_trace()
        if event.type == "subagent:start":
            for child in main.children if main else ():
                if child.execution_id == event.execution_id:
                    self._open_agent(child)
        elif event.type == "agent:chunk":
            await self.journal.text(event, is_latest=self._events.empty())
        elif event.type == "agent:tool_call_start":
            await self.journal.call(event)
        elif event.type == "agent:tool_call_end":
            self.journal.result(event)
        elif event.type == "delegation:refused":
            self.journal.refusal(event)
        elif ended := self._open.pop(event.execution_id, None):
            await self.journal.end(ended)

    def _open_agent(self, trace: "Trace") -> None:
        self._open[trace.execution_id] = trace
        self.journal.start(trace)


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
