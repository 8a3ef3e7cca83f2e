"""A run's journal: numbered updates for the page, which can read them from any point."""

import json
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from attrs import asdict, define, field

from promptkit._base.threads import in_thread
from promptkit.playground.safe_html import render_markdown

if TYPE_CHECKING:
    from promptkit.subagents import Chunk, DelegationRefused, ToolCallEnd, ToolCallStart, Trace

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
        self._open_calls: defaultdict[str, list[str]] = defaultdict(list)

    def since(self, position: int) -> dict[str, Any]:
        updates = [update for update in self._updates[position:] if update]
        return {"updates": updates, "next": len(self._updates)}

    def start(self, trace: "Trace") -> None:
        self._add(
            "start",
            _key(trace),
            role=trace.role,
            task=trace.task,
            name=trace.agent,
            skills=trace.skills,
            tools=trace.tools,
            withheld=dict(trace.withheld),
            system_prompt=trace.system_prompt,
        )

    async def text(self, chunk: "Chunk", is_latest: bool) -> None:
        agent = _key(chunk)
        reply = self._replies[agent]
        # Only whole lines are rendered, since emphasis or a link may be half written.
        lines, line_end, rest = (chunk.text or "").rpartition("\n")
        if line_end:
            self._write(agent, lines + line_end)
            if is_latest and reply.length >= reply.rendered_length * _GROWTH:
                await self._render(agent)
        if rest:
            self._write(agent, rest)

    async def call(self, call: "ToolCallStart") -> None:
        agent, given = _key(call), call.arguments
        await self._close_reply(agent)
        self._open_calls[agent].append(call.call_id)
        arguments = given if isinstance(given, str) else json.dumps(given, default=str)
        self._add("call", agent, id=call.call_id, name=call.name, arguments=arguments)

    def result(self, end: "ToolCallEnd") -> None:
        status = "completed"
        if end.is_error:
            status = "stopped" if end.result == _CANCELLED else "failed"
        self._open_calls[_key(end)].remove(end.call_id)
        self._add("result", _key(end), id=end.call_id, status=status, text=end.result)

    def refusal(self, refusal: "DelegationRefused") -> None:
        self._add("refusal", MAIN, role=refusal.role, task=refusal.task, reason=refusal.message)

    async def end(self, trace: "Trace") -> None:
        agent = _key(trace)
        # Only a model that does not stream has text that the page has not had.
        if trace.success and not self._replies[agent].length:
            self._write(agent, trace.output)
        text = await self._close_reply(agent)
        for call_id in self._open_calls.pop(agent, []):
            self._add("result", agent, id=call_id, status="stopped", text=_CANCELLED)
        self._add(
            "end",
            agent,
            status=status_of(trace),
            reason=_STOP_REASONS.get(trace.stopped_by or "", trace.error),
            text=text,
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


def _key(source: "Trace | Chunk | ToolCallStart | ToolCallEnd") -> str:
    """A page shows the main agent before it has an execution id."""
    return source.execution_id if source.parent_execution_id else MAIN
