"""Decide which agent and skills a request gets, and in what order."""

import re
from collections.abc import Sequence
from typing import Generic, Literal, NamedTuple, Protocol

from attrs import fields, frozen

from promptkit.assets.model import Agent, Asset, Skill
from promptkit.catalog.catalog import Catalog, pinned_skill, with_prerequisites
from promptkit.catalog.library import (
    Library,
    Match,
    is_matchable,
    loaded_names,
    resolve_names,
    select_beside,
)
from promptkit.matching.query import without_host_text

# None or True picks the agent that fits, if any does; False uses none.
AgentChoice = str | Agent | bool | None
Reason = Literal["pinned", "explicit", "matched", "prerequisite"]
MAX_ARGUMENT_CHARACTERS = 4000
_LONG_ARGUMENTS = '"(the text after the command in the user\'s message)"'
_COMMAND = re.compile(r"\s*+/(\S{1,200}+)(?:\s++|\Z)")


class Tools(NamedTuple):
    """The names of the on-demand tools that the request offers, for the block to mention."""

    load_tool: str | None = None
    read_tool: str | None = None


NO_TOOLS = Tools()


@frozen(kw_only=True)
class Rules:
    """Every option of a request that decides what it gets. It is its own cache key."""

    agent: AgentChoice = None
    top_k: int | None = None
    only: tuple[str, ...] | None = None
    exclude: tuple[str, ...] | None = None
    budget: int = 0
    conversation_budget: int = 0
    offered: Tools = NO_TOOLS

    @property
    def key(self) -> tuple[object, ...]:
        """The same in every process. Stored records are found by it, so its start is fixed.

        A field that is added later joins the key by itself, whenever it is not at its default.
        """
        agent = self.agent
        named = (agent, agent.system_prompt) if isinstance(agent, Agent) else agent
        limits = self.top_k, self.only, self.exclude, self.budget, self.conversation_budget
        later = [
            (each.name, value)
            for each in _LATER_FIELDS
            if (value := getattr(self, each.name)) != each.default
        ]
        return named, limits, *self.offered, *later


_LATER_FIELDS = fields(Rules)[fields(Rules).index(fields(Rules).offered) + 1 :]


class Pick(NamedTuple):
    """A skill that a request gets. A lower priority has first call on the budget."""

    skill: Skill
    reason: Reason
    priority: int
    advice: tuple[str, ...] = ()
    arguments: str | None = None


class Choice(NamedTuple):
    """The agent and skills that one query gets, before the budget has its say."""

    agent: Agent | None
    agent_match: Match[Agent] | None
    picks: tuple[Pick, ...]
    matches: tuple[Match[Skill], ...]


class Question(NamedTuple, Generic[Asset]):
    """What a selection step is asked: which of the library's skills, or agents, fit the query."""

    library: Library[Asset]
    query: str
    top_k: int | None = None
    only: set[str] | None = None
    exclude: set[str] | None = None
    # The skills that earlier turns have brought.
    present: tuple[str, ...] = ()


class Step(Protocol):
    """One stage of selection. It gets what the steps before it chose, and returns its own list."""

    def __call__(
        self, question: Question[Asset], chosen: list[Match[Asset]]
    ) -> list[Match[Asset]]: ...


def by_matching(question: Question[Asset], chosen: list[Match[Asset]]) -> list[Match[Asset]]:
    return select_beside(*question)


