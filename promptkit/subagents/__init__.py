"""Delegate a task to a child agent with its own history, tools and limits."""

from promptkit.errors import needs_extra

with needs_extra("subagents"):
    from promptkit.formats.base import Message
    from promptkit.subagents.events import (
        AgentDone,
        AgentError,
        Chunk,
        DelegationRefused,
        Event,
        SubagentDone,
        SubagentError,
        SubagentStart,
        ToolCallEnd,
        ToolCallStart,
    )
    from promptkit.subagents.file_tools import file_tools
    from promptkit.subagents.findings import Finding, Findings, merge_findings
    from promptkit.subagents.limits import Limits
    from promptkit.subagents.models import AnthropicModel, Model, OpenAIModel, OpenAIResponsesModel
    from promptkit.subagents.replies import Reply, TokenUsage
    from promptkit.subagents.runtime import Runtime
    from promptkit.subagents.scripted import ScriptedModel
    from promptkit.subagents.trace import Trace

__all__ = [
    "AgentDone",
    "AgentError",
    "AnthropicModel",
    "Chunk",
    "DelegationRefused",
    "Event",
    "Finding",
    "Findings",
    "Limits",
    "Message",
    "Model",
    "OpenAIModel",
    "OpenAIResponsesModel",
    "Reply",
    "Runtime",
    "ScriptedModel",
    "SubagentDone",
    "SubagentError",
    "SubagentStart",
    "TokenUsage",
    "ToolCallEnd",
    "ToolCallStart",
    "Trace",
    "file_tools",
    "merge_findings",
]
