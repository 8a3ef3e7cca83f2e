"""Send a request or a conversation through the engine, and keep what explains the outcome."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import evolve, frozen

from promptkit import pipeline
from promptkit.catalog.snapshot import Catalog
from promptkit.engine import Engine
from promptkit.formats import FORMATS
from promptkit.kit import Kit, engine_of
from promptkit.matching.envelopes import without_host_text
from promptkit.matching.explain import Explanation, quoted
from promptkit.matching.ignored import without_ignored
from promptkit.model import Agent
from promptkit.options import Options, checked
from promptkit.pipeline import Prepared
from promptkit.rendering.prompt import Prompt
from promptkit.selection.explain import explain_agent, explain_skill
from promptkit.selection.select import Selection

Messages = Sequence[tuple[str, str]]  # role and text
_WHATEVER_THE_WORDS = ("always", "pin", "prerequisite", "when", "filter", "manual", "fallback")
_SHORTENED = {
    "sections": "It does not fit the budget whole, so some sections are left out.",
    "pointer": "It does not fit the budget, so the prompt has only a line that points to it.",
}


@frozen
class Turn:
    """One message of the user's, and the prompt as it stands after it."""

    # Among the user's turns, from 1, and among all messages, from 0.
    number: int
    index: int
    selection: Selection
    agent: str | None
    skills: tuple[str, ...]
    # What this turn put into the prompt, each with its form: "whole", "sections" or "pointer".
    added: Mapping[str, str]
    tokens: int

    @property
    def agent_selection(self) -> Selection:
        return self.selection.of_reply or self.selection


@frozen
class Routing:
    """A single message has a `prompt`, and a conversation a `prepared` request."""

    catalog: Catalog
    turns: tuple[Turn, ...]
    prompt: Prompt | None = None
    prepared: Prepared | None = None

    @property
    def last(self) -> Turn:
        return self.turns[-1]

    @property
    def topic(self) -> Turn:
        """The latest turn that asked for a skill: what "yes, do that" is about."""
        return next((t for t in reversed(self.turns) if t.selection.asked), self.last)

    @property
    def agent_turn(self) -> Turn:
        """The turn that brought the present agent or, with none, the last to look for one."""
        agent = self.last.agent
        earlier = [turn for turn in self.turns if turn.agent != agent]
        return self.turns[earlier[-1].number if earlier else 0] if agent else self.last

    @property
    def spare(self) -> tuple[str, ...]:
        """The skills in the final prompt that only the fallback has brought."""
        spare = {name for turn in self.turns for name in turn.selection.spare}
        spare -= {name for turn in self.turns for name in turn.selection.needed}
        return tuple(name for name in self.last.skills if name in spare)

    @property
    def judged(self) -> tuple[str, ...]:
        hearings = (turn.selection.hearing for turn in self.turns)
        return tuple(dict.fromkeys(kind for each in hearings if each for kind in each.decided))

    @property
    def judge_ms(self) -> float:
        hearings = (turn.selection.hearing for turn in self.turns)
        return round(sum(each.milliseconds for each in hearings if each), 3)

    def why(self, name: str) -> Explanation:
        """Why the final prompt has the skill or lacks it, from the turn that says the most."""
        name = self.catalog.skills[name].name
        if name in self.last.skills:
            turn = self.bringing(name)
        elif any(name in each.skills for each in self.turns):
            clause = "no recent turn was about it, so it was forgotten"
            return Explanation(name, False, "conversation", clause)
        else:
            turn = max(reversed(self.turns), key=lambda each: self._nearness(each, name))
        return self._placed(self.why_at(turn, name), turn)

    def bringing(self, name: str) -> Turn:
        """The latest turn that added a skill which the prompt has."""
        return next((turn for turn in reversed(self.turns) if name in turn.added), self.turns[0])

    def why_at(self, turn: Turn, name: str) -> Explanation:
        """Why the prompt has the skill, or lacks it, once this turn is over."""
        selection = turn.selection
        said = explain_skill(selection, self.catalog.skills[name])
        if selection.voice == "other" and said.cause not in _WHATEVER_THE_WORDS:
            said = _about_an_offer(said, selection.query.strip())
        if said.name not in turn.skills:
            return _over_budget(said, turn) if said.is_selected else said
        if not said.is_selected:
            return Explanation(said.name, True, "conversation", "an earlier turn asked for it")
        form = turn.added.get(said.name, "whole")
        return said.with_details(_SHORTENED[form]) if form in _SHORTENED else said

    def why_agent(self, name: str) -> Explanation:
        agent: Agent = self.catalog.agents[name]
        turn = self.agent_turn
        return self._placed(explain_agent(turn.agent_selection, agent), turn)

    def _nearness(self, turn: Turn, name: str) -> tuple[bool, float]:
        if len(self.turns) == 1:
            return True, 0.0
        is_picked = any(pick.skill.name == name for pick in turn.selection.picks)
        ranked = turn.selection.search.ranked(len(self.catalog.skills))
        scores = (match.score for match in ranked if match.name == name)
        return is_picked, next(scores, 0.0)

    def _placed(self, said: Explanation, turn: Turn) -> Explanation:
        if len(self.turns) == 1:
            return said
        return evolve(said, clause=f"in turn {turn.number}, {said.clause}")


