"""`wrap`, for LiteLLM's SDK. Its callbacks miss sync calls, so its functions are wrapped."""

import inspect
from functools import wraps
from typing import Any

from promptkit.errors import ConfigError
from promptkit.formats import FORMATS, Route
from promptkit.integrations.intercept import Call, Injector, Method, Watch
from promptkit.integrations.wrap.stand_ins import ORIGINAL, StandIn, subclass

_CHAT, _RESPONSES = Route(FORMATS["chat"]), Route(FORMATS["responses"])
_ROUTES = {
    "completion": _CHAT,
    "acompletion": _CHAT,
    "responses": _RESPONSES,
    "aresponses": _RESPONSES,
}


def wrapped(client: Any, injector: Injector) -> Any:
    if not inspect.isfunction(client):
        functions = {name: _wrapped(name, getattr(client, name), injector) for name in _ROUTES}
        return StandIn(client, functions)
    if client.__name__ not in _ROUTES:
        raise ConfigError(f"wrap takes litellm's {', '.join(_ROUTES)}, not {client.__name__}.")
    function = _wrapped(client.__name__, client, injector)
    setattr(function, ORIGINAL, client)
    return function


def _wrapped(name: str, function: Method, injector: Injector) -> Method:
    parameters = inspect.signature(function).parameters

    def read(method: Method, /, *arguments: Any, **named: Any) -> Call:
        request = dict(**dict(zip(parameters, arguments, strict=False)), **named)
        return Call(_ROUTES[name], request, lambda new: method(**new), _find_response)

    return wraps(function)(injector.intercept(function, read, is_async=name.startswith("a")))


def _find_response(result: Any, watch: Watch) -> Any:
    def watched(name: str) -> Method:
        return lambda stream: getattr(watch(super(watching, stream)), name)()

    methods = {name: watched(name) for name in ("__next__", "__anext__") if hasattr(result, name)}
    if not methods:
        return result
    # A stream stays the same object, since apps read its attributes.
    result.__class__ = watching = subclass(type(result), methods)
    return None
