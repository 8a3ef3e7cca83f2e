"""Say why an answer failed: its skill was missed, shortened, or present and not followed."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Literal

from promptkit.answers.arms import Request
from promptkit.answers.grading import has_match, has_text
from promptkit.authoring.evaluation import missing_skills
from promptkit.authoring.routing import Routing
from promptkit.cases import Case

Cause = Literal["missed", "shortened", "not followed"]
Test = Callable[[str], bool]


def cause_of(case: Case, request: Request, answer: str) -> tuple[Cause, str]:
    """The cause, and a sentence that names the skill. The request is one that a kit has made."""
    routing = request.routing
    assert routing is not None and case.answer is not None
    tests: dict[str, Test] = {text: partial(has_text, wanted=text) for text in case.answer.contains}
    tests |= {text: partial(has_match, pattern=text) for text in case.answer.matches}
    lacking = {text: test for text, test in tests.items() if not test(answer)}
    sent, library = routing.last.skills, routing.last.selection.scope.skills

    # First come the skills that the case names, and then those with a text that the answer lacks.
    suspects = missing_skills(case, sent) + [n for n in case.skills + case.relevant if n in sent]
    remark = ""
    for text, test in lacking.items():
        was_sent = test(request.text)
        holder = _holder(routing, test, sent if was_sent else library)
        suspects += holder
        if not (holder or was_sent):
            remark = f' No skill has "{text}", so check the skill\'s text and the case.'
    if not suspects:
        suspects = _best_fit(routing)
        remark = remark or ' To be sure of the skill, name it under "skills".'
    if not suspects:
        return "missed", f"No skill was selected, so the one that it needs was missed.{remark}"

    for name in suspects:
        if name not in sent:
            return "missed", f"The skill {name} was missed. {routing.why(name)}{remark}"
        if routing.bringing(name).added.get(name, "whole") != "whole":
            return "shortened", f"The skill {name} was shortened to fit the budget.{remark}"
    return "not followed", f"The skill {suspects[0]} was present and not followed.{remark}"


def _holder(routing: Routing, test: Test, among: Collection[str]) -> list[str]:
    """The skill that has the text, if any does, and of several the one that fits best."""
    skills = routing.last.selection.scope.skills
    ranked = [match.name for match in routing.topic.selection.search.ranked(len(skills))]
    names = (name for name in [*ranked, *skills] if name in among)
    return [name for name in names if test(skills[name].instructions)][:1]


def _best_fit(routing: Routing) -> list[str]:
    selection = routing.topic.selection
    matched = [*selection.commanded, *(match.name for match in selection.matches)]
    nearest = [match.name for match in selection.search.ranked(1)]
    return matched or nearest or list(routing.last.skills)
