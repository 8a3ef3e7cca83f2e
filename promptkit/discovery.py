"""Work out a Kit's arguments from a project's conventional folders and its settings."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from attrs import frozen

from promptkit._base.files import FileProblem, read_text
from promptkit._base.layouts import (
    AGENT_FOLDERS,
    ANOTHER_HOSTS,
    HOST_FOLDERS,
    OTHER_PARTS,
    SET_ASIDE,
    is_skill_file,
    place_name,
    rank_of,
)
from promptkit._base.lazy import regex
from promptkit.errors import ConfigError
from promptkit.settings import read_project_settings
from promptkit.sources.base import Folder, LocalSource, PathLike, Source, existing_path
from promptkit.sources.plugins import Plugin
from promptkit.sources.resolve import AgentSources, SkillSources
from promptkit.sources.roots import holds_rules, survey, up_to_repository
from promptkit.sources.walk import Found, Walk
from promptkit.syntax.parser import parse_file
from promptkit.trust import Trust

_PROJECT_FOLDERS = {
    "skills": ("skills", ".claude/skills", ".agents/skills"),
    "agents": ("agents", ".claude/agents"),
}
_USER_FOLDERS = {"skills": (".claude/skills", ".agents/skills"), "agents": (".claude/agents",)}
_FRONTMATTER = regex(r"(?:[\s\ufeff\u200b]|<!--.*?-->)*+---", re.S)
_SAMPLED_FILES = 5
_OTHER_KIND = {"skills": "agents", "agents": "skills"}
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
_logger = logging.getLogger("promptkit")


@frozen
class Fallback(LocalSource):
    """Other hosts' folders and a project's plugins, for when its usual folders hold nothing."""

    kind: str
    base: Path
    is_home: bool = False
    # Whether the usual folders of the other kind must hold nothing too.
    needs_both: bool = True

    def scan(self, walk: Walk) -> list[Found]:
        usual = _USER_FOLDERS if self.is_home else _PROJECT_FOLDERS
        if any(_holds(self.kind, walk.roots.get(self.base / n, ())) for n in usual[self.kind]):
            return []
        if self.needs_both and self._has_other_kind(walk, usual):
            return []
        found = [] if self.is_home else list(self._of_plugins(walk))
        present = {entry.name for entry in walk.entries(str(self.base))}
        for name in (_OTHER_USER_FOLDERS if self.is_home else _OTHER_PROJECT_FOLDERS)[self.kind]:
            if name.partition("/")[0] in present:
                found += walk.files(self.base / name, is_optional=True)
        return [each._replace(rank=max(each.rank, ANOTHER_HOSTS)) for each in found]

    def _has_other_kind(self, walk: Walk, usual: Mapping[str, tuple[str, ...]]) -> bool:
        kind = _OTHER_KIND[self.kind]
        probe = Walk(skills=kind == "skills")
        probe.may_read = walk.may_read
        holds = any(_holds(kind, probe.below(str(self.base / name))) for name in usual[kind])
        walk.stamps |= probe.stamps
        return holds

    def _of_plugins(self, walk: Walk) -> Iterator[Found]:
        manifests = walk.manifests(str(self.base))
        for plugin in (manifests.own or Plugin("", str(self.base)), *manifests.listed):
            own = walk.manifests(plugin.root).own or plugin
            if self.kind == "skills":
                listed = plugin.skills + own.skills
            else:
                listed = plugin.agents + own.agents
            paths = [*listed, os.path.join(plugin.root, self.kind)]
            # A skill at the root may have others anywhere below it.
            if self.kind == "skills" and any(is_skill_file(e.name) for e in walk.entries(own.root)):
                paths.append(plugin.root)
            count = 0
            for path in map(Path, dict.fromkeys(paths)):
                found = (
                    walk.file(path) if os.path.isfile(path) else walk.files(path, is_optional=True)
                )
                count += len(found)
                yield from (each for each in found if not each.dialect)
            # Some marketplaces name a folder of skills as the plugin.
            if self.kind == "skills" and not count and plugin.root != str(self.base):
                yield from walk.files(Path(plugin.root), is_optional=True)

    @property
    def cache_name(self) -> str:
        return f"others of {self.base}"


@frozen
class Project(LocalSource):
    """It holds nothing, and tells the files of every source which project they serve."""

    path: Path

    def scan(self, walk: Walk) -> list[Found]:
        walk.project = self.path
        return []


def discover_arguments(
    project_root: PathLike = ".",
    user_home: PathLike | None = None,
    enable_user: bool | None = None,
    skills: SkillSources = None,
    agents: AgentSources = None,
    *,
    search_up: bool = False,
    trust: Trust | None = None,
) -> dict[str, Any]:
    """For each kind the sources are the boundary, the project's, the caller's and the user's.

    With `search_up`, the project is every folder up to the repository's root, the nearest first.
    Without `trust` it is an app's own project, whose settings and links may lead anywhere.
    """
    project = existing_path(project_root, "project")
    levels = _levels(project, search_up, trust)
    _, own_settings = levels[0]
    if not (trust or own_settings or _has_library(project)):
        _report_empty(project, has_others=bool(skills or agents or enable_user))
    arguments = {key: value for _, table in reversed(levels) for key, value in table.items()}
    configured = arguments.pop("enable_user", False)
    if enable_user is None:
        enable_user = configured
    home = None
    if enable_user:
        home = existing_path(user_home, "user's home") if user_home else Path.home()
    for kind, given in (("skills", skills), ("agents", agents)):
        # An app that has either kind gets nothing new. A command with no skills looks further.
        needs_both = not (search_up and kind == "skills")
        may_fall_back = not (given or (needs_both and (skills or agents)))
        own: list[Any] = []
        for folder, table in levels:
            if kind in table:
                own += table[kind]
                break
            own += [Folder(folder / name, is_optional=True) for name in _PROJECT_FOLDERS[kind]]
            if may_fall_back and not (needs_both and _OTHER_KIND[kind] in table):
                own.append(Fallback(kind, folder, needs_both=needs_both))
        personal: list[Source] = []
        if home:
            personal += [Folder(home / name, is_optional=True) for name in _USER_FOLDERS[kind]]
            if may_fall_back:
                personal.append(Fallback(kind, home, is_home=True, needs_both=needs_both))
        arguments[kind] = [trust and trust.boundary, own, given, personal]
    named = os.environ.get("CLAUDE_PROJECT_DIR") if search_up else None
    served = Project(Path(named).absolute() if named else levels[-1][0])
    arguments["skills"][2], arguments["agents"][2] = [skills, served], [agents, served]
    return arguments


def _levels(
    project: Path, search_up: bool, trust: Trust | None
) -> list[tuple[Path, dict[str, Any]]]:
    """Each folder of the project with its settings, the nearest first."""
    folders = up_to_repository(project) if search_up else [project]
    read = trust.read_settings if trust else read_project_settings
    return [(folder, read(folder)) for folder in folders]


def _has_library(folder: Path) -> bool:
    for kind, names in _PROJECT_FOLDERS.items():
        walk, archives = Walk(skills=kind == "skills"), list[str]()
        usual = (found for name in names for found in walk.below(str(folder / name), archives))
        if _holds(kind, usual) or archives or _holds(kind, Fallback(kind, folder).scan(walk)):
            return True
    return False


def _report_empty(project: Path, has_others: bool) -> None:
    """An app that was started in a subfolder must not run on without its policies.

    The folder above is not loaded instead, since its skills may be meant for another program.
    """
    for below, folder in pairwise([project, *project.parents]):
        if (below / ".git").exists() or str(folder) == os.path.expanduser("~"):
            break
        if read_project_settings(folder) or _has_library(folder):
            raise ConfigError(
                f"{project} has no skills or agents, but the project in {folder} has. "
                f"Name it, as in Kit.discover({str(folder)!r}), or use Kit.load."
            )
    if not has_others:
        _logger.warning("No skills or agents were found in %s.", project)


def home_folder(kind: str, trust: Trust) -> Path:
    """Where this project keeps its "skills" or "agents", or would."""
    for folder, table in _levels(Path.cwd(), search_up=True, trust=trust):
        configured = [p for p in table.get(kind, []) if isinstance(p, Path) and not p.is_file()]
        names = _PROJECT_FOLDERS[kind] + _OTHER_PROJECT_FOLDERS[kind]
        if found := [*configured, *filter(Path.is_dir, (folder / name for name in names))]:
            return found[0]
    return Path.cwd() / kind


def unread_folders(project: Path, loaded: Iterable[Path | None]) -> dict[str, list[Path]]:
    """The project's folders with "skills", "agents" or "rules" of names that `loaded` lacks."""
    # By name, so that a link or a copy for another host is nothing to report.
    known = {place_name(str(path)) for path in loaded if path}
    files: dict[str, dict[Path, list[str]]] = {"skills": {}, "agents": {}, "rules": {}}
    for folder, names in survey(project):
        parts = folder.relative_to(project).parts
        if rank_of(parts[:-1], parts[-1] if parts else "") == SET_ASIDE:
            continue
        if skills := [str(folder / name) for name in names if is_skill_file(name)]:
            files["skills"].setdefault(project.joinpath(*_top(parts[:-1])), []).extend(skills)
        elif holds_rules(folder, names):
            files["rules"][folder] = names
        elif agents := _agents_among(folder, names, parts):
            files["agents"].setdefault(project.joinpath(*_top(parts)), []).extend(agents)
    return {
        kind: [top for top, paths in tops.items() if not known.issuperset(map(place_name, paths))]
        for kind, tops in files.items()
    }


