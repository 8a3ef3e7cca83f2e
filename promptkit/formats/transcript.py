"""A conversation, reduced to what selection needs and the same for every format."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from attrs import define, field

from promptkit.matching.envelopes import without_host_text
from promptkit.matching.ignored import without_ignored


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Any  # a mapping, or JSON text as the model wrote it


class ToolResult(NamedTuple):
    call_id: str
    text: str
    is_error: bool = False


@define(eq=False, repr=False)
class Round:
    """The tool calls that a model made at once, and their results."""

    calls: list[ToolCall] = field(factory=list)
    results: list[ToolResult] = field(factory=list)
    # The message that can take a block after these results.
    index: int | None = None
    # Code or a server's tool waits for these results, so nothing may be added to them.
    is_sealed: bool = False
    # The provider drops all that precedes a compaction, injections included.
    follows_compaction: bool = False


@define(eq=False, repr=False)
class Activity:
    """What the model did between two user turns."""

    said: str = ""  # the last of it
    rounds: list[Round] = field(factory=list)
    # Whether a compaction came after the last results.
    ends_compacted: bool = False


class Window(NamedTuple):
    """A context so small that skills can crowd out the history, which the server then drops."""

    tokens: int
    # The request's own text: what lasts for the whole conversation, and the later messages.
    opening: str
    rest: str


@define(eq=False, repr=False)
class Turn:
    """Something that the user wrote."""

    index: int  # of its message in the request
    text: str
    # The start of what the model answered, or None if it has not yet. It tells apart
    # conversations that open with the same words.
    reply: str | None = None
    follows_compaction: bool = False
    # The words that the app asked to be matched in place of `text`.
    query: str | None = None
    ignore_patterns: tuple[str, ...] = ()

    @cached_property
    def _own_text(self) -> str:
        return without_host_text(without_ignored(self.text, self.ignore_patterns))

    @property
    def words(self) -> str:
        return self._own_text if self.query is None else self.query

    @property
    def is_from_host(self) -> bool:
        """A coding agent sends its own notes as the user's messages."""
        return bool(self.text) and self.query is None and not self._own_text


@define(eq=False, repr=False)
class Transcript:
    turns: list[Turn] = field(factory=list)
    # What the model said before the first turn: all that is left of a trimmed history's topic.
    lead: str = ""
    tools: frozenset[str] = frozenset()
    # When the server holds the history: the response this one continues, or the conversation.
    previous: str | None = None
    held_as: str | None = None
    # Whether such a server will keep the system prompt of this request.
    keeps_system: bool = False
    # If not, what would open the system prompt goes on the first turn.
    takes_system: bool = True
    window: Window | None = None
    # Reads the messages from one index up to a turn's. Most requests need few of them.
    read_activity: Callable[[int, int | None], Activity] = lambda start, end: Activity()
    _activities: dict[int, Activity] = field(factory=dict, init=False)

    @property
    def is_held(self) -> bool:
        return bool(self.previous or self.held_as)

    @property
    def has_fixed_system(self) -> bool:
        """Whether the server has the system prompt already, and takes no other."""
        return self.is_held and self.keeps_system and self.takes_system

    @property
    def latest(self) -> int:
        """The number of the last turn that the user wrote."""
        numbers = reversed(range(len(self.turns)))
        return next((n for n in numbers if not self.turns[n].is_from_host), len(self.turns) - 1)

    @property
    def is_unanswered(self) -> bool:
        """Whether the request ends in a user's turn, and not in a tool loop."""
        return bool(self.turns) and self.turns[-1].reply is None

    @property
    def latest_words(self) -> str:
        return self.turns[self.latest].words if self.turns else ""

    @cached_property
    def points(self) -> list[str]:
        """Where a conversation can stand: after a user's turn, and after its reply."""
        points = []
        for turn in self.turns:
            points.append(f"{'c' if turn.follows_compaction else 'u'}{len(turn.text)} {turn.text}")
            if turn.reply is not None:
                points.append(f"a{len(turn.reply)} {turn.reply}")
        return points

    def index_of(self, number: int, round_: int) -> int | None:
        """The message of a turn or, counted from 1, of a round of tool results before that turn."""
        if not round_:
            return self.turns[number].index
        rounds = self.before(number).rounds
        return rounds[round_ - 1].index if round_ <= len(rounds) else None

    def is_new(self, number: int) -> bool:
        """Whether this is the turn that the user has just written."""
        return self.turns[number].reply is None and self.is_unanswered and number == self.latest

    def before(self, number: int) -> Activity:
        """What led up to a turn. One past the last turn gives what has followed that."""
        if number not in self._activities:
            start = self.turns[number - 1].index + 1 if number else 0
            end = self.turns[number].index if number < len(self.turns) else None
            self._activities[number] = self.read_activity(start, end)
        return self._activities[number]

    def answer_before(self, number: int) -> str:
        """What a turn replies to."""
        while not (said := self.before(number).said) and number:
            if not self.turns[number := number - 1].is_from_host:
                break
        return said
