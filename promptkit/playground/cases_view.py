"""What the playground's Cases view shows: the project's routing cases, and what a save changed."""

import json
import threading
from typing import Any

from attrs import asdict, evolve

from promptkit.authoring.baseline import case_key
from promptkit.authoring.cases import case_files, read_unchecked, unknown_names
from promptkit.authoring.comparison import Embeddings, compare_settings
from promptkit.authoring.evaluation import (
    Result,
    missing_skills,
    run_case,
    summarise,
    unwanted_skills,
)
from promptkit.cases import Case
from promptkit.errors import ConfigError
from promptkit.kit import Kit, trial_of
from promptkit.syntax.context import Context
from promptkit.trust import Boundary

# They run on every save.
MAX_CASES = 2_000


class Cases:
    """Remembers each case's last outcome, to show what a save has changed."""

    def __init__(self, context: Context, boundary: Boundary) -> None:
        self._context, self._boundary = context, boundary
        self._lock, self._comparing = threading.Lock(), threading.Lock()
        self._shown: tuple[str, dict[str, Any]] = "", {}
        self._passed: dict[str, bool] | None = None
        self._changes: dict[str, str] = {}

    def view(self, kit: Kit, version: str) -> dict[str, Any]:
        """No judge is asked, since a save must cost nothing."""
        with self._lock:
            if self._shown[0] != version:
                self._shown = version, self._run(trial_of(kit, with_judge=False))
            return self._shown[1]

    def comparison(self, kit: Kit, embeddings: Embeddings) -> dict[str, Any]:
        with self._comparing:
            cases = [each for each in self._read(kit)[:MAX_CASES] if not unknown_names(kit, each)]
            if not cases:
                raise ConfigError("There are no cases to compare the settings on.")
            return asdict(compare_settings(kit, cases, embeddings))

    def _read(self, kit: Kit) -> list[Case]:
        self._boundary.check(case_files(kit))
        cases = (case for case in read_unchecked(kit) if case.tests_routing)
        return [evolve(case, context={**self._context, **case.context}) for case in cases]

    def _run(self, kit: Kit) -> dict[str, Any]:
        try:
            cases = self._read(kit)
        except ConfigError as error:
            return {"cases": [], "total": 0, "summary": None, "problem": str(error)}
        results = [_result(kit, case) for case in cases[:MAX_CASES]]
        self._note_changes(results)
        return {
            "cases": [_row(kit, each, self._changes.get(case_key(each))) for each in results],
            "total": len(cases),
            "summary": summarise(kit, results),
            "problem": None,
        }

    def _note_changes(self, results: list[Result]) -> None:
        """The marks outlast a save that changes no outcome, since editors often save twice."""
        passed = {case_key(result): result.passed for result in results}
        before, self._passed = self._passed, passed
        if before and passed != before:
            self._changes = {
                key: "new" if key not in before else "healed" if passes else "broken"
                for key, passes in passed.items()
                if before.get(key) != passes
            }


def _result(kit: Kit, case: Case) -> Result:
    """A name that the kit lacks, as after a rename, fails only the cases that have it."""
    if not (unknown := unknown_names(kit, case)):
        return run_case(kit, case)
    got = run_case(kit, Case(case.messages, context=case.context))
    return evolve(got, case=case, failures=tuple(unknown))


def _row(kit: Kit, result: Result, change: str | None) -> dict[str, Any]:
    case = result.case
    wrong = missing_skills(case, result.skills)
    wrong += unwanted_skills(kit, case, result.skills, result.fallback)
    is_wrong_agent = case.agent is not None and case.agent != (result.agent or "")
    return {
        "place": case.place,
        "messages": case.messages,
        "context": json.loads(json.dumps(case.context, default=str)),
        "passed": result.passed,
        "change": change,
        "skills": result.skills,
        "agent": result.agent,
        "failures": result.failures,
        # What Match should explain when the case is opened there.
        "why": next(iter(wrong), (case.agent or result.agent) if is_wrong_agent else None),
    }