def _agents_among(folder: Path, names: list[str], parts: tuple[str, ...]) -> list[str]:
    """Outside a folder that is named for agents, it takes more to tell one from a web page."""
    markdown = (folder / name for name in names if name.lower().endswith(".md"))
    # A link may lead out of the project.
    own = [path for path in markdown if not path.is_symlink()]
    if folder.name in AGENT_FOLDERS:
        return [path.name for path in own if _may_be_an_agent(path)]
    if not OTHER_PARTS.isdisjoint(parts):
        return []
    return [path.name for path in own[:_SAMPLED_FILES] if _is_surely_an_agent(path)]


def _top(parts: tuple[str, ...]) -> tuple[str, ...]:
    """The folder to name in a flag: one of the project's own, or one in a host's folder."""
    return parts[:2] if parts and parts[0] in HOST_FOLDERS else parts[:1]


def _holds(kind: str, files: Iterable[Found]) -> bool:
    return any(kind == "skills" or _may_be_an_agent(Path(each.path)) for each in files)


def _may_be_an_agent(path: Path) -> bool:
    try:
        return path.suffix.lower() == ".md" and bool(_FRONTMATTER.match(read_text(path)))
    except FileProblem:
        return False


def _is_surely_an_agent(path: Path) -> bool:
    try:
        parsed = parse_file(read_text(path), "agent")
    except FileProblem:
        return False
    keys = parsed.key_lines.keys()
    return bool(keys & {"name", "tools", "model", "mode"}) and not keys & {"title", "layout"}
