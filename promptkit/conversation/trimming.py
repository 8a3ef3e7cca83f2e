"""Recognise a conversation whose app has dropped its oldest messages."""

from collections.abc import Sequence
from hashlib import sha256

from attrs import evolve

from promptkit.conversation.state import IN_SYSTEM, State
from promptkit.conversation.transcript import Transcript

_MARKS = 4


def marked(state: State, points: Sequence[str], transcript: Transcript) -> State:
    """The state, with what a later request can be lined up by."""
    greeting = state.greeting or _mark(transcript.lead)
    return evolve(state, greeting=greeting, marks=tuple(map(_mark, points[-_MARKS:])))


def starts_again(state: State, transcript: Transcript) -> bool:
    """A lone user turn opens a conversation, unless a summary stands before it."""
    is_lone = transcript.is_unanswered and all(
        turn.is_from_host for turn in transcript.turns[: transcript.latest]
    )
    return is_lone and (not transcript.lead or _mark(transcript.lead) == state.greeting)


def turns_dropped(state: State, points: Sequence[str]) -> int | None:
    """How many of the state's turns the request lacks, or None when its last one is not there.

    `points` are the request's user turns and replies. A reply's starts with "a".
    """
    partial = None
    turns = sum(not point.startswith("a") for point in points)
    for end in range(len(points), 0, -1):
        pairs = zip(
            reversed(state.marks), reversed(points[max(end - _MARKS, 0) : end]), strict=False
        )
        agreeing = next((n for n, (mark, point) in enumerate(pairs) if mark != _mark(point)), None)
        if turns <= state.turns and agreeing is None:
            return state.turns - turns
        # An app may keep the first messages, and cut from the middle.
        if turns <= state.turns and agreeing and agreeing > 1 and partial is None:
            partial = state.turns - turns
        turns -= not points[end - 1].startswith("a")
    return partial


def shifted(state: State, dropped: int) -> State:
    """The state without its oldest turns. The agent and the system prompt stay."""
    if not dropped:
        return state
    additions = tuple(
        each if each.turn == IN_SYSTEM else evolve(each, turn=each.turn - dropped)
        for each in state.additions
        if each.turn == IN_SYSTEM or (each.turn, not each.round) > (dropped, False)
    )
    turns = state.turns - dropped
    return evolve(state, turns=turns, rounds=state.rounds if turns else 0, additions=additions)


def _mark(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:8]
