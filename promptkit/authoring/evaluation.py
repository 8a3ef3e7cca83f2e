"""Run routing cases through the code that serves requests, and sum up the results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import field, frozen

from promptkit.authoring.routing import Routing, route
from promptkit.cases import Case
from promptkit.errors import TemplateError
from promptkit.kit import Kit, engine_of, trial_of
from promptkit.options import checked
from promptkit.selection.scope import Scope
from promptkit.selection.select import with_needs

_CONFUSED_PAIRS = 10


@frozen
class Result:
    """What a `Case` got. `str()` gives its place, its messages and each failure.

    Attributes:
        case: The case that was run.
        agent: The name of the agent that was chosen, or `None`.
        skills: The names of all the skills in the prompt.
        matched: The names of the skills that matching selected, even if the budget then left one
            out. In a conversation, they are those of the latest topic.
        first: The skill that ranks first, selected or not, or the one that a `/command` called. It
            is `None` when no skill has a score.
        tokens: The size of the injected skills, without the agent's prompt.
        failures: An explanation of each expectation that was not met.
        judged: What the judge decided, of `"skill"` and `"agent"`.
        judge_ms: The milliseconds spent waiting for the judge.
        fallback: The names of the skills that only the fallback brought, with their prerequisites.
    """

    case: Case
    agent: str | None
    skills: tuple[str, ...]
    matched: tuple[str, ...]
    first: str | None
    tokens: int
    failures: tuple[str, ...] = ()
    judged: tuple[str, ...] = ()
    judge_ms: float = field(default=0.0, eq=False)
    fallback: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether every expectation of the case was met."""
        return not self.failures

    def __str__(self) -> str:
        return "\n  ".join([f"{self.case.place}: {str(self.case)[:200]}", *self.failures])


def run_case(kit: Kit, case: Case) -> Result:
    """Run a case through the code that serves requests. No LLM is called but the kit's judge.

    A case that the kit has learned from is run against a fit that never saw it.

    Args:
        kit: The kit to test.
        case: A case from `read_cases`, or one made in code.

    Returns:
        What was selected. An expectation that is not met is in `failures`, and is not raised.

    Raises:
        NotFoundError: A case made in code expects a skill or agent that is not loaded.
    """
    kit = unseen_by(kit, case)
    try:
        routing = route(kit, case.messages, context=case.context)
    except TemplateError as error:
        return Result(case, None, (), (), None, 0, (str(error),))
    last = routing.last
    return Result(
        case,
        last.agent,
        last.skills,
        _matched(routing),
        _first(routing),
        last.tokens,
        tuple(_failures(kit, case, routing)),
        routing.judged,
        routing.judge_ms,
        routing.spare,
    )


def unseen_by(kit: Kit, case: Case) -> Kit:
    """The kit, or if it has learned from the case, one that learned only the other folds."""
    catalog = engine_of(kit).catalog
    fold = catalog.lessons.fold_of(case) if catalog.lessons else None
    return kit if fold is None else trial_of(kit, catalog.taught(without=fold))


def _matched(routing: Routing) -> tuple[str, ...]:
    if routing.prepared is None:
        return tuple(match.name for match in routing.last.selection.matches)
    record = routing.prepared.record
    # A skill that came as a fallback keeps that record when a later turn matches it.
    sent = (s.name for s in record.sent if s.score is not None or s.reason == "fallback")
    return tuple(name for name in dict.fromkeys(sent) if name in record.topic)


def _first(routing: Routing) -> str | None:
    selection = routing.topic.selection
    if selection.commanded:
        return selection.commanded[-1]
    if selection.hearing and "skill" in selection.hearing.decided and selection.matches:
        return selection.matches[0].name
    return next((match.name for match in selection.search.ranked(1)), None)


def missing_skills(case: Case, skills: Sequence[str]) -> list[str]:
    missing = [name for name in case.skills if name not in skills]
    return missing if {*case.relevant} & {*skills} else [*missing, *case.relevant[:1]]


def unwanted_skills(kit: Kit, case: Case, skills: Sequence[str], spare: Sequence[str]) -> list[str]:
    """A fallback answers every request that nothing fits, so it does not fail a `nothing` case."""
    unwanted = _asked_for(kit, case, skills, spare) if case.nothing and skills else set()
    return [name for name in skills if name in unwanted or name in case.not_skills]


def _failures(kit: Kit, case: Case, routing: Routing) -> Iterator[str]:
    skills, agent = routing.last.skills, routing.last.agent
    for name in missing_skills(case, skills):
        yield f"Expected {name}, got {', '.join(skills) or 'nothing'}. {routing.why(name)}"
    for name in unwanted_skills(kit, case, skills, routing.spare):
        yield f"Did not expect {name}, but {routing.why(name).clause}."
    if case.agent is not None and case.agent != (agent or ""):
        why = routing.why_agent(case.agent or agent or "")
        yield f"The agent is {agent or 'none'}, not {case.agent or 'none'}. {why}"


def _asked_for(kit: Kit, case: Case, skills: Sequence[str], spare: Sequence[str]) -> set[str]:
    engine = engine_of(kit)
    scope = Scope(engine.catalog, engine.options.narrowed(checked({"context": case.context})))
    return {*skills} - {*spare, *with_needs(scope, scope.always)}


def summarise(kit: Kit, results: Sequence[Result]) -> dict[str, Any]:
    """Shares are percentages, or None when no case measures them."""
    wanting = [
        (r, {*r.case.skills, *r.case.relevant}) for r in results if r.case.skills or r.case.relevant
    ]
    confused = Counter(
        (min(wanted), result.first)
        for result, wanted in wanting
        if result.matched and result.first and result.first not in wanted
    )
    judged = [result for result in results if result.judged]
    count = engine_of(kit).settings.count_tokens
    return {
        "cases": len(results),
        "failed": sum(not result.passed for result in results),
        "pass_rate": _percent([result.passed for result in results]),
        "hit_at_1": _percent([result.first in wanted for result, wanted in wanting]),
        "recall": _percent([_is_recalled(result) for result, _ in wanting]),
        "precision": _percent([name in wanted for r, wanted in wanting for name in r.matched]),
        "silence": _percent(
            [not _asked_for(kit, r.case, r.skills, r.fallback) for r in results if r.case.nothing]
        ),
        "fallback": sum(bool(result.fallback) for result in results),
        "judged": len(judged),
        "judge_ms": round(sum(result.judge_ms for result in judged) / max(len(judged), 1)),
        "mean_tokens": round(sum(result.tokens for result in results) / max(len(results), 1)),
        "all_skills_tokens": sum(count(skill.instructions) for skill in kit.skills.values()),
        "confused": [
            {"expected": expected, "won": won, "count": times}
            for (expected, won), times in confused.most_common(_CONFUSED_PAIRS)
        ],
    }


def _is_recalled(result: Result) -> bool:
    got, case = {*result.skills}, result.case
    return {*case.skills} <= got and (not case.relevant or bool({*case.relevant} & got))


def _percent(outcomes: list[bool]) -> float | None:
    return round(100 * sum(outcomes) / len(outcomes), 2) if outcomes else None
