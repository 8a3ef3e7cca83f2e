"""Recognise a conversation whose app has dropped its oldest messages."""

from hashlib import sha256

from attrs import evolve

from promptkit.conversation.record import IN_SYSTEM, Record
from promptkit.formats.transcript import Transcript

_MARKS = 4


def marked(record: Record, transcript: Transcript) -> Record:
    """The record, with what a later request can be lined up by."""
    greeting = record.greeting or _mark(transcript.lead)
    return evolve(record, greeting=greeting, marks=tuple(map(_mark, transcript.points[-_MARKS:])))


def starts_again(record: Record, transcript: Transcript) -> bool:
    """A lone user turn opens a conversation, unless a summary stands before it."""
    is_lone = transcript.is_unanswered and all(
        turn.is_from_host for turn in transcript.turns[: transcript.latest]
    )
    return is_lone and (not transcript.lead or _mark(transcript.lead) == record.greeting)


def turns_dropped(record: Record, transcript: Transcript) -> int | None:
    """How many of the record's turns the request lacks, or None when its last one is not there."""
    points, turns, partial = transcript.points, len(transcript.turns), None
    for end in range(len(points), 0, -1):
        pairs = zip(
            reversed(record.marks), reversed(points[max(end - _MARKS, 0) : end]), strict=False
        )
        agreeing = next((n for n, (mark, point) in enumerate(pairs) if mark != _mark(point)), None)
        if turns <= record.turns and agreeing is None:
            return record.turns - turns
        # An app may keep the first messages, and cut from the middle.
        if turns <= record.turns and agreeing and agreeing > 1 and partial is None:
            partial = record.turns - turns
        if not points[end - 1].startswith("a"):  # A reply's point starts with "a".
            turns -= 1
    return partial


def shifted(record: Record, dropped: int) -> Record:
    """The record without its oldest turns. The agent and the system prompt stay."""
    if not dropped:
        return record
    additions = tuple(
        each if each.turn == IN_SYSTEM else evolve(each, turn=each.turn - dropped)
        for each in record.additions
        if each.turn == IN_SYSTEM or (each.turn, not each.round) > (dropped, False)
    )
    turns = record.turns - dropped
    return evolve(record, turns=turns, rounds=record.rounds if turns else 0, additions=additions)


def _mark(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:8]
