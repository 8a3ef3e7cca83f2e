"""The options of `prepare`, and how one call overrides those of a wrapped client."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any, Literal, TypedDict, Unpack

from promptkit.assets.permissions import ToolAliases
from promptkit.catalog.library import Names
from promptkit.catalog.selection import AgentChoice
from promptkit.errors import ConfigError, check_count, suggest


class RequestOptions(TypedDict, total=False):
    enabled: bool
    agent: AgentChoice
    placement: Literal["append", "rewrite"]
    only: Names
    exclude: Names
    top_k: int | None
    budget: int | None
    models: Mapping[str, str] | None
    tools: ToolAliases | None
    conversation: str | None
    query: str | None


_overrides: ContextVar[Mapping[str, Any]] = ContextVar("promptkit", default=MappingProxyType({}))


def checked(options: Mapping[str, Any]) -> dict[str, Any]:
    known = RequestOptions.__annotations__
    values = dict(options)
    for name, value in options.items():
        if name not in known:
            raise ConfigError(f'Unknown option "{name}".{suggest(name, known)}')
        if value is None:
            continue
        if name in ("top_k", "budget"):
            check_count(name, value)
        elif name in ("only", "exclude"):
            values[name] = (value,) if isinstance(value, str) else tuple(sorted(value))
        elif name in ("models", "tools") and not isinstance(value, Mapping):
            raise ConfigError(f"{name} must map the names in agent files to your app's names.")
        elif name == "query" and not isinstance(value, str):
            raise ConfigError(f"The query must be text, not {type(value).__name__}.")
        elif name == "placement" and value not in ("append", "rewrite"):
            raise ConfigError(f'placement must be "append" or "rewrite", not {value!r}.')
    return values


def with_overrides(options: Mapping[str, Any]) -> dict[str, Any]:
    return {**options, **_overrides.get()}


@contextmanager
def overrides(**options: Unpack[RequestOptions]) -> Iterator[None]:
    """Change the options of the calls made inside a `with` block, in this thread or task only.

    Args:
        **options: Any option of `Kit.prepare`. Each replaces the one that the call or the wrapped
            client has. `enabled=False` lets requests through unchanged.

    Raises:
        ConfigError: An option is unknown, or its value cannot be used.
    """
    token = _overrides.set({**_overrides.get(), **checked(options)})
    try:
        yield
    finally:
        _overrides.reset(token)
