"""What a run reports as it goes."""

import json
from typing import Any, Literal

from attrs import asdict, field, frozen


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
class SubagentStart(_Event):
    """A child has started.

    Exactly one `SubagentDone` or `SubagentError` with the same id follows.

    Attributes:
        execution_id: The child's id, as in its `Trace`.
        parent_execution_id: The id of the agent that delegated.
        role: A label for display.
        task: What the child was asked to do.
        tools: The names of the tools that it was given.
        type: Always `"subagent:start"`.
    """

    role: str
    task: str
    tools: tuple[str, ...]
    type: Literal["subagent:start"] = field(default="subagent:start", init=False)


@frozen
class SubagentDone(_Event):
    """A child has ended without an error.

    Attributes:
        execution_id: The child's id, as in its `Trace`.
        parent_execution_id: The id of the agent that delegated.
        success: False when it stopped at the iteration limit or at the model's output limit.
        output: Its answer, with a note if a limit stopped it.
        type: Always `"subagent:done"`.
    """

    success: bool
    output: str
    type: Literal["subagent:done"] = field(default="subagent:done", init=False)


@frozen
class SubagentError(_Event):
    """A child has ended with an exception, a timeout or a cancellation.

    Attributes:
        execution_id: The child's id, as in its `Trace`.
        parent_execution_id: The id of the agent that delegated.
        error: What went wrong.
        type: Always `"subagent:error"`.
    """

    error: str
    type: Literal["subagent:error"] = field(default="subagent:error", init=False)


@frozen
class Chunk(_Event):
    """A piece of a model's reply has arrived, for the main agent or a child.

    Attributes:
        execution_id: The agent's id, as in its `Trace`.
        parent_execution_id: The id of its parent, or `None` for the main agent.
        text: The new text alone.
        type: Always `"agent:chunk"`.
    """

    text: str
    type: Literal["agent:chunk"] = field(default="agent:chunk", init=False)


@frozen
class ToolCallStart(_Event):
    """The main agent or a child has called a tool.

    Attributes:
        execution_id: The agent's id, as in its `Trace`.
        parent_execution_id: The id of its parent, or `None` for the main agent.
        call_id: The call's id, which its `ToolCallEnd` repeats.
        name: The tool that the model named, which may be one that it does not have.
        arguments: A mapping or JSON text, as the model gave it and not yet validated.
        type: Always `"agent:tool_call_start"`.
    """

    call_id: str
    name: str
    arguments: Any = field(hash=False)
    type: Literal["agent:tool_call_start"] = field(default="agent:tool_call_start", init=False)


@frozen
class ToolCallEnd(_Event):
    """A tool call has returned, failed, or been refused or cancelled.

    Attributes:
        execution_id: The agent's id, as in its `Trace`.
        parent_execution_id: The id of its parent, or `None` for the main agent.
        call_id: The id in the call's `ToolCallStart`.
        name: The tool that the model named.
        result: The text for the model: the tool's result, or what went wrong.
        is_error: Whether the call did not succeed.
        type: Always `"agent:tool_call_end"`.
    """

    call_id: str
    name: str
    result: str
    is_error: bool
    type: Literal["agent:tool_call_end"] = field(default="agent:tool_call_end", init=False)


@frozen
class AgentDone(_Event):
    """The main agent has ended without an error. This is the run's last event.

    Attributes:
        execution_id: The main agent's id, as in its `Trace`.
        parent_execution_id: Always `None`.
        success: False when it stopped at the iteration limit or at the model's output limit.
        output: Its answer, with a note if a limit stopped it.
        type: Always `"agent:done"`.
    """

    success: bool
    output: str
    type: Literal["agent:done"] = field(default="agent:done", init=False)


@frozen
class AgentError(_Event):
    """The main agent has ended with an exception, a timeout or a cancellation.

    This is the run's last event.

    Attributes:
        execution_id: The main agent's id, as in its `Trace`.
        parent_execution_id: Always `None`.
        error: What went wrong.
        type: Always `"agent:error"`.
    """

    error: str
    type: Literal["agent:error"] = field(default="agent:error", init=False)


Event = (
    SubagentStart
    | SubagentDone
    | SubagentError
    | Chunk
    | ToolCallStart
    | ToolCallEnd
    | AgentDone
    | AgentError
)
"""Any event of a run. Each has `type`, both execution ids, `to_dict()` and `to_json()`."""
