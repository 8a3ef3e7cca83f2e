"""Find the cases that test answers: the project's own, and those in each skill's evals.json."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from attrs import define, field

from promptkit._base.files import FileProblem
from promptkit.authoring.cases import read_cases
from promptkit.cases import Case, case_rows
from promptkit.errors import ConfigError, short_path
from promptkit.kit import Kit
from promptkit.model import Skill
from promptkit.sources.base import PathLike, existing_path
from promptkit.syntax.expected_answer import Answer
from promptkit.syntax.values import as_flag, as_text

_ASSERTIONS = ("assertions", "expectations", "expected_behavior")
# The keys under which an assertion that is an object has its sentence.
_SENTENCES = ("text", "assertion", "description", "check", "criterion")
_INPUTS = {"files": "files", "input_files": "files", "tools": "tools", "expected_tools": "tools"}
_AN_ACT = re.compile(
    r"\b(?:ran|runs|executes|executed|invokes|invoked)\b.{0,40}\b(?:script|command|tool|\w+\.(?:py|sh))"
    r"|\b(?:uses|used|calls|called)\b.{0,30}\b(?:script|tool)\b"
    r"|\b(?:creates|saves|writes|edits|reads)\b.{0,30}\b(?:files?|folder|directory)\b"
    r"|\bfile\b.{0,30}\b(?:exists|is (?:created|saved|written))",
    re.I,
)


class Remark(NamedTuple):
    place: str
    message: str


@define
class AnswerCases:
    cases: list[Case] = field(factory=list)
    # Cases that are not run, and those that are run but may need a tool to pass.
    skipped: list[Remark] = field(factory=list)
    doubtful: list[Remark] = field(factory=list)
    # What could not be read. One skill's broken file does not stop the cases of the others.
    problems: list[Remark] = field(factory=list)


def read_answer_cases(kit: Kit, *paths: PathLike) -> list[Case]:
    """Read the cases that have an `answer`, and those in each skill's `evals/evals.json`.

    The assertions of the latter become a rubric. Those that need files or tools are left out, and
    `promptkit eval --answers` lists them.

    Args:
        kit: The kit whose skills the cases name.
        *paths: Files or folders of cases. With none, it reads the same files as `read_cases`, and
            the `evals.json` of every skill.

    Raises:
        ConfigError: As for `read_cases`.
    """
    found = find_answer_cases(kit, paths)
    for place, message in found.problems:
        raise ConfigError(f"{place}: {message}")
    return found.cases


def find_answer_cases(kit: Kit, paths: Sequence[PathLike]) -> AnswerCases:
    owners = skill_evals(kit)
    named = [existing_path(each, "cases") for each in paths]
    others = [path for path in named if path not in owners]
    own = read_cases(kit, *others) if others or not named else []
    found = AnswerCases([case for case in own if case.answer])
    for file, skill in owners.items():
        if not named or any(file.is_relative_to(path) for path in named):
            _add_file(found, file, skill)
    return found


def skill_evals(kit: Kit) -> dict[Path, Skill]:
    files = {s.path.parent / "evals/evals.json": s for s in kit.skills.values() if s.path}
    return {file: skill for file, skill in files.items() if file.is_file()}


def _add_file(found: AnswerCases, file: Path, skill: Skill) -> None:
    try:
        rows = case_rows(file, is_ours=False)
    except FileProblem as problem:
        found.problems.append(Remark(f"{short_path(file)}:{problem.line}", str(problem)))
        return
    # The file may hold other lists beside its cases, such as tags.
    cases = [row for _, row in rows if isinstance(row, Mapping)]
    if rows and not cases:
        found.problems.append(Remark(str(short_path(file)), 'a case needs a "prompt".'))
    for number, row in enumerate(cases, 1):
        _add_row(found, f"{short_path(file)}:{number}", row, skill)


def _add_row(found: AnswerCases, place: str, row: Mapping[str, Any], skill: Skill) -> None:
    prompt, rubric = as_text(row.get("prompt") or row.get("query")), _rubric(row)
    needs = [f"the {kind} {_listed(row[key])}" for key, kind in _INPUTS.items() if row.get(key)]
    if not prompt:
        found.problems.append(Remark(place, 'a case needs a "prompt".'))
    elif needs:
        found.skipped.append(Remark(place, f"it needs {' and '.join(needs)}."))
    elif rubric:
        is_for_it = as_flag(row.get("should_trigger")) is not False
        if is_for_it and skill.disable_model_invocation and not prompt.startswith("/"):
            # Its author took for granted that the user has called it.
            prompt = f"/{skill.name} {prompt}"
        skills = (skill.name,) if is_for_it else ()
        found.cases.append(Case((("user", prompt),), place, skills, answer=Answer(rubric=rubric)))
        if act := next(filter(_AN_ACT.search, rubric), None):
            found.doubtful.append(Remark(place, f'it may need tools for "{act[:100]}".'))
    elif "should_trigger" not in row:
        found.skipped.append(Remark(place, 'it has no "assertions" and no "expected_output".'))


def _rubric(row: Mapping[str, Any]) -> list[str]:
    given = [row[key] for key in _ASSERTIONS if row.get(key)] or [row.get("expected_output")]
    items = (item for each in given for item in (each if isinstance(each, list) else [each]))
    return [*filter(None, map(_sentence, items))]


def _sentence(assertion: object) -> str:
    if not isinstance(assertion, Mapping):
        return as_text(assertion)
    sentence = next((as_text(assertion[key]) for key in _SENTENCES if assertion.get(key)), "")
    # With a type and a value, such as "not_contains" and "eval(", no one key says it all.
    is_whole = sentence and assertion.keys() <= {*_SENTENCES, "id", "name", "weight"}
    return sentence if is_whole else json.dumps(assertion, ensure_ascii=False)


def _listed(value: object) -> str:
    items = value if isinstance(value, list | Mapping) else [value]
    names = (
        each.get("path") or each.get("name") if isinstance(each, dict) else each for each in items
    )
    return ", ".join(map(as_text, names))[:200]
