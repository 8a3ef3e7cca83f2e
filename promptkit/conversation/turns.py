"""Decide what a user's turn, or a round of tool results, adds to a conversation's record."""

import logging
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

from attrs import evolve

from promptkit._base.delimiters import join
from promptkit.conversation.keys import agent_digest
from promptkit.conversation.record import IN_SYSTEM, Addition, Record, addition_of
from promptkit.conversation.retract import forget
from promptkit.conversation.tool_rounds import is_skill_tool, loaded_in, paths_of
from promptkit.formats.transcript import Round, Transcript
from promptkit.matching.replies import accepts, offer_in
from promptkit.model import Agent
from promptkit.options import AgentChoice
from promptkit.rendering.arguments import fill_placeholders
from promptkit.rendering.block import persona, render, with_agent_prompt, with_correction
from promptkit.rendering.budget import Block, Renderer
from promptkit.rendering.menu import choose_menu
from promptkit.selection.commands import commands_in
from promptkit.selection.fallback import has_subject, with_fallback
from promptkit.selection.judge import Hearing
from promptkit.selection.scope import Scope, Tools
from promptkit.selection.select import Pick, Selection, Voice, picks_for, select, standing

# How far back a rewritten system prompt looks for the turn that set the topic.
_TOPIC_TURNS = 50
# This share of a conversation's cap is kept for pointers to its last subjects. Once the rest is
# spent, a turn gets the second share of what is left.
_RESERVE, _LATE_SHARE = 1 / 12, 1 / 16
# The fallback fills a conversation only to this share of its cap. The rest is for later subjects.
_FALLBACK_SHARE = 1 / 2
# Of what a small context has left beside a conversation's opening, all its skills get the first
# share and one turn's the second. They count on the third share of the context in any case.
_WINDOW_SHARE, _WINDOW_TURN_SHARE, _LEAST_FREE_SHARE = 1 / 2, 1 / 3, 1 / 4
_logger = logging.getLogger("promptkit")


def reads_tools(scope: Scope) -> bool:
    """Whether the model's tool calls can bring skills."""
    return scope.options.match_tool_results or bool(scope.skills.collection.patterns)


