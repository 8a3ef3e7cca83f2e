"""`wrap`, for ollama. Every call passes once through the client's undocumented `_request`."""

import inspect
from typing import Any

from promptkit.formats import Route, route_for
from promptkit.integrations.injector import Injector
from promptkit.integrations.wrap.copies import StandIn, copy_of
from promptkit.pipeline import Prepared


def wrapped(client: Any, injector: Injector) -> Any:
    if inspect.ismodule(client):
        # The module's functions are the methods of one client.
        default = wrapped(client.chat.__self__, injector)
        return StandIn(client, {"chat": default.chat, "generate": default.generate})
    base = type(client)

    def request(self: Any, cls: Any, *line: str, **named: Any) -> Any:
        route = _route(line, named)
        prepared = injector.prepare(named["json"], route) if route else None
        return base._request(self, cls, *line, **_written(named, prepared))

    async def request_async(self: Any, cls: Any, *line: str, **named: Any) -> Any:
        route = _route(line, named)
        prepared = await injector.prepare_async(named["json"], route) if route else None
        return await base._request(self, cls, *line, **_written(named, prepared))

    is_async = inspect.iscoroutinefunction(base._request)
    return copy_of(client, {"_request": request_async if is_async else request})


def _route(line: tuple[str, ...], named: dict[str, Any]) -> Route | None:
    return route_for(*line[:2]) if isinstance(named.get("json"), dict) else None


def _written(named: dict[str, Any], prepared: Prepared | None) -> dict[str, Any]:
    return named | {"json": prepared.request} if prepared else named
