"""The options of `prepare`, and how one call overrides those of a wrapped client."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any, Literal, TypedDict

from promptkit.assets.conditions import Context, plain_context
from promptkit.assets.model import Agent
from promptkit.assets.permissions import ToolAliases
from promptkit.catalog.filters import selectors
from promptkit.catalog.library import Names
from promptkit.catalog.selection import AgentChoice
from promptkit.errors import ConfigError, check_count, check_text, suggest


class RequestOptions(TypedDict, total=False):
    enabled: bool
    agent: AgentChoice
    placement: Literal["append", "rewrite", "user"]
    only: Names
    exclude: Names
    top_k: int | None
    budget: int | None
    models: Mapping[str, str] | None
    tools: ToolAliases | None
    conversation: str | None
    query: str | None
    context: Context | None
    menu: bool | None
    forget_after: int | None
    switch_agent: bool | None
    match_tool_results: bool | None


PLACEMENTS = ("append", "rewrite", "user")
_SWITCHES = ("menu", "switch_agent", "match_tool_results")
_overrides: ContextVar[Mapping[str, Any]] = ContextVar("promptkit", default=MappingProxyType({}))


def checked(options: Mapping[str, Any]) -> dict[str, Any]:
    known = RequestOptions.__annotations__
    values = dict(options)
    for name, value in options.items():
        if name not in known:
            raise ConfigError(f'Unknown option "{name}".{suggest(name, known)}')
        if value is None:
            continue
        if name in ("top_k", "budget", "forget_after"):
            check_count(name, value)
        elif name in ("only", "exclude"):
            values[name] = selectors(name, value)
        elif name == "agent" and not isinstance(value, str | Agent | bool):
            raise ConfigError(f"agent must be a name, an Agent or False, not {value!r}.")
        elif name == "context":
            values[name] = plain_context(value)
        elif name in _SWITCHES and not isinstance(value, bool):
            raise ConfigError(f"{name} must be true or false, not {value!r}.")
        elif name in ("models", "tools") and not isinstance(value, Mapping):
            raise ConfigError(f"{name} must map the names in agent files to your app's names.")
        elif name == "query":
            check_text("The query", value)
        elif name == "placement" and value not in PLACEMENTS:
            raise ConfigError(f'placement must be "append", "rewrite" or "user", not {value!r}.')
    return values


def current_overrides() -> Mapping[str, Any]:
    return _overrides.get()


@contextmanager
def overridden(values: Mapping[str, Any]) -> Iterator[None]:
    token = _overrides.set({**_overrides.get(), **values})
    try:
        yield
    finally:
        _overrides.reset(token)