class Turns(NamedTuple):
    """The turns of one request's transcript."""

    transcript: Transcript
    scope: Scope
    renderer: Renderer
    hearing: Hearing | None = None
    # The most for one turn's skills, where that is less than the budget. A policy may take more.
    turn_cap: int | None = None

    def within_window(self) -> "Turns":
        """Leave most of a small context to the history. The record's keys do not depend on this."""
        if not (window := self.transcript.window):
            return self
        free = window.tokens - self.renderer.count_tokens(window.opening)
        free, scope = max(free, int(_LEAST_FREE_SHARE * window.tokens)), copy(self.scope)
        cap = min(scope.options.conversation_cap, int(_WINDOW_SHARE * free))
        scope.options = scope.options._replace(conversation_budget=cap)
        return self._replace(scope=scope, turn_cap=int(_WINDOW_TURN_SHARE * free))

    def with_tools_of(self, record: Record) -> "Turns":
        """A thread has the tools of the request that opened it."""
        if not self.transcript.has_fixed_system:
            return self
        scope = copy(self.scope)
        scope.tools = Tools(*record.tools)
        return self._replace(scope=scope)

    @property
    def _budget(self) -> int:
        budget = self.scope.options.budget
        return budget if self.turn_cap is None else min(budget, self.turn_cap)

    # Selecting

    def select(self, record: Record, number: int) -> Selection:
        """What a turn asks for, given what the conversation has."""
        options, lead = self.scope.options, self.transcript.lead
        if not record.started:
            selection = self._select(number, options.agent)
            if lead and not selection.asked:
                # What the model said first is all that is left of a trimmed history's topic.
                selection = self._about(lead, selection)
            return with_fallback(selection)
        current = record.agent_in(self.scope)
        may_choose = options.matches_agent and (record.agent is None or options.switch_agent)
        agent = None if may_choose else current or False
        selection = self._select(number, agent, record.chosen, current, record.paths)
        return with_fallback(selection, record.topic)

    def latest_topic(self) -> tuple[int, Selection] | None:
        """The most recent turn that asks for anything, with the fallback of the newest subject."""
        newest = None
        for number in reversed(range(len(self.transcript.turns))[-_TOPIC_TURNS:]):
            selection = self._select(number, self.scope.options.agent)
            if selection.asked or selection.agent_match:
                selection = with_fallback(selection)
                if newest and not selection.spare:
                    selection = with_fallback(selection, selection.asked, newest)
                return number, selection
            if not newest and has_subject(selection):
                newest = selection
        if newest and not self.transcript.is_held and (selection := with_fallback(newest)).spare:
            return self.transcript.latest, selection
        return None

    def _select(
        self,
        number: int,
        agent: AgentChoice,
        present: tuple[str, ...] = (),
        current_agent: Agent | None = None,
        paths: tuple[str, ...] = (),
    ) -> Selection:
        transcript = self.transcript
        query = transcript.turns[number].words
        voice: Voice = "new" if transcript.is_new(number) else "past"
        if self.scope.skills.collection.patterns:
            # These calls had no message of their own to bring their skills on.
            rounds = (each for each in transcript.before(number).rounds if each.index is None)
            paths = tuple(dict.fromkeys([*paths, *(p for each in rounds for p in paths_of(each))]))
        selection = select(
            self.scope,
            query,
            agent,
            voice,
            self.hearing,
            present=present,
            current_agent=current_agent,
            paths=paths,
        )
        # A bare "yes" asks for what was offered.
        is_yes = not selection.asked and accepts(query)
        if is_yes and (offer := offer_in(transcript.answer_before(number))):
            return self._about(offer, selection, at_most=1)
        return selection

    def _about(self, said: str, reply: Selection, at_most: int | None = None) -> Selection:
        """A selection for the model's words, in place of that for the user's reply to them."""
        agent, present = reply.agent or False, reply.search.present
        selection = select(
            self.scope, said, agent, "other", self.hearing, present=present, at_most=at_most
        )
        return selection._replace(of_reply=reply)

    # Adding

    def add(self, record: Record, number: int, selection: Selection) -> Record:
        """The record with the block for a turn."""
        if not record.started:
            return self.open(selection, number)
        options, is_new = self.scope.options, self.transcript.is_new(number)
        if selection.agent and selection.agent.name != record.agent:
            record = record.with_agent(selection.agent)
        record = evolve(
            record,
            turns=number + 1,
            rounds=0,
            clock=record.clock + (not self.transcript.turns[number].is_from_host),
            topic=selection.asked or record.topic,
            paths=(),
            has_lost_text=False,
        )
        if options.forget_after and not self.transcript.is_held:
            record = self._note_relevant(record, record.topic + selection.spare)
            record = forget(record, self.scope, self.renderer, self.transcript)

        is_latest = number == self.transcript.latest
        corrected = record.corrected_in(self.scope) if is_latest else []
        picks = self._picks(record, selection, corrected)
        block, record = self._block(record, picks, selection.query, is_new, corrected)
        agent = selection.agent
        is_agent_corrected = is_latest and agent and record.has_other_version(agent)
        if agent and (record.agent != record.speaker or is_agent_corrected):
            block = with_agent_prompt(block, self.scope, agent)
        else:
            agent = None
        return record.adding(addition_of(block, picks, selection.matches, number, agent))

    def open(self, selection: Selection | None = None, number: int = -1) -> Record:
        """A conversation's first record. Without a turn, it has only what needs no query."""
        scope, options = self.scope, self.scope.options
        selection = selection or select(scope, "", options.agent, "other")
        query, picks, called = selection.query, selection.picks, list[Pick]()
        if any(map(_has_arguments, picks)):
            # What the user typed must not speak with the system prompt's authority.
            picks = picks_for(scope, standing(scope, selection.agent))
            in_system = {pick.skill.name for pick in picks}
            called = [
                pick._replace(is_policy=False)
                for pick in selection.picks
                if _has_arguments(pick) or pick.skill.name not in in_system
            ]
        room = min(self._budget, options.conversation_cap)
        menu = choose_menu(scope, query, selection.needed, room, self.renderer.remembered_count)
        block = render(self.renderer, scope, picks, query, room, menu, self._spare_room(Record()))
        record = Record(
            turns=number + 1,
            started=True,
            persona=persona(scope, selection.agent),
            additions=(addition_of(block, picks, selection.matches, IN_SYSTEM, selection.agent),),
            topic=selection.asked,
            agent_option=agent_digest(options),
            budget=options.budget,
            clock=int(number >= 0),
            tools=tuple(scope.tools),
        )
        if called:
            block = render(self.renderer, scope, called, query, max(room - block.tokens, 0))
            record = record.adding(addition_of(block, called, (), number))
        record = record.with_agent(selection.agent)
        return self._note_relevant(record, selection.asked + selection.spare)

    def resume(self) -> Record:
        """A first record for a thread whose system prompt is unknown, and so may lack a policy."""
        options = self.scope.options
        record = Record(started=True, agent_option=agent_digest(options), budget=options.budget)
        return record.with_agent(self.scope.agent_named(options.agent))

    def _picks(self, record: Record, selection: Selection, corrected: list[str]) -> list[Pick]:
        """What the turn asks for, and what the conversation should have and has lost."""
        scope = self.scope
        known = {*(s.name for s in record.sent if not s.is_unsent_fallback), *record.loaded}
        needed = [pick for pick in selection.picks if not pick.is_spare]
        picks = [
            pick
            for pick in needed
            if pick.is_policy or pick.skill.name in selection.asked or pick.skill.name not in known
        ]
        picked = {pick.skill.name for pick in picks}
        # The subject goes on, although a compaction or trimming has taken its skills.
        lost = [n for n in record.topic if n not in known and scope.skills.may_select(n)]
        reasons = {sent.name: sent.reason for sent in record.sent}
        wanted = [(scope.skills[n], reasons.get(n) or "matched") for n in [*corrected, *lost]]
        for pick in picks_for(scope, wanted, self._arguments(record, corrected)):
            name = pick.skill.name
            if name not in picked and (name in corrected or name not in known):
                picks.append(pick._replace(is_spare=False))
        taken = {*record.present, *(pick.skill.name for pick in picks)}
        return picks + [p for p in selection.picks if p.is_spare and p.skill.name not in taken]

    def _arguments(self, record: Record, names: list[str]) -> dict[str, str]:
        """What the user typed when they last called each of these skills."""
        typed: dict[str, str] = {}
        for each in record.attached:
            if not each.round and any(sent.name in names for sent in each.sent):
                typed |= commands_in(self.transcript.turns[each.turn].words, self.scope.skills)
        return {name: typed[name] for name in names if name in typed}

    # Tool calls

    def reach(self, record: Record, number: int) -> Record:
        """The record as it stands just before a turn: after the tool calls and any compaction."""
        if not record.started:
            return record
        record = self._after_tools(record, number)
        if self.transcript.before(number).ends_compacted:
            return record.compacted(keeps_opening=self.transcript.takes_system)
        return record

    def finish(self, record: Record) -> Record:
        """Follow the tool calls after the last turn, and add any policy that is still missing."""
        transcript, scope, end = self.transcript, self.scope, len(self.transcript.turns)
        if not transcript.is_unanswered:
            record = self._after_tools(record, end)
        scope.check_policies()
        self._warn_of_overflow(record)
        # A reload or a new context can bring a policy in the middle of a tool loop.
        missing = sorted(scope.always - record.whole) if scope.always else []
        if not missing:
            return record
        picks = picks_for(scope, [(scope.skills[name], "always") for name in missing])
        block = render(self.renderer, scope, _unsent(record, picks), "", scope.options.budget)
        addition = addition_of(block, picks, (), end - 1 if end else IN_SYSTEM)
        rounds = transcript.before(end).rounds
        if rounds and rounds[-1].index is not None and not record.is_sealed:
            addition = evolve(addition, turn=end, round=len(rounds))
        elif transcript.has_fixed_system and not end:
            return record  # No part of this request can take it, so the next one does.
        return record.adding(addition)

    def _after_tools(self, record: Record, number: int) -> Record:
        """Go through the rounds of tool calls on the way to a turn."""
        skills, rounds = self.scope.skills, self.transcript.before(number).rounds
        if number == len(self.transcript.turns) and rounds and not rounds[-1].results:
            rounds = rounds[:-1]
        for count, each in enumerate(rounds[record.rounds :], record.rounds + 1):
            if each.follows_compaction:
                record = record.compacted(keeps_opening=self.transcript.takes_system)
            # What is sealed may go to the model's code, and never reach the model.
            is_sealed = each.is_sealed or record.is_sealed
            loaded = [] if is_sealed else sorted(loaded_in(each, skills).difference(record.loaded))
            record = record.adding(Addition.of_loaded(number, count, [skills[n] for n in loaded]))
            if skills.collection.patterns:
                record = record.touching(paths_of(each))
            may_add = reads_tools(self.scope) or record.has_lost_text
            if may_add and each.index is not None and not is_sealed:
                record = self._after_results(record, each, number, count)
        return evolve(record, rounds=len(rounds)) if len(rounds) > record.rounds else record

    def _after_results(self, record: Record, round_: Round, number: int, count: int) -> Record:
        scope, present, selections, output = self.scope, record.chosen, [], ""
        if scope.skills.collection.patterns and (paths := record.paths):
            selections.append(select(scope, "", False, "other", present=present, paths=paths))
        if scope.options.match_tool_results:
            ours = {call.id for call in round_.calls if is_skill_tool(call)}
            output = join(*(each.text for each in round_.results if each.call_id not in ours))
        if output:
            # Tool output is anyone's text, and long. It brings one skill at most.
            selections.append(select(scope, output, False, "other", present=present, at_most=1))
        asked = {p.skill.name: p for s in selections for p in s.picks if p.skill.name in s.asked}
        record = self._note_relevant(record, tuple(asked))
        agent, query = None, output
        if record.has_lost_text:
            current = record.agent_in(scope)
            agent = current if record.agent != record.speaker else None
            lost = self._picks(record, select(scope, "", current or False, "other"), [])
            asked = {pick.skill.name: pick for pick in lost} | asked
            query = self.transcript.turns[number - 1].words if number else output
        picks, matches = [*asked.values()], [m for each in selections for m in each.matches]
        block, record = self._block(record, picks, query, with_menu=False)
        if agent:
            block = with_agent_prompt(block, scope, agent)
        addition = evolve(addition_of(block, picks, matches, number, agent), round=count)
        return evolve(record.adding(addition), paths=(), has_lost_text=False)

    # The conversation's budget

    def _block(
        self,
        record: Record,
        picks: list[Pick],
        query: str,
        is_new: bool = False,
        corrected: Sequence[str] = (),
        with_menu: bool = True,
    ) -> tuple[Block, Record]:
        """What the conversation lacks of the picks, in a size that lets its cap last."""
        scope, options = self.scope, self.scope.options
        wanted = _unsent(record, picks, corrected)
        if not (wanted or options.menu):
            return Block(), record
        needed = {pick.skill.name for pick in picks if not pick.is_spare}
        room, menu = self._room(record, wanted), []
        if with_menu:
            known = {*needed, *record.present, *record.listed}
            menu = choose_menu(scope, query, known, room, self.renderer.remembered_count)
        owed = [*corrected, *(pick.skill.name for pick in wanted if pick.reason == "explicit")]
        while True:
            block = render(
                self.renderer, scope, wanted, query, room, menu, self._spare_room(record)
            )
            forms = {each.name: each.form for each in block.reductions if each.name in needed}
            if forms.keys() & owed and room < self._budget:
                # A called or corrected skill arrives, and only the budget of one turn holds then.
                room, menu = self._budget, []
            elif repeats := _repeats(block, wanted, record, corrected):
                wanted = [pick for pick in wanted if pick.skill.name not in repeats]
            else:
                break
        if forms and room < self._budget and is_new and not record.was_cut:
            _logger.warning(
                "A conversation has used %d of its %d tokens for skills (%d sent), so later ones "
                "are shortened. Raise %s, or set forget_after.",
                record.tokens,
                options.conversation_cap,
                len(record.sent),
                "num_ctx" if self.transcript.window else "conversation_budget",
            )
            record = evolve(record, was_cut=True)
        replacing = [pick.skill.name for pick in block.picks if pick.skill.name in corrected]
        return with_correction(block, replacing), record

    def _room(self, record: Record, wanted: list[Pick]) -> int:
        options = self.scope.options
        left = max(options.conversation_cap - record.tokens, 0)
        room = left
        if record.tokens:
            reserve = int(_RESERVE * options.conversation_cap)
            room = max(left - reserve, int(_LATE_SHARE * left))
        if wanted and room < self._budget:
            first = min(wanted, key=lambda pick: pick.priority)
            room = max(room, self.renderer.least_tokens(first, self.scope.tools))
        return min(room, left, self._budget)

    def _warn_of_overflow(self, record: Record) -> None:
        if not (window := self.transcript.window):
            return
        count = self.renderer.count_tokens
        own = count(window.opening) + count(window.rest)
        if own <= window.tokens < own + record.tokens + count(record.persona):
            _logger.warning(
                "With its skills, a request may not fit a context of %d tokens, and Ollama then "
                "drops the oldest messages. Raise num_ctx in the request's options.",
                window.tokens,
            )

    def _spare_room(self, record: Record) -> int:
        return int(_FALLBACK_SHARE * self.scope.options.conversation_cap) - record.tokens

    def _note_relevant(self, record: Record, names: tuple[str, ...]) -> Record:
        if not self.scope.options.forget_after:
            return record
        last = dict(record.last_relevant) | dict.fromkeys(names, record.clock)
        return evolve(record, last_relevant=tuple(last.items()))


