"""The history of one agent's execution."""

from typing import Literal
from uuid import uuid4

from attrs import define, field

from promptkit.conversation.formats.base import Message


@define(eq=False)
class Trace:
    """All that an agent was given and did. It fills in as the agent runs."""

    task: str
    parent_execution_id: str | None = None
    execution_id: str = field(factory=lambda: uuid4().hex)
    role: str = "main"
    agent: str | None = None
    skills: tuple[str, ...] = ()
    system_prompt: str = field(default="", repr=False)
    tools: tuple[str, ...] = ()
    # For each tool that it did not get, the reason.
    withheld: dict[str, str] = field(factory=dict)
    messages: list[Message] = field(factory=list, repr=False)
    children: list["Trace"] = field(factory=list, repr=False)
    status: Literal["running", "completed", "failed"] = "running"
    output: str = ""
    error: str | None = None

    @property
    def success(self) -> bool:
        return self.status == "completed"
