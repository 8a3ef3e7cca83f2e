"""What the playground's Review view shows and saves: one request at a time, for a person."""

import threading
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from promptkit.authoring.cases import learns_from
from promptkit.authoring.evaluation import summarise
from promptkit.authoring.label_file import LabelFile
from promptkit.authoring.label_queue import LabelQueue
from promptkit.authoring.labels import Labels, held_out
from promptkit.authoring.requests import Request, Requests, storable
from promptkit.authoring.similarity import groups_of
from promptkit.cases import Case, key_of
from promptkit.errors import ConfigError
from promptkit.kit import Kit
from promptkit.syntax.context import Context
from promptkit.syntax.values import without_examples

_CHOICES = 5
# Ordering the queue takes seconds for a long log, so it waits for this many new labels.
_LABELS_BETWEEN_ORDERS = 20
_MOST_GROUPED, _SHOWN_GROUPS, _SHOWN_IN_A_GROUP = 2_000, 12, 8


class _Step(NamedTuple):
    request: Request
    # None if the request was skipped.
    case: Case | None


class _Order(NamedTuple):
    """The log as it was read, in the order that the labels of that time gave it."""

    requests: Requests
    queue: LabelQueue
    library: object
    label_count: int


class Review:
    """Any thread may call it. Learning and ordering hold up no key press."""

    def __init__(self, kit: Kit, logs: Sequence[Path], file: LabelFile, context: Context) -> None:
        self._kit, self._logs, self._file, self._context = kit, logs, file, context
        self._lock, self._learning = threading.Lock(), threading.Lock()
        self._steps: list[_Step] = []
        # What undo has brought back, and so comes next.
        self._undone: list[Request] = []
        labels = Labels(kit, file.path, context)
        self._use(labels, self._ordered(labels), disputed=())

    @property
    def requests(self) -> Requests:
        return self._order.requests

    def current(self, checks_model: bool) -> dict[str, Any]:
        """With `checks_model`, it goes through the model's labels and not the queue."""
        with self._lock:
            done = {step.request.key for step in self._steps}
            by_model = {key: each for key, each in self._by_model.items() if key not in done}
            if self._undone:
                request: Request | None = self._undone[-1]
            elif checks_model:
                request = next(iter(by_model.values()), None)
            else:
                request = self._order.queue.first()
            waiting = self._waiting.keys() | {each.key for each in self._undone}
            last = self._steps[-1] if self._steps else None
            return {
                "kind": self._labels.kinds[0],
                "file": self._file.name,
                "request": request and self._about(request),
                "waiting": len(waiting - done - by_model.keys()),
                "by_model": len(by_model),
                "labelled": sum(step.case is not None for step in self._steps),
                "last": last and {"text": last.request.text, "names": self._names(last.case)},
                "problems": self._order.requests.problems,
            }

    def label(self, text: str, names: object) -> None:
        """`names` is a list, empty for "nothing", or None to skip the request."""
        with self._lock:
            labels, request = self._labels, self._open_request(text)
            case = None
            if names is not None:
                case = labels.case_for(request, _chosen(labels.kinds[0], names))
                if labels.room <= 0:
                    raise ConfigError("learn_from has as many cases as it can take.")
                self._file.append([case])
            self._steps.append(_Step(request, case))
            self._undone = [each for each in self._undone if each.key != request.key]
            self._order.queue.remove(request.key)

    def undo(self, text: str) -> None:
        with self._lock:
            if not self._steps or self._steps[-1].request.text != text:
                raise ConfigError("That is no longer the last step, so it was not undone.")
            # A label that cannot be taken back must not stand in the way of the earlier ones.
            request, case = self._steps.pop()
            if case:
                self._file.take_back(case)
            self._undone.append(request)

    def progress(self, rereads_log: bool) -> dict[str, Any]:
        """Learn from the labels as they are now, and say what that gives."""
        with self._learning:
            labels, order = Labels(self._kit, self._file.path, self._context), self._order
            cases = labels.to_grade(labels.by_key.values())
            results = held_out(labels.taught, cases)
            has_many_more = abs(len(labels.by_key) - order.label_count) >= _LABELS_BETWEEN_ORDERS
            if rereads_log or has_many_more or order.library != _library(labels):
                order = self._ordered(labels)
            self._use(labels, order, {key_of(each.case) for each in results if not each.passed})
            return {
                "with": summarise(labels.taught, results),
                "without": summarise(labels.untaught, held_out(labels.untaught, cases)),
                "groups": self._uncovered(labels),
                "is_learned": learns_from(self._kit, self._file.path),
            }

    def _ordered(self, labels: Labels) -> _Order:
        # After a rotation, a log is missing until its next line.
        requests = Requests(filter(Path.exists, self._logs))
        queue = labels.queue(labels.unlabelled(requests.by_key.values()))
        return _Order(requests, queue, _library(labels), len(labels.by_key))

    def _use(self, labels: Labels, order: _Order, disputed: Container[str]) -> None:
        """Of a model's labels, those that the other cases have `disputed` are checked first."""
        logged, by_model = order.requests.by_key, {}
        waiting = {each.key: each for each in labels.unlabelled(logged.values())}
        for key in sorted(labels.by_key, key=lambda key: key not in disputed):
            case = labels.by_key[key]
            if case.is_model_labelled and len(case.messages) == 1:
                request = logged.get(key) or Request(storable(case.query), 0, case.context)
                by_model[request.key] = request
        with self._lock:
            # Labels may have come since the order was made, from this page or from `teach`.
            for key in [*logged.keys() - waiting, *(step.request.key for step in self._steps)]:
                order.queue.remove(key)
            self._labels, self._order = labels, order
            self._waiting, self._by_model = waiting, by_model

    def _open_request(self, text: str) -> Request:
        key = Request(text).key
        if any(step.request.key == key for step in self._steps):
            raise ConfigError("That request has just been dealt with, perhaps in another tab.")
        for request in (*self._undone, self._waiting.get(key), self._by_model.get(key)):
            if request and request.key == key:
                return request
        raise ConfigError("That request is not waiting for a label any more.")

    def _about(self, request: Request) -> dict[str, Any]:
        labels = self._labels
        kind, earlier = labels.kinds[0], labels.by_key.get(request.key)
        search = labels.search(request, kind)
        best = [match.name for match in search.by_words() if match.name not in search.always]
        proposed, by = best[:1], "matching"
        if earlier and earlier.is_model_labelled:
            proposed, by = self._names(earlier) or [], earlier.labelled_by
        elif kind in request.verdicts:
            proposed, by = list(request.verdicts[kind]), "the judge"
        proposed = [name for name in proposed if name in search.subset]
        nearest = {each.name: each for each in search.nearest(_CHOICES, with_unscored=True)}
        choices = [
            {
                "name": name,
                "description": " ".join(without_examples(search.subset[name].description).split()),
                "confidence": nearest[name].confidence if name in nearest else 0.0,
            }
            for name in list(dict.fromkeys([*proposed, *nearest]))[:_CHOICES]
        ]
        about = {"text": request.text, "times": request.times, "choices": choices}
        return about | {"proposed": proposed, "proposed_by": by}

    def _names(self, case: Case | None) -> list[str] | None:
        if case is None:
            return None
        if self._labels.kinds[0] == "agent":
            return [case.agent] if case.agent else []
        return [*case.skills, *case.relevant]

    def _uncovered(self, labels: Labels) -> list[dict[str, Any]]:
        """Groups of the logged requests that are labelled "nothing", or that got it unlabelled."""
        order, labelled = self._order, []
        for key, request in order.requests.by_key.items():
            case = labels.by_key.get(key)
            if case and (case.nothing if labels.kinds[0] == "skill" else case.agent == ""):
                labelled.append(request)
        unmatched = [request for request in order.queue.unmatched if request.key in self._waiting]
        groups = groups_of([*labelled, *unmatched][:_MOST_GROUPED], _SHOWN_GROUPS)
        return [
            {
                "times": sum(request.times for request in group),
                "size": len(group),
                "requests": [request.text for request in group[:_SHOWN_IN_A_GROUP]],
            }
            for group in groups
        ]


def _chosen(kind: str, names: object) -> dict[str, list[str]]:
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise ConfigError('"names" must be a list of names, or null.')
    if kind == "agent" and len(names) > 1:
        raise ConfigError("A request can have only one agent.")
    return {kind: list(dict.fromkeys(names))}


def _library(labels: Labels) -> object:
    """It differs once a skill or an agent has been edited."""
    return labels.catalog.skills.listings, labels.catalog.agents.listings
