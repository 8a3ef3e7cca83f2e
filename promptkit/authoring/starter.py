"""Where the starter library is, and how it stands in for a project's own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from promptkit.model import AGENT, SKILL, Agent, Skill
from promptkit.sources.base import Folder, Source
from promptkit.sources.resolve import resolve_sources
from promptkit.sources.walk import Found, Walk


def starter_folder() -> Path:
    """The folder with its skills/ and agents/: inside the wheel, or at the top of a clone."""
    package = Path(__file__).parent.parent
    return package / "starter" if (package / "starter").is_dir() else package.parent


@frozen(eq=False, repr=False)
class Starter(Source):
    """The starter's skills or agents, until the project's own sources hold something."""

    folder: Folder
    own_skills: Sequence[Source]
    # None when it stands in for the skills.
    own_agents: Sequence[Source] | None

    @classmethod
    def instead_of(cls, skills: Any, agents: Any = None) -> "Starter":
        folder = Folder(starter_folder() / ("skills" if agents is None else "agents"))
        own_agents = None if agents is None else resolve_sources(AGENT, agents)
        return cls(folder, resolve_sources(SKILL, skills), own_agents)

    def scan(self, walk: Walk) -> list[Found | Skill | Agent]:
        agents = self.own_agents
        has_own = _hold_any(self.own_skills, True, walk) or _hold_any(agents or (), False, walk)
        own = self.own_skills if agents is None else agents
        return [
            item for source in (own if has_own else [self.folder]) for item in source.scan(walk)
        ]

    @property
    def cache_name(self) -> str | None:
        return self.folder.cache_name


def _hold_any(sources: Sequence[Source], skills: bool, watching: Walk) -> bool:
    probe = Walk(skills=skills)
    has_files = any(source.scan(probe) for source in sources)
    watching.stamps |= probe.stamps
    return has_files
