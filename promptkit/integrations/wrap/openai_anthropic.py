"""`wrap`, for the openai and anthropic clients.

Every call of both SDKs passes once through the client's `request` method, before retries, URL
rewriting and signing. A subclass that overrides it therefore injects exactly once, and copies made
by `with_options` inherit it. The method is not documented, so the tests pin it down.
"""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

from promptkit.formats import route_for
from promptkit.formats.base import Request
from promptkit.integrations.follow import follow_http, json_in
from promptkit.integrations.intercept import Call, Injector, Method
from promptkit.integrations.wrap.stand_ins import method_of, subclass
from promptkit.pipeline import Prepared

_RESPONSE_VIEWS = ("with_raw_response", "with_streaming_response")


def wrapped(client: Any, injector: Injector) -> Any:
    # A copy from `with_options` is of the wrapped class too, and has its own settings to keep.
    base: Any = vars(type(client)).get("_promptkit_base", type(client))
    is_async = inspect.iscoroutinefunction(inspect.unwrap(base.request))
    request = injector.intercept(method_of(base, "request"), _read, is_async=is_async)
    # The SDK's own `copy` would lose what a subclass keeps, and fail on its constructor.
    copied = object.__new__(subclass(base, {"request": request, "_promptkit_base": base}))
    vars(copied).update(vars(client))
    for name, member in vars(client).items():
        # These send through the client that they were made for.
        if name in _RESPONSE_VIEWS or getattr(member, "__dict__", {}).get("_client") is client:
            setattr(copied, name, type(member)(copied))
    return copied


def _read(method: Method, client: Any, cast_to: Any, options: Any, **rest: Any) -> Call | None:
    route = route_for(options.method, options.url)
    if not route or not isinstance(options.json_data, Mapping):
        return None

    def send(request: Request) -> Any:
        changed = copy.copy(options)
        changed.json_data, changed.extra_json = request, None
        return method(client, cast_to, changed, **rest)

    # The SDK lays `extra_body` over the arguments later, which would undo our changes.
    merged = {**options.json_data, **(options.extra_json or {})}
    request = {key: value for key, value in merged.items() if not _is_omitted(value)}
    return Call(route, request, send, _watch, _parse)


def _is_omitted(value: object) -> bool:
    return type(value).__name__ in ("Omit", "NotGiven")


def _watch(result: Any, prepared: Prepared) -> Any:
    # That of a raw response or of a stream. A parsed response has none.
    response = getattr(result, "http_response", None) or getattr(result, "response", None)
    return None if follow_http(response, prepared) is None else result


def _parse(result: Any) -> Any:
    return json_in(result.http_response.content) if hasattr(result, "http_response") else result
