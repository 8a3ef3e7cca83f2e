"""Decide which agent and skills a request gets, and in what order."""

import re
from typing import Literal, NamedTuple

from promptkit.assets.model import Agent, Skill
from promptkit.catalog.library import Library, Match, Names
from promptkit.catalog.snapshot import Catalog, pinned_skill, with_prerequisites

# None or True picks the agent that fits, if any does; False uses none.
AgentChoice = str | Agent | bool | None
Reason = Literal["pinned", "explicit", "matched", "prerequisite"]
MAX_ARGUMENT_CHARACTERS = 4000
_LONG_ARGUMENTS = '"(the text after the command in the user\'s message)"'
_COMMAND = re.compile(r"\s*+/(\S{1,200}+)(?:\s++|\Z)")


class Pick(NamedTuple):
    """A skill that a request gets. A lower priority has first call on the budget."""

    skill: Skill
    reason: Reason
    priority: int
    advice: tuple[str, ...] = ()
    arguments: str | None = None


class Choice(NamedTuple):
    agent: Agent | None
    agent_match: Match[Agent] | None
    picks: tuple[Pick, ...]
    matches: tuple[Match[Skill], ...]


def choose(
    catalog: Catalog,
    query: str,
    agent: AgentChoice = None,
    top_k: int | None = None,
    only: Names = None,
    exclude: Names = None,
) -> Choice:
    skills = catalog.skills
    only = None if only is None else skills._names(only)
    excluded = skills._names(exclude or ())
    matches = skills.select(query, top_k, only=only, exclude=excluded or None)
    agent_match = None
    if agent is None or agent is True:
        agent_match = next(iter(catalog.agents.select(query, 1)), None) if catalog.agents else None
        agent = agent_match.asset if agent_match else None
    elif isinstance(agent, str):
        agent = catalog.agents[agent]
    wanted: list[tuple[Skill | None, Reason]] = [
        (pinned_skill(skills, name), "pinned") for name in (agent.skills if agent else ())
    ]
    commanded, arguments = _command(skills, query)
    if commanded and commanded.name not in excluded and (only is None or commanded.name in only):
        matches = []
        wanted.append((commanded, "explicit"))
    wanted += [(match.asset, "matched") for match in matches]
    picks = _in_order(skills, wanted, excluded, arguments) if wanted else ()
    return Choice(agent or None, agent_match, picks, tuple(matches))


def named_choice(catalog: Catalog, names: tuple[str, ...]) -> Choice:
    """Skills that were chosen before, as far as they still exist."""
    wanted: list[tuple[Skill | None, Reason]] = [(catalog.skills.get(n), "matched") for n in names]
    others = set(catalog.skills).difference(names)
    return Choice(None, None, _in_order(catalog.skills, wanted, others, ""), ())


def _command(skills: Library[Skill], query: str) -> tuple[Skill | None, str]:
    command = _COMMAND.match(query)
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
    return tuple(
        Pick(
            skill,
            reasons.get(name, "prerequisite"),
            # Pinned skills are always present, so none may be crowded out by a prerequisite.
            priorities[name] - len(priorities) * (reasons.get(name) == "pinned"),
            tuple(text for text in skill.prerequisites if text not in skills),
            arguments if reasons.get(name) == "explicit" else None,
        )
        for name, skill in in_block.items()
    )
