"""What a run reports as it goes."""

import json
from typing import Any, Literal

from attrs import asdict, field, frozen


@frozen
class _Event:
    execution_id: str
    parent_execution_id: str | None  # None for the main agent

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        return {"type": fields.pop("type"), **fields}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), default=str)


@frozen
class SubagentStart(_Event):
    role: str
    task: str
    tools: tuple[str, ...]
    type: Literal["subagent:start"] = field(default="subagent:start", init=False)


@frozen
class SubagentDone(_Event):
    success: bool
    output: str
    type: Literal["subagent:done"] = field(default="subagent:done", init=False)


@frozen
class SubagentError(_Event):
    error: str
    type: Literal["subagent:error"] = field(default="subagent:error", init=False)


@frozen
class Chunk(_Event):
    text: str
    type: Literal["agent:chunk"] = field(default="agent:chunk", init=False)


@frozen
class ToolCallStart(_Event):
    call_id: str
    name: str
    arguments: Any = field(hash=False)
    type: Literal["agent:tool_call_start"] = field(default="agent:tool_call_start", init=False)


@frozen
class ToolCallEnd(_Event):
    call_id: str
    name: str
    result: str
    is_error: bool
    type: Literal["agent:tool_call_end"] = field(default="agent:tool_call_end", init=False)


@frozen
class AgentDone(_Event):
    success: bool
    output: str
    type: Literal["agent:done"] = field(default="agent:done", init=False)


@frozen
class AgentError(_Event):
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
