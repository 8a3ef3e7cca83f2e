"""A model for tests, which says what it is told to."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any, Self

from attrs import frozen

from promptkit.errors import ConfigError
from promptkit.formats.base import Message
from promptkit.formats.transcript import ToolCall
from promptkit.subagents.models import OnText
from promptkit.subagents.tools import Tool


@frozen
class ModelRequest:
    task: str
    system: str
    history: tuple[Message, ...]
    tools: tuple[str, ...]


class ScriptedModel:
    """A `Model` for tests, which plays one step of a script on each call.

    A step is text to answer with, a `(tool, arguments)` tuple to call, a list of such tuples to
    call in parallel, a `Message` or `Reply` to return as it is, an exception to raise, or a
    function, sync or async, that takes the request and returns a step.

    Args:
        script: The steps for all agents in order, or a map from each task's exact text to its
            steps.

    Attributes:
        requests: The requests so far, each with `task`, `system`, `history` and the names of its
            `tools`.
    """

    def __init__(self, script: Iterable[Any] | Mapping[str, Iterable[Any]]) -> None:
        by_task = script if isinstance(script, Mapping) else {None: script}
        self._steps: dict[str | None, Any] = {task: iter(each) for task, each in by_task.items()}
        self._numbers = count(1)
        self.requests: list[ModelRequest] = []

    def named(self, name: str) -> Self:
        """Return this same model, so that one script serves every model name."""
        return self

    async def respond(
        self, system: str, history: Sequence[Message], tools: Sequence[Tool], on_text: OnText
    ) -> Message:
        """Record the request and play the next step. The arguments are those of `Model.respond`.

        Raises:
            ConfigError: The script has no step left for the task.
        """
        task = history[0].text
        request = ModelRequest(task, system, tuple(history), tuple(tool.name for tool in tools))
        self.requests.append(request)
        step = next(self._steps.get(task) or self._steps.get(None) or iter(()), None)
        step = step(request) if callable(step) else step
        step = await step if inspect.isawaitable(step) else step
        if step is None:
            raise ConfigError(f'The script has no step left for the task "{task[:80]}".')
        if isinstance(step, BaseException):
            raise step
        if isinstance(step, str):
            on_text(step)
            return Message("assistant", step)
        if isinstance(step, Message):
            if step.text:
                on_text(step.text)
            return step
        pairs = [step] if isinstance(step, tuple) else step
        calls = tuple(ToolCall(f"call_{next(self._numbers)}", *pair) for pair in pairs)
        return Message("assistant", "", calls)
