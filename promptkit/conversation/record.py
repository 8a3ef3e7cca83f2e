"""The record of what a conversation has been sent so far, and its stored form."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from attrs import asdict, evolve, field, frozen

from promptkit._base.delimiters import merged
from promptkit.formats.transcript import Transcript
from promptkit.model import Agent, Skill, body_of
from promptkit.rendering.budget import Block, digest_of
from promptkit.selection.rank import Match
from promptkit.selection.scope import Scope
from promptkit.selection.select import Pick, Reason

RECORD_VERSION = 3
# The turn of a block that is not attached to a message of this request.
IN_SYSTEM, ON_SERVER = -1, -2
_MOST_PATHS = 1000


@frozen
class Sent:
    name: str
    score: float | None
    form: str  # "whole", or how it was reduced
    reason: Reason | Literal[""] = ""  # blank in a record of version 1
    version: str | None = None
    digest: str = ""
    tokens: int = 0
    is_conditional: bool = False

    @property
    def is_unsent_fallback(self) -> bool:
        """It is in the record only to be reported."""
        return self.reason == "fallback" and self.form == "dropped"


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
    # A digest of each file's text at the time, by the name that `_source` gives it.
    sources: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of_loaded(cls, turn: int, round_: int, skills: Sequence[Skill]) -> "Addition":
        names = tuple(skill.name for skill in skills)
        return cls(turn, round_, loaded=names, sources=tuple(map(_source, skills)))

    def spoken_by(self, agent: Agent) -> "Addition":
        return evolve(self, agent=agent.name, sources=(*self.sources, _source(agent)))


@frozen
class Record:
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
    # A digest of the last request's context. None in a record of version 1 or 2.
    context: str | None = None
    # Requests with different contexts have stored different texts under this record's key.
    is_contested: bool = False
    # The opening request's `Tools`. A thread keeps them, and its later requests do not say.
    tools: tuple[Any, ...] = ()
    # What the next message that can take a block must make up for: the files that tools have
    # touched, and a compaction.
    paths: tuple[str, ...] = ()
    has_lost_text: bool = False
    # Whether the results for the calls of a held response may have nothing added to them.
    is_sealed: bool = False
    # Milliseconds since the epoch, in a shared store. Of two copies, it tells the newer.
    saved_at: int = field(default=0, eq=False)

    @property
    def in_sight(self) -> list[Addition]:
        return [each for each in self.additions if not each.is_compacted]

    @property
    def sent(self) -> list[Sent]:
        return [sent for each in self.in_sight for sent in each.sent]

    @property
    def ever_sent(self) -> list[Sent]:
        """Also those before a compaction, whose text the request still carries."""
        return [sent for each in self.additions for sent in each.sent]

    @property
    def skills(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(sent.name for sent in self.sent if sent.form != "dropped"))

    @property
    def present(self) -> tuple[str, ...]:
        return *self.skills, *self.loaded

    @property
    def fallback(self) -> tuple[str, ...]:
        reasons = {sent.name: sent.reason for sent in self.sent if sent.form != "dropped"}
        return tuple(name for name in reasons if reasons[name] == "fallback")

    @property
    def chosen(self) -> tuple[str, ...]:
        """What a new match must clearly beat. A mere fallback must not keep one out."""
        unasked = {*self.fallback} - {*self.topic}
        return tuple(name for name in self.present if name not in unasked)

    @property
    def whole(self) -> set[str]:
        return {*(sent.name for sent in self.sent if sent.form == "whole"), *self.loaded}

    @property
    def sources(self) -> dict[str, str]:
        return dict(source for each in self.in_sight for source in each.sources)

    @property
    def agents(self) -> set[str]:
        """Every agent that the conversation has had."""
        return {name for name in (self.agent, *(each.agent for each in self.additions)) if name}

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
        return _as_one([each.text for each in self.additions if each.turn == IN_SYSTEM])

    @property
    def attached(self) -> list[Addition]:
        return [each for each in self.additions if each.text and each.turn != IN_SYSTEM]

    @property
    def texts(self) -> list[str]:
        return [self.persona, *(each.text for each in self.additions)]

    def agent_in(self, scope: Scope) -> Agent | None:
        """The conversation's agent as it is now."""
        if isinstance(scope.options.agent, Agent):
            return scope.options.agent
        agent: Agent | None = scope.agents.get(self.agent or "")
        return agent

    def has_other_version(self, asset: Skill | Agent) -> bool:
        """Whether its text has been edited since the model last saw it."""
        name, digest = _source(asset)
        return self.sources.get(name, digest) != digest

    def corrected_in(self, scope: Scope) -> list[str]:
        """The skills whose text has been edited since the model last saw it."""
        seen = self.sources
        for sent in self.sent:
            # Version 2 has only a digest of the text as it was sent, which will do for plain text.
            skill = None if sent.name in seen else scope.skills.get(sent.name)
            is_plain = skill and not skill.template and "$" not in skill.instructions
            if is_plain and sent.form == "whole" and sent.digest:
                seen[sent.name] = sent.digest
        skills = (
            scope.skills[name] for name in dict.fromkeys(self.present) if name in scope.skills
        )
        return [name for name, digest in map(_source, skills) if seen.get(name, digest) != digest]

    def blocks_in(self, transcript: Transcript) -> dict[int, str]:
        """The blocks that belong on the request's messages, by the index of the message."""
        texts: dict[int, list[str]] = {}
        opening = "" if transcript.takes_system else merged(self.persona, self.system_block)
        if opening and transcript.turns:
            texts[transcript.turns[0].index] = [opening]
        for each in self.attached:
            # An app may have dropped old tool calls, and the blocks on their results go with them.
            if (index := transcript.index_of(each.turn, each.round)) is not None:
                texts.setdefault(index, []).append(each.text)
        return {index: _as_one(blocks) for index, blocks in texts.items()}

    def added_by(self, transcript: Transcript) -> tuple[str, ...]:
        """The skills that the end of this request has brought."""
        if transcript.is_unanswered:
            places = {(number, 0) for number in range(transcript.latest, len(transcript.turns))}
            if self.clock <= 1:
                places.add((IN_SYSTEM, 0))
        else:
            places = {(self.turns, self.rounds)} if self.rounds else set()
        new = tuple(each for each in self.additions if (each.turn, each.round) in places)
        return Record(additions=new).skills

    def adding(self, addition: Addition) -> "Record":
        # Past the cap every turn drops its skills, and the record must not grow with each.
        if any(sent.form == "dropped" for sent in addition.sent):
            known = {sent.name for sent in self.sent}
            news = tuple(s for s in addition.sent if s.form != "dropped" or s.name not in known)
            addition = evolve(addition, sent=news)
        if not (addition.text or addition.sent or addition.loaded or addition.agent):
            return self
        return evolve(self, additions=(*self.additions, addition))

    def with_agent(self, agent: Agent | None) -> "Record":
        if not (agent or self.agent):
            return self
        return evolve(
            self,
            agent=agent.name if agent else None,
            agent_model=agent.model if agent else None,
            agent_tools=agent.tools if agent else None,
            agent_denied=agent.disallowed_tools if agent else (),
        )

    def touching(self, paths: Sequence[str]) -> "Record":
        return evolve(self, paths=tuple(dict.fromkeys([*self.paths, *paths]))[-_MOST_PATHS:])

    def compacted(self, keeps_opening: bool = True) -> "Record":
        """The record once the provider has dropped the messages, and so all but a system prompt."""
        additions = (
            evolve(each, is_compacted=each.turn != IN_SYSTEM or not keeps_opening)
            for each in self.additions
        )
        return evolve(self, additions=tuple(additions), has_lost_text=True)

    def as_held(self, keeps_system: bool) -> "Record":
        """The record once someone else holds the messages, and our blocks with them."""
        system = [each for each in self.additions if each.turn == IN_SYSTEM]
        later = Record(additions=tuple(each for each in self.additions if each.turn != IN_SYSTEM))
        if keeps_system:
            system = [evolve(each, text="") for each in system]
        held = Addition(
            ON_SERVER,
            tokens=later.tokens,
            sent=tuple(later.sent),
            agent=later.speaker,
            listed=tuple(later.listed),
            loaded=tuple(later.loaded),
            sources=tuple(later.sources.items()),
        )
        additions = (*system, held) if later.additions else tuple(system)
        persona = "" if keeps_system else self.persona
        start = evolve(self, turns=0, rounds=0, marks=(), is_contested=False, is_sealed=False)
        return evolve(start, additions=additions, persona=persona)

    def to_json(self) -> str:
        return json.dumps({"version": RECORD_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | bytes) -> "Record | None":
        """None for a record from a later release, which this one must not guess at."""
        fields = json.loads(text)
        if (version := fields.pop("version")) not in (1, 2, RECORD_VERSION):
            return None
        if version == 1:
            _upgrade(fields)
        for each in fields["additions"]:
            each["sent"] = [Sent(**sent) for sent in each["sent"]]
        fields["additions"] = [Addition(**_with_tuples(each)) for each in fields["additions"]]
        return cls(**_with_tuples(fields))


def addition_of(
    block: Block,
    picks: Sequence[Pick],
    matches: Iterable[Match[Skill]],
    turn: int,
    agent: Agent | None = None,
) -> Addition:
    scores = {match.name: round(match.score, 4) for match in matches}
    forms: dict[str, str] = {each.name: each.form for each in block.reductions}
    shown = {pick.skill.name: each for pick, each in zip(block.picks, block.shown, strict=True)}
    sent, sources = [], []
    for pick in picks:
        skill = pick.skill
        if skill.name not in shown and skill.name not in forms:
            continue
        if skill.name not in shown and pick.is_spare and pick.reason != "fallback":
            # The record could not tell it from a prerequisite that the conversation needs.
            continue
        form, score = forms.get(skill.name, "whole"), scores.get(skill.name)
        digest, tokens = shown.get(skill.name, ("", 0))
        sent.append(
            Sent(
                skill.name,
                score,
                form,
                pick.reason,
                skill.version,
                digest,
                tokens,
                bool(skill.when),
            )
        )
        if form in ("whole", "sections"):
            sources.append(_source(skill))
    addition = Addition(
        turn, 0, block.text, block.tokens, tuple(sent), listed=block.listed, sources=tuple(sources)
    )
    return addition.spoken_by(agent) if agent else addition


def _source(asset: Skill | Agent) -> tuple[str, str]:
    name = asset.name if isinstance(asset, Skill) else f"agent {asset.name}"
    return name, digest_of(body_of(asset) or asset.description)


def _as_one(blocks: list[str]) -> str:
    return blocks[0] if len(blocks) == 1 else merged(*blocks)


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
