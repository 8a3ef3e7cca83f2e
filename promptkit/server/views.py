"""What the playground shows, as plain values."""

import time
from typing import Any

from attrs import asdict

from promptkit.assets.model import Agent, Skill
from promptkit.assets.values import without_examples
from promptkit.authoring.lint import lint
from promptkit.catalog.json_values import plain_asset, plain_diagnostic, plain_match
from promptkit.catalog.selection import AgentChoice
from promptkit.kit import Kit, engine_of
from promptkit.rendering.prompt import choice_of

_RANKED = 6


def library_view(kit: Kit) -> dict[str, Any]:
    def row(kind: str, asset: Skill | Agent) -> dict[str, Any]:
        description = " ".join(without_examples(asset.description).split())
        words = " ".join([*asset.tags, *asset.triggers])
        path = asset.path and str(asset.path)
        return {
            "kind": kind,
            "name": asset.name,
            "description": description,
            "words": words,
            "path": path,
        }

    return {
        "assets": [
            *(row("skill", skill) for skill in kit.skills.values()),
            *(row("agent", agent) for agent in kit.agents.values()),
        ],
        "findings": [plain_diagnostic(each) | {"location": each.location} for each in lint(kit)],
        "top_k": engine_of(kit).settings.top_k,
        "budget": engine_of(kit).settings.budget,
        "example": next((each.examples[0] for each in kit.skills.values() if each.examples), ""),
    }


def asset_view(kit: Kit, kind: str, name: str) -> dict[str, Any]:
    return plain_asset(kit.agents[name] if kind == "agent" else kit.skills[name])


def match_view(
    kit: Kit, query: str, agent: AgentChoice, top_k: int | None, budget: int | None
) -> dict[str, Any]:
    started = time.perf_counter()
    prompt = kit.build(query, agent=agent, top_k=top_k, budget=budget)
    milliseconds = 1000 * (time.perf_counter() - started)
    skills, choice = kit.skills, choice_of(prompt)
    chosen = {match.name for match in prompt.matches}
    below = [each for each in skills.rank(query, len(chosen) + _RANKED) if each.name not in chosen]
    return {
        "agent": prompt.agent and {"name": prompt.agent.name, "model": prompt.agent.model},
        "agent_match": choice.agent_match and plain_match(choice.agent_match, True),
        "selected": [plain_match(match, True) for match in prompt.matches],
        "added": [
            {"name": p.skill.name, "reason": p.reason}
            for p in choice.picks
            if p.reason != "matched"
        ],
        "below": [
            plain_match(match, False) | {"why": skills.why(query, match.name, top_k)}
            for match in below[:_RANKED]
        ],
        "reductions": [asdict(each) | {"text": str(each)} for each in prompt.reductions],
        "text": prompt.text,
        "block": prompt.block,
        "tokens": prompt.tokens,
        "budget": prompt.budget,
        "milliseconds": milliseconds,
    }
