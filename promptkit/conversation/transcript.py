"""A conversation, reduced to what selection needs and the same for every format."""

from attrs import define, field


@define
class Turn:
    """Something that the user wrote."""

    index: int  # of its message in the request
    text: str
    # The start of what the model answered, or None if it has not yet. It tells apart
    # conversations that open with the same words.
    reply: str | None = None
    # The provider drops all that precedes a compaction, injections included.
    follows_compaction: bool = False


@define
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
