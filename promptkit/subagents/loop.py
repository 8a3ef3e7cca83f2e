"""The one loop that runs main agents and children alike."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from attrs import define

from promptkit.conversation.formats.base import Message
from promptkit.conversation.transcript import ToolCall
from promptkit.errors import PromptkitError, suggest
from promptkit.subagents.events import Chunk, Event, ToolCallEnd, ToolCallStart
from promptkit.subagents.models import Model
from promptkit.subagents.tools import Outcome, Tool
from promptkit.subagents.trace import Trace

Emit = Callable[[Event], None]


@define(eq=False)
class Execution:
    trace: Trace
    model: Model
    tools: Mapping[str, Tool]
    # The system prompt without its skills: what a child with no agent of its own starts from.
    base_prompt: str
    max_iterations: int
    timeout_secs: float
    emit: Emit

    @property
    def ids(self) -> tuple[str, str | None]:
        return self.trace.execution_id, self.trace.parent_execution_id

    async def run(self, prepare: Callable[[], Awaitable[None]] | None = None) -> None:
        """Leave the result in the trace. Only cancellation is raised."""
        trace, deadline = self.trace, asyncio.timeout(self.timeout_secs)
        try:
            async with deadline:
                if prepare:
                    await prepare()
                trace.status = "completed" if await self._converse() else "failed"
        except asyncio.CancelledError:
            trace.status, trace.error = "failed", "Cancelled."
            raise
        except Exception as error:  # Whatever an SDK raises ends this agent, not its parent.
            timed_out = f"Timed out after {self.timeout_secs:g} seconds."
            trace.status, trace.error = (
                "failed",
                timed_out if deadline.expired() else _describe(error),
            )

    async def _converse(self) -> bool:
        trace = self.trace
        trace.messages.append(Message("user", trace.task))
        for _ in range(self.max_iterations):
            reply = await self.model.respond(
                trace.system_prompt,
                tuple(trace.messages),
                tuple(self.tools.values()),
                lambda text: self.emit(Chunk(*self.ids, text)),
            )
            trace.messages.append(reply)
            trace.output = reply.text or trace.output
            if not reply.calls:
                cut_off = "\n\n[Cut off at the model's output limit.]"
                trace.output = reply.text + cut_off * reply.is_error
                return not reply.is_error
            async with asyncio.TaskGroup() as group:
                running = [
                    group.create_task(self._call(call, reply.is_error)) for call in reply.calls
                ]
            trace.messages += [task.result() for task in running]
        stopped = f"Stopped unfinished, at the limit of {self.max_iterations} iterations."
        trace.output = f"{stopped}\n\n{trace.output}".strip()
        return False

    async def _call(self, call: ToolCall, is_cut_off: bool) -> Message:
        self.emit(ToolCallStart(*self.ids, call.id, call.name, call.arguments))
        outcome = Outcome("Cancelled.", True)
        try:
            # An SDK can parse half-written arguments into valid ones that mean something else.
            if is_cut_off:
                outcome = Outcome("Not run: your reply hit its output limit. Write less.", True)
            # A model can name any tool, whatever it was offered.
            elif tool := self.tools.get(call.name):
                outcome = await tool.call(call.arguments)
            else:
                offered = f"You have: {', '.join(self.tools) or 'no tools'}."
                hint = suggest(call.name, self.tools)
                outcome = Outcome(f'The tool "{call.name}" is not available.{hint} {offered}', True)
        finally:
            self.emit(ToolCallEnd(*self.ids, call.id, call.name, *outcome))
        return Message("tool", outcome.text, call_id=call.id, is_error=outcome.is_error)


def _describe(error: Exception) -> str:
    if isinstance(error, PromptkitError):
        return str(error)
    # The SDKs' "Connection error." does not say where to.
    url = getattr(vars(error).get("request"), "url", None)
    place = f" (at {url.scheme}://{url.netloc.decode()}{url.path})" if url else ""
    return f"{type(error).__name__}: {error}{place}"
