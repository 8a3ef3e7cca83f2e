"""A callback for LiteLLM's proxy."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial
from typing import Any, Unpack
from weakref import WeakKeyDictionary, WeakValueDictionary

from promptkit.errors import needs_extra
from promptkit.formats import FORMATS, Route
from promptkit.integrations.follow import Follower, IdReader, fail_async, finish_async
from promptkit.integrations.intercept import Injector
from promptkit.kit import Kit
from promptkit.options import RequestOptions
from promptkit.pipeline import Prepared

with needs_extra("litellm"):
    from litellm.integrations.custom_logger import CustomLogger

_ROUTES = {
    "completion": Route(FORMATS["chat"]),
    "acompletion": Route(FORMATS["chat"]),
    "aresponses": Route(FORMATS["responses"]),
    "anthropic_messages": Route(FORMATS["anthropic"]),
}
# The one object that stands for a call in every hook, and that lives as long as the call.
_CALL = "litellm_logging_obj"
# The hook for failures gets only this id, which a client may choose and so may repeat.
_CALL_ID = "litellm_call_id"
_PREVIOUS = "previous_response_id"


class SkillsCallback(CustomLogger):
    """Adds the kit's agent and skills to the requests that pass through a LiteLLM proxy.

    It serves Chat Completions, Responses and Anthropic Messages. Make one in a Python file beside
    the proxy's configuration, and name it under `litellm_settings.callbacks`.

    `kit`, `strict`, the options and the errors are those of `wrap`. A subclass can change the
    options for each key, by calling `async_pre_call_hook` inside `overrides`.
    """

    def __init__(
        self, kit: Kit, *, strict: bool = False, **options: Unpack[RequestOptions]
    ) -> None:
        super().__init__()
        self._injector = Injector(kit, strict, options)
        self._waiting: WeakKeyDictionary[Any, Prepared] = WeakKeyDictionary()
        self._calls: WeakValueDictionary[Any, Any] = WeakValueDictionary()

    async def async_pre_call_hook(
        self, user_api_key_dict: Any, cache: Any, data: dict[str, Any], call_type: Any
    ) -> dict[str, Any]:
        if not (route := _ROUTES.get(getattr(call_type, "value", call_type))):
            return data
        linked = {_PREVIOUS: data[_PREVIOUS]} if data.get(_PREVIOUS) else {}
        request = data | {key: _plain(value) for key, value in linked.items()}
        prepared = await self._injector.prepare_async(request, route)
        if prepared.wants_id and data.get(_CALL):
            self._waiting[data[_CALL]] = prepared
            self._calls[data.get(_CALL_ID)] = data[_CALL]
        # The proxy checks who owns a response by the id that the client sent.
        return prepared.request | linked

    async def async_post_call_success_hook(
        self, data: dict[str, Any], user_api_key_dict: Any, response: Any
    ) -> Any:
        if prepared := self._take(data):
            await finish_async(prepared, _id_of(prepared, response), [response])
        return response

    async def async_post_call_failure_hook(
        self, request_data: dict[str, Any], *arguments: Any, **named: Any
    ) -> None:
        call = self._calls.get(request_data.get(_CALL_ID))
        if call and (prepared := self._waiting.get(call)):
            await fail_async(prepared)

    async def async_post_call_streaming_iterator_hook(
        self, user_api_key_dict: Any, response: Any, request_data: dict[str, Any]
    ) -> AsyncGenerator[Any, None]:
        if prepared := self._take(request_data):
            response = Follower(prepared, partial(_id_of, prepared)).through_async(response)
        async for event in response:
            yield event

    def _take(self, data: dict[str, Any]) -> Prepared | None:
        return self._waiting.pop(data[_CALL], None) if data.get(_CALL) else None


def _id_of(prepared: Prepared, response: Any) -> str | None:
    # The events of Anthropic Messages pass through as bytes.
    read = IdReader(prepared.form) if isinstance(response, bytes) else prepared.form.response_id
    return _plain(found) if (found := read(response)) else None


def _plain(identifier: Any) -> Any:
    """The proxy encrypts a response's id for the client, and hooks see it in either form."""
    # No documented call does this. Without it a follow-up only loses what `instructions` held.
    with suppress(Exception):
        from litellm.proxy.hooks.responses_id_security import ResponsesIDSecurity

        return ResponsesIDSecurity()._decrypt_response_id(identifier)[0]
    return identifier
