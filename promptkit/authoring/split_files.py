"""Name and describe the parts of a prompt, and write them into a project as skills."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from itertools import count
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from promptkit._base.files import read_text
from promptkit._base.markdown import lines_with_code_flag
from promptkit.authoring.file_rules import names_a_file
from promptkit.authoring.scaffolds import LONGEST_NAME
from promptkit.authoring.split import Part
from promptkit.discovery import discover_arguments
from promptkit.errors import ConfigError, short_path
from promptkit.kit import Kit, engine_of
from promptkit.matching.document import split_exclusions
from promptkit.model import Skill
from promptkit.syntax.values import kebab_case
from promptkit.trust import Trust

_MOST_HEADINGS, _LONGEST_SENTENCE, _SEARCHED_CHARACTERS = 8, 240, 2000
_WORDS_OF_A_NAME = 5
_NO_LIMIT = 10**9
_MARKUP = re.compile(r"^\s*+(?:#.*|[-=_|: ]++$)|<[^<>]*+>|\*\*|`|\||\]\([^()]*+\)|\[")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s++(?![a-z])|(?<=[。！？])|\n *+\n")
_ITEM = re.compile(r"^\s*+(?:[-*•]|\d+[.)]) ")
# An amount, but not a code such as "E10".
_FIGURE = re.compile(r"[$£€¥]?(?<![A-Za-z\d])\d(?:[\d.,:]*\d)?%?(?![A-Za-z\d])")


class Plan(NamedTuple):
    skills: list[Skill]
    folder: Path
    # The tokens of a prompt with all of the project's skills, and the budget for them.
    tokens: int
    budget: int
    # The lines that [tool.promptkit] should have, and lacks.
    settings: list[str]


def plan_files(general: Part, topics: Sequence[Part], project: Path, trust: Trust) -> Plan:
    """Nothing is written yet. Raises ConfigError if a skill would replace or hide another."""
    exists = project.is_dir()
    table = trust.read_settings(project.absolute()) if exists else {}
    found = discover_arguments(project, trust=trust) if exists else {}
    present = Kit.load(found.get("skills"), cache=False).skills
    configured = [p for p in table.get("skills", ()) if isinstance(p, Path) and not p.is_file()]
    if "skills" in table and not configured:
        raise ConfigError('The project\'s "skills" setting names no folder to write to. Add one.')
    folder = configured[0] if configured else project.absolute() / "skills"
    new = _skills(general, topics)
    trust.boundary.check(folder / skill.name / "SKILL.md" for skill in new)
    taken = [skill.name for skill in new if skill.name in present or (folder / skill.name).exists()]
    if taken:
        raise ConfigError(
            f"The project already has {', '.join(taken)}, so nothing was written. "
            "Move those skills away, or name another folder as PROJECT."
        )
    return _with_settings(new, folder, [*present.values(), *new], table)


def write_skills(plan: Plan) -> None:
    for skill in plan.skills:
        folder = plan.folder / skill.name
        folder.mkdir(parents=True)
        (folder / "SKILL.md").write_text(_file_text(skill), encoding="utf-8", newline="\n")


def add_settings(project: Path, lines: Sequence[str]) -> bool:
    """False if pyproject.toml has its own table, which only its owner should edit."""
    path = project / "pyproject.toml"
    before = read_text(path) if path.exists() else ""
    added = "\n".join(["[tool.promptkit]", *lines, ""])
    added = "\n" * (1 if before.endswith("\n") else 2) + added if before else added
    try:
        if "promptkit" in map(str.lower, tomllib.loads(before).get("tool", {})):
            return False
        tomllib.loads(before + added)
    except tomllib.TOMLDecodeError:
        return False
    if path.is_symlink() and not path.exists():
        raise ConfigError(f"{short_path(path)} is a link that leads nowhere.")
    with path.open("a", encoding="utf-8") as file:
        file.write(added)
    return True


def _with_settings(
    new: list[Skill], folder: Path, library: list[Skill], table: dict[str, Any]
) -> Plan:
    # A template would need a context, and its text is a fair measure of its size.
    plain = [Skill(s.name, s.description, s.instructions, always=s.always) for s in library]
    kit = Kit.load(plain, cache=False)
    budget = table.get("budget", engine_of(kit).options.budget)

    def tokens(always: str | list[str]) -> int:
        return kit.build("", always=always, budget=_NO_LIMIT).tokens

    # Each section was whole in the prompt, so each must still fit beside the general part.
    topics = [skill for skill in new if not skill.always]
    largest = max(topics, key=lambda skill: len(skill.instructions))
    settings = []
    if (needed := tokens([largest.name, *largest.prerequisites])) > budget:
        budget = 1000 * ceil(1.1 * needed / 1000)
        settings.append(f"budget = {budget}")
    if tokens("*") <= budget and "fallback" not in table:
        settings.append('fallback = "*"')
    return Plan(new, folder, tokens("*"), budget, settings)


def _skills(general: Part, topics: Sequence[Part]) -> list[Skill]:
    skills, taken = [], {"general"}
    if general.text:
        description = "The rules for every request."
        skills.append(Skill("general", description, general.text, always=True))
    titles = Counter(kebab_case(part.title) for part in topics)
    names: dict[Part, str] = {}
    for part in topics:
        title = part.title
        if titles[kebab_case(title)] > 1 or not re.search(r"[^\W\d_]", title):
            opening = " ".join(_first_sentence(part).split()[:_WORDS_OF_A_NAME])
            title = f"{part.within} {title}" if part.within else f"{title} {opening}"
        names[part] = _free_name(title, taken)
        taken.add(names[part])
        needs = [names[part.needs]] if part.needs else []
        skills.append(Skill(names[part], _description(part), part.text, prerequisites=needs))
    return skills


def _free_name(title: str, taken: set[str]) -> str:
    stem = kebab_case(title)[: LONGEST_NAME - 6].strip("-")
    numbered = (f"{stem}-{number}" for number in count(2))
    return next(name for name in numbered if name not in taken) if stem in taken else stem


def _description(part: Part) -> str:
    subject = f"{part.within}: {part.title}" if part.within else part.title
    if part.headings:
        subject += f" ({', '.join(part.headings[:_MOST_HEADINGS])})"
    if not subject.endswith((".", "?", "!")):
        subject += "."
    return f"{_cut(subject)} {_first_sentence(part)}".strip()


def _first_sentence(part: Part) -> str:
    """Its figures are left out, since they would go stale when the body is edited."""
    lines = (line for line, is_code in lines_with_code_flag(part.text) if not is_code)
    lines = (_ITEM.sub("\n", _MARKUP.sub("", line)) for line in lines)
    titles = {kebab_case(title) for title in (part.title, *part.headings)}
    prose = (line for line in lines if kebab_case(line) not in titles)
    for sentence in _SENTENCE_END.split("\n".join(prose)[:_SEARCHED_CHARACTERS]):
        words = _FIGURE.sub("…", " ".join(sentence.split()))
        # In a description, "do not use for X" would keep requests away.
        if re.search(r"[^\W\d_]", words) and not split_exclusions(words, part.title)[1]:
            return _cut(words)
    return ""


def _cut(text: str) -> str:
    if len(text) <= _LONGEST_SENTENCE:
        return text
    return text[:_LONGEST_SENTENCE].rsplit(" ", 1)[0] + "…"


def _file_text(skill: Skill) -> str:
    # JSON's strings are YAML's too.
    keys = {"name": skill.name, "description": skill.description}
    lines = [f"{key}: {json.dumps(text, ensure_ascii=False)}" for key, text in keys.items()]
    if skill.always:
        lines.append("always: true")
    if skill.prerequisites:
        lines.append(f"prerequisites: {json.dumps(skill.prerequisites, ensure_ascii=False)}")
    if names_a_file(skill.instructions):
        # A prompt has no folder, so its links were never to files beside it.
        lines.append("# promptkit: ignore missing-file")
    return "\n".join(["---", *lines, "---", "", skill.instructions, ""])
