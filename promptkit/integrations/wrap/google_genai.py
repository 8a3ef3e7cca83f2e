"""`wrap`, for google-genai.

`models`, `chats` and `aio` send each model call through one of four undocumented methods of the
client's `_api_client`, once for each round of automatic function calling.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

from google.genai import _common, types

from promptkit.formats import Route, route_for
from promptkit.formats.base import Request
from promptkit.formats.content import get
from promptkit.integrations.injector import Injector
from promptkit.integrations.wrap.copies import StandIn, copy_of
from promptkit.pipeline import Prepared


class _Call(NamedTuple):
    http_method: str
    path: str
    request_dict: Request
    http_options: Any = None


def wrapped(client: Any, injector: Injector) -> Any:
    api = client._api_client
    methods = {
        name: (_async_method if name.startswith("async") else _method)(api, name, injector)
        for name in ("request", "request_streamed", "async_request", "async_request_streamed")
    }
    # The client closes its connections when it is collected, and `models` may outlive the copy.
    return _with_api(client, StandIn(api, {**methods, "_promptkit_owner": client}))


def _with_api(client: Any, api: StandIn) -> Any:
    copied = copy_of(client, {})
    copied._models = type(client._models)(api)
    if hasattr(client, "_aio"):
        copied._aio = _with_api(client._aio, api)
    return copied


def _method(api: Any, name: str, injector: Injector) -> Callable[..., Any]:
    def method(*arguments: Any, **named: Any) -> Any:
        call, route = _read(api, _Call(*arguments, **named))
        prepared = injector.prepare(call.request_dict, route) if route else None
        return getattr(api, name)(*_written(call, prepared))

    return method


def _async_method(api: Any, name: str, injector: Injector) -> Callable[..., Any]:
    async def method(*arguments: Any, **named: Any) -> Any:
        call, route = _read(api, _Call(*arguments, **named))
        prepared = await injector.prepare_async(call.request_dict, route) if route else None
        return await getattr(api, name)(*_written(call, prepared))

    return method


def _read(api: Any, call: _Call) -> tuple[_Call, Route | None]:
    route, extra = route_for(call.http_method, call.path), get(call.http_options, "extra_body")
    extra = get(api._http_options, "extra_body") if extra is None else extra
    if not (route and extra):
        return call, route
    # The SDK lays `extra_body` over the request later, which would undo our changes.
    merged = copy.deepcopy(call.request_dict)
    _common.recursive_dict_update(merged, extra)
    options = types.HttpOptions.model_validate(call.http_options or {})
    options = options.model_copy(update={"extra_body": {}})
    return call._replace(request_dict=merged, http_options=options), route


def _written(call: _Call, prepared: Prepared | None) -> _Call:
    if prepared is None:
        return call
    body, path = prepared.request, call.path
    if "model" in body and "model" not in call.request_dict:
        # An agent has chosen the model, which belongs in the path.
        folder, _, last = path.rpartition("/")
        path = f"{folder}/{body.pop('model').removeprefix('models/')}:{last.partition(':')[2]}"
    return call._replace(path=path, request_dict=body)
