"""Intercept an SDK's call: prepare its request, send it, and note the response's id."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from promptkit import pipeline
from promptkit._base.threads import beside_loop
from promptkit.errors import ConfigError
from promptkit.formats import Route
from promptkit.formats.base import Request
from promptkit.integrations.follow import fail_async, finish_async
from promptkit.kit import Kit, engine_of
from promptkit.options import check_switch, checked
from promptkit.pipeline import Prepared
from promptkit.selection.scope import SKILL_TOOLS, Scope, Subset
from promptkit.syntax.permissions import ToolLimit

Method = Callable[..., Any]
_logger = logging.getLogger("promptkit")


class Call(NamedTuple):
    """One call of an SDK's method that holds a conversation."""

    route: Route
    request: Mapping[str, Any]
    # Makes the SDK's call with the prepared request in place of the original.
    send: Callable[[Request], Any]
    # Used only if the response's id is wanted. `watch` returns what the app gets in place of a
    # result that it has yet to read, and None for a whole one, whose response `parse` returns.
    watch: Callable[[Any, Prepared], Any] = lambda result, prepared: None
    parse: Callable[[Any], Any] = lambda result: result


class Injector:
    """A kit with a client's options, and the rule for a request that promptkit fails on."""

    def __init__(
        self, kit: Kit, strict: bool, options: Mapping[str, Any], *, sees_responses: bool = True
    ) -> None:
        self._engine, self._strict = engine_of(kit), check_switch("strict", strict)
        self._given, self._sees_responses = checked(options), sees_responses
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
            return pipeline.prepare(
                engine,
                options,
                request,
                form,
                only_counts=route.only_counts,
                sees_response=self._sees_responses,
            )
        except Exception:
            scope = Scope(engine.catalog, options)
            if self._strict or _has_policy(scope, form.offered_tools(request)):
                raise
            _logger.warning("promptkit failed, so the request goes out unchanged.", exc_info=True)
            return Prepared(dict(request), form)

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
            try:
                result = call.send(prepared.request)
            except BaseException:
                prepared.tell_observers()
                raise
            if not prepared.wants_id:
                return result
            if (watched := call.watch(result, prepared)) is not None:
                return watched
            response = call.parse(result)
            prepared.finish(prepared.form.response_id(response), [response])
            return result

        async def intercepted_async(*arguments: Any, **named: Any) -> Any:
            call = read(method, *arguments, **named)
            if call is None:
                return await method(*arguments, **named)
            prepared = await self.prepare_async(call.request, call.route)
            try:
                result = await call.send(prepared.request)
            except BaseException:
                await fail_async(prepared)
                raise
            if not prepared.wants_id:
                return result
            if (watched := call.watch(result, prepared)) is not None:
                return watched
            response = call.parse(result)
            await finish_async(prepared, prepared.form.response_id(response), [response])
            return result

        return intercepted_async if is_async else intercepted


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
