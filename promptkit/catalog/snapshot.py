"""The Catalog: all the skills and agents of a kit, as they were loaded at one moment."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from attrs import evolve, frozen

from promptkit.catalog.builder import Build
from promptkit.catalog.collection import Collection
from promptkit.errors import Diagnostic, suggest
from promptkit.matching.matcher import Matcher
from promptkit.model import Agent, Asset, Skill
from promptkit.sources.origins import Origin, placed
from promptkit.syntax.parser import LOST_POLICY

if TYPE_CHECKING:
    from promptkit.catalog.learning import Lessons

# Skills and agents may come from one plugin, archive or URL, whose faults are reported once.
_OF_BOTH_KINDS = ("bad-manifest", "remote-plugin", "bad-archive", "bad-entry", "source-failed")


@frozen(eq=False, repr=False, slots=False)
class Catalog:
    """It never changes, so a request can read it without a lock."""

    skill_build: Build[Skill]
    agent_build: Build[Agent]
    diagnostics: tuple[Diagnostic, ...]
    # The cases of `learn_from`, if it is set.
    lessons: "Lessons | None" = None

    @property
    def skills(self) -> Collection[Skill]:
        return self.skill_build.collection

    @property
    def agents(self) -> Collection[Agent]:
        return self.agent_build.collection

    @cached_property
    def lost_policies(self) -> list[Diagnostic]:
        """About the files that say `always`, and that have not loaded."""
        return [each for each in self.diagnostics if each.code == LOST_POLICY.code]

    @property
    def origins(self) -> list[Origin]:
        return [*self.skill_build.origins, *self.agent_build.origins]

    def with_matchers(self, change: Callable[[Collection[Any]], Matcher]) -> "Catalog":
        def changed(build: Build[Asset]) -> Build[Asset]:
            return evolve(build, collection=build.collection.with_matcher(change(build.collection)))

        skills, agents = changed(self.skill_build), changed(self.agent_build)
        return evolve(self, skill_build=skills, agent_build=agents)

    def taught(self, without: int | None = None) -> "Catalog":
        """With what its lessons teach, or what all but one fold of them do."""
        if not self.lessons:
            return self
        fits = self.lessons.fit([self.skills, self.agents], without)
        return self.with_matchers(lambda each: each.matcher.with_learned(fits.get(each.kind)))

    def untaught(self) -> "Catalog":
        return evolve(self, lessons=None).with_matchers(lambda c: c.matcher.with_learned(None))


def make_catalog(skills: Build[Skill], agents: Build[Agent]) -> Catalog:
    links = [*_cycles(skills), *_unknown_pins(skills.collection, agents)]
    reported = {each for each in skills.diagnostics if each.code in _OF_BOTH_KINDS}
    of_agents = [each for each in agents.diagnostics if each not in reported]
    found = [*skills.diagnostics, *of_agents, *links]
    return Catalog(skills, agents, tuple(placed(found, [*skills.origins, *agents.origins])))


def pinned_skill(skills: Mapping[str, Skill], reference: str) -> Skill | None:
    """Agents often name a skill with its plugin or folder in front: "plugin:name"."""
    found: Skill | None = skills.get(reference) or skills.get(re.split("[:/]", reference)[-1])
    return found


def _cycles(build: Build[Skill]) -> Iterator[Diagnostic]:
    skills, finished = build.collection, set[str]()
    for root in skills.listings:
        if not root.prerequisites or root.name in finished:
            continue
        path = {root.name: iter(root.prerequisites)}
        while path:
            current = next(reversed(path))
            name = next(path[current], None)
            if name is None:
                finished.add(path.popitem()[0])
            elif name in path:
                line = build.loaded[current].line_of("prerequisites")
                message = (
                    f'the prerequisites form a cycle: "{current}" needs "{name}", which leads '
                    "back to it. Remove one of the links."
                )
                yield Diagnostic(
                    "prerequisite-cycle", "warning", skills[current].path, line, message
                )
            elif name in skills and name not in finished:
                path[name] = iter(skills[name].prerequisites)


def _unknown_pins(skills: Mapping[str, Skill], agents: Build[Agent]) -> Iterator[Diagnostic]:
    for loaded in agents.winners:
        for name in loaded.asset.skills:
            if not pinned_skill(skills, name):
                fix = suggest(name, skills) or " Load its folder, or remove the name."
                message = f'the pinned skill "{name}" is not loaded.{fix}'
                line = loaded.line_of("skills")
                yield Diagnostic("unknown-skill", "warning", loaded.asset.path, line, message)
