"""Say why an answer failed: its skill was missed, shortened, or present and not followed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

from promptkit.answers.arms import Request
from promptkit.answers.grading import has_match, has_text
from promptkit.authoring.evaluation import missing_skills
from promptkit.authoring.routing import Routing
from promptkit.cases import Case

Cause = Literal["missed", "shortened", "not followed"]
Test = Callable[[str], bool]


def cause_of(case: Case, request: Request, routing: Routing, answer: str) -> tuple[Cause, str]:
    """The cause, and a sentence that names the skill."""
    lacking = [(text, test) for text, test in _wanted(case) if not test(answer)]
    unsent = [(text, test) for text, test in lacking if not test(request.text)]
    sent = routing.last.skills
    for name in missing_skills(case, sent):
        return _missed(routing, name)
    suspects = [name for name in case.skills + case.relevant if name in sent]
    remark = ""
    if not suspects:
        suspects = _holding(routing, [test for _, test in unsent or lacking], are_sent=not unsent)
    if not suspects:
        suspects = _best_fit(routing)
        remark = ' To be sure of the skill, name it under "skills".'
    for name in suspects:
        if name not in sent:
            return "missed", _missed(routing, name)[1] + remark
        if routing.bringing(name).added.get(name, "whole") != "whole":
            return "shortened", f"The skill {name} was shortened to fit the budget.{remark}"
    for text, test in unsent:
        if elsewhere := _holding(routing, [test], are_sent=False):
            return _missed(routing, elsewhere[0])
        remark = f' No skill has "{text}", so check the skill\'s text and the case.'
    if not suspects:
        return "missed", f"No skill was selected, so the one that it needs was missed.{remark}"
    return "not followed", f"The skill {suspects[0]} was present and not followed.{remark}"


def _missed(routing: Routing, name: str) -> tuple[Cause, str]:
    return "missed", f"The skill {name} was missed. {routing.why(name)}"


def _wanted(case: Case) -> Iterator[tuple[str, Test]]:
    for text in case.answer.contains if case.answer else ():
        yield text, partial(has_text, wanted=text)
    for pattern in case.answer.matches if case.answer else ():
        yield pattern, partial(has_match, pattern=pattern)


def _holding(routing: Routing, tests: list[Test], *, are_sent: bool) -> list[str]:
    """The skill that has the wanted text, and of several the one that fits the request best."""
    skills = routing.last.selection.scope.skills
    among = [name for name in routing.last.skills if name in skills] if are_sent else skills
    holders = [name for name in among if any(test(skills[name].instructions) for test in tests)]
    ranked = [match.name for match in routing.topic.selection.search.ranked(len(skills))]
    return [*(name for name in ranked if name in holders), *holders][:1]


def _best_fit(routing: Routing) -> list[str]:
    selection = routing.topic.selection
    matched = [*selection.commanded, *(match.name for match in selection.matches)]
    nearest = [match.name for match in selection.search.ranked(1)]
    return matched or nearest or list(routing.last.skills)
