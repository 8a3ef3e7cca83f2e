"""Intercept an SDK's call: prepare its request, send it, and remember the response's id."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from promptkit import pipeline
from promptkit._base.threads import beside_loop, in_thread
from promptkit.conversation.stores import MemoryStore
from promptkit.errors import ConfigError
from promptkit.formats import Route
from promptkit.formats.base import Request
from promptkit.formats.content import get
from promptkit.kit import Kit, engine_of
from promptkit.options import check_switch, checked
from promptkit.pipeline import Prepared
from promptkit.selection.scope import SKILL_TOOLS, Scope, Subset
from promptkit.syntax.permissions import ToolLimit

Method = Callable[..., Any]
# Wraps an iterator over a stream's events, sync or async, to look for the response's id.
Watch = Callable[[Any], Any]
_logger = logging.getLogger("promptkit")


class Call(NamedTuple):
    """One call of an SDK's method that holds a conversation."""

    route: Route
    request: Mapping[str, Any]
    # Makes the SDK's call with the prepared request in place of the original.
    send: Callable[[Request], Any]
    # Used only if the server holds the history. It returns the response that is in the call's
    # result. For a stream it returns None, and passes the events through the `Watch`.
    find_response: Callable[[Any, Watch], Any] = lambda result, watch: result


class Injector:
    """A kit with a client's options, and the rule for a request that promptkit fails on."""

    def __init__(self, kit: Kit, strict: bool, options: Mapping[str, Any]) -> None:
        self._engine, self._strict = engine_of(kit), check_switch("strict", strict)
        self._given = checked(options)
        # A misspelt name should stop the app as it starts, not fail each of its calls.
        defaults = self._engine.options.narrowed(self._given)
        pipeline.make_scope(self._engine, defaults)
        if isinstance(defaults.agent, str):
            Subset(self._engine.catalog.agents, defaults, is_context_whole=False)[defaults.agent]
        self._given["is_lenient"] = not strict

    def prepare(self, request: Mapping[str, Any], route: Route) -> Prepared:
        """If promptkit fails, the request goes on unchanged, unless it would lose a policy."""
        engine, options = pipeline.resolve(self._engine, self._given, takes_any_kit=True)
        form = route.form
        # A generator can be read only once, be it by promptkit or by the SDK.
        request = form.with_lists(request)
        try:
            return pipeline.prepare(engine, options, request, form, only_counts=route.only_counts)
        except Exception:
            scope = Scope(engine.catalog, options)
            if self._strict or _has_policy(scope, form.offered_tools(request)):
                raise
            _logger.warning("promptkit failed, so the request goes out unchanged.", exc_info=True)
            return Prepared(dict(request), form, engine.store)

    async def prepare_async(self, request: Mapping[str, Any], route: Route) -> Prepared:
        engine, _ = pipeline.resolve(self._engine, {}, takes_any_kit=True)
        history = request.get(route.form.history_key)
        return await beside_loop(lambda: self.prepare(request, route), history, engine.may_block)

    def has_policy(self) -> bool:
        """Whether a request that cannot be read at all would lose a policy by going unchanged."""
        engine, options = pipeline.resolve(self._engine, self._given, takes_any_kit=True)
        return _has_policy(Scope(engine.catalog, options), frozenset())

    def intercept(
        self, method: Method, read: Callable[..., Call | None], *, is_async: bool
    ) -> Method:
        """A replacement for an SDK's method.

        `read` gets the method and then a call's arguments. It returns None for a call that holds
        no conversation, which then passes unchanged.
        """

        def intercepted(*arguments: Any, **named: Any) -> Any:
            call = read(method, *arguments, **named)
            if call is None:
                return method(*arguments, **named)
            prepared = self.prepare(call.request, call.route)
            result = call.send(prepared.request)
            if prepared.will_be_held:
                prepared.remember(_response_id(call, result, prepared))
            return result

        async def intercepted_async(*arguments: Any, **named: Any) -> Any:
            call = read(method, *arguments, **named)
            if call is None:
                return await method(*arguments, **named)
            prepared = await self.prepare_async(call.request, call.route)
            result = await call.send(prepared.request)
            if prepared.will_be_held:
                await remember_async(prepared, _response_id(call, result, prepared))
            return result

        return intercepted_async if is_async else intercepted


async def remember_async(prepared: Prepared, response_id: str | None) -> None:
    if isinstance(prepared.store, MemoryStore):
        return prepared.remember(response_id)
    await in_thread(lambda: prepared.remember(response_id))


def _response_id(call: Call, result: Any, prepared: Prepared) -> str | None:
    """None for a stream, whose id is remembered when the app reads the event that holds it."""
    response = call.find_response(result, partial(_WatchedEvents, prepared, set()))
    return prepared.form.response_id(response)


class _WatchedEvents:
    def __init__(self, prepared: Prepared, seen_ids: set[str], events: Any) -> None:
        self._prepared, self._seen_ids, self._events = prepared, seen_ids, events

    def __getattr__(self, name: str) -> Any:
        return getattr(self._events, name)

    def __iter__(self) -> "_WatchedEvents":
        return self

    def __aiter__(self) -> "_WatchedEvents":
        return self

    def __next__(self) -> Any:
        event = self._events.__next__()
        if response_id := self._new_id(event):
            self._prepared.remember(response_id)
        return event

    async def __anext__(self) -> Any:
        event = await self._events.__anext__()
        if response_id := self._new_id(event):
            await remember_async(self._prepared, response_id)
        return event

    def _new_id(self, event: Any) -> str | None:
        response_id = self._prepared.form.response_id(event)
        # An id at the top of an event is the event's own.
        if response_id is None or response_id == get(event, "id") or response_id in self._seen_ids:
            return None
        self._seen_ids.add(response_id)
        return response_id


def without_request_changes(options: Mapping[str, Any]) -> Mapping[str, Any]:
    if options.get("models") is not None or options.get("tools") is not None:
        raise ConfigError(
            "A framework owns its model and tools, so `models` and `tools` do not apply."
        )
    return options


def _has_policy(scope: Scope, offered: frozenset[str]) -> bool:
    """Whether a skill that is always sent, a named agent or a limit on tools may apply."""
    options = scope.options
    if scope.always or scope.lost_policies or scope.missing_policies():
        return True
    if not options.matches_agent:
        return options.agent is not False
    agents = (scope.agents[name] for name in scope.agents if scope.agents.may_fetch(name))
    limits = (ToolLimit(a.tools, a.disallowed_tools, options.tools, SKILL_TOOLS) for a in agents)
    applied = filter(None, (limit.among(offered) for limit in limits))
    return any(not limit.permits(tool) for limit in applied for tool in offered)
