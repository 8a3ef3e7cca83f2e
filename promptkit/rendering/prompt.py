"""A finished prompt, with an account of how it came to be."""

import time
from collections.abc import Mapping

from attrs import field, frozen

from promptkit.assets.conditions import Context
from promptkit.assets.model import Agent, Skill
from promptkit.catalog.library import Match
from promptkit.catalog.selection import Choice
from promptkit.matching.explain import summarise
from promptkit.rendering.assembly import Assembler
from promptkit.rendering.block import join, place_block
from promptkit.rendering.budget import Reduction
from promptkit.usage.record import Usage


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
    reductions: tuple[Reduction, ...]
    _choice: Choice = field(repr=False, eq=False)
    listed: tuple[str, ...] = field(default=(), repr=False)
    versions: Mapping[str, str] = field(factory=dict, repr=False, hash=False)
    hashes: Mapping[str, str] = field(factory=dict, repr=False, hash=False)
    judged: tuple[str, ...] = field(default=(), repr=False)
    judge_ms: float = field(default=0.0, repr=False, eq=False)
    _persona: str = field(default="", repr=False, eq=False)

    def __str__(self) -> str:
        return self.text

    def explain(self) -> str:
        """A few lines of text: the agent and each skill with its reason, and the budget used."""
        match = self._choice.agent_match
        agent = f"{self.agent.name} ({_reason(match, 'chosen by name')})" if self.agent else "none"
        lines = [f"Agent: {agent}", "Skills:" if self.skills else "Skills: none"]
        matches = {each.name: each for each in self.matches}
        for pick in (each for each in self._choice.picks if each.skill in self.skills):
            lines.append(
                f"  {pick.skill.name} ({_reason(matches.get(pick.skill.name), pick.reason)})"
            )
        lines += [f"Reduced: {reduction}" for reduction in self.reductions]
        lines += [f"Menu: {', '.join(self.listed)}"] if self.listed else []
        if self.judged or self.judge_ms:
            decided = " and the ".join("skills" if k == "skill" else k for k in self.judged)
            outcome = f"decided the {decided} in" if decided else "gave no verdict after"
            lines.append(f"Judge: {outcome} {self.judge_ms:.0f} ms")
        return "\n".join([*lines, f"Tokens: {self.tokens} of {self.budget}"])


def choice_of(prompt: Prompt) -> Choice:
    return prompt._choice


def persona_of(prompt: Prompt) -> str:
    return prompt._persona


def _reason(match: Match[Skill] | Match[Agent] | None, otherwise: str) -> str:
    if not match:
        return otherwise
    return f"score {match.score:.2f}: {summarise(match.evidence) or 'no shared word'}"


def make_prompt(system: str, query: str, choice: Choice, assembler: Assembler) -> Prompt:
    budget, judge = assembler.selector.rules.budget, assembler.selector.judge
    menu = assembler.menu(query, {pick.skill.name for pick in choice.picks}, budget)
    block = assembler.block(choice.picks, query, budget, menu)
    if (persona := assembler.persona(choice.agent)) and persona not in system:
        system = join(place_block(system, ""), persona)
    skills = tuple(pick.skill for pick in block.picks)
    return Prompt(
        text=place_block(system, block.text),
        agent=choice.agent,
        skills=skills,
        tokens=block.tokens,
        budget=budget,
        block=block.text,
        matches=choice.matches,
        reductions=block.reductions,
        choice=choice,
        listed=block.listed,
        versions={skill.name: skill.version for skill in skills if skill.version},
        hashes={skill.name: each.digest for skill, each in zip(skills, block.shown, strict=True)},
        judged=tuple(judge.decided) if judge else (),
        judge_ms=round(judge.milliseconds, 3) if judge else 0.0,
        persona=persona,
    )


def prompt_usage(prompt: Prompt, query: str, context: Context, started: float) -> Usage:
    names = tuple(skill.name for skill in prompt.skills)
    return Usage(
        source="build",
        query=query,
        agent=prompt.agent.name if prompt.agent else None,
        skills=names,
        added=names,
        scores={match.name: round(match.score, 4) for match in prompt.matches},
        reductions={reduction.name: reduction.form for reduction in prompt.reductions},
        tokens=prompt.tokens,
        duration_ms=round(1000 * (time.perf_counter() - started), 3),
        listed=prompt.listed,
        versions=prompt.versions,
        hashes=prompt.hashes,
        judged=prompt.judged,
        judge_ms=prompt.judge_ms,
        context=context,
    )
