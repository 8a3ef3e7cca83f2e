"""What Claude Code and Codex do with skills themselves, and which their settings switch off."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from promptkit._base.files import FileProblem, read_bytes, read_text
from promptkit._base.layouts import place_name
from promptkit._base.lazy import regex
from promptkit.catalog.listings import Listing
from promptkit.errors import ConfigError
from promptkit.model import Skill, bare_name, full_name
from promptkit.selection.commands import Call
from promptkit.sources.plugins import read_json_object
from promptkit.sources.roots import up_to_repository
from promptkit.syntax.values import as_flag, as_text

Switch = Literal["on", "manual", "off"]
_OVERRIDES: dict[str, Switch] = {"on": "on", "name-only": "on", "user-invocable-only": "manual"}
_MANAGED_SETTINGS = (
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
    "C:/Program Files/ClaudeCode/managed-settings.json",
)
_SKILL_RULE = regex(r"Skill\(/?([^()]+?)(?:[ :]\*)?\)")


class Host(ABC):
    def __init__(self, project: str) -> None:
        self._levels = up_to_repository(Path(os.path.abspath(project)))

    @abstractmethod
    def state_of(self, skill: Listing) -> Switch:
        """What the host's settings allow: any use, only a call by name, or none."""

    @abstractmethod
    def expands(self, call: Call) -> bool:
        """Whether the host answers this call with the skill's text by itself."""


class ClaudeCode(Host):
    def __init__(self, project: str) -> None:
        super().__init__(project)
        home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude"))
        self._folders = [home, *(level / ".claude" for level in reversed(self._levels))]
        files = [f / n for f in self._folders for n in ("settings.json", "settings.local.json")]
        self._overrides: dict[str, Any] = {}
        self._plugins: dict[str, bool] = {}
        self._denied: list[str] = []
        # A later file wins, name by name.
        for file in (*files, *map(Path, _MANAGED_SETTINGS)):
            settings = _settings(file, read_json_object, "skillOverrides|enabledPlugins|Skill\\(")
            self._overrides |= _table(settings, "skillOverrides", file)
            for name, is_on in _table(settings, "enabledPlugins", file).items():
                self._plugins[name] = as_flag(is_on) is not False
            rules = as_text(_table(settings, "permissions", file).get("deny"))
            self._denied += _SKILL_RULE.findall(rules)

    def state_of(self, skill: Listing) -> Switch:
        if not (self._overrides or self._denied or skill.plugin):
            return "on"
        names = set(_names_of(skill))
        said = [as_text(self._overrides[name]) for name in names if name in self._overrides]
        states = {_OVERRIDES.get(word.lower(), "off") for word in said}
        if "off" in states or self._is_enabled(skill) is False:
            return "off"
        return "manual" if "manual" in states or names.intersection(self._denied) else "on"

    def expands(self, call: Call) -> bool:
        if call.sign != "/":
            return False
        if call.skill.plugin and (":" in call.word or self._is_enabled(call.skill)):
            return True
        places = [f"skills/{name}/SKILL.md" for name in _names_of(call.skill)]
        places.append(f"commands/{call.word}.md")
        return _lies_in(call.skill, ".claude") or any(
            os.path.isfile(folder / place) for folder in self._folders for place in places
        )

    def _is_enabled(self, skill: Skill | Listing) -> bool | None:
        """Settings name a plugin as "name@marketplace". None when they do not name it."""
        said = [on for name, on in self._plugins.items() if name.partition("@")[0] == skill.plugin]
        return any(said) if said else None


class Codex(Host):
    def __init__(self, project: str) -> None:
        super().__init__(project)
        home = Path(os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex"))
        self._folders = [home, Path(os.path.expanduser("~/.agents"))]
        self._folders += [level / name for level in self._levels for name in (".agents", ".codex")]
        file = home / "config.toml"
        entries = _table(_settings(file, _read_toml, r"skills[.\]]"), "skills", file).get("config")
        # By a skill's name, or the real path of its file or folder.
        self._enabled: dict[str, bool] = {}
        for entry in entries if isinstance(entries, list) else [entries]:
            if isinstance(entry, dict):
                path = as_text(entry.get("path")).replace("\0", "")
                key = os.path.realpath(home / os.path.expanduser(path)) if path else None
                is_on = as_flag(entry.get("enabled", True)) is True
                self._enabled[key or as_text(entry.get("name"))] = is_on

    def state_of(self, skill: Listing) -> Switch:
        if all(self._enabled.values()):
            return "on"
        paths = [skill.path, os.path.dirname(skill.path)] if skill.path else []
        keys = [*_names_of(skill), *map(os.path.realpath, paths)]
        return "on" if all(self._enabled.get(key, True) for key in keys) else "off"

    def expands(self, call: Call) -> bool:
        skill = call.skill
        if call.sign != "$" or call.word not in (bare_name(skill), full_name(skill)):
            return False
        places = (folder / "skills" / name for folder in self._folders for name in _names_of(skill))
        return _lies_in(skill, ".agents", ".codex") or any(
            os.path.isfile(place / "SKILL.md") for place in places
        )


def _names_of(skill: Skill | Listing) -> Iterator[str]:
    for name in (bare_name(skill), *([place_name(str(skill.path))] if skill.path else [])):
        yield name
        if skill.plugin:
            yield f"{skill.plugin}:{name}"


def _lies_in(skill: Skill, *hosts: str) -> bool:
    """Not just below the host's folder, where Claude Code also keeps whole worktrees."""
    parts = skill.path.parts if skill.path else ()
    kinds = ("skills", "commands", "plugins")
    return any(host in hosts and kind in kinds for host, kind in pairwise(parts))


def _settings(file: Path, read: Callable[[str], dict[str, Any]], marks: str) -> dict[str, Any]:
    """A file that may switch skills off, and cannot be understood, stops the hook."""
    if not os.path.isfile(file):
        return {}
    try:
        # UTF-16 has NUL bytes between its letters, and is refused below.
        is_about_skills = re.search(marks.encode(), read_bytes(file).replace(b"\0", b""))
        return read(str(file)) if is_about_skills else {}
    except FileProblem as problem:
        raise ConfigError(
            f"{file}:{problem.line}: {problem} It may switch skills off, so none was added."
        ) from problem


def _table(settings: dict[str, Any], key: str, file: Path) -> dict[str, Any]:
    table = settings.get(key) or {}
    if not isinstance(table, dict):
        raise ConfigError(f'{file}: "{key}" must map names to values, so no skill was added.')
    return table


def _read_toml(path: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FileProblem("invalid-toml", f"not valid TOML ({error}).") from error
