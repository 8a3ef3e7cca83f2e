"""Decide which agent and skills one message gets, and in what order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from promptkit._base.threads import give_way
from promptkit.catalog.snapshot import pinned_skill
from promptkit.errors import check_text
from promptkit.model import Agent, Asset, Skill
from promptkit.options import AgentChoice
from promptkit.selection.commands import commands_in
from promptkit.selection.judge import Hearing
from promptkit.selection.rank import Match, Search, paths_in_play
from promptkit.selection.scope import Scope

Reason = Literal["always", "pinned", "explicit", "matched", "prerequisite", "fallback"]
# Who wrote a query: the user just now, the user earlier, a model as the task for a child, or a
# model or a tool in passing.
Voice = Literal["new", "past", "task", "other"]
Wanted = tuple[Skill, Reason]


class Pick(NamedTuple):
    """A skill that a request gets. A lower priority has first call on the budget."""

    skill: Skill
    reason: Reason
    priority: int
    # Its prerequisites that are no skills.
    advice: tuple[str, ...] = ()
    arguments: str | None = None
    # Whether it must arrive whole.
    is_policy: bool = False
    # Whether only the fallback brings it, so that it comes whole in spare room, or not at all.
    is_spare: bool = False
    # A template's text, with this request's values in it.
    body: str | None = None


class Selection(NamedTuple):
    """The agent and skills that one message gets, before the budget has its say."""

    agent: Agent | None
    agent_match: Match[Agent] | None
    picks: tuple[Pick, ...]
    matches: tuple[Match[Skill], ...]
    # The skills that the message calls by name.
    commanded: tuple[str, ...]
    # The skills that the message itself asks for, with their prerequisites.
    asked: tuple[str, ...]

    # What went into it, for explanations.
    scope: Scope
    voice: Voice
    search: Search[Skill]
    agent_search: Search[Agent] | None
    hearing: Hearing | None
    # For a bare "yes", this selection is about the offer, and that one about the word itself.
    of_reply: "Selection | None" = None

    @property
    def query(self) -> str:
        return self.search.query

    @property
    def spare(self) -> tuple[str, ...]:
        """The skills that only the fallback brings, with their prerequisites."""
        return tuple(pick.skill.name for pick in self.picks if pick.is_spare)

    @property
    def needed(self) -> tuple[str, ...]:
        return tuple(pick.skill.name for pick in self.picks if not pick.is_spare)


def select(
    scope: Scope,
    query: str,
    agent: AgentChoice,
    voice: Voice,
    hearing: Hearing | None = None,
    *,
    present: tuple[str, ...] = (),
    current_agent: Agent | None = None,
    paths: tuple[str, ...] = (),
    at_most: int | None = None,
) -> Selection:
    """Anyone's words may suggest skills, but only a request can give a command or name a file.

    Args:
        agent: The agent to use, or None to choose one.
        present: The skills that the conversation has already.
        current_agent: The agent that it has, which stays unless another clearly fits.
        paths: The files that the model's tools have touched.
        at_most: A further limit on the number of matches.
    """
    check_text("The query", query)
    context, is_a_request = scope.options.context, voice != "other"
    commands = commands_in(query, scope.skills) if is_a_request else {}
    if voice == "task":
        commands = {name: text for name, text in commands.items() if scope.skills.may_fetch(name)}
    is_new = voice in ("new", "task") and not commands

    top_k = scope.top_k if at_most is None else min(scope.top_k, at_most)
    named = paths_in_play(scope.skills, query, context) if is_a_request else ()
    search = Search(scope.skills, query, top_k, paths + named, present, scope.always)
    matches = [] if commands else best_matches(search, hearing, is_new)

    agent_search = agent_match = None
    chosen = scope.agent_named(agent)
    if agent is None or agent is True:
        named = paths_in_play(scope.agents, query, context) if is_a_request else ()
        current = (current_agent.name,) if current_agent else ()
        agent_search = Search(scope.agents, query, 1, paths + named, current)
        if scope.agents:
            agent_match = next(iter(best_matches(agent_search, hearing, is_new)), None)
        chosen = agent_match.asset if agent_match else current_agent

    asked: list[Wanted] = [(scope.skills[name], "explicit") for name in commands]
    asked += [(match.asset, "matched") for match in matches]
    return Selection(
        agent=chosen,
        agent_match=agent_match,
        picks=picks_for(scope, standing(scope, chosen) + asked, commands),
        matches=tuple(matches),
        commanded=tuple(commands),
        asked=with_needs(scope, (skill.name for skill, _ in asked)),
        scope=scope,
        voice=voice,
        search=search,
        agent_search=agent_search,
        hearing=hearing,
    )


def best_matches(
    search: Search[Asset], hearing: Hearing | None = None, is_new: bool = False
) -> list[Match[Asset]]:
    """The steps of matching, in order. Each may change what the one before it chose."""
    give_way()
    matches = search.by_words()
    if hearing:
        matches = hearing.review(search, matches, may_ask=is_new)
    return search.with_paths(matches) if search.reached else matches


def plain_search(scope: Scope, query: str) -> Search[Skill]:
    """For a menu or a tool, which want the nearest skills whatever the conversation has."""
    paths = paths_in_play(scope.skills, check_text("The query", query), scope.options.context)
    return Search(scope.skills, query, 1, paths)


def standing(scope: Scope, agent: Agent | None) -> list[Wanted]:
    """What a prompt holds whatever the query. The order is fixed, for providers' caches."""
    wanted: list[Wanted] = [(scope.skills[name], "always") for name in sorted(scope.always)]
    for name in agent.skills if agent else ():
        # A plugin's agent means its own plugin's skill, if there is one.
        own = scope.skills.get(f"{agent.plugin}:{name}") if agent and agent.plugin else None
        if skill := own or pinned_skill(scope.skills, name):
            wanted.append((skill, "pinned"))
    return wanted


