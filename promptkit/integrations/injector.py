"""What every integration shares: prepare a request, or let it through if that fails."""

import logging
from collections.abc import Mapping
from typing import Any

from promptkit.callbacks import in_thread
from promptkit.conversation.formats import Route
from promptkit.conversation.options import checked
from promptkit.conversation.prepared import Prepared
from promptkit.conversation.stores import MemoryStore
from promptkit.errors import ConfigError
from promptkit.kit import Kit, engine_of

_logger = logging.getLogger("promptkit")


class Injector:
    def __init__(self, kit: Kit, strict: bool, options: Mapping[str, Any]) -> None:
        self._engine, self._strict, self._options = engine_of(kit), strict, checked(options)
        # A misspelt name should stop the app as it starts, not warn on each of its calls.
        self._engine.check(self._options)
        self._engine.renderer.template.warm_up()

    def prepare(self, request: Mapping[str, Any], route: Route) -> Prepared | None:
        """None when promptkit fails: the app's call must not depend on it."""
        try:
            engine, options = self._engine.overridden(self._options, takes_any_kit=True)
            return engine.prepare(
                request, route.form, options, not route.only_counts, not self._strict
            )
        except Exception:
            if self._strict:
                raise
            _logger.warning("promptkit failed, so the request goes out unchanged.", exc_info=True)
            return None

    async def prepare_async(self, request: Mapping[str, Any], route: Route) -> Prepared | None:
        engine, _ = self._engine.overridden({}, takes_any_kit=True)
        history = request.get(route.form.history_key)
        return await engine.beside_loop(lambda: self.prepare(request, route), history)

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
