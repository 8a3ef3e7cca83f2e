"""A run's journal: numbered updates for the page, which can read them from any point."""

import json
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from attrs import asdict, define, field

from promptkit._base.threads import in_thread
from promptkit.playground.safe_html import render_markdown

if TYPE_CHECKING:
    from promptkit.subagents import Event, Trace

Update = dict[str, Any]
MAIN = "main"
# A reply is rendered again only once it has grown by this factor, which keeps the total linear.
_GROWTH = 1.125
_CANCELLED = "Cancelled."
_STOP_REASONS = {
    "cancellation": "The run was stopped.",
    "iteration_limit": "It reached its limit of model calls before it finished.",
    "token_limit": "The run reached its token limit.",
    "output_limit": "The reply was cut off at the model's output limit.",
    "context_window": "The model's context window is full.",
}


@define
class _Reply:
    """The text that an agent has written since its last tool call."""

    pieces: list[str] = field(factory=list)
    length: int = 0
    rendered_length: int = 0
    # Where its updates are in the journal. Its next rendering replaces them.
    positions: list[int] = field(factory=list)


class Journal:
    def __init__(self, task: str) -> None:
        self._updates: list[Update | None] = [{"type": "task", "agent": MAIN, "task": task}]
        self._replies: defaultdict[str, _Reply] = defaultdict(_Reply)

    def since(self, position: int) -> dict[str, Any]:
        updates = [update for update in self._updates[position:] if update]
        return {"updates": updates, "next": len(self._updates)}

    def start(self, trace: "Trace") -> None:
        self._add(
            "start",
            key_of(trace),
            call_id=trace.call_id,
            role=trace.role,
            task=trace.task,
            name=trace.agent,
            skills=trace.skills,
            tools=trace.tools,
            withheld=dict(trace.withheld),
            system_prompt=trace.system_prompt,
        )

    async def add(self, event: "Event", main: "Trace", *, is_latest: bool) -> None:
        """Text is rendered only for the latest event, so that a backlog is soon cleared."""
        agent = key_of(event)
        trace = next((child for child in main.children if child.execution_id == agent), main)
        if event.type == "subagent:start":
            self.start(trace)
        elif event.type == "agent:chunk":
            await self._add_text(agent, event.text or "", may_render=is_latest)
        elif event.type == "agent:tool_call_start":
            await self._close_reply(agent)
            given = event.arguments
            arguments = given if isinstance(given, str) else json.dumps(given, default=str)
            self._add("call", agent, id=event.call_id, name=event.name, arguments=arguments)
        elif event.type == "agent:tool_call_end":
            status = "completed"
            if event.is_error:
                status = "stopped" if event.result == _CANCELLED else "failed"
            self._add("result", agent, id=event.call_id, status=status, text=event.result)
        elif event.type == "delegation:refused":
            self._add(
                "refusal",
                MAIN,
                call_id=event.call_id,
                role=event.role,
                task=event.task,
                reason=event.message,
            )
        else:
            await self._end(agent, trace)

    async def _add_text(self, agent: str, text: str, *, may_render: bool) -> None:
        reply = self._replies[agent]
        # Only whole lines are rendered, since emphasis or a link may be half written.
        lines, line_end, rest = text.rpartition("\n")
        if line_end:
            self._write(agent, lines + line_end)
            if may_render and reply.length >= reply.rendered_length * _GROWTH:
                await self._render(agent)
        if rest:
            self._write(agent, rest)

    async def _end(self, agent: str, trace: "Trace") -> None:
        from promptkit.subagents.children import result_of

        # Only a model that does not stream has text that the page has not had.
        if trace.success and not self._replies[agent].length:
            self._write(agent, trace.output)
        text = await self._close_reply(agent)
        self._add(
            "end",
            agent,
            status=status_of(trace),
            reason=_STOP_REASONS.get(trace.stopped_by or "", trace.error),
            text=text,
            # What a child that was stopped between two replies has handed to its parent.
            found="" if text.strip() or agent == MAIN else result_of(trace),
            elapsed_secs=trace.elapsed_secs,
            usage=asdict(trace.total_usage),
        )

    def end_unstarted(self, error: str | None) -> None:
        """The run was stopped, or failed, while its prompt was being built."""
        reason = error or _STOP_REASONS["cancellation"]
        self._add("end", MAIN, status="failed" if error else "stopped", reason=reason, text="")

    def _add(self, kind: str, agent: str, **fields: Any) -> int:
        self._updates.append({"type": kind, "agent": agent, **fields})
        return len(self._updates) - 1

    def _write(self, agent: str, text: str) -> None:
        reply = self._replies[agent]
        reply.pieces.append(text)
        reply.length += len(text)
        reply.positions.append(self._add("text", agent, text=text))

    async def _render(self, agent: str) -> None:
        reply = self._replies[agent]
        html = await in_thread(lambda: render_markdown("".join(reply.pieces)))
        for position in reply.positions:
            self._updates[position] = None
        reply.positions = [self._add("html", agent, html=html)]
        reply.rendered_length = reply.length

    async def _close_reply(self, agent: str) -> str:
        reply = self._replies[agent]
        if reply.length > reply.rendered_length:
            await self._render(agent)
        del self._replies[agent]
        return "".join(reply.pieces)


def status_of(trace: "Trace") -> str:
    return "stopped" if trace.stopped_by else trace.status


def key_of(source: "Trace | Event") -> str:
    """A page shows the main agent before it has an execution id."""
    return source.execution_id if source.parent_execution_id else MAIN
