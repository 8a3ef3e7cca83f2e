"""The two SDKs' async clients, streaming, behind the one method that the loop needs."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

from promptkit.conversation.formats.anthropic import Anthropic
from promptkit.conversation.formats.base import Message
from promptkit.conversation.formats.chat import Chat
from promptkit.conversation.transcript import ToolCall
from promptkit.errors import ConfigError
from promptkit.kit import overrides
from promptkit.subagents.tools import Tool

OnText = Callable[[str], None]


class Model(Protocol):
    """What the runtime needs of a model. Implement it to use another provider."""

    async def respond(
        self, system: str, history: Sequence[Message], tools: Sequence[Tool], on_text: OnText
    ) -> Message:
        """Get the model's next reply.

        Args:
            system: The system prompt.
            history: The messages so far.
            tools: What the model may call, each with `name`, `description` and `parameters`.
            on_text: Call this with each piece of text as it arrives.

        Returns:
            The assistant's message. Any exception fails the agent that asked.
        """

    def named(self, name: str) -> "Model":
        """The same provider's model with this name, with the same client and parameters."""


class _SdkModel:
    _form: Chat | Anthropic

    def __init__(self, client: Any, name: str, **parameters: Any) -> None:
        if not inspect.iscoroutinefunction(getattr(client, "request", None)):
            raise ConfigError(
                f"{type(self).__name__} needs an async client, such as AsyncOpenAI() or "
                f"AsyncAnthropic(), not {type(client).__name__}."
            )
        self.client, self.name, self._parameters = client, name, parameters

    def named(self, name: str) -> Self:
        return type(self)(self.client, name, **self._parameters)

    async def respond(
        self, system: str, history: Sequence[Message], tools: Sequence[Tool], on_text: OnText
    ) -> Message:
        request = {
            "model": self.name,
            **self._parameters,
            **self._form.conversation(system, history),
        }
        if tools:
            schema = self._form.tool_schema
            request["tools"] = [schema(t.name, t.description, t.parameters) for t in tools]
        # The prompt has its skills already, and the client may be a wrapped one.
        with overrides(enabled=False):
            return await self._stream(request, len(history), on_text)

    async def _stream(self, request: dict[str, Any], position: int, on_text: OnText) -> Message:
        raise NotImplementedError


class OpenAIModel(_SdkModel):
    """A model on any Chat Completions server.

    Args:
        client: An `openai.AsyncOpenAI`.
        name: The model's name.
        **parameters: Further keys for every request, such as `temperature`.

    Raises:
        ConfigError: The client is not async.
    """

    _form = Chat()

    async def _stream(self, request: dict[str, Any], position: int, on_text: OnText) -> Message:
        stream = await self.client.chat.completions.create(**request, stream=True)
        text, calls, finish = [], dict[Any, list[str]](), None
        async with stream:
            async for chunk in stream:
                for choice in (chunk.choices or ())[:1]:
                    finish = choice.finish_reason or finish
                    if piece := choice.delta and (choice.delta.content or choice.delta.refusal):
                        text.append(piece)
                        on_text(piece)
                    for part in (choice.delta and choice.delta.tool_calls) or ():
                        _add_call_part(calls, part)
        if finish is None:
            raise ConnectionError("the stream ended before the answer did")
        made = tuple(
            ToolCall(key or f"call_{position}_{number}", name, arguments or "{}")
            for number, (key, name, arguments) in enumerate(calls.values())
        )
        return Message("assistant", "".join(text), made, is_error=finish == "length")


def _add_call_part(calls: dict[Any, list[str]], part: Any) -> None:
    # Some compatible servers send no index, and tell calls apart by id alone.
    key = part.index if part.index is not None else part.id or next(reversed(calls), 0)
    call = calls.setdefault(key, ["", "", ""])
    call[0] = part.id or call[0]
    if part.function:
        call[1] = part.function.name or call[1]
        call[2] += part.function.arguments or ""


class AnthropicModel(_SdkModel):
    """A model behind Anthropic's Messages API.

    Args:
        client: An `anthropic.AsyncAnthropic`.
        name: The model's name.
        **parameters: Further keys for every request, such as `max_tokens` (by default 8,192).

    Raises:
        ConfigError: The client is not async.
    """

    _form = Anthropic()

    async def _stream(self, request: dict[str, Any], position: int, on_text: OnText) -> Message:
        async with self.client.messages.stream(**{"max_tokens": 8192, **request}) as stream:
            async for piece in stream.text_stream:
                on_text(piece)
            reply = await stream.get_final_message()
        if reply.stop_reason is None:
            raise ConnectionError("the stream ended before the answer did")
        return Message(
            "assistant",
            "".join(block.text for block in reply.content if block.type == "text"),
            tuple(self._form.tool_call(b) for b in reply.content if b.type == "tool_use"),
            is_error=reply.stop_reason == "max_tokens",
            # Thinking blocks are signed, and must go back unchanged.
            raw=reply.content,
        )
