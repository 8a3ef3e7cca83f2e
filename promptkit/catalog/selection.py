"""Decide which agent and skills a request gets, and in what order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from attrs import field, fields, frozen

from promptkit.assets.conditions import Context, holds
from promptkit.assets.model import Agent, Asset, Skill
from promptkit.callbacks import give_way
from promptkit.catalog.calls import calls_in
from promptkit.catalog.catalog import pinned_skill, with_prerequisites
from promptkit.catalog.filters import Fence, Filters
from promptkit.catalog.judge import JudgeStep
from promptkit.catalog.library import (
    Library,
    Match,
    Question,
    by_matching,
    by_paths,
    check_query,
    in_context,
    is_loaded,
    is_matchable,
    masks_of,
    nearest,
)
from promptkit.catalog.masks import paths_in_play
from promptkit.errors import not_found

# None or True picks the agent that fits, if any does; False uses none.
AgentChoice = str | Agent | bool | None
Reason = Literal["always", "pinned", "explicit", "matched", "prerequisite"]
# Who wrote a query: the user just now, the user earlier, or a model or a tool.
Voice = Literal["new", "past", "other"]
MAX_ARGUMENT_CHARACTERS = 4000
_LONG_ARGUMENTS = '"(the text after the command in the user\'s message)"'
# These change from turn to turn, and tell nothing about who is asking.
_PASSING_KEYS = ("paths", "today")
_NO_NAMES: frozenset[str] = frozenset()


class Tools(NamedTuple):
    """The names of the on-demand tools that the request offers, for the block to mention."""

    load_tool: str | None = None
    read_tool: str | None = None


NO_TOOLS = Tools()


@frozen(kw_only=True)
class Rules:
    """Every option of a request that decides what it gets. It is its own cache key."""

    # Of this, `Selector.scope` puts into the key what matters.
    context: Context = field(factory=dict, hash=False, repr=False)
    agent: AgentChoice = None
    top_k: int | None = None
    only: tuple[str, ...] | None = None
    exclude: tuple[str, ...] | None = None
    budget: int = 0
    conversation_budget: int = 0
    offered: Tools = NO_TOOLS
    menu: bool = False
    forget_after: int | None = None
    switch_agent: bool = False
    match_tool_results: bool = False

    @property
    def key(self) -> tuple[object, ...]:
        """The same in every process. Stored records are found by it, so its start is fixed.

        A field that is added later joins the key by itself, whenever it is not at its default.
        """
        limits = self.top_k, self.only, self.exclude, self.budget, self.conversation_budget
        later = [
            (each.name, value)
            for each in _LATER_FIELDS
            if (value := getattr(self, each.name)) != each.default
        ]
        return self.agent_key, limits, *self.offered, *later

    @property
    def agent_key(self) -> object:
        agent = self.agent
        return (agent, agent.system_prompt) if isinstance(agent, Agent) else agent

    @property
    def matches_agent(self) -> bool:
        return self.agent is None or self.agent is True


_LATER_FIELDS = fields(Rules)[fields(Rules).index(fields(Rules).offered) + 1 :]


class Pick(NamedTuple):
    """A skill that a request gets. A lower priority has first call on the budget."""

    skill: Skill
    reason: Reason
    priority: int
    advice: tuple[str, ...] = ()
    arguments: str | None = None
    # A template's text, with this request's values in it.
    body: str | None = None


class Choice(NamedTuple):
    """The agent and skills that one query gets, before the budget has its say."""

    agent: Agent | None
    agent_match: Match[Agent] | None
    picks: tuple[Pick, ...]
    matches: tuple[Match[Skill], ...]
    # The skills that the query itself asks for, with their prerequisites.
    asked: tuple[str, ...] = ()


class Decision(NamedTuple):
    """One choice with what went into it, kept only for a caller that will explain it."""

    selector: "Selector"
    voice: Voice
    question: Question[Skill]
    # None when the agent was not left to matching.
    agent_question: Question[Agent] | None
    commanded: tuple[str, ...]
    choice: Choice


class Step(Protocol):
    """One stage of selection. It gets what the steps before it chose, and returns its own list."""

    def __call__(
        self, question: Question[Asset], chosen: list[Match[Asset]]
    ) -> list[Match[Asset]]: ...


class Selector:
    """Chooses from one snapshot under one request's rules.

    `skills` and `agents` hold only what the request's view and context let it see. Nothing later
    looks anywhere else, and so nothing later can get past them.
    """

    def __init__(
        self,
        skills: Library[Skill],
        agents: Library[Agent],
        rules: Rules,
        top_k: int,
        fence: Fence,
        filters: Filters,
        always: tuple[str, ...] = (),
        judge: JudgeStep | None = None,
        decisions: list[Decision] | None = None,
    ) -> None:
        self.rules, self.fence, self.judge = rules, fence, judge
        self._decisions = decisions
        self.top_k = top_k if rules.top_k is None else rules.top_k
        self._only = None if rules.only is None else filters.names(skills, rules.only, "only")
        self._excluded = (
            filters.names(skills, rules.exclude, "exclude") if rules.exclude else _NO_NAMES
        )
        named = filters.names(skills, always, "always") if always else _NO_NAMES
        skills = fence.skills(skills, filters) if fence else skills
        self.skills, self.agents = (
            in_context(skills, rules.context),
            in_context(agents, rules.context),
        )
        self._always = frozenset(filter(self.may_send, named | masks_of(skills).always))
        self.has_paths = bool(masks_of(skills).patterns)
        self._steps: Sequence[Step] = (
            (by_matching, judge, by_paths) if judge else (by_matching, by_paths)
        )

    def choose(
        self,
        query: str,
        agent: AgentChoice,
        voice: Voice = "past",
        *,
        present: tuple[str, ...] = (),
        paths: tuple[str, ...] = (),
        top_k: int | None = None,
        current: Agent | None = None,
    ) -> Choice:
        """Anyone's words may suggest skills, but only the user's can give a /command.

        `present` and `current` are the skills and the agent that the conversation has already.
        """
        check_query(query)
        commanded = self.commands(query) if voice != "other" else {}
        is_new = voice == "new" and not commanded
        if voice != "other" and (self.has_paths or masks_of(self.agents).patterns):
            paths += paths_in_play(query, self.rules.context)
        top_k = self.top_k if top_k is None else min(top_k, self.top_k)
        about, question = self._about(query, top_k, present, paths, is_new), None
        matches = [] if commanded else self._select(about)
        if agent is None or agent is True:
            held = (current.name,) if current else ()
            question = Question(self.agents, query, 1, present=held, paths=paths, is_new=is_new)
            agent_match = next(iter(self._select(question)), None) if self.agents else None
            chosen = agent_match.asset if agent_match else current
        else:
            chosen, agent_match = self.agent_named(agent), None
        asked: list[tuple[Skill, Reason]] = [(self.skills[n], "explicit") for n in commanded]
        asked += [(match.asset, "matched") for match in matches]
        picks = self.picks([*self.standing(chosen), *asked], commanded)
        names = self.with_needs(skill.name for skill, _ in asked)
        choice = Choice(chosen, agent_match, picks, tuple(matches), names)
        if self._decisions is not None:
            self._decisions.append(Decision(self, voice, about, question, (*commanded,), choice))
        return choice

    def standing(self, agent: Agent | None) -> list[tuple[Skill, Reason]]:
        """What a prompt holds whatever the query. The order is fixed, for providers' caches."""
        wanted: list[tuple[Skill, Reason]] = [
            (self.skills[name], "always") for name in sorted(self._always)
        ]
        # A plugin's agent means its own plugin's skill, if there is one.
        prefix = f"{agent.plugin}:" if agent and agent.plugin else ""
        pins = (
            self.skills.get(prefix + name) or pinned_skill(self.skills, name)
            for name in (agent.skills if agent else ())
        )
        return wanted + [(skill, "pinned") for skill in pins if skill]

    def picks(
        self, wanted: Sequence[tuple[Skill, Reason]], arguments: Mapping[str, str] | None = None
    ) -> tuple[Pick, ...]:
        return _in_order(self.skills, wanted, self._excluded, arguments or {}) if wanted else ()

    def with_needs(self, names: Iterable[str]) -> tuple[str, ...]:
        """The names, each after those of its prerequisites."""
        skills, skip = self.skills, self._excluded
        needed = (each for name in names for each in with_prerequisites(skills, skills[name], skip))
        return tuple(dict.fromkeys(skill.name for skill in needed))

    def commands(self, query: str) -> dict[str, str]:
        """The names of the skills that the query calls, each with its arguments."""
        return {
            skill.name: arguments if len(arguments) <= MAX_ARGUMENT_CHARACTERS else _LONG_ARGUMENTS
            for skill, _, _, arguments in calls_in(query, self.skills)
            if skill.user_invocable and self.may_select(skill.name)
        }

    def agent_named(self, wanted: AgentChoice) -> Agent | None:
        if isinstance(wanted, str):
            return self.agents[wanted]
        if isinstance(wanted, Agent) and not holds(wanted.when, self.rules.context):
            raise not_found("agent in this context", wanted.name, ())
        return wanted if isinstance(wanted, Agent) else None

    def may_send(self, name: str) -> bool:
        """A pin, a prerequisite or a policy needs only this, and need not be in `only`."""
        skill = self.skills.get(name)
        return skill is not None and skill.name not in self._excluded

    def may_select(self, name: str) -> bool:
        return self.may_send(name) and (self._only is None or self.skills[name].name in self._only)

    def may_fetch(self, name: str) -> bool:
        """Whether a model may load the skill for itself."""
        return self.may_select(name) and is_matchable(self.skills[name])

    def may_keep_deleted(self, name: str) -> bool:
        """A skill that is gone has no tags to check, so any allow-list counts against it."""
        return not (self.fence or self._only is not None or name in self._excluded)

    def nearest(self, query: str, limit: int) -> list[Match[Skill]]:
        """The best matches that a model may load, however weak."""
        return nearest(self._plain_question(query), limit, fill=False)

    def fits(self, query: str) -> bool:
        """Whether matching alone selects any skill."""
        question = self._plain_question(query)
        return bool(by_paths(question, by_matching(question, [])))

    def scope(self, has_id: bool) -> tuple[object, ...]:
        """What keeps one user's records from another's who writes the same words.

        With the app's id for the conversation, the call's context may change from turn to turn.
        """
        fence, context = self.fence, self.rules.context
        keys = set(fence.context)
        if context and not has_id:
            keys |= masks_of(self.skills).context_keys | masks_of(self.agents).context_keys
            if isinstance(agent := self.rules.agent, Agent) and agent.template:
                keys |= context.keys()
        told = [(key, context[key]) for key in sorted(keys & context.keys() - {*_PASSING_KEYS})]
        scope = fence.only, fence.exclude, fence.always, told
        return scope if any(scope) else ()

    def _plain_question(self, query: str) -> Question[Skill]:
        paths = paths_in_play(check_query(query), self.rules.context) if self.has_paths else ()
        return Question(self.skills, query, 1, self._only, self._excluded, paths=paths)

    def _about(
        self, query: str, top_k: int, present: tuple[str, ...], paths: tuple[str, ...], is_new: bool
    ) -> Question[Skill]:
        only, excluded = self._only, self._excluded
        return Question(
            self.skills, query, top_k, only, excluded, present, paths, self._always, is_new
        )

    def _select(self, question: Question[Asset]) -> list[Match[Asset]]:
        give_way()
        chosen: list[Match[Asset]] = []
        for step in self._steps:
            chosen = step(question, chosen)
        return chosen


