"""Take text back out of a conversation: what is no longer allowed, or no longer relevant.

Either costs the provider's cache from the first block that changes, so the other blocks stay.
"""

from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple, cast

from attrs import evolve

from promptkit.assets.model import Agent, Skill
from promptkit.catalog.library import Match, is_loaded
from promptkit.catalog.selection import Pick, Reason
from promptkit.conversation.state import IN_SYSTEM, Addition, Sent, State
from promptkit.conversation.transcript import Transcript
from promptkit.rendering.assembly import Assembler
from promptkit.rendering.budget import Block

# Forgetting waits until it frees this share of the conversation's tokens for skills.
FORGOTTEN_SHARE = 1 / 3
_BROUGHT = ("always", "pinned", "prerequisite")
_NONE: Set[str] = frozenset()


class Reviser(NamedTuple):
    assembler: Assembler
    transcript: Transcript

    def agent_of(self, state: State) -> Agent | None:
        selector = self.assembler.selector
        if isinstance(selector.rules.agent, Agent):
            return selector.rules.agent
        return selector.agents.get(state.agent) if state.agent else None

    def conform(self, state: State, agent_option: str) -> State:
        """The state as this request's agent, filters, view, context and budget allow it."""
        selector, before = self.assembler.selector, state
        state = self._with_allowed_agent(state, agent_option)
        sent = [each for addition in state.additions for each in addition.sent]
        gone = {each.name for each in sent if not self._may_keep(each)}
        if gone or state.agent != before.agent:
            gone = self._with_orphans(state, sent, gone)
        unlisted = {
            name
            for addition in state.additions
            for name in addition.listed
            if not (selector.may_fetch(name) or self._was_only_deleted(name))
        }
        if gone or unlisted:
            state = self._without(state, gone, unlisted)
        return state if state.budget == selector.rules.budget else self._refitted(state)

    def forget(self, state: State, turns: int) -> State:
        """Drop the skills that no recent turn was about: together, and once in so many turns."""
        if state.clock - state.last_forgotten < turns:
            return state
        selector, last = self.assembler.selector, dict(state.last_relevant)
        standing = selector.with_needs(s.name for s, _ in selector.standing(self.agent_of(state)))
        stale = [
            sent
            for sent in state.sent
            if state.clock - last.get(sent.name, 0) >= turns and sent.name not in standing
        ]
        if sum(sent.tokens for sent in stale) < max(FORGOTTEN_SHARE * state.tokens, 1):
            return state
        gone = {sent.name for sent in stale}
        relevant = tuple(pair for pair in state.last_relevant if pair[0] not in gone)
        state = evolve(state, last_forgotten=state.clock, last_relevant=relevant)
        return self._without(state, gone, _NONE)

    def _may_keep(self, sent: Sent) -> bool:
        selector = self.assembler.selector
        if not is_loaded(selector.skills, sent.name):
            return not sent.is_conditional and self._was_only_deleted(sent.name)
        return (selector.may_send if sent.reason in _BROUGHT else selector.may_select)(sent.name)

    def _was_only_deleted(self, name: str) -> bool:
        selector = self.assembler.selector
        return not is_loaded(selector.skills, name) and selector.may_keep_deleted(name)

    def _with_orphans(self, state: State, sent: list[Sent], gone: set[str]) -> set[str]:
        """A pin or a prerequisite goes with what brought it, and stays while that stays."""
        selector = self.assembler.selector
        roots = [s.name for s in sent if s.name not in gone and s.reason not in _BROUGHT]
        roots += [skill.name for skill, _ in selector.standing(self.agent_of(state))]
        needed = {*roots, *selector.with_needs(filter(selector.may_send, roots))}
        return {each.name for each in sent} - needed

    def _with_allowed_agent(self, state: State, option: str) -> State:
        selector, rules = self.assembler.selector, self.assembler.selector.rules
        spoke = {each.agent for each in state.additions if each.agent}
        if state.agent_option is None:
            named = rules.agent.name if isinstance(rules.agent, Agent) else rules.agent or None
            is_changed = not rules.matches_agent and named != state.agent
        else:
            is_changed = state.agent_option != option
        if is_changed:
            state = self._without_agents(evolve(state, agent_option=option), spoke)
            return self._opened_by(state, selector.agent_named(rules.agent))
        if isinstance(rules.agent, Agent):
            selector.agent_named(rules.agent)
            return state
        hidden = {
            name
            for name in spoke.union([state.agent] if state.agent else [])
            if is_loaded(selector.agents, name) and name not in selector.agents
        }
        if not hidden:
            return state
        selector.agent_named(rules.agent)
        state = self._without_agents(state, hidden)
        if state.agent in hidden:
            return with_agent(state, selector.agents.get(state.speaker or ""))
        return state

    def _without_agents(self, state: State, names: Set[str]) -> State:
        additions = []
        for each in state.additions:
            if each.agent in names and each.turn == IN_SYSTEM:
                state, each = evolve(state, persona=""), evolve(each, agent=None)
            elif each.agent in names:
                each = self._rendered_again(evolve(each, agent=None))
            additions.append(each)
        return evolve(state, additions=tuple(additions))

    def _opened_by(self, state: State, agent: Agent | None) -> State:
        state = with_agent(state, agent)
        system, *later = state.additions or [Addition(IN_SYSTEM)]
        # A thread's system prompt is fixed, so there the next turn brings the agent's prompt.
        if not agent or (self.transcript.is_held and self.transcript.keeps_system):
            return state
        additions = evolve(system, agent=agent.name), *later
        return evolve(state, persona=self.assembler.persona(agent), additions=additions)

    def _refitted(self, state: State) -> State:
        """Only a held history gets here with another budget, and its system block alone is ours."""
        budget, additions = self.assembler.selector.rules.budget, list(state.additions)
        for number, each in enumerate(additions[:1]):
            may_grow = state.budget is not None and any(s.form != "whole" for s in each.sent)
            if each.turn == IN_SYSTEM and (each.tokens > budget or may_grow):
                additions[number] = self._rendered_again(each)
        return evolve(state, additions=tuple(additions), budget=budget)

    def _without(self, state: State, gone: Set[str], unlisted: Set[str]) -> State:
        additions = []
        for each in state.additions:
            sent = tuple(s for s in each.sent if s.name not in gone)
            listed = tuple(name for name in each.listed if name not in unlisted)
            if (sent, listed) != (each.sent, each.listed):
                each = self._rendered_again(evolve(each, sent=sent, listed=listed))
            if each.turn == IN_SYSTEM or each.sent or each.listed or each.loaded or each.agent:
                additions.append(each)
        return evolve(state, additions=tuple(additions))

    def _rendered_again(self, addition: Addition) -> Addition:
        """The block of what the addition names, from the files as they are now."""
        if not addition.text:
            return addition
        selector, rules = self.assembler.selector, self.assembler.selector.rules
        kept = {s.name: s for s in addition.sent if selector.may_send(s.name)}
        query = self._query_of(addition)
        commanded = selector.commands(query)
        wanted = [
            (selector.skills[name], cast(Reason, sent.reason or "matched"))
            for name, sent in kept.items()
        ]
        picks = [
            pick if pick.skill.name in commanded else pick._replace(arguments=None)
            for pick in selector.picks(wanted, commanded)
            if pick.skill.name in kept
        ]
        is_system = addition.turn == IN_SYSTEM
        room = min(rules.budget, rules.conversation_budget if is_system else addition.tokens)
        menu = [selector.skills[name] for name in addition.listed if selector.may_fetch(name)]
        block = self.assembler.block(picks, query, room, menu)
        if not is_system and (agent := selector.agents.get(addition.agent or "")):
            block = self.assembler.with_agent(block, agent)
        new = addition_of(block, picks, (), addition.turn)
        sent = tuple(evolve(each, score=kept[each.name].score) for each in new.sent)
        return evolve(addition, text=new.text, tokens=new.tokens, sent=sent, listed=new.listed)

    def _query_of(self, addition: Addition) -> str:
        turns = self.transcript.turns
        if addition.turn == IN_SYSTEM and not self.transcript.is_held:
            return next((turn.words for turn in turns if not turn.is_from_host), "")
        return turns[addition.turn].words if addition.turn >= 0 and not addition.round else ""


def with_agent(state: State, agent: Agent | None) -> State:
    if not (agent or state.agent):
        return state
    return evolve(
        state,
        agent=agent.name if agent else None,
        agent_model=agent.model if agent else None,
        agent_tools=agent.tools if agent else None,
        agent_denied=agent.disallowed_tools if agent else (),
    )


def addition_of(
    block: Block,
    picks: Sequence[Pick],
    matches: Iterable[Match[Skill]],
    turn: int,
    agent: Agent | None = None,
) -> Addition:
    scores = {match.name: round(match.score, 4) for match in matches}
    forms: dict[str, str] = {each.name: each.form for each in block.reductions}
    shown = {pick.skill.name: each for pick, each in zip(block.picks, block.shown, strict=True)}
    sent = tuple(
        Sent(
            skill.name,
            scores.get(skill.name),
            forms.get(skill.name, "whole"),
            reason,
            skill.version,
            *shown.get(skill.name, ("", 0)),
            is_conditional=bool(skill.when),
        )
        for skill, reason, *_ in picks
        if skill.name in shown or skill.name in forms
    )
    name = agent.name if agent else None
    return Addition(turn, 0, block.text, block.tokens, sent, name, block.listed)
