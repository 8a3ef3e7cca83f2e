"""Run routing cases through the code that serves requests, and sum up the results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import frozen

from promptkit.authoring.cases import Case
from promptkit.kit import Kit, engine_of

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
    """

    case: Case
    agent: str | None
    # Every skill in the prompt, and those that got there by matching, best first.
    skills: tuple[str, ...]
    matched: tuple[str, ...]
    first: str | None
    tokens: int
    failures: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether every expectation of the case was met."""
        return not self.failures

    def __str__(self) -> str:
        return "\n  ".join([f"{self.case.place}: {str(self.case)[:200]}", *self.failures])


def run_case(kit: Kit, case: Case) -> Result:
    """Run a case through the code that serves requests, without calling an LLM.

    Args:
        kit: The kit to test.
        case: A case from `read_cases`, or one made in code.

    Returns:
        What was selected. An expectation that is not met is in `failures`, and is not raised.

    Raises:
        NotFoundError: A case made in code expects a skill or agent that is not loaded.
    """
    query = opening = case.query
    if len(case.messages) == 1:
        prompt = kit.build(query)
        agent, tokens = prompt.agent.name if prompt.agent else None, prompt.tokens
        skills = tuple(skill.name for skill in prompt.skills)
        matched = tuple(match.name for match in prompt.matches)
    else:
        messages = [{"role": role, "content": text} for role, text in case.messages]
        prepared = engine_of(kit).prepare({"messages": messages}, "chat", {})
        state, skills, turns = prepared.state, prepared.skills, prepared.transcript.turns
        agent, tokens, opening = state.agent, state.tokens, turns[0].text
        matched = tuple(s.name for s in state.sent if s.score is not None and s.name in state.topic)
        # After "yes, do that", the turn to explain is the one that set the topic.
        query = next((t.text for t in reversed(turns) if kit.skills.select(t.text)), query)
    ranked = [match.name for match in kit.skills.rank(query, 1)]
    first = (
        skills[-1] if skills and query.startswith("/") and not matched else next(iter(ranked), None)
    )
    failures = [*_skill_failures(kit, case, query, skills, matched)]
    if case.agent is not None and case.agent != (agent or ""):
        why = kit.agents.why(opening, case.agent or agent or "")
        failures.append(f"The agent is {agent or 'none'}, not {case.agent or 'none'}: {why}")
    return Result(case, agent, skills, matched, first, tokens, tuple(failures))


def _skill_failures(
    kit: Kit, case: Case, query: str, skills: tuple[str, ...], matched: tuple[str, ...]
) -> Iterator[str]:
    missing = [name for name in case.skills if name not in skills]
    missing += [] if {*case.relevant} & {*skills} else case.relevant[:1]
    for name in missing:
        why = "It did not fit the budget." if name in matched else kit.skills.why(query, name)
        yield f"Expected {name}, got {', '.join(skills) or 'nothing'}. {why}"
    for name in skills:
        if name in case.not_skills or case.nothing:
            brought = (
                "It came as a prerequisite, a pinned skill, a command or from an earlier turn."
            )
            why = kit.skills.why(query, name) if name in matched else brought
            yield f"Did not expect {name}. {why}"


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
    count = engine_of(kit).settings.count_tokens
    return {
        "cases": len(results),
        "failed": sum(not result.passed for result in results),
        "pass_rate": _percent([result.passed for result in results]),
        "hit_at_1": _percent([result.first in wanted for result, wanted in wanting]),
        "recall": _percent([_is_recalled(result) for result, _ in wanting]),
        "precision": _percent([name in wanted for r, wanted in wanting for name in r.matched]),
        "silence": _percent([not result.skills for result in results if result.case.nothing]),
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
