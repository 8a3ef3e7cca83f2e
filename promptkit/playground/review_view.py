"""What the playground's Review view shows and saves: one request at a time, for a person."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from promptkit.authoring.evaluation import summarise
from promptkit.authoring.label_file import LabelFile
from promptkit.authoring.label_queue import LabelQueue
from promptkit.authoring.labels import Labels, held_out, learns_from
from promptkit.authoring.requests import Request, Requests, request_files, storable
from promptkit.authoring.similarity import groups_of, shared_words
from promptkit.cases import Case, key_of
from promptkit.errors import ConfigError
from promptkit.kit import Kit
from promptkit.sources.walk import stamp_of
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
    waiting: dict[str, Request]
    queue: LabelQueue
    # What it was made from.
    logs: object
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
        # The requests whose label by a model the other cases disagree with.
        self._disputed: set[str] = set()
        self._labels = Labels(kit, file.path, context)
        self._order = self._ordered(self._labels)

    @property
    def requests(self) -> Requests:
        return self._order.requests

    def current(self, checks_model: bool) -> dict[str, Any]:
        """With `checks_model`, it goes through the model's labels and not the queue."""
        with self._lock:
            labels, done = self._labels, {step.request.key for step in self._steps}
            by_model = [r for r in self._model_labelled() if r.key not in done]
            request = next(iter(by_model), None) if checks_model else self._order.queue.first()
            request = self._undone[-1] if self._undone else request
            waiting = self._order.waiting.keys() | {each.key for each in self._undone}
            last = self._steps[-1] if self._steps else None
            return {
                "kind": labels.kinds[0],
                "file": self._file.name,
                "request": request and self._about(request),
                "waiting": len(waiting - done - {each.key for each in by_model}),
                "by_model": len(by_model),
                "labelled": sum(step.case is not None for step in self._steps),
                "last": last and {"text": last.request.text, "names": self._names(last.case)},
                "problems": self._order.requests.problems,
            }

    def label(self, text: str, names: object) -> None:
        """`names` is a list, empty for "nothing", or None to skip the request."""
        with self._lock:
            labels, request = self._labels, self._open_request(text)
            case, kind = None, labels.kinds[0]
            if names is not None:
                case = labels.case_for(request, self._chosen(request, kind, names))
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
            labels = self._learn(rereads_log)
            cases = labels.to_grade(labels.by_key.values())
            results = held_out(labels.taught, cases)
            self._disputed = {key_of(result.case) for result in results if not result.passed}
            return {
                "with": summarise(labels.taught, results),
                "without": summarise(labels.untaught, held_out(labels.untaught, cases)),
                "groups": self._uncovered(labels),
                "is_learned": learns_from(self._kit, self._file.path),
            }

    def _learn(self, rereads_log: bool) -> Labels:
        labels, order = Labels(self._kit, self._file.path, self._context), self._order
        # The fit is made here, and not under the lock that a key press needs.
        labels.collection(labels.kinds[0])
        if (
            abs(len(labels.by_key) - order.label_count) >= _LABELS_BETWEEN_ORDERS
            or order.library != _library(labels)
            or (rereads_log and order.logs != self._stamps())
        ):
            order = self._ordered(labels)
        unlabelled = {each.key: each for each in labels.unlabelled(order.waiting.values())}
        with self._lock:
            # Labels may have come meanwhile, from this page or from `teach`.
            for key in [*order.waiting.keys() - unlabelled, *(s.request.key for s in self._steps)]:
                order.queue.remove(key)
            self._labels, self._order = labels, order._replace(waiting=unlabelled)
        return labels

    def _ordered(self, labels: Labels) -> _Order:
        # After a rotation, a log is missing until its next line.
        stamps, requests = self._stamps(), Requests(filter(Path.exists, self._logs))
        waiting = labels.unlabelled(requests.by_key.values())
        by_key, queue = {each.key: each for each in waiting}, labels.queue(waiting)
        return _Order(requests, by_key, queue, stamps, _library(labels), len(labels.by_key))

    def _stamps(self) -> object:
        return [(file, stamp_of(str(file))) for file in request_files(self._logs)]

    def _model_labelled(self) -> list[Request]:
        """The disputed ones first."""
        logged, found = self._order.requests.by_key, []
        for key, case in self._labels.by_key.items():
            if case.is_model_labelled and len(case.messages) == 1:
                found.append(
                    (key, logged.get(key) or Request(storable(case.query), 0, case.context))
                )
        return [request for _, request in sorted(found, key=lambda f: f[0] not in self._disputed)]

    def _open_request(self, text: str) -> Request:
        key = Request(text).key
        if any(step.request.key == key for step in self._steps):
            raise ConfigError("That request has just been dealt with, perhaps in another tab.")
        for request in (*self._undone, self._order.waiting.get(key), *self._model_labelled()):
            if request and request.key == key:
                return request
        raise ConfigError("That request is not waiting for a label any more.")

    def _chosen(self, request: Request, kind: str, names: object) -> dict[str, Sequence[str]]:
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise ConfigError('"names" must be a list of names, or null.')
        if kind == "agent" and len(names) > 1:
            raise ConfigError("A request can have only one agent.")
        chosen: dict[str, Sequence[str]] = {kind: list(dict.fromkeys(names))}
        # A person's case replaces the model's whole, so it keeps what that said of the agent.
        earlier = self._labels.by_key.get(request.key)
        if earlier and earlier.agent and earlier.agent in self._labels.catalog.agents:
            chosen.setdefault("agent", [earlier.agent])
        return chosen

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
        order, confirmed = self._order, dict[str, Request]()
        for key, request in order.requests.by_key.items():
            case = labels.by_key.get(key)
            if case and (case.nothing if labels.kinds[0] == "skill" else case.agent == ""):
                confirmed[key] = request
        unmatched = [request for request in order.queue.unmatched if request.key in order.waiting]
        groups = groups_of([*confirmed.values(), *unmatched][:_MOST_GROUPED], _SHOWN_GROUPS)
        return [
            {
                "words": shared_words(group),
                "times": sum(request.times for request in group),
                "size": len(group),
                "confirmed": sum(request.key in confirmed for request in group),
                "requests": [request.text for request in group[:_SHOWN_IN_A_GROUP]],
            }
            for group in groups
        ]


def _library(labels: Labels) -> object:
    """It differs once a skill or an agent has been edited."""
    return labels.catalog.skills.listings, labels.catalog.agents.listings
