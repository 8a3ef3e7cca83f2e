"""Skills and agents as they were at one moment, and the links between them."""

import re
from collections.abc import Container, Iterator

from attrs import frozen

from promptkit.assets.model import Agent, Skill
from promptkit.catalog.library import Library
from promptkit.catalog.shelf import Stock
from promptkit.errors import Diagnostic, suggest


@frozen(eq=False)
class Catalog:
    skill_stock: Stock[Skill]
    agent_stock: Stock[Agent]
    diagnostics: tuple[Diagnostic, ...]

    @property
    def skills(self) -> Library[Skill]:
        return self.skill_stock.library

    @property
    def agents(self) -> Library[Agent]:
        return self.agent_stock.library


def make_catalog(skills: Stock[Skill], agents: Stock[Agent]) -> Catalog:
    links = [*_cycles(skills), *_unknown_pins(skills.library, agents)]
    return Catalog(skills, agents, (*skills.diagnostics, *agents.diagnostics, *links))


def pinned_skill(skills: Library[Skill], reference: str) -> Skill | None:
    """Agents often name a skill with its plugin or folder in front: "plugin:name"."""
    found: Skill | None = skills.get(reference) or skills.get(re.split("[:/]", reference)[-1])
    return found


def with_prerequisites(
    skills: Library[Skill], skill: Skill, skip: Container[str] = ()
) -> list[Skill]:
    """The skill, after all that it needs, each once."""
    ordered, seen = [], {skill.name}
    path = [(skill, iter(skill.prerequisites))]
    while path:
        name = next(path[-1][1], None)
        if name is None:
            ordered.append(path.pop()[0])
        elif name in skills and name not in seen and name not in skip:
            seen.add(name)
            path.append((skills[name], iter(skills[name].prerequisites)))
    return ordered


def _cycles(stock: Stock[Skill]) -> Iterator[Diagnostic]:
    skills, finished = stock.library, set[str]()
    for root, loaded in stock.loaded.items():
        if root in finished or not loaded.asset.prerequisites:
            continue
        path = {root: iter(loaded.asset.prerequisites)}
        while path:
            current = next(reversed(path))
            name = next(path[current], None)
            if name is None:
                finished.add(path.popitem()[0])
            elif name in path:
                line = stock.loaded[current].line_of("prerequisites")
                message = (
                    f'the prerequisites form a cycle: "{current}" needs "{name}", which leads '
                    "back to it. Remove one of the links."
                )
                yield Diagnostic(
                    "prerequisite-cycle", "warning", skills[current].path, line, message
                )
            elif name in skills and name not in finished:
                path[name] = iter(skills[name].prerequisites)


def _unknown_pins(skills: Library[Skill], agents: Stock[Agent]) -> Iterator[Diagnostic]:
    for loaded in agents.loaded.values():
        for name in loaded.asset.skills:
            if not pinned_skill(skills, name):
                fix = suggest(name, skills) or " Load its folder, or remove the name."
                message = f'the pinned skill "{name}" is not loaded.{fix}'
                line = loaded.line_of("skills")
                yield Diagnostic("unknown-skill", "warning", loaded.asset.path, line, message)
