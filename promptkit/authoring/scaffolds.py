"""Write new skills and agents, or the starter library, without overwriting anything."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from promptkit._base.files import is_litter
from promptkit.authoring.starter import starter_folder
from promptkit.discovery import discover_arguments
from promptkit.errors import ConfigError, short_path
from promptkit.kit import Kit
from promptkit.syntax.values import is_kebab_case, kebab_case
from promptkit.trust import Trust

_TEMPLATES = Path(__file__).with_name("templates")
LONGEST_NAME = 64


def copy_starter(project: Path, trust: Trust) -> Iterator[tuple[Path, bool]]:
    """Each skill, agent and case file, and whether it was copied. Skills are never merged."""
    project.mkdir(parents=True, exist_ok=True)
    found = discover_arguments(project, trust=trust)
    kit = Kit.load(found["skills"], found["agents"], cache=False)
    # A copy in skills/ or agents/ would shadow the project's own file of that name elsewhere.
    for kind, own in (("skills", kit.skills), ("agents", kit.agents)):
        (project / kind).mkdir(parents=True, exist_ok=True)
        for source in sorted((starter_folder() / kind).iterdir()):
            target = project / kind / source.name
            is_new = not (target.exists() or target.is_symlink() or source.stem in own)
            if is_new and source.is_dir():
                shutil.copytree(source, target, ignore=lambda _, names: filter(is_litter, names))
            elif is_new:
                shutil.copy(source, target)
            yield target, is_new


def write_new(kind: str, name: str, folder: Path) -> Path:
    if not is_kebab_case(name) or len(name) > LONGEST_NAME:
        better = kebab_case(name)[:LONGEST_NAME].strip("-")
        raise ConfigError(f'"{name}" is not a short kebab-case name. Try "{better}".')
    path = folder / name / "SKILL.md" if kind == "skill" else folder / f"{name}.md"
    template = (_TEMPLATES / f"{kind}.md").read_text(encoding="utf-8")
    title = name.replace("-", " ").capitalize()
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(template.format(name=name, title=title))
    except FileExistsError as error:
        raise ConfigError(f"{short_path(path)} exists already, and was left as it is.") from error
    return path
