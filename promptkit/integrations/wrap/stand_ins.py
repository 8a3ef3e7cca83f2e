"""Stand-ins for an SDK's clients and modules, which differ from them in a few members."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

ORIGINAL = "_promptkit_original"


def subclass(base: type, members: Mapping[str, Any]) -> Any:
    # The SDKs put the class's name in the User-Agent header.
    return type(base.__name__, (base,), {"__module__": base.__module__, **members})


def copy_of(client: Any, members: Mapping[str, Any]) -> Any:
    """The original owns the connections, so the copy keeps it alive and closes nothing itself."""
    copy = object.__new__(subclass(type(client), {**members, "__del__": lambda self: None}))
    vars(copy).update(vars(client), **{ORIGINAL: client})
    return copy


def method_of(owner: Any, name: str) -> Callable[..., Any]:
    """Looked up for each call, so that a tracing library or a mock can still patch it later."""
    return lambda *arguments, **named: getattr(owner, name)(*arguments, **named)


def original_of(client: Any) -> Any:
    return getattr(client, "__dict__", {}).get(ORIGINAL, client)


def replaced_method(client: Any, depth: int = 4) -> str | None:
    """The path of a method that was replaced on this one client, as tracing libraries do."""
    package = {kind.__module__.partition(".")[0] for kind in type(client).__mro__} - {"builtins"}
    for name, member in getattr(client, "__dict__", {}).items():
        if not name.startswith("_") and inspect.isfunction(getattr(type(client), name, None)):
            return str(name)
        is_part = type(member).__module__.partition(".")[0] in package
        if depth and is_part and (path := replaced_method(member, depth - 1)):
            return f"{name.lstrip('_')}.{path}"
    return None


class StandIn:
    """Has the given members, and reads and sets every other on the original."""

    def __init__(self, original: Any, members: Mapping[str, Any]) -> None:
        vars(self).update(members, **{ORIGINAL: original})

    def __getattr__(self, name: str) -> Any:
        if ORIGINAL not in vars(self):  # as while it is being copied
            raise AttributeError(name)
        return getattr(vars(self)[ORIGINAL], name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(vars(self)[ORIGINAL], name, value)

    def __repr__(self) -> str:
        return f"<{vars(self)[ORIGINAL]!r}, with promptkit's skills>"
