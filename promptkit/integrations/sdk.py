"""`wrap`, for the openai and anthropic clients.

Every call of both SDKs passes once through the client's `request` method, before retries, URL
rewriting and signing. A subclass that overrides it therefore injects exactly once, and copies made
by `with_options` inherit it. The method is not documented, so the tests pin it down.
"""

import copy
import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any, TypeVar, Unpack

from promptkit.conversation.formats import Route, route_for
from promptkit.conversation.options import RequestOptions
from promptkit.conversation.prepared import Prepared
from promptkit.errors import ConfigError
from promptkit.integrations.injector import Injector
from promptkit.kit import Kit

Client = TypeVar("Client")
_SDKS = ("openai._base_client", "anthropic._base_client")


def wrap(
    client: Client, kit: Kit, *, strict: bool = False, **options: Unpack[RequestOptions]
) -> Client:
    """Make a copy of a client whose requests get the kit's agent and skills.

    It covers Chat Completions, Responses and Anthropic Messages, with their streams and token
    counts. Every other call passes unchanged. Wrapping a wrapped client replaces its kit and
    options.

    Args:
        client: An `openai` or `anthropic` client, sync or async. It is not changed.
        kit: The skills and agents to choose from.
        strict: Whether a failure of promptkit during a call is raised. By default it is logged as a
            warning, and the request goes out unchanged.
        **options: The options of `Kit.prepare`, as defaults for every call. `overrides` changes
            them for the calls inside it.

    Returns:
        An instance of the client's class. It shares the original's connection pool, so closing one
        closes both.

    Raises:
        ConfigError: The client is of another kind, `kit` is not a `Kit`, or an option is unknown or
            invalid.
        NotFoundError: An option names a skill, tag or agent that is not loaded.
    """
    base: Any = vars(type(client)).get("_promptkit_base", type(client))
    if not any(parent.__module__ in _SDKS for parent in base.__mro__):
        raise ConfigError(
            f"wrap takes an openai or anthropic client, not {base.__name__}. "
            "For any other, pass each request through kit.prepare."
        )
    is_async = inspect.iscoroutinefunction(inspect.unwrap(base.request))
    request = (_async_request if is_async else _sync_request)(base, Injector(kit, strict, options))
    wrapped: Client = base.copy(client)
    # The SDKs put the class's name in the User-Agent header.
    members = {"request": request, "_promptkit_base": base, "__module__": base.__module__}
    wrapped.__class__ = type(base.__name__, (base,), members)
    return wrapped


def _sync_request(base: Any, injector: Injector) -> Callable[..., Any]:
    def request(self: Any, cast_to: Any, options: Any, **rest: Any) -> Any:
        route, body = _read(options)
        prepared = injector.prepare(body, *route) if route else None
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
        prepared = await injector.prepare_async(body, *route) if route else None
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
