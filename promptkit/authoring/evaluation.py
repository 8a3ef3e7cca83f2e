"""Run routing cases through the code that serves requests, and sum up the results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from attrs import evolve, field, frozen

from promptkit.authoring.cases import Case
from promptkit.conversation.formats import FORMATS
from promptkit.conversation.options import checked
from promptkit.errors import TemplateError
from promptkit.kit import Kit, engine_of

_CONFUSED_PAIRS = 10
_BY_THE_JUDGE = "The judge decided so."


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
    """

    case: Case
    agent: str | None
    # Every skill in the prompt, and those that got there by matching, best first.
    skills: tuple[str, ...]
    matched: tuple[str, ...]
    first: str | None
    tokens: int
    failures: tuple[str, ...] = ()
    judged: tuple[str, ...] = ()
    judge_ms: float = field(default=0.0, eq=False)

    @property
    def passed(self) -> bool:
        """Whether every expectation of the case was met."""
        return not self.failures

    def __str__(self) -> str:
        return "\n  ".join([f"{self.case.place}: {str(self.case)[:200]}", *self.failures])


def run_case(kit: Kit, case: Case) -> Result:
    """Run a case through the code that serves requests. No LLM is called but the kit's judge.

    Args:
        kit: The kit to test.
        case: A case from `read_cases`, or one made in code.

    Returns:
        What was selected. An expectation that is not met is in `failures`, and is not raised.

    Raises:
        NotFoundError: A case made in code expects a skill or agent that is not loaded.
    """
    try:
        got = _single(kit, case) if len(case.messages) == 1 else _conversation(kit, case)
    except TemplateError as error:
        return Result(case, None, (), (), None, 0, (str(error),))
    failures = [*_skill_failures(kit, got)]
    agent = got.result.agent
    if case.agent is not None and case.agent != (agent or ""):
        opening = next(text for role, text in case.messages if role == "user")
        why = kit.agents.why(opening, case.agent or agent or "", context=case.context)
        why = _BY_THE_JUDGE if "agent" in got.result.judged else why
        failures.append(f"The agent is {agent or 'none'}, not {case.agent or 'none'}: {why}")
    return evolve(got.result, first=_first(kit, got), failures=tuple(failures))


class _Outcome(NamedTuple):
    result: Result
    # The words that set the topic.
    query: str


def _single(kit: Kit, case: Case) -> _Outcome:
    prompt = kit.build(case.query, context=case.context)
    result = Result(
        case,
        prompt.agent.name if prompt.agent else None,
        tuple(skill.name for skill in prompt.skills),
        tuple(match.name for match in prompt.matches),
        None,
        prompt.tokens,
        judged=prompt.judged,
        judge_ms=prompt.judge_ms,
    )
    return _Outcome(result, case.query)


def _conversation(kit: Kit, case: Case) -> _Outcome:
    engine, options = engine_of(kit), checked({"context": case.context})
    messages = [{"role": role, "content": text} for role, text in case.messages]
    # A judge is asked only about a turn that has just come, so it must see each one arrive.
    ends = [number for number, (role, _) in enumerate(case.messages, 1) if role == "user"]
    judged, milliseconds = set(), 0.0
    for end in ends if engine.settings.judge else [len(messages)]:
        prepared = engine.prepare({"messages": messages[:end]}, FORMATS["chat"], options)
        if prepared.judge:
            judged.update(prepared.judge.decided)
            milliseconds += prepared.judge.milliseconds
    state, turns = prepared.state, prepared.transcript.turns
    matched = tuple(s.name for s in state.sent if s.score is not None and s.name in state.topic)
    result = Result(case, state.agent, prepared.skills, matched, None, state.tokens)
    # After "yes, do that", the turn to explain is the one that set the topic.
    asking = (t.text for t in reversed(turns) if kit.skills.select(t.text, context=case.context))
    result = evolve(result, judged=tuple(sorted(judged)), judge_ms=milliseconds)
    return _Outcome(result, next(asking, case.query))


def _first(kit: Kit, got: _Outcome) -> str | None:
    result = got.result
    if result.skills and got.query.startswith("/") and not result.matched:
        return result.skills[-1]
    if "skill" in result.judged and result.matched:
        return result.matched[0]
    return next((m.name for m in kit.skills.rank(got.query, 1, context=result.case.context)), None)


def _skill_failures(kit: Kit, got: _Outcome) -> Iterator[str]:
    case, skills, matched = got.result.case, got.result.skills, got.result.matched

    def why(name: str) -> str:
        matching = kit.skills.why(got.query, name, context=case.context)
        return (
            f"{_BY_THE_JUDGE} By matching, {matching}" if "skill" in got.result.judged else matching
        )

    missing = [name for name in case.skills if name not in skills]
    missing += [] if {*case.relevant} & {*skills} else case.relevant[:1]
    for name in missing:
        cause = "It did not fit the budget." if name in matched else why(name)
        yield f"Expected {name}, got {', '.join(skills) or 'nothing'}. {cause}"
    for name in skills:
        if name in case.not_skills or (case.nothing and name not in _in_every_prompt(kit, case)):
            brought = (
                "It came as a prerequisite, a pinned skill, a command or from an earlier turn."
            )
            yield f"Did not expect {name}. {why(name) if name in matched else brought}"


def _in_every_prompt(kit: Kit, case: Case) -> tuple[str, ...]:
    selector = engine_of(kit).selector(checked({"context": case.context}))
    return selector.with_needs(skill.name for skill, _ in selector.standing(None))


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
            [{*r.skills} <= {*_in_every_prompt(kit, r.case)} for r in results if r.case.nothing]
        ),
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
