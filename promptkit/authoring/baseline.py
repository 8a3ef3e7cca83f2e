"""Save the results of routing cases as a baseline, and list what has changed since."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from promptkit._base.files import FileProblem, read_text
from promptkit.authoring.evaluation import Result
from promptkit.cases import MAX_CASE_FILE_BYTES
from promptkit.errors import ConfigError

BASELINE_VERSION = 1


@frozen
class Change:
    query: str
    place: str
    before: str
    after: str
    verdict: str  # "regressed", "fixed" or "changed"


def _row(result: Result) -> dict[str, Any]:
    case = result.case
    return {
        "messages": [list(message) for message in case.messages],
        "expects": [
            sorted(case.skills),
            sorted(case.relevant),
            sorted(case.not_skills),
            case.nothing,
            case.agent,
        ],
        "skills": list(result.skills),
        "agent": result.agent,
        "passed": result.passed,
        **({"context": json.loads(json.dumps(case.context, default=str))} if case.context else {}),
    }


def save_baseline(path: Path, results: Sequence[Result]) -> None:
    """One case to a line, so that a diff of the file is readable."""
    rows = ",\n".join(json.dumps(_row(result), ensure_ascii=False) for result in results)
    text = f'{{"version": {BASELINE_VERSION}, "cases": [\n{rows}\n]}}\n'
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    draft.write_text(text, encoding="utf-8", errors="backslashreplace")
    draft.replace(path)


def compare(path: Path, results: Sequence[Result]) -> tuple[list[Change], list[Result]]:
    """The changes, and the results of cases that the baseline does not have."""
    try:
        stored = json.loads(read_text(path, 2 * MAX_CASE_FILE_BYTES))
        if stored["version"] != BASELINE_VERSION:
            raise FileProblem("version", f"it has version {stored['version']}. Upgrade promptkit.")
        earlier = {_key(row): (_selected(row), bool(row["passed"])) for row in stored["cases"]}
    except FileProblem as problem:
        raise ConfigError(f"The baseline {path}: {problem}") from problem
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise ConfigError(f"{path} is not a baseline. Write one with --save-baseline.") from error
    changes, new = [], []
    for result in results:
        row = _row(result)
        if _key(row) not in earlier:
            new.append(result)
            continue
        (before, had_passed), after = earlier[_key(row)], _selected(row)
        if (before, had_passed) != (after, result.passed):
            verdict = "changed"
            if had_passed != result.passed:
                verdict = "fixed" if result.passed else "regressed"
            changes.append(Change(str(result.case), result.case.place, before, after, verdict))
    return changes, new


def case_key(result: Result) -> str:
    """The same for a case that has only moved in its file."""
    return _key(_row(result))


def _key(row: dict[str, Any]) -> str:
    return json.dumps([row["messages"], row["expects"], row.get("context")], sort_keys=True)


def _selected(row: dict[str, Any]) -> str:
    agent = f" (agent {row['agent']})" if row["agent"] else ""
    return (", ".join(sorted(row["skills"])) or "nothing") + agent
