"""What every integration shares: prepare a request, and decide what to do if that fails."""

import logging
from collections.abc import Mapping
from typing import Any

from promptkit import pipeline
from promptkit._base.threads import beside_loop, in_thread
from promptkit.conversation.stores import MemoryStore
from promptkit.errors import ConfigError
from promptkit.formats import Route
from promptkit.kit import Kit, engine_of
from promptkit.options import check_switch, checked
from promptkit.pipeline import Prepared
from promptkit.selection.scope import SKILL_TOOLS, Scope, Subset
from promptkit.syntax.permissions import ToolLimit

_logger = logging.getLogger("promptkit")


class Injector:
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

    def has_policy(self) -> bool:
        """For a request that cannot be read at all."""
        engine, options = pipeline.resolve(self._engine, self._given, takes_any_kit=True)
        return _has_policy(Scope(engine.catalog, options), frozenset())

    async def prepare_async(self, request: Mapping[str, Any], route: Route) -> Prepared:
        engine, _ = pipeline.resolve(self._engine, {}, takes_any_kit=True)
        history = request.get(route.form.history_key)
        return await beside_loop(lambda: self.prepare(request, route), history, engine.may_block)

    async def remember_async(self, prepared: Prepared, identifier: str | None) -> None:
        if isinstance(prepared.store, MemoryStore):
            return prepared.remember(identifier)
        await in_thread(lambda: prepared.remember(identifier))


def without_request_changes(options: Mapping[str, Any]) -> Mapping[str, Any]:
    if options.get("models") is not None or options.get("tools") is not None:
        raise ConfigError(
            "A framework owns its model and tools, so `models` and `tools` do not apply."
        )
    return options


def _has_policy(scope: Scope, offered: frozenset[str]) -> bool:
    """Whether a skill that is always sent, a named agent or a limit on tools may apply."""
    options = scope.options
    if scope.always or scope.missing_policies():
        return True
    if not options.matches_agent:
        return options.agent is not False
    agents = (scope.agents[name] for name in scope.agents if scope.agents.may_fetch(name))
    limits = (ToolLimit(a.tools, a.disallowed_tools, options.tools, SKILL_TOOLS) for a in agents)
    applied = filter(None, (limit.among(offered) for limit in limits))
    return any(not limit.permits(tool) for limit in applied for tool in offered)