def with_needs(scope: Scope, names: Iterable[str]) -> tuple[str, ...]:
    """The names, each after those of its prerequisites."""
    needed = (each for name in names for each in scope.with_prerequisites(scope.skills[name]))
    return tuple(dict.fromkeys(skill.name for skill in needed))


def picks_for(
    scope: Scope, wanted: Sequence[Wanted], arguments: Mapping[str, str] | None = None
) -> tuple[Pick, ...]:
    """Prerequisites come first in the block, but after the skill that needs them in the budget."""
    reasons: dict[str, Reason] = {}
    for skill, reason in wanted:
        if skill.name not in reasons or reason == "explicit":
            reasons[skill.name] = reason
    in_block: dict[str, Skill] = {}
    priorities: dict[str, int] = {}
    for name in reasons:
        needed = scope.with_prerequisites(scope.skills[name])
        in_block.update((skill.name, skill) for skill in needed)
        for skill in reversed(needed):
            priorities.setdefault(skill.name, len(priorities))
    # These are always present, so none may be crowded out by a prerequisite.
    for name, reason in reasons.items():
        if reason in ("always", "pinned"):
            priorities[name] -= len(priorities)
    spare = {*with_needs(scope, (name for name in reasons if reasons[name] == "fallback"))}
    if spare:
        roots = (name for name in reasons if reasons[name] not in ("fallback", "prerequisite"))
        spare.difference_update(with_needs(scope, roots))
    return tuple(
        Pick(
            skill,
            reasons.get(name, "prerequisite"),
            priorities[name],
            # The name of a hidden skill is no advice.
            advice=tuple(t for t in skill.prerequisites if t not in scope.skills.collection),
            arguments=arguments.get(name) if arguments else None,
            is_policy=name in scope.always,
            is_spare=name in spare and name not in scope.always,
        )
        for name, skill in in_block.items()
    )
