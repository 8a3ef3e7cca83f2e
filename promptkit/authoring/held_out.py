"""Say what learning does for some cases, each graded by a fit that never saw it."""

from collections.abc import Sequence
from typing import Any

from promptkit.authoring.evaluation import Result, run_case, summarise, unseen_by
from promptkit.catalog.learning import FOLDS
from promptkit.kit import Kit, engine_of, trial_of
from promptkit.selection.rank import Match

# A label is in doubt where the other cases make another one this likely.
_SURE = 0.8


def learning_report(kit: Kit, results: Sequence[Result]) -> dict[str, Any] | None:
    """None for a kit that learns nothing. `results` are its own, from `run_case`."""
    catalog = engine_of(kit).catalog
    if not (lessons := catalog.lessons):
        return None
    # A judge would be paid twice, so it is left out of both sides.
    plain = trial_of(kit, catalog.untaught(), with_judge=False)
    if engine_of(kit).settings.judge:
        kit = trial_of(kit, with_judge=False)
        results = [run_case(kit, result.case) for result in results]
    learned = [result for result in results if lessons.fold_of(result.case) is not None]
    doubts = (_doubt(kit, result) for result in learned if not result.passed)
    return {
        "cross_validated": len(learned),
        "folds": FOLDS,
        "with": summarise(kit, results),
        "without": summarise(plain, [run_case(plain, result.case) for result in results]),
        "mislabelled": sorted(filter(None, doubts), key=lambda doubt: -doubt["confidence"]),
    }


def _doubt(kit: Kit, result: Result) -> dict[str, Any] | None:
    case, unseen = result.case, unseen_by(kit, result.case)
    if len(case.messages) > 1:
        return None
    best: Sequence[Match[Any]]
    if case.agent is not None and case.agent != (result.agent or ""):
        labels, best = [case.agent] if case.agent else [], unseen.agents.rank(case.query, 1)
    else:
        labels, best = [*case.skills, *case.relevant], unseen.skills.rank(case.query, 1)
    if not best or best[0].name in labels or best[0].confidence < _SURE:
        return None
    found = {"likely": best[0].name, "confidence": round(best[0].confidence, 3)}
    return {"place": case.place, "query": case.query, "labels": labels, **found}