def _unsent(record: Record, picks: Sequence[Pick], corrected: Sequence[str] = ()) -> list[Pick]:
    """A skill that was only pointed to may still come in full, and so may a called one."""
    whole, shortened = record.whole, {sent.name for sent in record.sent if sent.form == "sections"}
    unsent = []
    for pick in picks:
        name, wants_all = pick.skill.name, pick.is_policy or pick.reason == "explicit"
        has_enough = name in whole or (name in shortened and not wants_all)
        if not has_enough or name in corrected or _has_arguments(pick):
            unsent.append(pick)
    return unsent


def _repeats(
    block: Block, wanted: list[Pick], record: Record, corrected: Sequence[str]
) -> set[str]:
    """The skills of which the block says little more than the conversation has already."""
    forms = {each.name: each.form for each in block.reductions}
    sizes = {p.skill.name: each.tokens for p, each in zip(block.picks, block.shown, strict=True)}
    new_text = {*corrected, *(pick.skill.name for pick in wanted if _has_arguments(pick))}
    repeats = set()
    for sent in record.sent:
        form = forms.get(sent.name)
        is_pointer_again = form == "pointer" and sent.form != "dropped"
        is_as_short = form == sent.form == "sections" and sizes[sent.name] < 2 * sent.tokens
        if is_pointer_again or (is_as_short and sent.name not in new_text):
            repeats.add(sent.name)
    return repeats


def _has_arguments(pick: Pick) -> bool:
    """Whether what the user typed after a command goes into the skill's text."""
    if not pick.arguments:
        return False
    skill, text = pick.skill, pick.skill.instructions
    return fill_placeholders(skill, text, pick.arguments) != fill_placeholders(skill, text, None)
