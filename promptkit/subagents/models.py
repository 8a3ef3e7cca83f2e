"""The `Model` protocol, and the models that stream through the OpenAI and Anthropic SDKs."""

import copy
import inspect
import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol, Self

from promptkit.errors import ConfigError
from promptkit.formats.anthropic import Anthropic
from promptkit.formats.base import Format, Message, Request
from promptkit.formats.chat import Chat
from promptkit.formats.content import get
from promptkit.formats.responses import Responses
from promptkit.kit import overrides
from promptkit.subagents import responses
from promptkit.subagents.chat_stream import ChatStream, Echo
from promptkit.subagents.replies import Reply, TokenUsage, is_complete, reported
from promptkit.subagents.tools import Tool

OnText = Callable[[str], None]
ToolFilter = Callable[[str], bool]
_THINKING = ("thinking", "redacted_thinking")
# How Chat Completions refuses a model, or tools for a model that reasons.
_ASKS_FOR_RESPONSES = re.compile(r"v1/responses|responses api", re.IGNORECASE)
# These keys of a request switch on a provider's tool without an entry in `tools`.
_TOOL_PARAMETERS = {"web_search_options": "web_search", "mcp_servers": "mcp_toolset"}
# Which of the provider's own tools the asking agent may use. As a context variable, it also
# reaches a model that the app has wrapped in one of its own.
provider_tool_filter: ContextVar[ToolFilter] = ContextVar("filter", default=lambda name: True)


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
            The assistant's message, or a `Reply` to add its stop reason and tokens. Any exception
            fails the agent that asked.
        """

    def named(self, name: str) -> "Model":
        """The same provider's model with this name, with the same client and parameters."""


class _SdkModel:
    _form: Format

    def __init__(self, client: Any, name: str, **parameters: Any) -> None:
        if not inspect.iscoroutinefunction(getattr(client, "request", None)):
            raise ConfigError(
                f"{type(self).__name__} needs an async client, such as AsyncOpenAI() or "
                f"AsyncAnthropic(), not {type(client).__name__}."
            )
        self.client, self.name, self._parameters = client, name, parameters

    def named(self, name: str) -> Self:
        other = copy.copy(self)
        other.name = name
        return other

    async def respond(
        self, system: str, history: Sequence[Message], tools: Sequence[Tool], on_text: OnText
    ) -> Message:
        request = {"model": self.name, **self._parameters, **self._conversation(system, history)}
        may_use, form = provider_tool_filter.get(), self._form
        for key, name in _TOOL_PARAMETERS.items():
            if not may_use(name):
                request.pop(key, None)
        # The app's own are those that the provider runs, such as web search.
        ours = [form.tool_schema(t.name, t.description, t.parameters) for t in tools]
        if offered := [*(request.get("tools") or ()), *ours]:
            request["tools"] = offered
        own_names = {tool.name for tool in tools}
        form.keep_tools(request, lambda name, group="": name in own_names or may_use(name))
        # The prompt has its skills already, and the client may be a wrapped one.
        with overrides(enabled=False):
            return await self._stream(request, on_text)

    def _conversation(self, system: str, history: Sequence[Message]) -> Request:
        raise NotImplementedError

    async def _stream(self, request: Request, on_text: OnText) -> Message:
        raise NotImplementedError


class OpenAIModel(_SdkModel):
    """A model at OpenAI, or on any other server that speaks Chat Completions.

    OpenAI's newer models refuse tools there, and ask for the Responses API. From such a refusal on,
    the model acts as an `OpenAIResponsesModel`, with its parameters renamed to suit.

    Args:
        client: An `openai.AsyncOpenAI`.
        name: The model's name.
        **parameters: Further keys for every request, such as `temperature`.

    Raises:
        ConfigError: The client is not async.
    """

    _form = Chat()
    _asks_for_usage = True

    def __init__(self, client: Any, name: str, **parameters: Any) -> None:
        super().__init__(client, name, **parameters)
        # The names of the models that Chat has refused. The copies that `named` makes share it.
        self._refused: set[str] = set()

    async def respond(
        self, system: str, history: Sequence[Message], tools: Sequence[Tool], on_text: OnText
    ) -> Message:
        """As `Model.respond`, through the API that the server accepts for this model."""
        # A name cannot tell: Azure's deployments have any, and a gateway may have only Chat.
        if self.name not in self._refused:
            try:
                return await super().respond(system, history, tools, on_text)
            except Exception as error:
                is_refusal = get(error, "status_code") in (400, 404)
                if not (is_refusal and _ASKS_FOR_RESPONSES.search(str(error))):
                    raise
                self._refused.add(self.name)
        parameters = responses.from_chat(self._parameters)
        model = OpenAIResponsesModel(self.client, self.name, **parameters)
        return await model.respond(system, history, tools, on_text)

    def _conversation(self, system: str, history: Sequence[Message]) -> Request:
        request = Chat().conversation(system, history)
        for message, sent in zip(reversed(history), reversed(request["messages"]), strict=False):
            if isinstance(message.raw, Echo):
                message.raw.add_to(sent)
        return request

    async def _stream(self, request: Request, on_text: OnText) -> Message:
        assembled = ChatStream()
        async with await self._open(request) as stream:
            async for chunk in stream:
                # A server's dialect need not fit the SDK's types.
                if piece := assembled.add(chunk.to_dict(warnings=False)):
                    on_text(piece)
        return assembled.reply(len(request["messages"]))

    async def _open(self, request: Request) -> Any:
        create = self.client.chat.completions.create
        if self._asks_for_usage and "stream_options" not in request:
            try:
                return await create(**request, stream=True, stream_options={"include_usage": True})
            except Exception as error:
                # OpenAI reports usage only when asked, and some other servers refuse the question.
                is_named = "stream_options" in str(error) or "include_usage" in str(error)
                if not (is_named and get(error, "status_code") in (400, 422)):
                    raise
                self._asks_for_usage = False
        return await create(**request, stream=True)


