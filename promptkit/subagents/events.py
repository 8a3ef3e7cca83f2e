"""The events that a run reports as it goes."""

import json
from typing import Any, Literal

from attrs import asdict, field, frozen

from promptkit.subagents.replies import TokenUsage

StopCause = Literal[
    "iteration_limit", "token_limit", "output_limit", "context_window", "timeout", "cancellation"
]
RefusalReason = Literal[
    "concurrency_limit", "time_limit", "token_limit", "not_allowed", "invalid_call", "error"
]


@frozen
class _Event:
    execution_id: str
    parent_execution_id: str | None  # None for the main agent

    def to_dict(self) -> dict[str, Any]:
        """Return the event's fields as a dict, with `type` first."""
        fields = asdict(self)
        return {"type": fields.pop("type"), **fields}

    def to_json(self) -> str:
        """Return the event as one line of JSON. A value that JSON cannot hold becomes text."""
        return json.dumps(self.to_dict(), default=str)


@frozen
class _End(_Event):
    output: str
    stopped_by: StopCause | None
    elapsed_secs: float
    usage: TokenUsage


@frozen
class _Done(_End):
    success: bool


@frozen
class _Failed(_End):
    error: str


@frozen
class SubagentStart(_Event):
    """A child has started.

    Exactly one `SubagentDone` or `SubagentError` with the same id follows.

    Attributes:
        role: A label for display.
        task: What the child was asked to do.
        tools: The names of the tools that it was given.
    """

    role: str
    task: str
    tools: tuple[str, ...]
    type: Literal["subagent:start"] = field(default="subagent:start", init=False)


@frozen
class SubagentDone(_Done):
    """A child has ended without an error. `Event` describes its fields."""

    type: Literal["subagent:done"] = field(default="subagent:done", init=False)


@frozen
class SubagentError(_Failed):
    """A child has failed, timed out or been cancelled. `Event` describes its fields."""

    type: Literal["subagent:error"] = field(default="subagent:error", init=False)


@frozen
class Chunk(_Event):
    """A piece of a model's reply has arrived, for the main agent or a child.

    Attributes:
        text: The new text alone.
    """

    text: str
    type: Literal["agent:chunk"] = field(default="agent:chunk", init=False)


@frozen
class ToolCallStart(_Event):
    """The main agent or a child has called a tool.

    Attributes:
        call_id: The call's id, which its `ToolCallEnd` repeats.
        name: The tool that the model named, which may be one that it does not have.
        arguments: A mapping or JSON text, as the model gave it and not yet validated.
    """

    call_id: str
    name: str
    arguments: Any = field(hash=False)
    type: Literal["agent:tool_call_start"] = field(default="agent:tool_call_start", init=False)


@frozen
class ToolCallEnd(_Event):
    """A tool call has returned, failed, or been refused or cancelled.

    Attributes:
        call_id: The id in the call's `ToolCallStart`.
        name: The tool that the model named.
        result: The text for the model: the tool's result, or what went wrong.
        is_error: Whether the call did not succeed.
    """

    call_id: str
    name: str
    result: str
    is_error: bool
    type: Literal["agent:tool_call_end"] = field(default="agent:tool_call_end", init=False)


@frozen
class AgentDone(_Done):
    """The main agent has ended without an error, as in `SubagentDone`. No event follows."""

    type: Literal["agent:done"] = field(default="agent:done", init=False)


@frozen
class AgentError(_Failed):
    """The main agent has ended with an error, as in `SubagentError`. No event follows."""

    type: Literal["agent:error"] = field(default="agent:error", init=False)


@frozen
class DelegationRefused(_Event):
    """A call of `subagent_run` has started no child.

    Attributes:
        call_id: The call's id, as in its `ToolCallStart`.
        role: The role or the agent that the call named, or `"subagent"`.
        task: The task in the call, or `""` if it cannot be read.
        reason: `"concurrency_limit"`, `"time_limit"`, `"token_limit"`, `"not_allowed"` for an agent
            that may not delegate, `"invalid_call"` for bad arguments or an unknown name, or
            `"error"` when the child's prompt could not be built.
        message: What the model is told.
    """

    call_id: str
    role: str
    task: str
    reason: RefusalReason
    message: str
    # Not "subagent:…", since handlers take each event of that family for a child's start or end.
    type: Literal["delegation:refused"] = field(default="delegation:refused", init=False)


Event = (
    SubagentStart
    | SubagentDone
    | SubagentError
    | Chunk
    | ToolCallStart
    | ToolCallEnd
    | AgentDone
    | AgentError
    | DelegationRefused
)
"""Any event of a run. Each has `to_dict()` and `to_json()`.

Attributes:
    type: The kind of event, such as `"subagent:start"`.
    execution_id: The id of the agent that it is about, as in that agent's `Trace`.
    parent_execution_id: The id of that agent's parent, or `None` for the main agent.

An event that ends an agent also has `output`, `stopped_by` and `elapsed_secs`, as in its `Trace`,
and `usage`, which includes the tokens of its children. It has either `success`, which is false when
a limit stopped the agent, or the `error`.
"""
