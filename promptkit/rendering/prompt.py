"""A finished prompt, with an account of how it came to be."""

from collections.abc import Mapping

from attrs import field, frozen

from promptkit._base.delimiters import join, place_block
from promptkit.matching.explain import summarise
from promptkit.model import Agent, Skill
from promptkit.rendering.budget import Block, Reduction
from promptkit.selection.rank import Match
from promptkit.selection.select import Selection


@frozen
class Prompt:
    """A finished system prompt. `str(prompt)` gives its text.

    Attributes:
        text: The whole system prompt: the app's own, then the agent's, then the skills.
        agent: The agent whose prompt is in the text, if any.
        skills: The skills in the text, in order, whole or shortened.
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
    _agent_match: Match[Agent] | None = field(repr=False, eq=False)
    # One for each of `skills`.
    _reasons: tuple[str, ...] = field(repr=False, eq=False)

    def __str__(self) -> str:
        return self.text

    def explain(self) -> str:
        """A few lines of text: the agent and each skill with its reason, and the budget used."""
        agent = "none"
        if self.agent:
            agent = f"{self.agent.name} ({_reason(self._agent_match, 'chosen by name')})"
        lines = [f"Agent: {agent}", "Skills:" if self.skills else "Skills: none"]
        matches = {each.name: each for each in self.matches}
        for skill, reason in zip(self.skills, self._reasons, strict=True):
            lines.append(f"  {skill.name} ({_reason(matches.get(skill.name), reason)})")
        lines += [f"Reduced: {reduction}" for reduction in self.reductions]
        if self.listed:
            lines.append(f"Menu: {', '.join(self.listed)}")
        if self.judged or self.judge_ms:
            decided = " and the ".join("skills" if k == "skill" else k for k in self.judged)
            outcome = f"decided the {decided} in" if decided else "gave no verdict after"
            lines.append(f"Judge: {outcome} {self.judge_ms:.0f} ms")
        return "\n".join([*lines, f"Tokens: {self.tokens} of {self.budget}"])


def _reason(match: Match[Skill] | Match[Agent] | None, otherwise: str) -> str:
    if not match:
        return otherwise
    return f"score {match.score:.2f}: {summarise(match.evidence) or 'no shared word'}"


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
        agent_match=selection.agent_match,
        reasons=tuple(pick.reason for pick in block.picks),
    )
