"""A capability for Pydantic AI agents."""

from dataclasses import replace
from typing import Any, Unpack

from promptkit.conversation.options import RequestOptions
from promptkit.errors import needs_extra
from promptkit.integrations.injector import Injector, without_request_changes
from promptkit.kit import Kit

with needs_extra("pydantic-ai"):
    from pydantic_ai import RunContext
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.messages import InstructionPart, ModelRequest, ModelResponse, UserPromptPart
    from pydantic_ai.models import ModelRequestContext


class SkillsCapability(AbstractCapability[Any]):
    """Adds the kit's agent and skills to each model request. The saved history never holds them."""

    def __init__(
        self, kit: Kit, *, strict: bool = False, **options: Unpack[RequestOptions]
    ) -> None:
        self._injector = Injector(kit, strict, without_request_changes(options))

    # Not `get_instructions`: a changed instruction part is resent whole, earlier skills included.
    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        messages, parameters = (
            list(request_context.messages),
            request_context.model_request_parameters,
        )
        chat: list[dict[str, Any]] = [{"role": "system", "content": ""}]
        for number, message in enumerate(messages):
            if isinstance(message, ModelResponse):
                calls = [{"id": call.tool_call_id} for call in message.tool_calls]
                chat.append({"role": "assistant", "content": message.text, "tool_calls": calls})
                continue
            for place, part in enumerate(message.parts):
                if isinstance(part, UserPromptPart):
                    chat.append({"role": "user", "content": part.content, "at": (number, place)})
        request = {"messages": chat, "tools": parameters.function_tools}
        prepared = await self._injector.prepare_async(request, "chat")
        if prepared is None:
            return request_context
        for old, new in zip(chat, prepared.request["messages"], strict=True):
            if new is not old and "at" in new:
                number, place = new["at"]
                messages[number] = _with_content(messages[number], place, new["content"])
        if system := prepared.request["messages"][0]["content"]:
            parts = [*(parameters.instruction_parts or ()), InstructionPart(system, dynamic=True)]
            request_context.model_request_parameters = replace(parameters, instruction_parts=parts)
        request_context.messages = messages
        return request_context


def _with_content(message: Any, place: int, content: Any) -> ModelRequest:
    parts = list(message.parts)
    # In a list of user content, text is a bare string.
    content = content if isinstance(content, str) else [*content[:-1], content[-1]["text"]]
    parts[place] = replace(parts[place], content=content)
    changed: ModelRequest = replace(message, parts=parts)
    return changed
