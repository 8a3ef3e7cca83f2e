"""Look around a folder: for its repository, for skills nearby, and for why it gave nothing."""

import os
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from promptkit._base.files import is_litter
from promptkit._base.layouts import HOST_FOLDERS, file_dialect, folder_dialect, is_skill_file

MAX_SURVEYED_FOLDERS = 3_000
_REPOSITORY_MARKS = (".git", ".hg", ".jj")
_INSTALLED = {"venv", "site-packages", "target", "vendor"}


def up_to_repository(start: Path) -> list[Path]:
    """The folder and those above it, up to its repository's root. Outside one, it alone.

    A home folder that is kept in git is no project's root.
    """
    folders = [start, *start.parents]
    for number, folder in enumerate(folders):
        if number and str(folder) == os.path.expanduser("~"):
            break
        if any(os.path.lexists(folder / mark) for mark in _REPOSITORY_MARKS):
            return folders[: number + 1]
    return [start]


def project_of(file: Path) -> Path:
    """A guess, for a skill that was loaded without one."""
    owner = next((each.parent for each in file.parents if each.name in HOST_FOLDERS), None)
    if owner and str(owner) != os.path.expanduser("~"):
        return owner
    return up_to_repository(Path.cwd())[-1]


def survey(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """The nearest folders with their files' names. It stays out of skills, and reads no file."""
    folders = deque([root])
    for _ in range(MAX_SURVEYED_FOLDERS):
        if not folders:
            return
        folder = folders.popleft()
        _, below, files = next(os.walk(folder), ("", [], []))
        yield folder, sorted(name for name in files if not is_litter(name))
        if folder == root or not any(map(is_skill_file, files)):
            below = [name for name in below if not is_litter(name) and name not in _INSTALLED]
            shown = (name for name in below if name in HOST_FOLDERS or name[0] != ".")
            folders += (folder / name for name in sorted(shown) if not (folder / name).is_symlink())


def holds_rules(folder: Path, files: list[str]) -> bool:
    is_hosted = folder_dialect(str(folder)) and (
        folder.parent.name in HOST_FOLDERS or os.path.isdir(folder.parent / ".claude-plugin")
    )
    return bool(is_hosted) or any(file_dialect(name) in ("rule", "command") for name in files)


def why_empty(root: Path, label: str) -> str:
    folders = list(survey(root))
    files = [name for _, names in folders for name in names if name[0] != "."]
    rules = [folder for folder, names in folders if folder != root and holds_rules(folder, names)]
    if label == "skill" and rules:
        place = rules[0].relative_to(root).as_posix()
        return f"no skills here. Rules and commands load only from their own folder: name {place}."
    if not files:
        return f"no {label}s here: the folder has no files."
    if label == "agent" and any(map(is_skill_file, files)):
        return "no agents here, but there are skills. Name this folder as one of skills."
    kinds = Counter(os.path.splitext(name)[1].lower() or name for name in files)
    has = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(3))
    if label == "agent":
        fix = 'An agent is a .md file with "description:" in its frontmatter.'
    else:
        fix = (
            "A skill is a folder with a SKILL.md. Other .md files load from a folder that is "
            'called "commands" or "rules".'
        )
    return f"no {label}s among the files here ({has}). {fix}"
