"""Work out a Kit's arguments from a project's conventional folders and its settings."""

import os
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from promptkit.assets.files import FileProblem, read_text
from promptkit.assets.layouts import (
    AGENT_FOLDERS,
    ANOTHER_HOSTS,
    HOST_FOLDERS,
    SET_ASIDE,
    is_skill_file,
    rank_of,
)
from promptkit.assets.plugins import Plugin
from promptkit.assets.roots import holds_rules, survey, up_to_repository
from promptkit.assets.sources import (
    AgentSources,
    Folder,
    PathLike,
    SkillSources,
    Source,
    existing_path,
)
from promptkit.assets.walk import Found, Walk
from promptkit.settings import read_project_settings

_PROJECT_FOLDERS = {
    "skills": ("skills", ".claude/skills", ".agents/skills"),
    "agents": ("agents", ".claude/agents"),
}
_USER_FOLDERS = {"skills": (".claude/skills", ".agents/skills"), "agents": (".claude/agents",)}
_OTHER_PROJECT_FOLDERS = {
    "skills": (
        *(".codex/skills", ".github/skills", ".cursor/skills", ".gemini/skills"),
        *(".opencode/skills", ".opencode/skill", ".windsurf/skills", ".kiro/skills"),
        *(".roo/skills", ".agent/skills"),
    ),
    "agents": (
        *(".github/agents", ".cursor/agents", ".gemini/agents"),
        *(".opencode/agents", ".opencode/agent"),
    ),
}
_OTHER_USER_FOLDERS = {
    "skills": (
        *(".codex/skills", ".copilot/skills", ".cursor/skills", ".gemini/skills"),
        *(".config/opencode/skills", ".config/opencode/skill"),
    ),
    "agents": (
        *(".copilot/agents", ".cursor/agents", ".gemini/agents"),
        *(".config/opencode/agents", ".config/opencode/agent"),
    ),
}


@frozen
class Fallback(Source):
    """Other hosts' folders and a project's plugins, for when its usual folders hold nothing."""

    kind: str
    base: Path
    usual: tuple[Path, ...]
    is_home: bool = False

    def scan(self, walk: Walk) -> list[Found]:
        # A folder that is not among the roots gave what an earlier one had given.
        if any(walk.roots.get(folder, True) for folder in self.usual):
            return []
        found = [] if self.is_home else list(self._of_plugins(walk))
        present = {entry.name for entry in walk.entries(str(self.base))}
        for name in (_OTHER_USER_FOLDERS if self.is_home else _OTHER_PROJECT_FOLDERS)[self.kind]:
            if name.partition("/")[0] in present:
                found += walk.files(self.base / name, is_optional=True)
        return [each._replace(rank=max(each.rank, ANOTHER_HOSTS)) for each in found]

    def _of_plugins(self, walk: Walk) -> Iterator[Found]:
        manifests = walk.manifests(str(self.base))
        for plugin in (manifests.own or Plugin("", str(self.base)), *manifests.listed):
            own = walk.manifests(plugin.root).own or plugin
            listed = plugin.skills + own.skills
            if self.kind == "agents":
                listed = plugin.agents + own.agents
            paths = [*listed, os.path.join(plugin.root, self.kind)]
            if self.kind == "skills":
                paths += (e.path for e in walk.entries(plugin.root) if is_skill_file(e.name))
            count = 0
            for path in map(Path, dict.fromkeys(paths)):
                found = walk.file(path) if os.path.isfile(path) else walk.files(path, True)
                count += len(found)
                yield from (each for each in found if not each.dialect)
            # Some marketplaces name a folder of skills as the plugin.
            if self.kind == "skills" and not count and plugin.root != str(self.base):
                yield from walk.files(Path(plugin.root), is_optional=True)

    @property
    def cache_name(self) -> str:
        return f"others of {self.base}"

    @property
    def is_stamped(self) -> bool:
        return True


@frozen
class Project(Source):
    """It holds nothing, and tells the skills of every source which project they serve."""

    path: Path

    def scan(self, walk: Walk) -> list[Found]:
        walk.project = self.path
        return []

    @property
    def is_stamped(self) -> bool:
        return True


