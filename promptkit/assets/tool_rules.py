"""Apply an agent's `tools` and `disallowedTools` to the tools that an app really has."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from promptkit.assets.model import Agent

ToolAliases = Mapping[str, str | Iterable[str]]


def permits(agent: Agent | None, tool: str, aliases: ToolAliases | None = None) -> bool:
    """A scope such as Bash(git:*) cannot be enforced here: it grants nothing, and denies all."""
    if agent is None:
        return True
    denied = [*agent.disallowed_tools, *(rule.partition("(")[0] for rule in agent.disallowed_tools)]
    if _is_named(tool, denied, aliases or {}):
        return False
    return agent.tools is None or _is_named(tool, agent.tools, aliases or {})


def _is_named(tool: str, rules: Iterable[str], aliases: ToolAliases) -> bool:
    for rule in rules:
        meant = aliases.get(rule, rule)
        for pattern in [meant] if isinstance(meant, str) else meant:
            # "mcp__server" stands for all of that server's tools.
            is_server = pattern.startswith("mcp__") and tool.startswith(f"{pattern}__")
            if is_server or fnmatchcase(tool.lower(), pattern.lower()):
                return True
    return False
