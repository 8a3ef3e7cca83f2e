"""Decide what one user turn adds to a conversation: a pure function of its inputs."""

from attrs import evolve, frozen

from promptkit.catalog.selection import Choice, Pick, Rules, Selector, named_choice
from promptkit.conversation.formats.base import Transcript, Turn
from promptkit.conversation.state import IN_SYSTEM, Sent, State
from promptkit.rendering.arguments import filled_instructions
from promptkit.rendering.block import agent_text
from promptkit.rendering.budget import Block, Renderer

# How far back a rewritten system prompt looks for the turn that set the topic.
_TOPIC_TURNS = 50
_ASKED = ("matched", "explicit")


@frozen
class TurnPlanner:
    selector: Selector
    renderer: Renderer

    @property
    def rules(self) -> Rules:
        return self.selector.rules

    def advance(self, state: State, transcript: Transcript) -> State:
        """The state after the turns that it has not seen yet."""
        if not state.started and not transcript.turns:
            return self.without_a_query()
        for number, turn in enumerate(transcript.turns[state.turns :], state.turns):
            if state.started:
                state = self._follow(state, turn, number)
            elif not turn.is_from_host or number >= transcript.latest:
                query, choice = turn.words, self.selector.choose(turn.words, self.rules.agent)
                if transcript.lead and not any(pick.reason in _ASKED for pick in choice.picks):
                    query = transcript.lead
                    choice = self.selector.choose(query, choice.agent or False, by_user=False)
                state = self._open(choice, query)
        unseen = len(transcript.turns) > state.turns
        return evolve(state, turns=len(transcript.turns)) if unseen else state

    def can_rewrite(self, transcript: Transcript) -> bool:
        """A thread's system prompt is fixed, and a held history's topic may be in a past turn."""
        if not transcript.is_held:
            return True
        turns, agent = reversed(transcript.turns[-_TOPIC_TURNS:]), self.rules.agent
        return not transcript.keeps_system and any(
            _asks(self.selector.choose(turn.words, agent)) for turn in turns
        )

    def latest(self, transcript: Transcript) -> State:
        """A fresh system prompt for the most recent turn that asks for anything."""
        query, choice = "", self.selector.choose("", self.rules.agent)
        for turn in reversed(transcript.turns[-_TOPIC_TURNS:]):
            candidate = self.selector.choose(turn.words, self.rules.agent)
            if _asks(candidate):
                query, choice = turn.words, candidate
                break
        return self._open(choice, query)

    def without_a_query(self) -> State:
        """For an opening that we never saw. Only an agent chosen by name is known then."""
        return self._open(self.selector.choose("", self.rules.agent), "")

    def _open(self, choice: Choice, query: str) -> State:
        budget = min(self.rules.budget, self.rules.conversation_budget)
        block = self.renderer.render(choice.picks, query, budget, self.rules.offered)
        agent = choice.agent
        return State(
            started=True,
            agent=agent.name if agent else None,
            persona=agent_text(agent),
            agent_model=agent.model if agent else None,
            agent_tools=agent.tools if agent else None,
            agent_denied=agent.disallowed_tools if agent else (),
            system_block=block.text,
            sent=_sent(block, choice, IN_SYSTEM),
            topic=tuple(pick.skill.name for pick in choice.picks),
            tokens=block.tokens,
            system_tokens=block.tokens,
        )

    def _follow(self, state: State, turn: Turn, number: int) -> State:
        if turn.follows_compaction:
            kept = tuple(sent for sent in state.sent if sent.turn == IN_SYSTEM)
            state = evolve(state, sent=kept, tokens=state.system_tokens)
        present = tuple(sent.name for sent in state.sent if sent.form != "dropped")
        choice = self.selector.choose(turn.words, False, present=present)
        if turn.follows_compaction and not choice.picks:
            choice = named_choice(self.selector.catalog, state.topic)
        if not choice.picks:
            return state
        room = min(self.rules.budget, self.rules.conversation_budget - state.tokens)
        block = self.unsent(state.sent, choice.picks, turn.words, max(room, 0))
        return evolve(
            state,
            attached=(*state.attached, (number, block.text)) if block.text else state.attached,
            sent=state.sent + _new(_sent(block, choice, number), state.sent),
            topic=tuple(pick.skill.name for pick in choice.picks),
            tokens=state.tokens + block.tokens,
        )

    def unsent(
        self, sent: tuple[Sent, ...], picks: tuple[Pick, ...], query: str, room: int
    ) -> Block:
        """A skill that was only pointed to may still come in full, but is not pointed to again."""
        present = {each.name for each in sent if each.form in ("whole", "sections")}
        pointed = {each.name for each in sent if each.form == "pointer"}
        wanted = [pick for pick in picks if pick.skill.name not in present or _has_arguments(pick)]
        while True:
            block = self.renderer.render(wanted, query, room, self.rules.offered)
            again = {each.name for each in block.reductions if each.form == "pointer"} & pointed
            if not again:
                return block
            wanted = [pick for pick in wanted if pick.skill.name not in again]


def _asks(choice: Choice) -> bool:
    return bool(choice.agent_match) or any(pick.reason in _ASKED for pick in choice.picks)


def _has_arguments(pick: Pick) -> bool:
    """A command's new arguments make new text of a skill that was sent before."""
    return bool(pick.arguments) and filled_instructions(pick.skill, pick.arguments) != (
        filled_instructions(pick.skill, None)
    )


def _sent(block: Block, choice: Choice, turn: int) -> tuple[Sent, ...]:
    scores = {match.name: round(match.score, 4) for match in choice.matches}
    forms = {pick.skill.name: "whole" for pick in block.picks}
    forms |= {each.name: each.form for each in block.reductions}
    return tuple(Sent(name, turn, scores.get(name), form) for name, form in forms.items())


def _new(sent: tuple[Sent, ...], earlier: tuple[Sent, ...]) -> tuple[Sent, ...]:
    """Past the cap every turn drops its skills, and the record must not grow with each."""
    dropped = {each.name for each in earlier if each.form == "dropped"}
    return tuple(each for each in sent if each.form != "dropped" or each.name not in dropped)
