"""A capability for Pydantic AI agents."""

from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Unpack

from promptkit._base.delimiters import SEPARATOR, defuse, join
from promptkit.errors import needs_extra
from promptkit.formats import FORMATS, Route
from promptkit.integrations.follow import finish_async
from promptkit.integrations.intercept import Injector, without_request_changes
from promptkit.kit import Kit
from promptkit.options import RequestOptions
from promptkit.pipeline import Prepared

with needs_extra("pydantic-ai"):
    from pydantic_ai import RunContext
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.messages import (
        InstructionPart,
        ModelRequest,
        ModelResponse,
        SystemPromptPart,
        TextContent,
        ToolCallPart,
        ToolReturnPart,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext

_ROUTE = Route(FORMATS["chat"])
# What was prepared for the model request that this task is making, in each attempt at it.
_attempts: ContextVar[list[Prepared]] = ContextVar("promptkit_attempts")


class SkillsCapability(AbstractCapability[Any]):
    """Adds the kit's agent and skills to each model request of a Pydantic AI agent.

    Pass it in the agent's `capabilities`. The saved history never holds the added text. Skills
    join the instructions in one system message, unless a `*_cache_instructions` setting is on.

    `kit`, `strict`, the options and the errors are those of `wrap`, except that `models` and
    `tools` are refused. `overrides` changes the options for one run.
    """

    def __init__(
        self, kit: Kit, *, strict: bool = False, **options: Unpack[RequestOptions]
    ) -> None:
        self._injector = Injector(kit, strict, without_request_changes(options))

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> ModelResponse:
        attempts: list[Prepared] = []
        token = _attempts.set(attempts)
        try:
            response: ModelResponse = await handler(request_context)
            if attempts:
                await finish_async(attempts[-1], response.provider_response_id)
            return response
        finally:
            for prepared in attempts:
                prepared.tell_observers()
            _attempts.reset(token)

    # Not `get_instructions`: a changed instruction part is resent whole, earlier skills included.
    # Not `before_model_request`: the instructions that it adds are saved in the history.
    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        messages, parameters = (
            list(request_context.messages),
            request_context.model_request_parameters,
        )
        chat: list[dict[str, Any]] = [{"role": "system", "content": ""}]
        for number, message in enumerate(messages):
            if isinstance(message, ModelResponse):
                calls = [*map(_as_chat_call, message.tool_calls)]
                chat.append({"role": "assistant", "content": message.text, "tool_calls": calls})
                continue
            for place, part in enumerate(message.parts):
                if isinstance(part, UserPromptPart):
                    chat.append({"role": "user", "content": _text(part), "at": (number, place)})
                elif isinstance(part, ToolReturnPart) and isinstance(part.content, str):
                    result = {"role": "tool", "tool_call_id": part.tool_call_id}
                    chat.append(result | {"content": part.content, "at": (number, place)})
        native = [{"type": tool.kind} for tool in parameters.native_tools]
        request = {"messages": chat, "tools": [*parameters.function_tools, *native]}
        prepared = await self._injector.prepare_async(request, _ROUTE)
        _attempts.get([]).append(prepared)
        for old, new in zip(chat, prepared.request["messages"], strict=True):
            if new is not old and "at" in new:
                number, place = new["at"]
                added = new["content"].removeprefix(defuse(old["content"])).removeprefix(SEPARATOR)
                messages[number] = _with_block(messages[number], place, added, is_untrusted=True)
        kept = _ROUTE.form.offered_tools(prepared.request)
        request_context.model_request_parameters = replace(
            parameters,
            function_tools=[tool for tool in parameters.function_tools if tool.name in kept],
            native_tools=[tool for tool in parameters.native_tools if tool.kind in kept],
        )
        request_context.messages = messages
        if system := prepared.request["messages"][0]["content"]:
            _extend_system(request_context, system)
        return request_context


def _extend_system(request: ModelRequestContext, text: str) -> None:
    """Each part becomes a system message of its own, and some models refuse a second one."""
    parameters = request.model_request_parameters
    parts = list(parameters.instruction_parts or ())
    # A part that may be superseded in mid-conversation would take our text with it.
    lasting = [n for n, part in enumerate(parts) if getattr(part, "on_change", "") != "append"]
    opening = request.messages[0].parts if request.messages else ()
    prompts = [n for n, part in enumerate(opening) if isinstance(part, SystemPromptPart)]
    # An app that caches its instructions shares them between conversations, so they end there.
    settings = request.model_settings or {}
    is_cached = any(key.endswith("_cache_instructions") and on for key, on in settings.items())
    if lasting and not is_cached:
        parts[lasting[-1]] = replace(last := parts[lasting[-1]], content=join(last.content, text))
    elif prompts and not (parts or is_cached):
        request.messages[0] = _with_block(request.messages[0], prompts[-1], text)
        return
    else:
        parts.append(InstructionPart(text, dynamic=True))
    request.model_request_parameters = replace(parameters, instruction_parts=parts)


def _as_chat_call(call: ToolCallPart) -> dict[str, Any]:
    return {"id": call.tool_call_id, "function": {"name": call.tool_name, "arguments": call.args}}


def _text(part: UserPromptPart) -> str:
    items = [part.content] if isinstance(part.content, str) else part.content
    texts = (item.content if isinstance(item, TextContent) else item for item in items)
    return join(*(text for text in texts if isinstance(text, str)))


def _defused(item: Any) -> Any:
    if isinstance(item, TextContent):
        return replace(item, content=defuse(item.content))
    return defuse(item) if isinstance(item, str) else item


def _with_block(message: Any, place: int, block: str, is_untrusted: bool = False) -> ModelRequest:
    parts = list(message.parts)
    content = parts[place].content
    if isinstance(content, str):
        content = join(defuse(content) if is_untrusted else content, block)
    else:
        content = [*map(_defused, content), *filter(None, [block])]
    parts[place] = replace(parts[place], content=content)
    changed: ModelRequest = replace(message, parts=parts)
    return changed