def discover_arguments(
    project_root: PathLike = ".",
    user_home: PathLike | None = None,
    enable_user: bool | None = None,
    skills: SkillSources = None,
    agents: AgentSources = None,
    *,
    search_up: bool = False,
) -> dict[str, Any]:
    """For each kind the sources are three lists: the project's, the caller's and the user's.

    With `search_up`, the project is every folder up to the repository's root, the nearest first.
    """
    project = existing_path(project_root, "project")
    levels = _levels(project, search_up)
    arguments = {key: value for _, table in reversed(levels) for key, value in table.items()}
    configured = arguments.pop("enable_user", False)
    home = None
    if configured if enable_user is None else enable_user:
        home = existing_path(user_home, "user's home") if user_home else Path.home()
    for kind, given in (("skills", skills), ("agents", agents)):
        personal: list[Source] = []
        if home:
            usual = tuple(home / name for name in _USER_FOLDERS[kind])
            personal += [Folder(folder, is_optional=True) for folder in usual]
            personal += [] if given else [Fallback(kind, home, usual, is_home=True)]
        arguments[kind] = [_project_sources(kind, levels, not given), given, personal]
    named = os.environ.get("CLAUDE_PROJECT_DIR") if search_up else None
    arguments["skills"][1] = [skills, Project(Path(named).absolute() if named else levels[-1][0])]
    return arguments


def _levels(project: Path, search_up: bool) -> list[tuple[Path, dict[str, Any]]]:
    folders = up_to_repository(project) if search_up else [project]
    return [(folder, read_project_settings(folder)) for folder in folders]


def _project_sources(
    kind: str, levels: Sequence[tuple[Path, dict[str, Any]]], may_fall_back: bool
) -> list[Any]:
    sources: list[Any] = []
    for folder, table in levels:
        if kind in table:
            return [*sources, *table[kind]]
        usual = tuple(folder / name for name in _PROJECT_FOLDERS[kind])
        sources += [Folder(path, is_optional=True) for path in usual]
        sources += [Fallback(kind, folder, usual)] if may_fall_back else []
    return sources


def home_folder(kind: str) -> Path:
    """Where this project keeps its "skills" or "agents", or would."""
    for folder, table in _levels(Path.cwd(), search_up=True):
        configured = [p for p in table.get(kind, []) if isinstance(p, Path) and not p.is_file()]
        names = _PROJECT_FOLDERS[kind] + _OTHER_PROJECT_FOLDERS[kind]
        if found := [*configured, *filter(Path.is_dir, (folder / name for name in names))]:
            return found[0]
    return Path.cwd() / kind


def unread_folders(project: Path, loaded: Container[Path | None]) -> dict[str, list[Path]]:
    """The project's folders with "skills", "agents" or "rules" of which none is among `loaded`."""
    files: dict[str, dict[Path, list[Path]]] = {"skills": {}, "agents": {}, "rules": {}}
    for folder, names in survey(project):
        parts = folder.relative_to(project).parts
        if rank_of(parts[:-1], parts[-1] if parts else "") == SET_ASIDE:
            continue
        if skills := [folder / name for name in names if is_skill_file(name)]:
            files["skills"].setdefault(project.joinpath(*_top(parts[:-1])), []).extend(skills)
        elif holds_rules(folder, names):
            files["rules"][folder] = [folder / name for name in names]
        elif folder.name in AGENT_FOLDERS and any(_may_be_an_agent(folder / n) for n in names):
            top = project.joinpath(*_top(parts))
            files["agents"].setdefault(top, []).extend(folder / name for name in names)
    return {
        kind: [top for top, paths in tops.items() if not any(path in loaded for path in paths)]
        for kind, tops in files.items()
    }


def _top(parts: tuple[str, ...]) -> tuple[str, ...]:
    return parts[:2] if parts and parts[0] in HOST_FOLDERS else parts[:1]


def _may_be_an_agent(path: Path) -> bool:
    try:
        return path.suffix == ".md" and read_text(path).lstrip().startswith("---")
    except FileProblem:
        return False