def _in_order(
    skills: Library[Skill],
    wanted: Sequence[tuple[Skill, Reason]],
    excluded: frozenset[str],
    arguments: Mapping[str, str],
) -> tuple[Pick, ...]:
    """Prerequisites come first in the block, but after the skill that needs them in the budget."""
    reasons: dict[str, Reason] = {}
    for skill, reason in wanted:
        if skill.name not in excluded and (skill.name not in reasons or reason == "explicit"):
            reasons[skill.name] = reason
    in_block: dict[str, Skill] = {}
    priorities: dict[str, int] = {}
    for name in reasons:
        needed = with_prerequisites(skills, skills[name], excluded)
        in_block.update((skill.name, skill) for skill in needed)
        for skill in reversed(needed):
            priorities.setdefault(skill.name, len(priorities))
    # These are always present, so none may be crowded out by a prerequisite.
    for name, reason in reasons.items():
        if reason in ("always", "pinned"):
            priorities[name] -= len(priorities)
    return tuple(
        Pick(
            skill,
            reasons.get(name, "prerequisite"),
            priorities[name],
            # The name of a hidden skill is no advice.
            tuple(text for text in skill.prerequisites if not is_loaded(skills, text)),
            arguments.get(name, "") if reasons.get(name) == "explicit" else None,
        )
        for name, skill in in_block.items()
    )
