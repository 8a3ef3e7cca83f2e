"""What model calls cost in tokens."""

from collections.abc import Sequence
from typing import Any

from attrs import Attribute, Factory, field, frozen

from promptkit.errors import check_count
from promptkit.formats.base import Message
from promptkit.rendering.budget import estimate_tokens
from promptkit.subagents.tools import Tool


def _count(_: object, attribute: "Attribute[Any]", value: object) -> None:
    check_count(attribute.name, value)


def _total(usage: "TokenUsage") -> int:
    # Defaults are made before validators run.
    given = check_count("input_tokens", usage.input_tokens)
    return given + check_count("output_tokens", usage.output_tokens)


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
    cached_tokens: int = field(default=0, validator=_count, kw_only=True)
    is_estimate: bool = field(default=False, kw_only=True)
    total_tokens: int = field(default=Factory(_total, takes_self=True), init=False)

    def __add__(self, other: "TokenUsage") -> "TokenUsage":
        return TokenUsage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            is_estimate=self.is_estimate or other.is_estimate,
        )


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
