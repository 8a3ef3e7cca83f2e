"""Work out a Kit's arguments from a project's conventional folders and its settings."""

from pathlib import Path
from typing import Any

from promptkit.assets.sources import AgentSources, Folder, PathLike, SkillSources, existing_path
from promptkit.settings import read_project_settings

_PROJECT_FOLDERS = {
    "skills": ("skills", ".claude/skills", ".agents/skills"),
    "agents": ("agents", ".claude/agents"),
}
_USER_FOLDERS = {"skills": (".claude/skills", ".agents/skills"), "agents": (".claude/agents",)}


def discover_arguments(
    project_root: PathLike = ".",
    user_home: PathLike | None = None,
    enable_user: bool | None = None,
    skills: SkillSources = None,
    agents: AgentSources = None,
) -> dict[str, Any]:
    """For each kind the sources are three lists: the project's, the caller's and the user's."""
    project = existing_path(project_root, "project")
    arguments = read_project_settings(project)
    configured = arguments.pop("enable_user", False)
    home = None
    if configured if enable_user is None else enable_user:
        home = existing_path(user_home, "user's home") if user_home else Path.home()
    for kind, given in (("skills", skills), ("agents", agents)):
        conventional = [Folder(project / name, is_optional=True) for name in _PROJECT_FOLDERS[kind]]
        personal = [Folder(home / name, is_optional=True) for name in _USER_FOLDERS[kind] if home]
        arguments[kind] = [arguments.get(kind, conventional), given, personal]
    return arguments


def home_folder(kind: str) -> Path:
    """Where this project keeps its "skills" or "agents", or would."""
    configured: list[Path] = read_project_settings(Path.cwd()).get(kind, [])
    conventional = [Path.cwd() / name for name in _PROJECT_FOLDERS[kind]]
    return [*configured, *filter(Path.is_dir, conventional), *conventional][0]
