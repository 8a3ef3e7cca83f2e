"""The history of one agent's execution."""

from typing import Literal
from uuid import uuid4

from attrs import define, field

from promptkit.conversation.formats.base import Message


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
        status: `"running"`, `"completed"` or `"failed"`. Stopping at the iteration limit or the
            model's output limit counts as failed.
        output: Its answer or, if it did not finish, the last text that it wrote. A note says when
            the iteration or output limit stopped it.
        error: What went wrong after an exception, a timeout or a cancellation; otherwise `None`.
    """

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
        """Whether `status` is `"completed"`. It is false while the agent runs."""
        return self.status == "completed"
