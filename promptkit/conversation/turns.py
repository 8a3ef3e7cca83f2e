"""Decide what a user turn, or a round of tool results, adds to a conversation."""

import logging
from hashlib import sha256
from typing import NamedTuple

from attrs import evolve

from promptkit.assets.model import Agent
from promptkit.catalog.selection import AgentChoice, Choice, Pick, Rules, Selector, Voice
from promptkit.conversation.loading import is_skill_tool, loaded_in, paths_of
from promptkit.conversation.revision import Reviser, addition_of, with_agent
from promptkit.conversation.state import IN_SYSTEM, Addition, State
from promptkit.conversation.transcript import Round, Transcript
from promptkit.matching.replies import accepts, offer_in
from promptkit.rendering.arguments import fill_placeholders
from promptkit.rendering.assembly import Assembler
from promptkit.rendering.block import join
from promptkit.rendering.budget import Block

# How far back a rewritten system prompt looks for the turn that set the topic.
_TOPIC_TURNS = 50
# Once half of the cap is spent, a turn gets this share of what is left, and a command that one.
_TURN_SHARE, _COMMAND_SHARE = 1 / 16, 3 / 4
_IN_FULL = ("whole", "sections")
_logger = logging.getLogger("promptkit")


class TurnPlanner(NamedTuple):
    assembler: Assembler

    @property
    def selector(self) -> Selector:
        return self.assembler.selector

    @property
    def rules(self) -> Rules:
        return self.assembler.selector.rules

    @property
    def reads_tools(self) -> bool:
        return self.rules.match_tool_results or self.selector.has_paths

    def advance(self, state: State, transcript: Transcript) -> State:
        """The state after the messages that it has not seen yet."""
        turns = transcript.turns
        if state.started:
            state = Reviser(self.assembler, transcript).conform(state, self._agent_option())
        elif not turns:
            return self.without_a_query()
        for number, turn in enumerate(turns[state.turns :], state.turns):
            if state.started:
                state = self._follow(state, transcript, number)
            elif not turn.is_from_host or number >= transcript.latest:
                query, choice = self._choose(transcript, number, self.rules.agent)
                if transcript.lead and not choice.asked:
                    query = transcript.lead
                    choice = self.selector.choose(query, choice.agent or False, "other")
                state = self._open(choice, query, turns=number + 1)
        if (self.reads_tools or transcript.is_held) and not transcript.is_unanswered:
            state = self._after_tools(state, transcript, len(turns))
        return state

    def rewritten(self, transcript: Transcript) -> State | None:
        """A fresh system prompt for the most recent turn that asks for anything.

        None for a thread, whose system prompt is fixed, and for a topic that the server holds.
        """
        if transcript.is_held and transcript.keeps_system:
            return None
        for number in reversed(range(len(transcript.turns))[-_TOPIC_TURNS:]):
            query, choice = self._choose(transcript, number, self.rules.agent)
            if choice.asked or choice.agent_match:
                return self._open(choice, query)
        return None if transcript.is_held else self.without_a_query()

    def without_a_query(self) -> State:
        """For an opening that we never saw. Only an agent chosen by name is known then."""
        state = self._open(self.selector.choose("", self.rules.agent, "other"), "")
        return evolve(state, clock=0)

    def _choose(
        self,
        transcript: Transcript,
        number: int,
        agent: AgentChoice,
        present: tuple[str, ...] = (),
        current: Agent | None = None,
    ) -> tuple[str, Choice]:
        """The words that ask, and what for. A bare "yes" asks for what was offered."""
        query = transcript.turns[number].words
        paths: tuple[str, ...] = ()
        voice: Voice = "new" if transcript.is_new(number) else "past"
        if self.selector.has_paths:
            # These calls had no message of their own to bring their skills on.
            rounds = (each for each in transcript.before(number).rounds if each.index is None)
            paths = tuple(path for each in rounds for path in paths_of(each))
        choice = self.selector.choose(
            query, agent, voice, present=present, paths=paths, current=current
        )
        if choice.asked or not accepts(query):
            return query, choice
        if not (offer := offer_in(transcript.answer_before(number))):
            return query, choice
        agent = choice.agent or False
        return offer, self.selector.choose(offer, agent, "other", present=present, top_k=1)

    def _open(self, choice: Choice, query: str, turns: int = 0) -> State:
        room = min(self.rules.budget, self.rules.conversation_budget)
        menu = self.assembler.menu(query, {pick.skill.name for pick in choice.picks}, room)
        block = self.assembler.block(choice.picks, query, room, menu)
        state = State(
            turns=turns,
            started=True,
            persona=self.assembler.persona(choice.agent),
            additions=(addition_of(block, choice.picks, choice.matches, IN_SYSTEM, choice.agent),),
            topic=choice.asked,
            agent_option=self._agent_option(),
            budget=self.rules.budget,
            clock=1,
        )
        return self._note_relevant(with_agent(state, choice.agent), choice.asked)

    def _follow(self, state: State, transcript: Transcript, number: int) -> State:
        turn, rules, reviser = (
            transcript.turns[number],
            self.rules,
            Reviser(self.assembler, transcript),
        )
        state = self._after_tools(state, transcript, number)
        if turn.follows_compaction:
            state = state.compacted()
        current = reviser.agent_of(state)
        may_choose = rules.matches_agent and (state.agent is None or rules.switch_agent)
        wanted = None if may_choose else current or False
        query, choice = self._choose(transcript, number, wanted, _present(state), current)
        if choice.agent and choice.agent.name != state.agent:
            state = with_agent(state, choice.agent)
        clock, topic = state.clock + (not turn.is_from_host), choice.asked or state.topic
        state = evolve(state, turns=number + 1, rounds=0, clock=clock, topic=topic)
        if rules.forget_after and not transcript.is_held:
            state = reviser.forget(self._note_relevant(state, topic), rules.forget_after)
        known = {*(sent.name for sent in state.sent), *state.loaded}
        picks = [
            p for p in choice.picks if p.skill.name in choice.asked or p.skill.name not in known
        ]
        picks += self._lost_topic(state, known | {pick.skill.name for pick in choice.picks})
        block, state = self._block(state, picks, query, transcript.is_new(number), with_menu=True)
        agent = choice.agent if state.agent != state.speaker else None
        if agent:
            block = self.assembler.with_agent(block, agent)
        return _adding(state, addition_of(block, picks, choice.matches, number, agent))

    def _lost_topic(self, state: State, known: set[str]) -> list[Pick]:
        """The subject goes on, although a compaction or trimming has taken its skills."""
        selector = self.selector
        lost = [name for name in state.topic if name not in known and selector.may_select(name)]
        picks = selector.picks([(selector.skills[name], "matched") for name in lost])
        return [pick for pick in picks if pick.skill.name not in known]

    def _after_tools(self, state: State, transcript: Transcript, number: int) -> State:
        """Go through the rounds of tool calls on the way to a turn."""
        rounds = transcript.before(number).rounds
        if number == len(transcript.turns) and rounds and not rounds[-1].results:
            rounds = rounds[:-1]
        for count, each in enumerate(rounds[state.rounds :], state.rounds + 1):
            loaded = set(loaded_in(each, self.selector.skills)).difference(state.loaded)
            state = _adding(state, Addition(number, count, loaded=tuple(sorted(loaded))))
            if self.reads_tools and each.index is not None:
                state = self._follow_results(state, each, number, count)
        return evolve(state, rounds=len(rounds)) if len(rounds) > state.rounds else state

    def _follow_results(self, state: State, round_: Round, number: int, count: int) -> State:
        """Tool output is anyone's text, and long. It brings one skill at most."""
        ours = {call.id for call in round_.calls if is_skill_tool(call)}
        is_matched = self.rules.match_tool_results
        output = join(*(r.text for r in round_.results if is_matched and r.call_id not in ours))
        present, paths = _present(state), paths_of(round_) if self.selector.has_paths else ()
        choices = [
            self.selector.choose(text, False, "other", present=present, paths=files, top_k=most)
            for text, files, most in (("", paths, None), (output, (), 1))
            if text or files
        ]
        asked = {p.skill.name: p for c in choices for p in c.picks if p.skill.name in c.asked}
        picks, matches = [*asked.values()], [m for choice in choices for m in choice.matches]
        state = self._note_relevant(state, tuple(asked))
        block, state = self._block(state, picks, output, is_new=False, with_menu=False)
        return _adding(state, evolve(addition_of(block, picks, matches, number), round=count))

    def _block(
        self, state: State, picks: list[Pick], query: str, is_new: bool, with_menu: bool
    ) -> tuple[Block, State]:
        """What the conversation lacks of the picks, in a size that lets the cap last."""
        if not (picks or self.rules.menu):
            return Block(), state
        wanted, sent = _unsent(state, picks), state.sent
        room = self._room(state, wanted)
        known = {*(p.skill.name for p in picks), *_present(state), *state.listed}
        menu = self.assembler.menu(query, known, room) if with_menu else []
        while True:
            block = self.assembler.block(wanted, query, room, menu)
            forms = {each.name: each.form for each in block.reductions}
            called = [pick.skill.name for pick in wanted if pick.reason == "explicit"]
            if room < self.rules.budget and any(
                forms.get(n, "whole") not in _IN_FULL for n in called
            ):
                # A person who calls a skill gets it, and only the budget of one turn holds then.
                room, menu = self.rules.budget, []
            elif again := _repeats(block, wanted, state):
                wanted = [pick for pick in wanted if pick.skill.name not in again]
            else:
                break
        if forms and room < self.rules.budget and not state.was_cut and is_new:
            _logger.warning(
                "A conversation has used %d of its %d tokens for skills (%d sent), so later ones "
                "are shortened. Raise conversation_budget, or set forget_after.",
                *(state.tokens, self.rules.conversation_budget, len(sent)),
            )
            state = evolve(state, was_cut=True)
        return block, state

    def _room(self, state: State, wanted: list[Pick]) -> int:
        cap = self.rules.conversation_budget
        left = max(cap - state.tokens, 0)
        share = _COMMAND_SHARE if any(p.reason == "explicit" for p in wanted) else _TURN_SHARE
        room = left if left == cap else max(left - cap // 2, int(share * left))
        if wanted and room < self.rules.budget:
            first = min(wanted, key=lambda pick: pick.priority)
            room = max(room, self.assembler.renderer.least_tokens(first, self.rules.offered))
        return min(room, left, self.rules.budget)

    def _note_relevant(self, state: State, names: tuple[str, ...]) -> State:
        if not self.rules.forget_after:
            return state
        last = dict(state.last_relevant) | dict.fromkeys(names, state.clock)
        return evolve(state, last_relevant=tuple(last.items()))

    def _agent_option(self) -> str:
        if self.rules.matches_agent:
            return ""
        return sha256(repr(self.rules.agent_key).encode(errors="replace")).hexdigest()[:16]


def _present(state: State) -> tuple[str, ...]:
    return *(sent.name for sent in state.sent if sent.form != "dropped"), *state.loaded


def _unsent(state: State, picks: list[Pick]) -> list[Pick]:
    """A skill that was only pointed to may still come in full, and so may a called one."""
    whole = {*(sent.name for sent in state.sent if sent.form == "whole"), *state.loaded}
    shortened = {sent.name for sent in state.sent if sent.form == "sections"}
    return [
        pick
        for pick in picks
        if _has_arguments(pick)
        or not (
            pick.skill.name in whole or (pick.skill.name in shortened and pick.reason != "explicit")
        )
    ]


def _repeats(block: Block, wanted: list[Pick], state: State) -> set[str]:
    """The skills of which the block says little more than the conversation has already."""
    forms = {each.name: each.form for each in block.reductions}
    sizes = {p.skill.name: each.tokens for p, each in zip(block.picks, block.shown, strict=True)}
    new_text = {pick.skill.name for pick in wanted if _has_arguments(pick)}
    repeats = set()
    for sent in state.sent:
        form = forms.get(sent.name)
        is_pointer_again = form == "pointer" and sent.form != "dropped"
        is_as_short = form == sent.form == "sections" and sizes[sent.name] < 2 * sent.tokens
        if is_pointer_again or (is_as_short and sent.name not in new_text):
            repeats.add(sent.name)
    return repeats


def _has_arguments(pick: Pick) -> bool:
    """A command's new arguments make new text of a skill that was sent before."""
    skill, text = pick.skill, pick.skill.instructions
    return bool(pick.arguments) and fill_placeholders(skill, text, pick.arguments) != (
        fill_placeholders(skill, text, None)
    )


def _adding(state: State, addition: Addition) -> State:
    """Past the cap every turn drops its skills, and the record must not grow with each."""
    if any(sent.form == "dropped" for sent in addition.sent):
        known = {sent.name for sent in state.sent}
        news = tuple(s for s in addition.sent if s.form != "dropped" or s.name not in known)
        addition = evolve(addition, sent=news)
    if not (addition.text or addition.sent or addition.loaded or addition.agent):
        return state
    return evolve(state, additions=(*state.additions, addition))
