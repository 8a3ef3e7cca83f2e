"""Middleware for LangChain's `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Any, Unpack

from promptkit.errors import needs_extra
from promptkit.formats import FORMATS, Route
from promptkit.formats.content import identifier
from promptkit.integrations.follow import finish_async
from promptkit.integrations.intercept import Injector, without_request_changes
from promptkit.kit import Kit
from promptkit.options import RequestOptions
from promptkit.pipeline import Prepared

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

_ROLES = {HumanMessage: "user", AIMessage: "assistant", SystemMessage: "system"}
_ROUTE = Route(FORMATS["chat"])


class SkillsMiddleware(AgentMiddleware):
    """Adds the kit's agent and skills to each model call of a `create_agent` graph.

    The graph's state never holds the added text. List this middleware after any that changes the
    system prompt or the messages of a model call.

    `kit`, `strict`, the options and the errors are those of `wrap`, except that `models` and
    `tools` are refused. `overrides` changes the options for one run.
    """

    def __init__(
        self, kit: Kit, *, strict: bool = False, **options: Unpack[RequestOptions]
    ) -> None:
        super().__init__()
        self._injector = Injector(kit, strict, without_request_changes(options))

    def wrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]
    ) -> ModelResponse:
        prepared, response = self._injector.prepare(_as_chat(request), _ROUTE), None
        try:
            response = handler(_applied(request, prepared))
            return response
        finally:
            prepared.finish(_id_of(response))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        prepared, response = await self._injector.prepare_async(_as_chat(request), _ROUTE), None
        try:
            response = await handler(_applied(request, prepared))
            return response
        finally:
            await finish_async(prepared, _id_of(response))


def _id_of(response: ModelResponse | None) -> str | None:
    """A message's own `id` may be one that LangChain made up."""
    messages = response.result if response else []
    return identifier(messages[0].response_metadata.get("id")) if messages else None


def _messages(request: ModelRequest) -> list[Any]:
    return [request.system_message or SystemMessage(""), *request.messages]


def _as_chat(request: ModelRequest) -> dict[str, Any]:
    def role(message: BaseMessage) -> str:
        named = (name for kind, name in _ROLES.items() if isinstance(message, kind))
        return next(named, getattr(message, "role", "tool"))

    messages = [
        {
            "role": role(each),
            "content": each.content,
            "tool_calls": [
                {"id": call["id"], "function": {"name": call["name"], "arguments": call["args"]}}
                for call in getattr(each, "tool_calls", ())
            ],
            "tool_call_id": getattr(each, "tool_call_id", None),
        }
        for each in _messages(request)
    ]
    return {"messages": messages, "tools": request.tools}


def _applied(request: ModelRequest, prepared: Prepared) -> ModelRequest:
    system, *messages = (
        old if new["content"] == old.content else old.model_copy(update={"content": new["content"]})
        for old, new in zip(_messages(request), prepared.request["messages"], strict=True)
    )
    return request.override(
        system_message=system if system.content else None,
        messages=messages,
        tools=prepared.request.get("tools", []),
    )
