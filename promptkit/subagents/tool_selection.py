"""Decide which tools a child gets, and keep the reason for each that it does not."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence

from promptkit.errors import ConfigError, not_found
from promptkit.formats.base import Message
from promptkit.matching.document import Document
from promptkit.matching.matcher import Matcher
from promptkit.model import Agent
from promptkit.selection.model_judge import names_in
from promptkit.subagents.delegation import SUBAGENT_RUN, Delegation, ToolConfig
from promptkit.subagents.replies import ending_of
from promptkit.subagents.tools import Tool
from promptkit.syntax.permissions import ToolAliases, ToolLimit

# Takes a system prompt and a user's text.
Ask = Callable[[str, str], Awaitable[Message]]
DEFAULT_MAX_TOOLS = 5
# An ability with this share of the best one's score is granted too.
_CLOSE_SHARE = 0.9
_SHORTLIST_FACTOR = 3
# Agent files use Claude Code's names for the tools that a provider runs.
_PROVIDER_NAMES = {"WebSearch": ("WebSearch", "web_search"), "WebFetch": ("WebFetch", "web_fetch")}
_CHOOSER_PROMPT = (
    "Choose the tools that the user's task needs, at most {most}, from this list:\n{listing}\n\n"
    "Do not do the task. Answer with only a JSON array of tool names."
)
_logger = logging.getLogger("promptkit")


class ToolSelector:
    def __init__(
        self,
        pool: Mapping[str, Tool],
        abilities: Mapping[str, Sequence[str]],
        aliases: ToolAliases | None,
        *,
        confines: bool,
    ) -> None:
        self.confines = confines
        self.pool, self.abilities = pool, abilities
        self._aliases: ToolAliases = {**_PROVIDER_NAMES, **(aliases or {})}
        for name in (name for group in abilities.values() for name in group):
            if name not in pool:
                raise not_found("tool", name, pool)
        self._tools = Matcher([Document(tool.name, tool.description) for tool in pool.values()])
        self._groups = Matcher([
            Document(name, " ".join(f"{tool} {pool[tool].description}" for tool in group))
            for name, group in abilities.items()
        ])  # fmt: skip

    def allows(self, agent: Agent | None, tool: str) -> bool:
        if agent is None:
            return True
        return ToolLimit(agent.tools, agent.disallowed_tools, self._aliases).permits(tool)

    def is_named(self, tool: str, rules: Sequence[str]) -> bool:
        return not ToolLimit(None, rules, self._aliases).permits(tool)

    def withheld(
        self, delegation: Delegation, agent: Agent | None, parent_tools: Sequence[str]
    ) -> dict[str, str]:
        """The tools that the child may not have, each with the reason."""
        config = delegation.tool_config
        for group in config.abilities:
            if group not in self.abilities:
                known = ", ".join(self.abilities) or "none"
                raise ConfigError(f'No ability is named "{group}". There are: {known}.')
        withheld = {n: "not in the app's pool" for n in config.fixed_tools if n not in self.pool}
        for name in self.pool:
            if reason := self.why_withheld(name, delegation, agent, name in parent_tools):
                withheld[name] = reason
        return withheld | {SUBAGENT_RUN: "a child cannot delegate"}

    def why_withheld(
        self, name: str, delegation: Delegation, agent: Agent | None, parent_has_it: bool
    ) -> str | None:
        if not delegation.tool_config.enabled:
            return "tools are not enabled"
        if self.is_named(name, delegation.tool_config.disabled_tools):
            return "in disabled_tools"
        if not self.allows(agent, name):
            return "not allowed by the agent's file"
        if (self.confines or delegation.inherit_parent_tools) and not parent_has_it:
            return "not one of the parent's tools"
        return None

    async def choose(
        self, task: str, config: ToolConfig, withheld: Mapping[str, str], ask: Ask
    ) -> list[str]:
        allowed = [name for name in self.pool if name not in withheld]
        fixed = [name for name in dict.fromkeys(config.fixed_tools) if name in allowed]
        others = [name for name in allowed if name not in fixed]
        strategy, most = config.selection_strategy, config.max_tools
        if most is None:
            most = DEFAULT_MAX_TOOLS if strategy in ("Keyword", "LLM", "Hybrid") else len(allowed)
        room = most - len(fixed)
        if room <= 0 or not others or strategy == "Manual":
            return fixed
        matching = [name for name in _ranked(self._tools, task) if name in others]
        by_relevance = list(dict.fromkeys(matching + others))
        if strategy == "Ability":
            groups = config.abilities or _ranked(self._groups, task, closest=True)
            members = {name for group in groups for name in self.abilities[group]}
            chosen = [name for name in by_relevance if name in members]
        elif strategy in ("LLM", "Hybrid"):
            offered = others if strategy == "LLM" else matching[: _SHORTLIST_FACTOR * room]
            answer = await self._ask(ask, task, offered, room) if offered else None
            chosen = matching if answer is None else answer
        else:
            chosen = matching if strategy == "Keyword" else by_relevance
        kept = {*fixed, *chosen[:room]}
        return [name for name in allowed if name in kept]

    async def _ask(self, ask: Ask, task: str, offered: list[str], most: int) -> list[str] | None:
        """None when the answer cannot be used."""
        listing = "\n".join(f"- {name}: {self.pool[name].description[:300]}" for name in offered)
        system = _CHOOSER_PROMPT.format(most=most, listing=listing)
        try:
            reply = await ask(system, task)
            if ending_of(reply) != "complete":
                return None
            answer = names_in(reply.text)
        except Exception as error:  # The child can still work with the matcher's choice.
            _logger.warning("The model chose no tools (%r), so keywords decide.", error)
            return None
        usable = list(dict.fromkeys(name for name in answer if name in offered))
        return usable if usable or not answer else None


def _ranked(matcher: Matcher, task: str, *, closest: bool = False) -> list[str]:
    ranking = matcher.rank(task)
    numbers = ranking.best(len(matcher.documents))
    if closest and numbers:
        numbers = ranking.best(len(numbers), _CLOSE_SHARE * ranking.scores.item(numbers[0]))
    return [matcher.documents[number].name for number in numbers]
