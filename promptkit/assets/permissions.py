"""Apply an agent's `tools` and `disallowedTools` to the tools that an app really has."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from promptkit.lazy import regex

ToolAliases = Mapping[str, str | Iterable[str]]
_SCOPE = regex(r"\([^()]*+\)?")


def permits(
    tool: str,
    allowed: Iterable[str] | None,
    denied: Iterable[str] = (),
    aliases: ToolAliases | None = None,
) -> bool:
    """`allowed` of None allows all. What is unclear grants nothing, and denies all that it names.

    So does a scope such as Bash(git:*), which cannot be enforced here.
    """
    rules = None if allowed is None else list(allowed)
    denied = [*denied, *(rule[1:] for rule in rules or () if rule.startswith("!"))]
    denied += [name for rule in denied for name in re.split(r"[\s,;]+", _SCOPE.sub(" ", rule))]
    if _is_named(tool, denied, aliases or {}):
        return False
    return rules is None or _is_named(tool, rules, aliases or {})


def _is_named(tool: str, rules: Iterable[str], aliases: ToolAliases) -> bool:
    for rule in rules:
        meant = aliases.get(rule, rule)
        for pattern in [meant] if isinstance(meant, str) else meant:
            # "mcp__server" stands for all of that server's tools.
            is_server = pattern.startswith("mcp__") and tool.startswith(f"{pattern}__")
            if is_server or fnmatchcase(tool.lower(), pattern.lower()):
                return True
    return False
