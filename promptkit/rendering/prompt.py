"""A finished prompt, with an account of how it came to be."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from attrs import field, frozen

from promptkit._base.delimiters import join, place_block
from promptkit.matching.explain import Explanation, summarise
from promptkit.model import Agent, Skill
from promptkit.rendering.budget import Block, Reduction
from promptkit.selection.explain import explain_agent, explain_skill
from promptkit.selection.rank import Match
from promptkit.selection.select import Selection


@frozen
class Prompt:
    """A finished system prompt. `str(prompt)` gives its text.

    Attributes:
        text: The whole system prompt: the app's own, then the agent's, then the skills.
        agent: The agent whose prompt is in the text, if any.
        skills: The skills in the text, whole or shortened. They are in the text's order, except
            that a whole library from the fallback stands there by name, and here best first.
        tokens: What the block costs. The app's and the agent's prompts are not counted.
        budget: The most that the block was allowed to cost.
        block: The skills alone, with the two delimiter lines, or "" when there are none.
        matches: The skills that matching selected, best first, before the budget was applied.
        fallback: The names of the skills that are in the text because matching was unsure.
        reductions: The skills that did not fit whole: `name`, `form`, `full_tokens`, `omitted`.
        listed: The names of the skills in the menu.
        versions: The `version` of each skill in the text that has one, by name.
        hashes: For each skill in the text, 16 digits of the SHA-256 of its text as it stands there.
        judged: What the judge decided, of "skill" and "agent".
        judge_ms: The milliseconds spent waiting for the judge, also when it failed.
    """

    text: str = field(repr=False)
    agent: Agent | None = field(repr=lambda agent: repr(agent and agent.name))
    skills: tuple[Skill, ...] = field(repr=lambda skills: repr([each.name for each in skills]))
    tokens: int
    budget: int
    block: str = field(repr=False)
    matches: tuple[Match[Skill], ...] = field(repr=False)
    fallback: tuple[str, ...] = field(repr=False)
    reductions: tuple[Reduction, ...]
    listed: tuple[str, ...] = field(repr=False)
    versions: Mapping[str, str] = field(repr=False, hash=False)
    hashes: Mapping[str, str] = field(repr=False, hash=False)
    judged: tuple[str, ...] = field(repr=False)
    judge_ms: float = field(repr=False, eq=False)
    _reasons: "_Reasons" = field(repr=False, eq=False)

    def __str__(self) -> str:
        return self.text

    def explain(self) -> str:
        """A few lines of text: the agent and each skill with its reason, and the budget used."""
        reasons = self._reasons.lines
        lines = [f"Agent: {reasons[0]}", "Skills:" if self.skills else "Skills: none"]
        lines += [f"  {reason}" for reason in reasons[1:]]
        lines += [f"Reduced: {reduction}" for reduction in self.reductions]
        if self.listed:
            lines.append(f"Menu: {', '.join(self.listed)}")
        if self.judged or self.judge_ms:
            decided = " and the ".join("skills" if k == "skill" else k for k in self.judged)
            outcome = f"decided the {decided} in" if decided else "gave no verdict after"
            lines.append(f"Judge: {outcome} {self.judge_ms:.0f} ms")
        return "\n".join([*lines, f"Tokens: {self.tokens} of {self.budget} allowed for skills"])


class _Reasons:
    """They cost more than the selection, so they wait until someone reads or copies them."""

    def __init__(self, explain: Callable[[], list[str]]) -> None:
        self._explain = explain

    @cached_property
    def lines(self) -> list[str]:
        return self._explain()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reasons, (partial(list, self.lines),)


def _reasons(selection: Selection, skills: tuple[Skill, ...]) -> list[str]:
    """The agent's, and then each skill's."""
    agent, matches = selection.agent, {each.name: each for each in selection.matches}
    return [
        _reason(explain_agent(selection, agent), selection.agent_match) if agent else "none",
        *(_reason(explain_skill(selection, each), matches.get(each.name)) for each in skills),
    ]


def _reason(said: Explanation, match: Match[Any] | None) -> str:
    words = summarise(match.evidence) if match else ""
    return f"{said.name}, because {said.clause}." + (f" It matches on {words}." if words else "")


def make_prompt(system: str, persona: str, block: Block, selection: Selection) -> Prompt:
    if persona and persona not in system:
        system = join(place_block(system, ""), persona)
    skills, hearing = tuple(pick.skill for pick in block.picks), selection.hearing
    return Prompt(
        text=place_block(system, block.text),
        agent=selection.agent,
        skills=skills,
        tokens=block.tokens,
        budget=selection.scope.options.budget,
        block=block.text,
        matches=selection.matches,
        fallback=tuple(pick.skill.name for pick in block.picks if pick.reason == "fallback"),
        reductions=block.reductions,
        listed=block.listed,
        versions={skill.name: skill.version for skill in skills if skill.version},
        hashes={skill.name: each.digest for skill, each in zip(skills, block.shown, strict=True)},
        judged=tuple(hearing.decided) if hearing else (),
        judge_ms=round(hearing.milliseconds, 3) if hearing else 0.0,
        reasons=_Reasons(partial(_reasons, selection, skills)),
    )
