"""What has been injected into a conversation so far."""

import json

from attrs import asdict, frozen

STATE_VERSION = 1
# The turn of a skill that is not attached to a message of this request.
IN_SYSTEM, ON_SERVER = -1, -2


@frozen
class Sent:
    name: str
    turn: int
    score: float | None
    form: str  # "whole", or how it was reduced


@frozen
class State:
    """All that a later request needs in order to resend the same bytes, whatever the files say."""

    turns: int = 0
    started: bool = False
    agent: str | None = None
    persona: str = ""
    agent_model: str | None = None
    agent_tools: tuple[str, ...] | None = None
    agent_denied: tuple[str, ...] = ()
    system_block: str = ""
    attached: tuple[tuple[int, str], ...] = ()
    sent: tuple[Sent, ...] = ()
    # The skills of the latest turn that asked for any: what "yes, do that" is about.
    topic: tuple[str, ...] = ()
    tokens: int = 0
    system_tokens: int = 0

    @property
    def texts(self) -> list[str]:
        return [self.persona, self.system_block, *(block for _, block in self.attached)]

    def to_json(self) -> str:
        return json.dumps({"version": STATE_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | bytes) -> "State | None":
        """None for a record from a later release, which this one must not guess at."""
        fields = json.loads(text)
        if fields.pop("version") != STATE_VERSION:
            return None
        fields["sent"] = [Sent(**sent) for sent in fields["sent"]]
        fields["attached"] = [tuple(pair) for pair in fields["attached"]]
        fields |= {key: tuple(value) for key, value in fields.items() if isinstance(value, list)}
        return cls(**fields)
