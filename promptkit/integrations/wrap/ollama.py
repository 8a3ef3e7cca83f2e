"""`wrap`, for ollama. Every call passes once through the client's undocumented `_request`."""

import inspect
from typing import Any

from promptkit.formats import route_for
from promptkit.integrations.intercept import Call, Injector, Method
from promptkit.integrations.wrap.stand_ins import StandIn, copy_of, method_of


def wrapped(client: Any, injector: Injector) -> Any:
    if inspect.ismodule(client):
        # The module's functions are the methods of one client.
        default = wrapped(client.chat.__self__, injector)
        return StandIn(client, {"chat": default.chat, "generate": default.generate})
    is_async = inspect.iscoroutinefunction(type(client)._request)
    request = injector.intercept(method_of(type(client), "_request"), _read, is_async=is_async)
    return copy_of(client, {"_request": request})


def _read(method: Method, client: Any, cls: Any, *verb_and_path: str, **named: Any) -> Call | None:
    body = named.pop("json", None)
    if not isinstance(body, dict) or not (route := route_for(*verb_and_path[:2])):
        return None
    return Call(route, body, lambda new: method(client, cls, *verb_and_path, json=new, **named))
