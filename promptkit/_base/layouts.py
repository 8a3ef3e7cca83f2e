"""What the names of folders and files say about their contents, in ours and other hosts' use."""

import os
import re
from collections.abc import Sequence
from typing import Literal

from promptkit._base.lazy import regex

# A command waits to be called. Unless its keys say otherwise, a rule is chosen by its description,
# and a standing rule is in every prompt.
Dialect = Literal["", "command", "rule", "standing"]

HOST_FOLDERS = frozenset({
    ".agent", ".agents", ".claude", ".codex", ".copilot", ".cursor", ".gemini", ".github", ".kiro",
    ".opencode", ".roo", ".windsurf",
})  # fmt: skip
AGENT_FOLDERS = frozenset({"agents", "agent"})
# What stands beside the agents in a plugin or a host's folder, and has descriptions too.
OTHER_PARTS = frozenset({
    "ISSUE_TEMPLATE", "command", "commands", "docs", "hooks", "instructions", "output-styles",
    "prompts", "rules", "skill", "skills", "steering", "workflows",
})  # fmt: skip
RULE_SUFFIXES: dict[str, Dialect] = {
    ".mdc": "rule",
    ".instructions.md": "rule",
    ".prompt.md": "command",
}
_STANDING_FILES = (".cursorrules", ".windsurfrules", ".clinerules", "copilot-instructions.md")
_STANDING_FOLDERS = ((".claude", "rules"), (".kiro", "steering"), (".roo", "rules"))
_COMMAND_FOLDER = regex(r"(?:.*[\W_])?(?:commands?|prompts)", re.I)
_RULE_FOLDER = regex(r"(?:.*[\W_])?(?:rules|instructions|steering)", re.I)
_SET_ASIDE = regex(
    r"tests?|__\w+__|fixtures?|testdata|examples?|samples?|evals|archived?|archives|backups?|old"
    r"|deprecated|worktrees|dist",
    re.I,
)
_COPY = regex(r"^[._]|^copy of |[ .](?:bak|backup|old|orig|copy)\b|[-_](?:bak|old)$", re.I)

# Of two files with one name, the lower rank wins wherever it lies.
LIVE, ANOTHER_HOSTS, SET_ASIDE = range(3)


def rank_of(folders: Sequence[str], own: str = "") -> int:
    """For a file in these folders below a root. A skill's `own` folder may have any plain name."""
    rank = LIVE
    for name in folders:
        if name in HOST_FOLDERS:
            rank = ANOTHER_HOSTS
        elif _SET_ASIDE.fullmatch(name) or _COPY.search(name):
            return SET_ASIDE
    return SET_ASIDE if _COPY.search(own) else rank


def file_dialect(name: str) -> Dialect:
    """What the file is, if its name alone tells."""
    name = name.lower()
    if name in _STANDING_FILES:
        return "standing"
    return next((kind for end, kind in RULE_SUFFIXES.items() if name.endswith(end)), "")


def folder_dialect(folder: str) -> Dialect:
    """What the Markdown files in the folder are, if its name tells, or its place in a host's."""
    parts = folder.split(os.sep)
    hosted = [number for number, name in enumerate(parts[:-1]) if name in HOST_FOLDERS]
    for number in (*(each + 1 for each in hosted[-1:]), len(parts) - 1):
        name = parts[number]
        if name == ".clinerules" or (parts[number - 1], name) in _STANDING_FOLDERS:
            return "standing"
        if _COMMAND_FOLDER.fullmatch(name):
            return "command"
        if _RULE_FOLDER.fullmatch(name):
            return "rule"
    return ""


def place_name(path: str) -> str:
    """What a skill or a rule is called by where it lies."""
    folder, file = os.path.split(path)
    if file.lower() in ("skill.md", "rule.md"):
        return os.path.basename(folder)
    end = next((end for end in (*RULE_SUFFIXES, ".md") if file.lower().endswith(end)), "")
    return file[: len(file) - len(end)].lstrip(".")


def is_skill_file(name: str) -> bool:
    return name.lower() == "skill.md"


def real_folder(skill_file: str | os.PathLike[str]) -> str:
    """Where a skill really lies. A Kubernetes volume has a link for each of its files."""
    folder, name = os.path.split(os.path.realpath(skill_file))
    return folder if is_skill_file(name) else os.path.realpath(os.path.dirname(skill_file))


def is_bundled(name: str) -> bool:
    """Whether an entry of a skill's folder may matter to a model."""
    name = name.lower()
    return name not in ("skill.md", "evals") and not name.startswith((".", "readme", "licen"))
