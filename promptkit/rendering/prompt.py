"""A finished prompt, with an account of how it came to be."""

import time

from attrs import field, frozen

from promptkit.assets.model import Agent, Skill
from promptkit.catalog.library import Match
from promptkit.catalog.selection import Choice
from promptkit.matching.explain import summarise
from promptkit.rendering.block import agent_text, join, place_block
from promptkit.rendering.budget import Block, Reduction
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
        return "\n".join([*lines, f"Tokens: {self.tokens} of {self.budget}"])


def choice_of(prompt: Prompt) -> Choice:
    return prompt._choice


def _reason(match: Match[Skill] | Match[Agent] | None, otherwise: str) -> str:
    return f"score {match.score:.2f}: {summarise(match.evidence)}" if match else otherwise


def make_prompt(system: str, choice: Choice, block: Block, budget: int) -> Prompt:
    if (persona := agent_text(choice.agent)) and persona not in system:
        system = join(place_block(system, ""), persona)
    return Prompt(
        text=place_block(system, block.text),
        agent=choice.agent,
        skills=tuple(pick.skill for pick in block.picks),
        tokens=block.tokens,
        budget=budget,
        block=block.text,
        matches=choice.matches,
        reductions=block.reductions,
        choice=choice,
    )


def prompt_usage(prompt: Prompt, query: str, started: float) -> Usage:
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
    )
