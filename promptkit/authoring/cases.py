"""Find the cases of a kit: in the files given, in evals/, and beside each skill."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from promptkit.cases import CASE_SUFFIXES, Case, files_in, key_of, read_case_file
from promptkit.errors import ConfigError, not_found
from promptkit.kit import Kit, engine_of
from promptkit.model import Skill
from promptkit.sources.base import PathLike, existing_path


def read_cases(kit: Kit, *paths: PathLike) -> list[Case]:
    """Read routing cases from YAML, JSON Lines, JSON and CSV files.

    Args:
        kit: The kit whose skills and agents the cases name.
        *paths: Files or folders of cases. With none, it reads `routing.yaml` and `answers.yaml`
            (or `.yml`, `.jsonl`, `.json`, `.csv`) in the working folder's `evals/` and beside the
            skills, and the `should_trigger` rows of each skill's `evals/*.json`.

    Returns:
        The cases in the order read, or an empty list if there are none. A model's case is left
        out where a person has labelled the same request.

    Raises:
        ConfigError: A path does not exist, a file cannot be read, or a case is malformed, names an
            unknown skill or agent, has no expectation or contradicts itself.
    """
    cases = read_unchecked(kit, *paths)
    for case in cases:
        if unknown := unknown_names(kit, case):
            raise ConfigError(f"{case.place}: {unknown[0]}")
    return cases


def read_unchecked(kit: Kit, *paths: PathLike) -> list[Case]:
    """As `read_cases`, but a case may name a skill or an agent that the kit lacks."""
    owners = _owners(kit)
    cases = []
    for file, is_named in _files(paths, owners):
        owner = owners.get(file.parent)
        is_shared = owner is not None and file.suffix == ".json" and not is_named
        cases += read_case_file(file, owner.name if owner else None, is_shared)
    by_people = {key_of(c) for c in cases if c.tests_routing and not c.is_model_labelled}
    return [c for c in cases if not (c.is_model_labelled and key_of(c) in by_people)]


def learned_cases(kit: Kit, *paths: PathLike) -> list[Case]:
    """The cases of `learn_from`, or of these files of it, whose labels the kit has."""
    paths = paths or engine_of(kit).settings.learn_from
    cases = read_unchecked(kit, *paths) if paths else []
    return [case for case in cases if not unknown_names(kit, case)]


def learns_from(kit: Kit, file: Path) -> bool:
    paths = {path.expanduser().resolve() for path in engine_of(kit).settings.learn_from}
    return file.resolve() in paths or file.parent.resolve() in paths


def case_files(kit: Kit) -> list[Path]:
    """The files that `read_cases` looks at when it is given none."""
    return [file for file, _ in _files((), _owners(kit))]


def _owners(kit: Kit) -> dict[Path, Skill]:
    return {skill.path.parent / "evals": skill for skill in kit.skills.values() if skill.path}


def _files(paths: Sequence[PathLike], owners: Mapping[Path, Skill]) -> list[tuple[Path, bool]]:
    """Each file, and whether the caller named it."""
    files = []
    for path in (existing_path(each, "cases") for each in paths):
        beside = [folder for folder in owners if folder.is_relative_to(path)]
        inside = [f for folder in beside for f in sorted(folder.glob("*.json"))]
        if path.is_dir() and path not in owners:
            inside += files_in(path)
        files += [(path, True)] if path.is_file() else [(file, False) for file in inside]
    if not paths:
        homes = dict.fromkeys([Path.cwd() / "evals", *(folder.parent.parent for folder in owners)])
        names = [stem + suffix for stem in ("routing", "answers") for suffix in CASE_SUFFIXES]
        found = [home / name for home in homes for name in names]
        found += [file for folder in owners for file in sorted(folder.glob("*.json"))]
        files = [(file, False) for file in found if file.is_file()]
    return files


def unknown_names(kit: Kit, case: Case) -> list[str]:
    """A message for each skill or agent that the case names and the kit lacks."""
    named = case.skills + case.relevant + case.not_skills
    errors = [not_found("skill", name, kit.skills) for name in named if name not in kit.skills]
    if case.agent and case.agent not in kit.agents:
        errors.append(not_found("agent", case.agent, kit.agents))
    return [str(error) for error in errors]
