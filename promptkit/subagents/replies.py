"""A model's reply: why it ended, and what it cost in tokens."""

from collections.abc import Sequence
from typing import Literal

from attrs import field, frozen

from promptkit.errors import check_count
from promptkit.formats.base import Message
from promptkit.rendering.budget import estimate_tokens
from promptkit.subagents.tools import Tool

Ending = Literal["complete", "paused", "output_limit", "context_window", "failed"]
# Any other word is a failure, so a reason that a provider adds later lets no tool run.
_ENDINGS: dict[str, Ending] = {
    "stop": "complete",
    "tool_calls": "complete",
    "function_call": "complete",
    "end_turn": "complete",
    "tool_use": "complete",
    "stop_sequence": "complete",
    "eos": "complete",
    "eos_token": "complete",
    "complete": "complete",
    "completed": "complete",
    "pause_turn": "paused",
    "length": "output_limit",
    "max_tokens": "output_limit",
    "max_output_tokens": "output_limit",
    "model_length": "context_window",
    "model_context_window_exceeded": "context_window",
}


@frozen
class TokenUsage:
    """The tokens of one or more model calls. Two values can be added with `+`.

    Attributes:
        input_tokens: The tokens that the model read, cached ones included.
        output_tokens: The tokens that it wrote, reasoning included.
        cached_tokens: How many of the input tokens came from the provider's cache.
        is_estimate: Whether some call reported no usage, and was counted from its text.
        total_tokens: The sum of input and output.

    Raises:
        ConfigError: A count is not a whole number, 0 or more.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = field(default=0, kw_only=True)
    is_estimate: bool = field(default=False, kw_only=True)
    total_tokens: int = field(init=False)

    def __attrs_post_init__(self) -> None:
        for name in ("input_tokens", "output_tokens", "cached_tokens"):
            check_count(name, getattr(self, name))
        # It is a field and no property, so that an event's JSON has it.
        object.__setattr__(self, "total_tokens", self.input_tokens + self.output_tokens)

    def __add__(self, other: "TokenUsage") -> "TokenUsage":
        return TokenUsage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            is_estimate=self.is_estimate or other.is_estimate,
        )


@frozen
class Reply(Message):
    """An assistant's `Message` that also says why it ended and what it cost.

    A `Model` may return one in place of a plain `Message`.

    Attributes:
        stop_reason: The provider's word, such as `"end_turn"`, `"length"` or `"refusal"`. Tool
            calls run only after a word that is known to mean completion. When it is empty,
            `is_error` alone says whether the reply was cut off.
        usage: The tokens of this call, or `None` to have them estimated.
    """

    stop_reason: str = field(default="", kw_only=True)
    usage: TokenUsage | None = field(default=None, kw_only=True)


def is_complete(stop_reason: str) -> bool:
    return _ENDINGS.get(stop_reason.lower()) == "complete"


def stop_reason_of(reply: Message) -> str:
    return reply.stop_reason if isinstance(reply, Reply) else ""


def ending_of(reply: Message) -> Ending:
    reason = stop_reason_of(reply)
    if reason and not is_complete(reason):
        return _ENDINGS.get(reason.lower(), "failed")
    return "output_limit" if reply.is_error else "complete"


def as_message(reply: Message) -> Message:
    """For a history, whose messages compare equal to plain ones."""
    if type(reply) is not Reply:
        return reply
    is_unfinished = ending_of(reply) != "complete"
    return Message(reply.role, reply.text, reply.calls, is_error=is_unfinished, raw=reply.raw)


def reported(count: object) -> int:
    """A count from a server, which may have left it out."""
    return count if type(count) is int and count > 0 else 0


def estimate(
    system: str, history: Sequence[Message], tools: Sequence[Tool], reply: Message
) -> TokenUsage:
    """For a model that reports nothing, which must not slip past a token limit."""
    offered = (f"{tool.name} {tool.description} {tool.parameters}" for tool in tools)
    read = "\n".join([system, *offered, *map(_written, history)])
    return TokenUsage(estimate_tokens(read), estimate_tokens(_written(reply)), is_estimate=True)


def _written(message: Message) -> str:
    return "\n".join([message.text, *(f"{call.name} {call.arguments}" for call in message.calls)])
