"""Apply an agent's `tools` and `disallowedTools` to the tools that an app really has."""

from collections.abc import Container, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from promptkit._base.lazy import regex

ToolAliases = Mapping[str, str | Iterable[str]]
_SCOPE = regex(r"\([^()]*+\)?")
# A name or a glob, without the punctuation of the sentence that it was written in.
_NAME = regex(r"[\w*](?:[\w*?.:-]*[\w*])?")


class ToolLimit(NamedTuple):
    """The rules of one agent. An unclear rule allows nothing, and denies every tool that it names.

    A scope such as Bash(git:*) counts as unclear, since it cannot be enforced here.
    """

    # None allows all.
    allowed: Sequence[str] | None
    denied: Sequence[str] = ()
    aliases: ToolAliases | None = None
    exempt: Container[str] = ()

    def permits(self, tool: str, group: str = "") -> bool:
        """A rule may name the tool, or the group in which a request declares it."""
        if tool in self.exempt:
            return True
        names = [tool, group] if group else [tool]
        negated = [rule[1:] for rule in self.allowed or () if rule.startswith("!")]
        if self._names_any(_with_bare_names([*self.denied, *negated]), names):
            return False
        return self.allowed is None or self._names_any(self.allowed, names)

    def among(self, offered: Iterable[str]) -> "ToolLimit | None":
        """The limit as it applies to one request's tools, or None if it says nothing of them.

        An agent that was written for another host lists that host's tools. Unless the app has
        mapped the names, a list that names none of the request's tools is taken for such a list.
        """
        offered = [name for name in offered if name not in self.exempt]
        if not offered:
            return None
        limit = self
        if self.allowed and self.aliases is None:
            is_for_these = self._names_any(_with_bare_names(self.allowed), offered)
            limit = self if is_for_these else self._replace(allowed=None)
        return None if limit.allowed is None and not limit.denied else limit

    def _names_any(self, rules: Iterable[str], tools: Sequence[str]) -> bool:
        for rule in rules:
            meant = (self.aliases or {}).get(rule, rule)
            for pattern in [meant] if isinstance(meant, str) else meant:
                if any(_is_named(tool, pattern) for tool in tools):
                    return True
        return False


def _with_bare_names(rules: Sequence[str]) -> list[str]:
    return [*rules, *(name for rule in rules for name in _NAME.findall(_SCOPE.sub(" ", rule)))]


def _is_named(tool: str, pattern: str) -> bool:
    # "mcp__server" stands for all of that server's tools.
    is_server = pattern.startswith("mcp__") and tool.startswith(f"{pattern}__")
    return is_server or fnmatchcase(tool.lower(), pattern.lower())
