"""The loop of model calls and tool calls, which runs main agents and children alike."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from attrs import define, evolve

from promptkit._base.delimiters import join
from promptkit.errors import ConfigError, PromptkitError, suggest
from promptkit.formats.base import Message
from promptkit.formats.content import parse_arguments
from promptkit.formats.transcript import ToolCall
from promptkit.subagents.delegation import SUBAGENT_RUN
from promptkit.subagents.events import (
    AgentDone,
    AgentError,
    Chunk,
    DelegationRefused,
    Event,
    RefusalReason,
    StopCause,
    SubagentDone,
    SubagentError,
    ToolCallEnd,
    ToolCallStart,
)
from promptkit.subagents.limits import Allowance
from promptkit.subagents.models import Model, ToolFilter, provider_tool_filter
from promptkit.subagents.replies import (
    Ending,
    Reply,
    as_message,
    ending_of,
    estimate,
    stop_reason_of,
)
from promptkit.subagents.tools import Outcome, Tool
from promptkit.subagents.trace import NO_TEXT, Trace, asking

Emit = Callable[[Event], None]
_REMINDER = "Your reply was empty. Write your answer to the task now, with what you found."


@define(eq=False)
class Execution:
    trace: Trace
    model: Model
    tools: dict[str, Tool]
    # The system prompt without its skills: what a child with no agent of its own starts from.
    base_prompt: str
    allowance: Allowance
    emit: Emit
    # For the tools that the provider runs, which are in no pool.
    may_use: ToolFilter
    parent: "Execution | None" = None
    # On the event loop's clock. None for an app's own loop, whose limits are not ours to know.
    started: float | None = None

    @property
    def ids(self) -> tuple[str, str | None]:
        return self.trace.execution_id, self.trace.parent_execution_id

    @property
    def spent_tokens(self) -> int:
        """The tokens that the whole run has used."""
        return (self.parent or self).trace.total_usage.total_tokens

    def left_for_children(self) -> tuple[float, float]:
        """The seconds from now, and the run's token count, at which a child must stop."""
        if self.started is None:
            return math.inf, self.allowance.tokens
        elapsed = asyncio.get_running_loop().time() - self.started
        return self.allowance.seconds_for_children - elapsed, self.allowance.tokens_for_children

    async def run(self, prepare: Callable[[], Awaitable[None]] | None = None) -> None:
        """Leave the result in the trace, and emit the last event. Only cancellation is raised."""
        trace, loop = self.trace, asyncio.get_running_loop()
        self.started = loop.time()
        deadline = asyncio.timeout(self.allowance.seconds)
        try:
            async with deadline:
                if prepare:
                    await prepare()
                await self._converse()
        except asyncio.CancelledError:
            trace.stopped_by, trace.error = "cancellation", "Cancelled."
            raise
        except Exception as error:  # Whatever an SDK raises ends this agent, not its parent.
            if deadline.expired():
                trace.stopped_by = "timeout"
                seconds = round(self.allowance.seconds, 3 if self.allowance.seconds < 10 else 1)
                trace.error = f"Timed out after {seconds:g} seconds."
            else:
                trace.error = _describe(error)
        finally:
            trace.elapsed_secs = loop.time() - self.started
            if trace.status == "running":
                trace.status = "failed"
            self.emit(self._last_event())

    async def ask(self, system: str, task: str) -> Message:
        """A question on the side, which counts in the agent's tokens but not in its history."""
        return await self._respond(system, [Message("user", task)], (), lambda _: None)

    def refuse(self, call: ToolCall, reason: RefusalReason, message: str) -> Outcome:
        asked = {}
        with suppress(ConfigError):
            asked = parse_arguments(call.arguments)
        task, role = str(asked.get("task") or ""), asked.get("role") or asked.get("agent")
        event = DelegationRefused(
            *self.ids, call.id, str(role or "subagent"), task, reason, message
        )
        self.trace.refusals.append(event)
        self.emit(event)
        return Outcome(message, is_error=True)

    async def _converse(self) -> None:
        trace, allowance = self.trace, self.allowance
        trace.messages.append(Message("user", trace.task))
        paused_text, was_reminded = "", False
        for number in range(1, allowance.iterations + 1):
            if self.spent_tokens >= allowance.tokens:
                return self._stop("token_limit", "at the token limit")
            reply = await self._next_reply()
            ending, text = ending_of(reply), paused_text + reply.text
            paused_text = text if ending == "paused" else ""
            trace.output = text if text.strip() else trace.output
            if reply.calls:
                await self._answer(reply.calls, ending)
            # A model whose call was cut off can write a shorter one.
            if ending == "paused" or (reply.calls and ending in ("complete", "output_limit")):
                continue
            if ending != "complete":
                return self._end_unfinished(ending, stop_reason_of(reply))
            if text.strip() or self.parent is None:
                trace.status, trace.output = "completed", text
                return None
            if was_reminded or number == allowance.iterations:
                raise PromptkitError("The model ended without an answer.")
            # Providers refuse a history that holds an empty message.
            trace.messages[-1] = evolve(trace.messages[-1], text=NO_TEXT)
            trace.messages.append(Message("user", _REMINDER))
            was_reminded = True
        return self._stop("iteration_limit", f"at the limit of {allowance.iterations} iterations")

    def _stop(self, cause: StopCause, where: str) -> None:
        self.trace.stopped_by = cause
        self.trace.output = f"Stopped unfinished, {where}.\n\n{self.trace.output}".strip()

    def _end_unfinished(self, ending: Ending, stop_reason: str) -> None:
        if ending == "output_limit":
            self.trace.stopped_by = ending
            self.trace.output = join(self.trace.output, "[Cut off at the model's output limit.]")
        elif ending == "context_window":
            self._stop(ending, "at the end of the model's context window")
        else:
            raise PromptkitError(f'The model did not finish. Its stop reason was "{stop_reason}".')

    async def _next_reply(self) -> Message:
        trace, pieces = self.trace, list[str]()
        request = trace.system_prompt, tuple(trace.messages), tuple(self.tools.values())

        def on_text(text: str) -> None:
            pieces.append(text)
            self.emit(Chunk(*self.ids, text))

        try:
            reply = await self._respond(*request, on_text)
        except BaseException:
            # What had arrived is paid for, and may be all that the agent found.
            if text := "".join(filter(None, pieces)):
                trace.messages.append(Message("assistant", text, is_error=True))
                trace.usage += estimate(*request, trace.messages[-1])
                trace.output = join(trace.output, text)
            raise
        trace.messages.append(as_message(reply))
        return reply

    async def _respond(
        self,
        system: str,
        history: Sequence[Message],
        tools: Sequence[Tool],
        on_text: Callable[[str], None],
    ) -> Message:
        filter_before, asking_before = (
            provider_tool_filter.set(self.may_use),
            asking.set(self.trace),
        )
        try:
            reply = await self.model.respond(system, history, tools, on_text)
        finally:
            provider_tool_filter.reset(filter_before)
            asking.reset(asking_before)
            self.trace.delay = None
        if reply.text is None or reply.calls is None:
            # An app's own model may pass on its SDK's None.
            reply = evolve(reply, text=reply.text or "", calls=reply.calls or ())
        usage = reply.usage if isinstance(reply, Reply) else None
        self.trace.usage += usage or estimate(system, history, tools, reply)
        return reply

    async def _answer(self, calls: Sequence[ToolCall], ending: Ending) -> None:
        results: dict[int, Message] = {}

        async def answer(number: int) -> None:
            results[number] = await self._call(calls[number], ending)

        try:
            async with asyncio.TaskGroup() as group:
                for number in range(len(calls)):
                    group.create_task(answer(number))
        finally:
            # A call that hangs must not lose the results of the others.
            self.trace.messages += [results[number] for number in sorted(results)]

    async def _call(self, call: ToolCall, ending: Ending) -> Message:
        self.emit(ToolCallStart(*self.ids, call.id, call.name, call.arguments))
        outcome = Outcome("Cancelled.", is_error=True)
        try:
            # An SDK can parse half-written arguments into valid ones that mean something else.
            if ending == "output_limit":
                outcome = Outcome(
                    "Not run: your reply hit its output limit. Write less.", is_error=True
                )
            elif ending != "complete":
                outcome = Outcome("Not run: your reply did not finish.", is_error=True)
            # A model can name any tool, whatever it was offered.
            elif tool := self.tools.get(call.name):
                outcome = await tool.call(call)
            else:
                outcome = self._unavailable(call)
        finally:
            self.emit(ToolCallEnd(*self.ids, call.id, call.name, *outcome))
        return Message("tool", outcome.text, call_id=call.id, is_error=outcome.is_error)

    def _unavailable(self, call: ToolCall) -> Outcome:
        offered = f"You have: {', '.join(self.tools) or 'no tools'}."
        hint = suggest(call.name, self.tools)
        message = f'The tool "{call.name}" is not available.{hint} {offered}'
        if call.name == SUBAGENT_RUN:
            return self.refuse(call, "not_allowed", message)
        return Outcome(message, is_error=True)

    def _last_event(self) -> Event:
        trace, is_child = self.trace, self.parent is not None
        end = *self.ids, trace.output, trace.stopped_by, trace.elapsed_secs, trace.total_usage
        if trace.error is None:
            return (SubagentDone if is_child else AgentDone)(*end, trace.success)
        return (SubagentError if is_child else AgentError)(*end, trace.error)


def _describe(error: Exception) -> str:
    if isinstance(error, PromptkitError):
        return str(error)
    # The SDKs' "Connection error." does not say where to.
    url = getattr(vars(error).get("request"), "url", None)
    place = f" (at {url.scheme}://{url.netloc.decode()}{url.path})" if url else ""
    return f"{type(error).__name__}: {error}{place}"