def route(kit: Kit, messages: Messages, **keywords: Any) -> Routing:
    """The messages end with the user's. The keywords are those of `Kit.build`."""
    engine, options = pipeline.resolve(engine_of(kit), checked(keywords), takes_only_limits=True)
    # The reasons need one snapshot, and a shared store has no use for these conversations.
    engine = engine.trial()
    if len(messages) > 1:
        return _conversation(engine, options, messages)
    prompt, selection, _ = pipeline.build(engine, options, messages[0][1])
    forms: dict[str, str] = {each.name: each.form for each in prompt.reductions}
    added = {skill.name: forms.get(skill.name, "whole") for skill in prompt.skills}
    agent = prompt.agent.name if prompt.agent else None
    turn = Turn(1, 0, selection, agent, tuple(added), added, prompt.tokens)
    return Routing(engine.catalog, (turn,), prompt=prompt)


def _conversation(engine: Engine, options: Options, messages: Messages) -> Routing:
    """Each turn arrives by itself, as in an app. Only then is a judge asked about it."""
    listed = [{"role": role, "content": text} for role, text in messages]
    written = [n for n, message in enumerate(messages[:-1]) if _is_a_turn(*message, options)]
    turns: list[Turn] = []
    for index in [*written, len(messages) - 1]:
        request, is_last = {"messages": listed[: index + 1]}, index == len(messages) - 1
        prepared = pipeline.prepare(
            engine, options, request, FORMATS["chat"], only_counts=not is_last
        )
        record, selection = prepared.record, prepared.selection
        assert selection is not None
        new = [each for each in record.additions if not turns or each.turn == record.turns - 1]
        added = {s.name: s.form for each in new for s in each.sent if s.form != "dropped"}
        after = record.agent, record.skills, added, record.tokens
        turns.append(Turn(len(turns) + 1, index, selection, *after))
    return Routing(engine.catalog, tuple(turns), prepared=prepared)


def _is_a_turn(role: str, text: str, options: Options) -> bool:
    """A host's own note goes out together with the user's next message."""
    text = without_ignored(text, options.ignore_patterns)
    return role == "user" and bool(without_host_text(text).strip())


def _about_an_offer(said: Explanation, offer: str) -> Explanation:
    if said.is_selected:
        return evolve(said, clause=f"it fits the assistant's words {quoted(offer)}", part=offer)
    if said.cause == "top-k":
        said = evolve(said, clause="another skill fits the assistant's words better", details=())
    return said.with_details(f"What was matched is the assistant's {quoted(offer)}.")


def _over_budget(chosen: Explanation, turn: Turn) -> Explanation:
    budget = turn.selection.scope.options.budget
    if turn.number == 1:
        limit = f"the budget of {budget:,} tokens"
    else:
        limit = "what is left of the conversation's budget"
    details = f"It was chosen because {chosen.clause}.", *chosen.details
    return Explanation(chosen.name, False, "budget", f"there is no room for it in {limit}", details)
