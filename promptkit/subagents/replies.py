"""A model's reply, and what the providers' words for its end mean."""

from typing import Literal

from attrs import field, frozen

from promptkit.formats.base import Message
from promptkit.subagents.tokens import TokenUsage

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
    "pause_turn": "paused",
    "length": "output_limit",
    "max_tokens": "output_limit",
    "model_length": "context_window",
    "model_context_window_exceeded": "context_window",
}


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
