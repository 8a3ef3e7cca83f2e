"""`wrap`, for LiteLLM's SDK. Its callbacks miss sync calls, so its functions are wrapped."""

import inspect
from functools import wraps
from typing import Any

from promptkit.errors import ConfigError
from promptkit.formats import FORMATS, Route
from promptkit.integrations.follow import Follower
from promptkit.integrations.intercept import Call, Injector, Method
from promptkit.integrations.wrap.stand_ins import ORIGINAL, StandIn, subclass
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


def _wrapped(name: str, function: Method, injector: Injector) -> Method:
    parameters = inspect.signature(function).parameters

    def read(method: Method, /, *arguments: Any, **named: Any) -> Call:
        request = dict(**dict(zip(parameters, arguments, strict=False)), **named)
        return Call(_ROUTES[name], request, lambda new: method(**new), _watch)

    return wraps(function)(injector.intercept(function, read, is_async=name.startswith("a")))


def _watch(result: Any, prepared: Prepared) -> Any:
    follower, base = Follower(prepared, prepared.form.response_id), type(result)

    def next_event(stream: Any) -> Any:
        try:
            event = base.__next__(stream)
        except BaseException:
            follower.end()
            raise
        follower.see(event)
        return event

    async def next_event_async(stream: Any) -> Any:
        try:
            event = await base.__anext__(stream)
        except BaseException:
            follower.end()
            raise
        await follower.see_async(event)
        return event

    both = {"__next__": next_event, "__anext__": next_event_async}
    if not (methods := {name: both[name] for name in both if hasattr(result, name)}):
        return None
    # A stream stays the same object, since apps read its attributes.
    result.__class__ = subclass(base, methods)
    return result
