"""The history of one agent's execution."""

import time
from contextvars import ContextVar
from typing import Any, Literal
from uuid import uuid4

from attrs import define, field

from promptkit.formats.base import Message
from promptkit.subagents.events import DelegationRefused, StopCause
from promptkit.subagents.replies import TokenUsage

# Stands in a history for a reply that was empty.
NO_TEXT = "(no text)"


@define(eq=False)
class Trace:
    """All that one agent was given and did. It fills in as the agent runs.

    Attributes:
        task: What the agent was asked to do.
        parent_execution_id: The id of the agent that delegated, or `None` for a main agent.
        execution_id: The id that its events carry, and its key in `Runtime.traces`.
        role: A label for display. It is `"main"` for a main agent.
        agent: The name of the kit's agent that it ran as, or `None`.
        skills: The names of the skills in its system prompt.
        system_prompt: The whole system prompt, skills included.
        tools: The names of the tools that it was given.
        withheld: The reason why it did not get a tool, by the tool's name.
        messages: Its history: the task, then the model's replies and the tools' results.
        children: The traces of the children that it started.
        status: `"running"`, `"completed"` or `"failed"`. Any end but completion counts as failed,
            and `stopped_by` tells a stop from a fault.
        output: Its answer or, if it did not finish, the last text that it wrote. A note says when
            a limit other than time stopped it.
        error: What went wrong after a failure, a timeout or a cancellation; otherwise `None`.
        stopped_by: `"iteration_limit"`, `"token_limit"`, `"output_limit"`, `"context_window"`,
            `"timeout"` or `"cancellation"`. It is `None` if nothing stopped the agent.
        refusals: Its calls of `subagent_run` that started no child.
        usage: The tokens of its own model calls so far.
        started_at: When it started, in seconds since the epoch.
        elapsed_secs: How long it ran. It is 0 until it ends.
        call_id: For a child, the id of the `subagent_run` call that started it.
        delay: Why its model call is held up, such as a 429 that the SDK will try again, or `None`.
            Only `promptkit run` and the playground, which make their own clients, can tell.
    """

    task: str
    parent_execution_id: str | None = None
    execution_id: str = field(factory=lambda: uuid4().hex)
    role: str = "main"
    agent: str | None = None
    skills: tuple[str, ...] = ()
    system_prompt: str = field(default="", repr=False)
    tools: tuple[str, ...] = ()
    withheld: dict[str, str] = field(factory=dict)
    messages: list[Message] = field(factory=list, repr=False)
    children: list["Trace"] = field(factory=list, repr=False)
    status: Literal["running", "completed", "failed"] = "running"
    output: str = ""
    error: str | None = None
    stopped_by: StopCause | None = field(default=None, kw_only=True)
    refusals: list[DelegationRefused] = field(factory=list, kw_only=True, repr=False)
    usage: TokenUsage = field(factory=TokenUsage, kw_only=True)
    started_at: float = field(factory=time.time, kw_only=True)
    elapsed_secs: float = field(default=0.0, kw_only=True)
    call_id: str | None = field(default=None, kw_only=True)
    delay: str | None = field(default=None, kw_only=True)

    @property
    def total_usage(self) -> TokenUsage:
        """Its own tokens and those of its children, so far."""
        return sum((child.total_usage for child in self.children), self.usage)

    @property
    def success(self) -> bool:
        """Whether `status` is `"completed"`. It is false while the agent runs."""
        return self.status == "completed"


# The trace of the agent whose model call is under way in this task.
asking: ContextVar[Trace | None] = ContextVar("promptkit_asking", default=None)


async def note_delay(response: Any) -> None:
    """A response hook for an SDK's HTTP client. The SDKs wait and try again without a word."""
    if not (trace := asking.get()):
        return
    trace.delay = None
    if response.is_error:
        seconds = response.headers.get("retry-after", "")
        wait = f", and asked for a wait of {seconds} s" if seconds.isdecimal() else ""
        trace.delay = f"The server answered {response.status_code}{wait}. It will be asked again."
