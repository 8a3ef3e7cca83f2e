"""The two SDKs' async clients, streaming, behind the one method that the loop needs."""

import inspect
import json
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

from promptkit.conversation.formats import ToolCall, format_for
from promptkit.conversation.options import overrides
from promptkit.errors import ConfigError
from promptkit.subagents.tools import Tool
from promptkit.subagents.trace import Message

OnText = Callable[[str], None]


class Model(Protocol):
    async def respond(
        self, system: str, history: Sequence[Message], tools: Sequence[Tool], on_text: OnText
    ) -> Message: ...

    def named(self, name: str) -> "Model":
        """Another model of the same provider."""


class _SdkModel:
    _api: str

    def __init__(self, client: Any, name: str, **parameters: Any) -> None:
        """`parameters` go into every request as they are."""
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
        request = {"model": self.name, **self._parameters}
        if tools:
            schema = format_for(self._api).tool_schema
            request["tools"] = [schema(t.name, t.description, t.parameters) for t in tools]
        # The prompt has its skills already, and the client may be a wrapped one.
        with overrides(enabled=False):
            return await self._stream(request, system, history, on_text)

    async def _stream(
        self, request: dict[str, Any], system: str, history: Sequence[Message], on_text: OnText
    ) -> Message:
        raise NotImplementedError


class OpenAIModel(_SdkModel):
    """Any Chat Completions server, through `openai.AsyncOpenAI`."""

    _api = "chat"

    async def _stream(
        self, request: dict[str, Any], system: str, history: Sequence[Message], on_text: OnText
    ) -> Message:
        messages = [{"role": "system", "content": system}] * bool(system) + [*map(_chat, history)]
        stream = await self.client.chat.completions.create(
            **request, messages=messages, stream=True
        )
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
            ToolCall(key or f"call_{len(history)}_{number}", name, arguments or "{}")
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


def _chat(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        return format_for("chat").tool_result(message.call_id, message.text, message.is_error)
    if not message.calls:
        return {"role": message.role, "content": message.text}
    calls = [
        {"id": key, "type": "function", "function": {"name": name, "arguments": _valid(arguments)}}
        for key, name, arguments in message.calls
    ]
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls}


def _valid(arguments: str) -> str:
    """Servers that parse the history refuse a request that repeats the model's broken JSON."""
    try:
        json.loads(arguments)
    except (ValueError, RecursionError):
        return "{}"
    return arguments


class AnthropicModel(_SdkModel):
    """Claude, through `anthropic.AsyncAnthropic`. `max_tokens` is 8,192 unless given."""

    _api = "anthropic"

    async def _stream(
        self, request: dict[str, Any], system: str, history: Sequence[Message], on_text: OnText
    ) -> Message:
        form, messages = format_for("anthropic"), list[dict[str, Any]]()
        for number, message in enumerate(history):
            if message.role != "tool":
                messages.append({"role": message.role, "content": message.raw or message.text})
                continue
            if history[number - 1].role != "tool":
                messages.append({"role": "user", "content": []})
            messages[-1]["content"].append(
                form.tool_result(message.call_id, message.text, message.is_error)
            )
        request = {"max_tokens": 8192, **request, **({"system": system} if system else {})}
        async with self.client.messages.stream(**request, messages=messages) as stream:
            async for piece in stream.text_stream:
                on_text(piece)
            reply = await stream.get_final_message()
        if reply.stop_reason is None:
            raise ConnectionError("the stream ended before the answer did")
        return Message(
            "assistant",
            "".join(block.text for block in reply.content if block.type == "text"),
            tuple(form.tool_call(block) for block in reply.content if block.type == "tool_use"),
            is_error=reply.stop_reason == "max_tokens",
            # Thinking blocks are signed, and must go back unchanged.
            raw=reply.content,
        )
