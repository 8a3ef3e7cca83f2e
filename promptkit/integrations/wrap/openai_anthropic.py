"""`wrap`, for the openai and anthropic clients.

Every call of both SDKs passes once through the client's `request` method, before retries, URL
rewriting and signing. A subclass that overrides it therefore injects exactly once, and copies made
by `with_options` inherit it. The method is not documented, so the tests pin it down.
"""

import copy
import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any

from promptkit.formats import Route, route_for
from promptkit.integrations.injector import Injector
from promptkit.integrations.wrap.copies import subclass
from promptkit.pipeline import Prepared

_RESPONSE_VIEWS = ("with_raw_response", "with_streaming_response")


def wrapped(client: Any, injector: Injector) -> Any:
    # A copy from `with_options` is of the wrapped class too, and has its own settings to keep.
    base: Any = vars(type(client)).get("_promptkit_base", type(client))
    is_async = inspect.iscoroutinefunction(inspect.unwrap(base.request))
    request = (_async_request if is_async else _sync_request)(base, injector)
    # The SDK's own `copy` would lose what a subclass keeps, and fail on its constructor.
    copied = object.__new__(subclass(base, {"request": request, "_promptkit_base": base}))
    vars(copied).update(vars(client))
    for name, member in vars(client).items():
        # These send through the client that they were made for.
        if name in _RESPONSE_VIEWS or getattr(member, "__dict__", {}).get("_client") is client:
            setattr(copied, name, type(member)(copied))
    return copied


def _sync_request(base: Any, injector: Injector) -> Callable[..., Any]:
    def request(self: Any, cast_to: Any, options: Any, **rest: Any) -> Any:
        route, body = _read(options)
        prepared = injector.prepare(body, route) if route else None
        result = base.request(self, cast_to, _written(options, prepared), **rest)
        if prepared and prepared.will_be_held:
            if rest.get("stream"):
                _tap(result, lambda events: _watch(events, prepared))
            else:
                prepared.remember(_id_of(result, prepared))
        return result

    return request


def _async_request(base: Any, injector: Injector) -> Callable[..., Any]:
    async def request(self: Any, cast_to: Any, options: Any, **rest: Any) -> Any:
        route, body = _read(options)
        prepared = await injector.prepare_async(body, route) if route else None
        result = await base.request(self, cast_to, _written(options, prepared), **rest)
        if prepared and prepared.will_be_held:
            if rest.get("stream"):
                _tap(result, lambda events: _watch_async(events, prepared, injector))
            else:
                await injector.remember_async(prepared, _id_of(result, prepared))
        return result

    return request


def _is_omitted(value: object) -> bool:
    return type(value).__name__ in ("Omit", "NotGiven")


def _read(options: Any) -> tuple[Route | None, dict[str, Any]]:
    route = route_for(options.method, options.url)
    if not route or not isinstance(options.json_data, Mapping):
        return None, {}
    # The SDK lays `extra_body` over the arguments later, which would undo our changes.
    merged = {**options.json_data, **(options.extra_json or {})}
    return route, {key: value for key, value in merged.items() if not _is_omitted(value)}


def _written(options: Any, prepared: Prepared | None) -> Any:
    if prepared:
        options = copy.copy(options)
        options.json_data, options.extra_json = prepared.request, None
    return options


def _id_of(result: Any, prepared: Prepared) -> str | None:
    raw = getattr(result, "http_response", None)
    if raw is None:
        return prepared.form.response_id(result)
    try:
        return prepared.form.response_id(raw.json())
    except (RuntimeError, ValueError):  # An unread body is the app's to read.
        return None


def _tap(result: Any, watch: Callable[[Any], Any]) -> Any:
    """Pass a stream's events through `watch`. A raw response makes its stream only when parsed."""
    if hasattr(result, "_iterator"):
        result._iterator = watch(result._iterator)
    elif parse := getattr(result, "_parse", None):
        result._parse = lambda **named: _tap(parse(**named), watch)
    return result


def _watch(events: Iterator[Any], prepared: Prepared) -> Iterator[Any]:
    for event in events:
        prepared.remember(prepared.form.response_id(event))
        yield event
        break
    yield from events


async def _watch_async(
    events: AsyncIterator[Any], prepared: Prepared, injector: Injector
) -> AsyncIterator[Any]:
    is_first = True
    async for event in events:
        if is_first:
            is_first = False
            await injector.remember_async(prepared, prepared.form.response_id(event))
        yield event