class OpenAIResponsesModel(_SdkModel):
    """A model behind OpenAI's Responses API.

    Each request carries the whole history, and asks the server not to store it.

    Args:
        client: An `openai.AsyncOpenAI`.
        name: The model's name.
        **parameters: Further keys for every request, such as `reasoning`. Built-in tools in `tools`
            go to each agent whose file allows them.

    Raises:
        ConfigError: The client is not async.
    """

    _form = Responses()

    def _conversation(self, system: str, history: Sequence[Message]) -> Request:
        return responses.conversation(system, history)

    async def _stream(self, request: Request, on_text: OnText) -> Message:
        # With nothing stored, reasoning outlasts a tool call only in its encrypted form.
        include = {*(request.get("include") or ()), "reasoning.encrypted_content"}
        request = {"store": False, **request, "include": sorted(include)}
        assembled = responses.ResponseStream()
        async with await self.client.responses.create(**request, stream=True) as stream:
            async for event in stream:
                if piece := assembled.add(event.to_dict(warnings=False)):
                    on_text(piece)
        return assembled.reply()


class AnthropicModel(_SdkModel):
    """A model behind Anthropic's Messages API.

    Args:
        client: An `anthropic.AsyncAnthropic`.
        name: The model's name.
        **parameters: Further keys for every request, such as `max_tokens` (by default 8,192).
            Server tools in `tools` go to each agent whose file allows them.

    Raises:
        ConfigError: The client is not async.
    """

    _form = Anthropic()

    def _conversation(self, system: str, history: Sequence[Message]) -> Request:
        request = Anthropic().conversation(system, history)
        # A paused turn goes on in the container where its code ran.
        if history and (container := get(history[-1].raw, "container")):
            request["container"] = self._parameters.get("container", container)
        return request

    async def _stream(self, request: Request, on_text: OnText) -> Message:
        async with self.client.messages.stream(**{"max_tokens": 8192, **request}) as stream:
            async for piece in stream.text_stream:
                on_text(piece)
            reply = await stream.get_final_message()
        if reply.stop_reason is None:
            raise ConnectionError("the stream ended before the answer did")
        return Reply(
            "assistant",
            "".join(block.text for block in reply.content if block.type == "text"),
            tuple(self._form.tool_call(b) for b in reply.content if b.type == "tool_use"),
            is_error=not is_complete(reply.stop_reason),
            raw=_blocks(reply),
            stop_reason=reply.stop_reason,
            usage=_anthropic_usage(reply.usage),
        )


class _Blocks(list[Any]):
    container: str | None = None


def _blocks(reply: Any) -> _Blocks | None:
    """Thinking is signed and must go back unchanged, but the server refuses blank content."""
    blocks = _Blocks(block for block in reply.content if block.type != "text" or block.text)
    blocks.container = get(get(reply, "container"), "id")
    said = (b.text.strip() if b.type == "text" else b.type not in _THINKING for b in blocks)
    return blocks if any(said) or (blocks and reply.stop_reason == "pause_turn") else None


def _anthropic_usage(usage: Any) -> TokenUsage | None:
    # Here `input_tokens` is only what the cache had no part in.
    cached = reported(get(usage, "cache_read_input_tokens"))
    stored = reported(get(usage, "cache_creation_input_tokens"))
    read = reported(get(usage, "input_tokens")) + cached + stored
    written = reported(get(usage, "output_tokens"))
    return TokenUsage(read, written, cached_tokens=cached) if read or written else None
