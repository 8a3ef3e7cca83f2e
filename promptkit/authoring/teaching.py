"""Have a model label requests, a few at a time, and save each label as soon as it arrives."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from functools import partial
from math import ceil
from typing import TypeVar

from promptkit.authoring.label_file import LabelFile
from promptkit.authoring.labels import Labels
from promptkit.authoring.requests import Request
from promptkit.cases import Case
from promptkit.matching.query import own_words
from promptkit.selection.judge import Candidate, candidate_of, names_among
from promptkit.selection.model_judge import ModelJudge

# The log does not say which model the app's judge was.
LOGGED_JUDGE = "model:judge"
# The model is shown this many skills, far more than an app's judge is: no user is waiting, and a
# skill that is left off the list would make a wrong label.
MOST_SHOWN = 200
# Between rounds the kit learns, and so becomes unsure of other requests.
_ROUNDS, _SMALLEST_ROUND = 3, 50
_MOST_FAILURES_IN_A_ROW = 12
_LONGEST_ERROR = 300
Task = Callable[[], Awaitable[Sequence[Case]]]
Answer = TypeVar("Answer")


class Teacher:
    """Runs tasks that each call a model, and appends the cases that they give."""

    def __init__(self, judge: ModelJudge, model: str, file: LabelFile, jobs: int) -> None:
        self.judge, self.signature = judge, f"model:{model}"
        self._file, self._jobs = file, jobs
        self.saved = self.failed = self._failed_in_a_row = 0
        self.last_error, self.has_given_up = "", False

    async def run(self, tasks: Iterable[Task], advance: Callable[[], None]) -> None:
        async def work(waiting: Iterator[Task]) -> None:
            while not self.has_given_up and (task := next(waiting, None)):
                cases = await self._outcome(task)
                self._file.append(cases)
                self.saved += len(cases)
                advance()

        shared = iter(tasks)
        await asyncio.gather(*(work(shared) for _ in range(self._jobs)))

    async def _outcome(self, task: Task) -> Sequence[Case]:
        try:
            cases = await task()
        except Exception as error:  # A server can answer anything.
            self.failed += 1
            self._failed_in_a_row += 1
            self.last_error = f"{type(error).__name__}: {error}"[:_LONGEST_ERROR]
            self.has_given_up |= self._failed_in_a_row >= _MOST_FAILURES_IN_A_ROW
            return ()
        self._failed_in_a_row = 0
        return cases


async def with_second_try(ask: Callable[[], Awaitable[Answer]]) -> Answer:
    """The SDK tries a failed call again, but knows nothing of an answer that is unreadable."""
    try:
        return await ask()
    except ValueError:
        return await ask()


def logged_cases(labels: Labels, unlabelled: Iterable[Request]) -> list[Case]:
    """The verdicts that the app has already paid for."""
    judged = (request for request in unlabelled if request.verdicts)
    usable = [request for request in judged if _still_holds(labels, request)]
    return [labels.case_for(each, each.verdicts, LOGGED_JUDGE) for each in usable[: labels.room]]


def _still_holds(labels: Labels, request: Request) -> bool:
    for kind, names in request.verdicts.items():
        if kind not in labels.kinds or not all(name in labels.collection(kind) for name in names):
            return False
        # The skill that plainly fits may be newer than the verdict, or was hidden from the judge.
        if not names and labels.search(request, kind).is_sure("fallback"):
            return False
    return True


async def label_requests(
    teacher: Teacher,
    read_labels: Callable[[], Labels],
    requests: Sequence[Request],
    most: int,
    advance: Callable[[], None],
) -> None:
    asked: set[str] = set()
    size = max(ceil(most / _ROUNDS), _SMALLEST_ROUND)
    while len(asked) < most and not teacher.has_given_up:
        labels = read_labels()
        waiting = [request for request in labels.unlabelled(requests) if request.key not in asked]
        if not (picked := labels.queue(waiting).take(min(size, most - len(asked)))):
            return
        asked.update(request.key for request in picked)
        await teacher.run([partial(_labelled, teacher, labels, each) for each in picked], advance)


async def _labelled(teacher: Teacher, labels: Labels, request: Request) -> list[Case]:
    chosen = {}
    for kind in labels.kinds:
        search = labels.search(request, kind)
        shown = [candidate_of(match) for match in search.nearest(MOST_SHOWN, with_unscored=True)]
        ask = partial(_verdict, teacher.judge, own_words(search.query).strip(), shown)
        chosen[kind] = (await with_second_try(ask))[: search.top_k] if shown else ()
    return [labels.case_for(request, chosen, teacher.signature)]


async def _verdict(judge: ModelJudge, query: str, shown: list[Candidate]) -> tuple[str, ...]:
    answer = judge(query, shown)
    names = await answer if isinstance(answer, Awaitable) else answer
    return names_among({each.name for each in shown}, names)
