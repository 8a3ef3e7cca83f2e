"""Take text back out of a conversation: what is no longer allowed, or no longer relevant.

Either costs the provider's cache from the first block that changes, so the other blocks stay.
"""

from collections.abc import Set
from typing import NamedTuple

from attrs import evolve

from promptkit.conversation.keys import agent_digest, context_digest
from promptkit.conversation.record import IN_SYSTEM, Addition, Record, Sent, addition_of
from promptkit.formats.transcript import Transcript
from promptkit.model import Agent
from promptkit.rendering.block import persona, render, with_agent_prompt, with_correction
from promptkit.rendering.budget import Renderer
from promptkit.selection.commands import commands_in
from promptkit.selection.scope import Scope
from promptkit.selection.select import picks_for, standing, with_needs

# Forgetting waits until it frees this share of the conversation's tokens for skills.
_FORGOTTEN_SHARE = 1 / 3
# These come with something else, and so need not be in `only`.
_BROUGHT = ("always", "pinned", "prerequisite")


def retract(
    record: Record,
    scope: Scope,
    renderer: Renderer,
    transcript: Transcript,
    may_be_anothers: bool = False,
) -> Record:
    """The record as this request's agent, filters, view, context and budget allow it."""
    if not record.started:
        return record
    editor, agent_before = _Editor(scope, renderer, transcript), record.agent
    record = editor.with_allowed_agent(record)
    gone = {each.name for each in record.ever_sent if not _may_keep(scope, each)}
    if gone or record.agent != agent_before:
        gone = _with_orphans(record, scope, gone)
    unlisted = {
        name
        for addition in record.additions
        for name in addition.listed
        if not (scope.skills.may_fetch(name) or scope.may_keep_deleted(name))
    }
    if gone or unlisted:
        record = editor.without(record, gone, unlisted)
    if may_be_anothers:
        record = editor.with_own_values(record)
    return record if record.budget == scope.options.budget else editor.refitted(record)


def forget(record: Record, scope: Scope, renderer: Renderer, transcript: Transcript) -> Record:
    """Drop the skills that no recent turn was about: together, and once in so many turns."""
    turns, last = scope.options.forget_after or 0, dict(record.last_relevant)
    if record.clock - record.last_forgotten < turns:
        return record
    kept = with_needs(scope, (skill.name for skill, _ in standing(scope, record.agent_in(scope))))
    idle = [
        sent
        for sent in record.sent
        if record.clock - last.get(sent.name, 0) >= turns and sent.name not in kept
    ]
    if sum(sent.tokens for sent in idle) < max(_FORGOTTEN_SHARE * record.tokens, 1):
        return record
    gone = {sent.name for sent in idle}
    relevant = tuple(pair for pair in record.last_relevant if pair[0] not in gone)
    record = evolve(record, last_forgotten=record.clock, last_relevant=relevant)
    return _Editor(scope, renderer, transcript).without(record, gone, set())


def _may_keep(scope: Scope, sent: Sent) -> bool:
    if sent.name not in scope.skills:
        return not sent.is_conditional and scope.may_keep_deleted(sent.name)
    is_brought = sent.reason in _BROUGHT or sent.name in scope.always
    return is_brought or scope.skills.may_select(sent.name)


def _with_orphans(record: Record, scope: Scope, gone: set[str]) -> set[str]:
    """A pin or a prerequisite goes with what brought it, and stays while that stays."""
    roots = [s.name for s in record.ever_sent if s.name not in gone and s.reason not in _BROUGHT]
    roots += [skill.name for skill, _ in standing(scope, record.agent_in(scope))]
    needed = {*roots, *with_needs(scope, (name for name in roots if name in scope.skills))}
    return {each.name for each in record.ever_sent} - needed


