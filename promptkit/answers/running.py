"""Run answer cases: make each request, ask the model, and check what it says."""

from asyncio import gather
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, product
from typing import TYPE_CHECKING, Literal, NamedTuple

from attrs import evolve, frozen

from promptkit._base.threads import call_within
from promptkit.answers.arms import SELECTED, Arm, Request, selected
from promptkit.answers.asking import Asker, Question
from promptkit.answers.causes import Cause, cause_of
from promptkit.answers.grading import grader_request, read_verdict, text_failures, without_thoughts
from promptkit.cases import Case
from promptkit.errors import ConfigError, PromptkitError
from promptkit.kit import Kit
from promptkit.selection.judge import is_judging

if TYPE_CHECKING:
    from promptkit.subagents import Model

# Each call has a limit of its own, so this one is never reached.
_A_DAY = 24 * 3600


@frozen
class AnswerResult:
    """What a model answered to a `Case`. `str()` gives the failures, their cause and the answer.

    Attributes:
        case: The case that was run.
        text: The model's answer.
        skills: The names of the skills in the prompt.
        failures: A sentence for each expectation that was not met, and for each error.
        cause: What became of the skill: "missed", "shortened" or "not followed". It is "error" when
            the model or the grader gave no usable reply, and `None` for a case that passed.
        explanation: A sentence on the cause, which names the skill.
        input_tokens: The tokens that the model read for the answer, without the grader's.
        output_tokens: The tokens that it wrote.
        is_estimate: Whether the server reported no tokens, so that they were counted from the text.
    """

    case: Case
    text: str = ""
    skills: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    cause: Cause | Literal["error"] | None = None
    explanation: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    is_estimate: bool = False

    @property
    def passed(self) -> bool:
        """Whether there was an answer, and it met every expectation."""
        return not self.failures

    def __str__(self) -> str:
        heading, answer = f"{self.case.place}: {str(self.case)[:200]}", self.text[:500]
        lines = [heading, *self.failures, self.explanation, answer and f"Answer: {answer}"]
        return "\n  ".join(filter(None, lines))


# For each arm, each case's results: one for each repeat.
Results = dict[str, list[list[AnswerResult]]]


class Calls(NamedTuple):
    """The calls that a run will make, and the replies that it already has."""

    answers: int
    most_grades: int
    cached: int


class Run:
    """Every request is made at once, so that the calls can be counted before any is paid for."""

    def __init__(
        self,
        asker: Asker,
        cases: Sequence[Case],
        arms: Mapping[str, Arm],
        model: "Model",
        grader: "Model | None" = None,
        repeat: int = 1,
    ) -> None:
        self._asker, self._model, self._grader = asker, model, grader or model
        self._repeats = range(repeat)
        self._requests = {
            name: [(case, _request(arm, case)) for case in cases] for name, arm in arms.items()
        }
        self.size = len(arms) * len(cases) * repeat

    def calls(self) -> Calls:
        answers, grades, cached = set[str](), set[str](), set[str]()
        for (case, request), repeat in product(chain(*self._requests.values()), self._repeats):
            if request.error:
                continue
            question = Question(self._model, request, repeat)
            said = self._asker.known(question)
            (cached if said else answers).add(question.key)
            # An answer that is still to come is like no other, so its key stands in for it.
            answer = without_thoughts(said.text) if said else question.key
            for criterion in _rubric(case):
                grade = Question(self._grader, grader_request(case, answer, criterion))
                (cached if self._asker.known(grade) else grades).add(grade.key)
        return Calls(len(answers), len(grades), len(cached))

    async def results(self, advance: Callable[[], None] = lambda: None) -> Results:
        async def run(arm: str, case: Case, request: Request, repeat: int) -> AnswerResult:
            result = await self._result(case, request, repeat)
            advance()
            if arm != SELECTED or result.passed or result.cause:
                return result
            cause, explanation = cause_of(case, request, result.text)
            return evolve(result, cause=cause, explanation=explanation)

        # Arm by arm, so that requests which begin alike follow each other into a provider's cache.
        results: Results = {}
        for arm, requests in self._requests.items():
            cases = (gather(*(run(arm, *each, n) for n in self._repeats)) for each in requests)
            results[arm] = await gather(*cases)
        return results

    async def _result(self, case: Case, request: Request, repeat: int) -> AnswerResult:
        if request.error:
            return AnswerResult(case, failures=(request.error,), cause="error")
        said = await self._asker.ask(Question(self._model, request, repeat))
        result = AnswerResult(
            case,
            without_thoughts(said.text),
            request.routing.last.skills if request.routing else (),
            input_tokens=said.input_tokens,
            output_tokens=said.output_tokens,
            is_estimate=said.is_estimate,
        )
        if said.error or case.answer is None:
            return evolve(result, failures=(f"The model failed: {said.error}",), cause="error")
        grades = await gather(*(self._grade(case, result.text, each) for each in _rubric(case)))
        unmet = [failure for failure, _ in grades if failure]
        result = evolve(result, failures=(*text_failures(case.answer, result.text), *unmet))
        return evolve(result, cause="error") if any(is_error for _, is_error in grades) else result

    async def _grade(self, case: Case, answer: str, criterion: str) -> tuple[str, bool]:
        """The failure, if there is one, and whether it is the grader's own."""
        question = Question(self._grader, grader_request(case, answer, criterion))
        said = await self._asker.ask(question, lambda text: bool(read_verdict(text, answer)))
        if said.error:
            return f'The grader failed on "{criterion}": {said.error}', True
        if (verdict := read_verdict(said.text, answer)) is None:
            return f'The grader\'s verdict on "{criterion}" is unreadable: {said.text[:200]}', True
        failure = f'Not met: "{criterion}". {verdict.reason}'.strip()
        return ("" if verdict.passed else failure), False


def run_answer_case(
    kit: Kit, case: Case, model: "Model", *, grader: "Model | None" = None, system: str = ""
) -> AnswerResult:
    """Send a case through the kit to a model, and check the answer.

    The replies of promptkit's own model classes are cached by request, unless the kit has no cache.
    A case that the kit has learned from is routed by a fit that never saw it.

    Args:
        kit: The kit to test.
        case: A case from `read_answer_cases`, or one made in code with an `Answer`.
        model: A model of `promptkit.subagents`, such as `OpenAIModel(AsyncOpenAI(), name)`.
        grader: The model that decides the rubric. The default is `model`.
        system: The app's own system prompt.

    Returns:
        The answer. An expectation that is not met, and a provider's error, are in `failures`.

    Raises:
        ConfigError: The case has no `answer`, or `model` is no model.
    """
    if case.answer is None:
        raise ConfigError(f'The case "{str(case)[:80]}" has no "answer" to check.')
    if not all(hasattr(each, "respond") for each in (model, grader or model)):
        raise ConfigError('Pass a model, such as OpenAIModel(AsyncOpenAI(), "NAME").')
    run = Run(Asker(kit), [case], {SELECTED: selected(kit, system)}, model, grader)
    # This loop lasts from one call to the next, as the connections of an async client need.
    results: Results = call_within(_A_DAY, run.results, is_judging)
    return results[SELECTED][0][0]


def _request(arm: Arm, case: Case) -> Request:
    try:
        return arm(case)
    except PromptkitError as error:
        return Request("", (), error=str(error))


def _rubric(case: Case) -> tuple[str, ...]:
    return case.answer.rubric if case.answer else ()