@frozen
class Selector:
    """Chooses from one catalog under one request's rules."""

    catalog: Catalog
    rules: Rules
    steps: Sequence[Step] = (by_matching,)

    def choose(
        self, query: str, agent: AgentChoice, by_user: bool = True, present: tuple[str, ...] = ()
    ) -> Choice:
        """Anyone's words may suggest skills, but only the user's can give a /command."""
        skills = self.catalog.skills
        only, excluded = self._filters()
        top_k = self.rules.top_k
        matches = self._select(Question(skills, query, top_k, only, excluded or None, present))
        chosen, agent_match = self._agent(query, agent)
        wanted: list[tuple[Skill | None, Reason]] = [
            (pinned_skill(skills, name), "pinned") for name in (chosen.skills if chosen else ())
        ]
        commanded, arguments = _command(skills, query) if by_user else (None, "")
        if commanded and self.allows(commanded):
            matches = []
            wanted.append((commanded, "explicit"))
        wanted += [(match.asset, "matched") for match in matches]
        picks = _in_order(skills, wanted, excluded, arguments) if wanted else ()
        return Choice(chosen, agent_match, picks, tuple(matches))

    def allows(self, skill: Skill) -> bool:
        only, excluded = self._filters()
        return skill.name not in excluded and (only is None or skill.name in only)

    def reachable(self) -> set[str]:
        """The skills that a model may fetch for itself."""
        skills, (only, excluded) = self.catalog.skills, self._filters()
        allowed = (set(skills) if only is None else only) - excluded
        return {name for name in allowed if is_matchable(skills[name])}

    def check(self) -> None:
        """Raise for a name in the rules that is not loaded."""
        for selectors in filter(None, (self.rules.only, self.rules.exclude)):
            resolve_names(self.catalog.skills, selectors)
        if isinstance(self.rules.agent, str):
            self._agent("", self.rules.agent)

    def _filters(self) -> tuple[set[str] | None, set[str]]:
        skills, only, exclude = self.catalog.skills, self.rules.only, self.rules.exclude
        return (
            None if only is None else loaded_names(skills, only),
            loaded_names(skills, exclude) if exclude else set(),
        )

    def _agent(self, query: str, wanted: AgentChoice) -> tuple[Agent | None, Match[Agent] | None]:
        agents = self.catalog.agents
        if isinstance(wanted, str):
            return agents[wanted], None
        if wanted is not None and wanted is not True:
            return wanted or None, None
        matches = self._select(Question(agents, query)) if agents else []
        return (matches[0].asset, matches[0]) if matches else (None, None)

    def _select(self, question: Question[Asset]) -> list[Match[Asset]]:
        chosen: list[Match[Asset]] = []
        for step in self.steps:
            chosen = step(question, chosen)
        return chosen


def named_choice(catalog: Catalog, names: tuple[str, ...]) -> Choice:
    """Skills that were chosen before, as far as they still exist."""
    wanted: list[tuple[Skill | None, Reason]] = [(catalog.skills.get(n), "matched") for n in names]
    others = set(catalog.skills).difference(names)
    return Choice(None, None, _in_order(catalog.skills, wanted, others, ""), ())


def _command(skills: Library[Skill], query: str) -> tuple[Skill | None, str]:
    command = _COMMAND.match(query := without_host_text(query))
    skill = command and (skills.get(command[1]) or skills.get(command[1].lower()))
    if not (command and skill and skill.user_invocable):
        return None, ""
    arguments = query[command.end() :].strip()
    return skill, arguments if len(arguments) <= MAX_ARGUMENT_CHARACTERS else _LONG_ARGUMENTS


def _in_order(
    skills: Library[Skill],
    wanted: list[tuple[Skill | None, Reason]],
    excluded: set[str],
    arguments: str,
) -> tuple[Pick, ...]:
    """Prerequisites come first in the block, but after the skill that needs them in the budget."""
    reasons: dict[str, Reason] = {}
    for skill, reason in wanted:
        if (
            skill
            and skill.name not in excluded
            and (skill.name not in reasons or reason == "explicit")
        ):
            reasons[skill.name] = reason
    in_block: dict[str, Skill] = {}
    priorities: dict[str, int] = {}
    for name in reasons:
        needed = with_prerequisites(skills, skills[name], excluded)
        in_block.update((skill.name, skill) for skill in needed)
        for skill in reversed(needed):
            priorities.setdefault(skill.name, len(priorities))
    # Pinned skills are always present, so none may be crowded out by a prerequisite.
    for name, reason in reasons.items():
        if reason == "pinned":
            priorities[name] -= len(priorities)
    return tuple(
        Pick(
            skill,
            reasons.get(name, "prerequisite"),
            priorities[name],
            tuple(text for text in skill.prerequisites if text not in skills),
            arguments if reasons.get(name) == "explicit" else None,
        )
        for name, skill in in_block.items()
    )