class _Editor(NamedTuple):
    """Rewrites blocks that were sent before, from the files as they are now."""

    scope: Scope
    renderer: Renderer
    transcript: Transcript

    def with_allowed_agent(self, record: Record) -> Record:
        options = self.scope.options
        named, spoke = self.scope.agent_named(options.agent), record.agents
        if record.agent_option is None:
            is_changed = not options.matches_agent and (named and named.name) != record.agent
        else:
            is_changed = record.agent_option != agent_digest(options)
        if is_changed:
            record = evolve(record, agent_option=agent_digest(options))
            return self._opened_by(self._without_agents(record, spoke), named)
        hidden = {name for name in spoke if not named and self._is_withdrawn(record, name)}
        if not hidden:
            return record
        record = self._without_agents(record, hidden)
        if record.agent in hidden:
            return record.with_agent(self.scope.agents.get(record.speaker or ""))
        return record

    def without(self, record: Record, gone: Set[str], unlisted: Set[str]) -> Record:
        additions: list[Addition] = []
        for each in record.additions:
            sent = tuple(s for s in each.sent if s.name not in gone)
            listed = tuple(name for name in each.listed if name not in unlisted)
            if (sent, listed) != (each.sent, each.listed):
                each = self._rendered_again(evolve(each, sent=sent, listed=listed), additions)
            if each.turn == IN_SYSTEM or each.sent or each.listed or each.loaded or each.agent:
                additions.append(each)
        return evolve(record, additions=tuple(additions))

    def with_own_values(self, record: Record) -> Record:
        """Render again whatever is a template, or may have been one when it was sent."""
        scope, additions = self.scope, list[Addition]()
        for each in record.additions:
            assets = [scope.skills.get(sent.name) for sent in each.sent]
            assets += [self._agent(each.agent)] if each.agent else []
            earlier = Record(additions=(each,))
            if any(not a or a.template or earlier.has_other_version(a) for a in assets):
                each = self._rendered_again(each, additions)
                if each.turn == IN_SYSTEM and record.persona:
                    record = evolve(record, persona=persona(scope, self._agent(each.agent)))
            additions.append(each)
        return evolve(record, additions=tuple(additions))

    def refitted(self, record: Record) -> Record:
        """Only a held history gets here with another budget, and its system block alone is ours."""
        budget, additions = self.scope.options.budget, list(record.additions)
        if additions and (first := additions[0]).turn == IN_SYSTEM:
            may_grow = record.budget is not None and any(s.form != "whole" for s in first.sent)
            if first.tokens > budget or may_grow:
                additions[0] = self._rendered_again(first, [])
        return evolve(record, additions=tuple(additions), budget=budget)

    def _agent(self, name: str | None) -> Agent | None:
        named = self.scope.options.agent
        agent: Agent | None = self.scope.agents.get(name or "")
        return named if isinstance(named, Agent) and named.name == name else agent

    def _is_withdrawn(self, record: Record, name: str) -> bool:
        scope = self.scope
        if name in scope.agents.collection:
            return not scope.agents.may_select(name)
        # A deleted agent has no `when` left to check, so it stays only while the context does.
        is_same_context = record.context in (None, context_digest(scope.options.context))
        return not (is_same_context and scope.may_keep_deleted(name))

    def _without_agents(self, record: Record, names: Set[str]) -> Record:
        additions: list[Addition] = []
        for each in record.additions:
            if each.agent in names and each.turn == IN_SYSTEM:
                record, each = evolve(record, persona=""), evolve(each, agent=None)
            elif each.agent in names:
                each = self._rendered_again(evolve(each, agent=None), additions)
            additions.append(each)
        return evolve(record, additions=tuple(additions))

    def _opened_by(self, record: Record, agent: Agent | None) -> Record:
        record = record.with_agent(agent)
        # A thread's system prompt is fixed, so there the next turn brings the agent's prompt.
        if not agent or (self.transcript.is_held and self.transcript.keeps_system):
            return record
        system, *later = record.additions or [Addition(IN_SYSTEM)]
        additions = system.spoken_by(agent), *later
        return evolve(record, persona=persona(self.scope, agent), additions=additions)

    def _rendered_again(self, addition: Addition, earlier: list[Addition]) -> Addition:
        if not addition.text:
            return addition
        scope, options, is_system = self.scope, self.scope.options, addition.turn == IN_SYSTEM
        kept = {
            sent.name: sent
            for sent in addition.sent
            if sent.name in scope.skills and not sent.is_unsent_fallback
        }
        wanted = [(scope.skills[name], sent.reason or "matched") for name, sent in kept.items()]
        query = self._query_of(addition)
        arguments = {} if is_system else commands_in(query, scope.skills)
        picks = [pick for pick in picks_for(scope, wanted, arguments) if pick.skill.name in kept]
        room = min(options.budget, options.conversation_cap if is_system else addition.tokens)
        menu = [scope.skills[name] for name in addition.listed if scope.skills.may_fetch(name)]
        block = render(self.renderer, scope, picks, query, room, menu)
        before = Record(additions=tuple(earlier))
        replacing = [p.skill.name for p in block.picks if before.has_other_version(p.skill)]
        block = with_correction(block, replacing)
        agent = None if is_system else self._agent(addition.agent)
        if agent:
            block = with_agent_prompt(block, scope, agent)
        new = addition_of(block, picks, (), addition.turn, agent)
        return evolve(
            addition,
            text=new.text,
            tokens=new.tokens,
            sent=tuple(evolve(each, score=kept[each.name].score) for each in new.sent),
            listed=new.listed,
            sources=tuple((dict(addition.sources) | dict(new.sources)).items()),
        )

    def _query_of(self, addition: Addition) -> str:
        turns = self.transcript.turns
        if addition.turn == IN_SYSTEM and not self.transcript.is_held:
            return next((turn.words for turn in turns if not turn.is_from_host), "")
        is_on_a_turn = 0 <= addition.turn < len(turns) and not addition.round
        return turns[addition.turn].words if is_on_a_turn else ""
