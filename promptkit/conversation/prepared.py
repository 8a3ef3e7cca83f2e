"""A prepared request, with what its callers need to follow it up and to report it."""

import time

from attrs import evolve, frozen

from promptkit.assets.conditions import Context
from promptkit.catalog.judge import JudgeStep
from promptkit.conversation.formats.base import Format, Request
from promptkit.conversation.replay import link
from promptkit.conversation.state import IN_SYSTEM, State
from promptkit.conversation.stores import Store
from promptkit.conversation.transcript import Transcript
from promptkit.usage.record import Usage


@frozen
class Prepared:
    request: Request
    state: State
    transcript: Transcript
    store: Store
    form: Format
    # Whether the server will hold the exchange, so that its id is worth remembering.
    will_be_held: bool = False
    judge: JudgeStep | None = None

    @property
    def skills(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(s.name for s in self.state.sent if s.form != "dropped"))

    def remember(self, identifier: str | None) -> None:
        """Call with the response's id, so that a request which continues it can be followed."""
        name = self.transcript.held_as or identifier
        if name and self.state.started:
            link(self.store, name, self.state, self.transcript.keeps_system)

    def without_request(self) -> "Prepared":
        """For a caller that waits long for the response, and must not hold a large request."""
        held_as, keeps_system = self.transcript.held_as, self.transcript.keeps_system
        return evolve(
            self, request={}, transcript=Transcript(held_as=held_as, keeps_system=keeps_system)
        )

    def usage(self, context: Context, conversation: str | None, started: float) -> Usage:
        state, turns, judge = self.state, self.transcript.turns, self.judge
        latest = {sent.name: sent for sent in state.sent}
        return Usage(
            source=self.form.name,
            query=turns[self.transcript.latest].words if turns else "",
            agent=state.agent,
            skills=self.skills,
            added=self._added(),
            scores={name: sent.score for name, sent in latest.items() if sent.score is not None},
            reductions={name: sent.form for name, sent in latest.items() if sent.form != "whole"},
            tokens=state.tokens,
            duration_ms=round(1000 * (time.perf_counter() - started), 3),
            conversation=None if conversation is None else str(conversation),
            listed=tuple(state.listed),
            versions={name: s.version for name, s in latest.items() if s.version and s.digest},
            hashes={name: sent.digest for name, sent in latest.items() if sent.digest},
            judged=tuple(judge.decided) if judge else (),
            judge_ms=round(judge.milliseconds, 3) if judge else 0.0,
            context=context,
        )

    def _added(self) -> tuple[str, ...]:
        state, transcript = self.state, self.transcript
        if transcript.is_unanswered:
            places = {(number, 0) for number in range(transcript.latest, len(transcript.turns))}
            places |= {(IN_SYSTEM, 0)} if state.clock <= 1 else set()
        else:
            places = {(state.turns, state.rounds)} if state.rounds else set()
        new = (each for each in state.additions if (each.turn, each.round) in places)
        return tuple(sent.name for each in new for sent in each.sent if sent.form != "dropped")
