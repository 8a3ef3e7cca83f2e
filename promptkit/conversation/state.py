"""What has been injected into a conversation so far: its record."""

import json
from typing import Any

from attrs import asdict, evolve, frozen

STATE_VERSION = 2
# The turn of a block that is not attached to a message of this request.
IN_SYSTEM, ON_SERVER = -1, -2


@frozen
class Sent:
    name: str
    score: float | None
    form: str  # "whole", or how it was reduced
    reason: str = ""  # blank in a record of version 1
    version: str | None = None
    digest: str = ""
    tokens: int = 0
    is_conditional: bool = False


@frozen
class Addition:
    """One block, or what the model loaded for itself at that point."""

    turn: int
    # 0 for the turn's own message, or else the round of tool results on the way to that turn.
    round: int = 0
    text: str = ""  # blank once the server holds it
    tokens: int = 0
    sent: tuple[Sent, ...] = ()
    agent: str | None = None
    listed: tuple[str, ...] = ()
    loaded: tuple[str, ...] = ()
    # A compaction has followed. The text stays in the request, but the model no longer sees it.
    is_compacted: bool = False


@frozen
class State:
    """All that a later request needs in order to resend the same bytes, whatever the files say."""

    # How far this request's messages have been read: user turns, then rounds of tool results.
    turns: int = 0
    rounds: int = 0
    started: bool = False
    agent: str | None = None
    persona: str = ""  # the opening agent's prompt; a later agent's is inside a block
    agent_model: str | None = None
    agent_tools: tuple[str, ...] | None = None
    agent_denied: tuple[str, ...] = ()
    additions: tuple[Addition, ...] = ()
    # The skills of the latest turn that asked for any: what "yes, do that" is about.
    topic: tuple[str, ...] = ()
    # The options that a held history must be checked against. None in a record of version 1.
    agent_option: str | None = None
    budget: int | None = None
    # Counts the user's turns, those that were trimmed or are held too.
    clock: int = 0
    last_relevant: tuple[tuple[str, int], ...] = ()
    last_forgotten: int = 0
    was_cut: bool = False
    verdicts: tuple[tuple[str, tuple[str, ...]], ...] = ()
    # Hashes of what preceded the first turn and of the last messages, to recognise trimming by.
    greeting: str = ""
    marks: tuple[str, ...] = ()

    @property
    def in_sight(self) -> list[Addition]:
        return [each for each in self.additions if not each.is_compacted]

    @property
    def sent(self) -> list[Sent]:
        return [sent for each in self.in_sight for sent in each.sent]

    @property
    def loaded(self) -> list[str]:
        return [name for each in self.in_sight for name in each.loaded]

    @property
    def listed(self) -> list[str]:
        return [name for each in self.in_sight for name in each.listed]

    @property
    def speaker(self) -> str | None:
        """The agent whose prompt the model has seen last."""
        return next((each.agent for each in reversed(self.in_sight) if each.agent), None)

    @property
    def tokens(self) -> int:
        return sum(each.tokens for each in self.in_sight)

    @property
    def system_block(self) -> str:
        return "".join(each.text for each in self.additions[:1] if each.turn == IN_SYSTEM)

    @property
    def attached(self) -> list[Addition]:
        return [each for each in self.additions if each.text and each.turn != IN_SYSTEM]

    @property
    def texts(self) -> list[str]:
        return [self.persona, *(each.text for each in self.additions)]

    def compacted(self) -> "State":
        """The state once the provider has dropped all but the system prompt."""
        additions = (evolve(each, is_compacted=each.turn != IN_SYSTEM) for each in self.additions)
        return evolve(self, additions=tuple(additions))

    def as_held(self, keeps_system: bool) -> "State":
        """The state once someone else holds the messages, and our blocks with them."""
        system = [each for each in self.additions if each.turn == IN_SYSTEM]
        later = State(additions=self.additions[len(system) :])
        if keeps_system:
            system = [evolve(each, text="") for each in system]
        held = Addition(
            ON_SERVER,
            tokens=later.tokens,
            sent=tuple(later.sent),
            agent=later.speaker,
            listed=tuple(later.listed),
            loaded=tuple(later.loaded),
        )
        additions = (*system, held) if later.additions else tuple(system)
        persona = "" if keeps_system else self.persona
        return evolve(self, turns=0, rounds=0, additions=additions, persona=persona, marks=())

    def to_json(self) -> str:
        return json.dumps({"version": STATE_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | bytes) -> "State | None":
        """None for a record from a later release, which this one must not guess at."""
        fields = json.loads(text)
        if (version := fields.pop("version")) not in (1, STATE_VERSION):
            return None
        if version == 1:
            _upgrade(fields)
        for each in fields["additions"]:
            each["sent"] = [Sent(**sent) for sent in each["sent"]]
        fields["additions"] = [Addition(**_with_tuples(each)) for each in fields["additions"]]
        return cls(**_with_tuples(fields))


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    def convert(value: Any) -> Any:
        return tuple(map(convert, value)) if isinstance(value, list) else value

    return {key: convert(value) for key, value in fields.items()}


def _upgrade(fields: dict[str, Any]) -> None:
    """Version 1 listed texts and skills apart, and knew only the sum of the later blocks' sizes."""
    texts = {IN_SYSTEM: fields.pop("system_block"), **dict(fields.pop("attached"))}
    sent: dict[int, list[Any]] = {}
    for each in fields.pop("sent"):
        sent.setdefault(each.pop("turn"), []).append(each)
    system_tokens = fields.pop("system_tokens")
    tokens, later = fields.pop("tokens") - system_tokens, sorted(sent.keys() - {IN_SYSTEM})
    sizes = {turn: tokens // len(later) for turn in later} | {IN_SYSTEM: system_tokens}
    fields["additions"] = [
        {
            "turn": turn,
            "text": texts.get(turn, ""),
            "tokens": sizes.get(turn, 0),
            "sent": sent.get(turn, []),
            "agent": fields["agent"] if turn == IN_SYSTEM else None,
            "is_compacted": turn not in sizes,
        }
        for turn in [IN_SYSTEM, *sorted((texts.keys() | sent.keys()) - {IN_SYSTEM})]
    ]
    fields["clock"] = max(fields["turns"], 1)
