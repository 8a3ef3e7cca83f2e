"""`wrap`, for LiteLLM's SDK. Its callbacks miss sync calls, so its functions are wrapped."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from promptkit.errors import ConfigError
from promptkit.formats import FORMATS, Route
from promptkit.formats.base import Request
from promptkit.formats.content import get
from promptkit.integrations.injector import Injector
from promptkit.integrations.wrap.copies import ORIGINAL, StandIn, subclass
from promptkit.pipeline import Prepared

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


def _wrapped(name: str, function: Callable[..., Any], injector: Injector) -> Callable[..., Any]:
    route, parameters = _ROUTES[name], inspect.signature(function).parameters

    def by_name(arguments: tuple[Any, ...], named: Request) -> Request:
        return dict(**dict(zip(parameters, arguments, strict=False)), **named)

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        prepared = injector.prepare(by_name(arguments, named), route)
        result = function(**prepared.request)
        if prepared.will_be_held and hasattr(result, "__next__"):
            _watch(result, prepared)
        elif prepared.will_be_held:
            prepared.remember(get(result, "id"))
        return result

    @wraps(function)
    async def call_async(*arguments: Any, **named: Any) -> Any:
        prepared = await injector.prepare_async(by_name(arguments, named), route)
        result = await function(**prepared.request)
        if prepared.will_be_held and hasattr(result, "__anext__"):
            _watch_async(result, prepared, injector)
        elif prepared.will_be_held:
            await injector.remember_async(prepared, get(result, "id"))
        return result

    return call_async if name.startswith("a") else call


def _watch(stream: Any, prepared: Prepared) -> None:
    """The stream stays the same object, since apps read its attributes."""
    base = type(stream)

    def next_event(self: Any) -> Any:
        event = base.__next__(self)
        if identifier := get(get(event, "response"), "id"):
            prepared.remember(identifier)
        return event

    stream.__class__ = subclass(base, {"__next__": next_event})


def _watch_async(stream: Any, prepared: Prepared, injector: Injector) -> None:
    base = type(stream)

    async def next_event(self: Any) -> Any:
        event = await base.__anext__(self)
        if identifier := get(get(event, "response"), "id"):
            await injector.remember_async(prepared, identifier)
        return event

    stream.__class__ = subclass(base, {"__anext__": next_event})
