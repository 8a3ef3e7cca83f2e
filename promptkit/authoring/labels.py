"""What `teach` and Review share: the labels so far, what they teach, and what to label next."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any

from attrs import evolve

from promptkit.authoring.cases import read_unchecked, unknown_names
from promptkit.authoring.evaluation import Result, run_case
from promptkit.authoring.label_queue import LabelQueue
from promptkit.authoring.requests import Request
from promptkit.cases import Case, key_of
from promptkit.catalog.collection import Collection
from promptkit.catalog.learning import MAX_LEARNED_CASES, Lessons
from promptkit.errors import ConfigError
from promptkit.kit import Kit, engine_of, trial_of
from promptkit.matching.ignored import without_ignored
from promptkit.options import checked
from promptkit.selection.rank import Search
from promptkit.selection.scope import Scope, Subset
from promptkit.syntax.context import Context, holds

USUAL_FILE = Path("evals", "traffic.jsonl")
_MOST_GRADED = 2_000


class Labels:
    """The cases of a kit's `learn_from` and of one more file, as they are at this moment.

    Args:
        context: The values for the keys that a request or a case leaves out.

    Raises:
        ConfigError: A file of cases cannot be read, or there is nothing to label requests with.
    """

    def __init__(self, kit: Kit, file: Path, context: Context) -> None:
        self._kit, self._context = trial_of(kit, with_judge=False), context
        self.catalog = catalog = engine_of(self._kit).catalog
        self.kinds = [c.kind for c in (catalog.skills, catalog.agents) if c.matchable_count]
        if not self.kinds:
            raise ConfigError("No skills or agents found here. Name yours with --skills.")
        files = [*(catalog.lessons.files if catalog.lessons else ()), *filter(Path.exists, [file])]
        self._lessons = Lessons(list(dict.fromkeys(files)), engine_of(kit).options.kit_always)
        for problem in self._lessons.problems:
            if problem.severity == "error":
                raise ConfigError(f"{problem.location}: {problem.message}")
        # Of several cases for one request, the one that is learned.
        self.by_key = {key_of(case): case for case in self._lessons.cases}
        self.room = MAX_LEARNED_CASES - len(self._lessons.cases)
        # The project's tests are not labelled again, since learning them would spoil them as tests.
        self.tests = [case for case in read_unchecked(self._kit) if case.tests_routing]
        self._scope = Scope(catalog, engine_of(kit).options)

    @cached_property
    def taught(self) -> Kit:
        return trial_of(self._kit, evolve(self.catalog, lessons=self._lessons).taught())

    @cached_property
    def untaught(self) -> Kit:
        return trial_of(self._kit, self.catalog.untaught())

    def collection(self, kind: str) -> Collection[Any]:
        catalog = engine_of(self.taught).catalog
        return catalog.skills if kind == "skill" else catalog.agents

    def unlabelled(self, requests: Iterable[Request]) -> list[Request]:
        """A case that names a removed skill teaches nothing, so its request is unlabelled again."""
        known = {key_of(c) for c in self._usable([*self.by_key.values(), *self.tests])}
        return [request for request in requests if request.key not in known]

    def queue(self, unlabelled: Sequence[Request]) -> LabelQueue:
        labelled = [case.query for case in self.by_key.values()]
        return LabelQueue(unlabelled, lambda each: self.search(each, self.kinds[0]), labelled)

    def search(self, request: Request, kind: str) -> Search[Any]:
        """A log seldom has the context, so a `when` hides only what it is known to rule out."""
        options = self._scope.options.narrowed(checked({"context": self._context_of(request)}))
        subset = Subset(self.collection(kind), options, is_context_whole=False)
        query = without_ignored(request.text, options.ignore_patterns)
        if kind == "agent":
            return Search(subset, query, 1)
        return Search(subset, query, max(self._scope.top_k, 1), always=self._scope.always)

    def case_for(self, request: Request, chosen: Mapping[str, Sequence[str]], by: str = "") -> Case:
        """`chosen` has the names under "skill" and "agent". A kind may be left out."""
        context = self._context_of(request)
        for kind, names in chosen.items():
            collection = self.catalog.skills if kind == "skill" else self.catalog.agents
            for name in names:
                # Without a context that allows it, the case could never pass.
                for key, allowed in collection[name].when.items():
                    if allowed and not holds({key: allowed}, context):
                        context[key] = allowed[0]
        return Case(
            (("user", request.text),),
            skills=tuple(chosen.get("skill", ())),
            nothing="skill" in chosen and not chosen["skill"],
            agent=next(iter(chosen["agent"]), "") if "agent" in chosen else None,
            context=context,
            labelled_by=by,
        )

    def to_grade(self, cases: Iterable[Case]) -> list[Case]:
        """An even sample where there are many, with the context filled in."""
        usable = self._usable(cases)
        sample = usable[:: ceil(len(usable) / _MOST_GRADED) or 1]
        return [evolve(case, context={**self._context, **case.context}) for case in sample]

    def _usable(self, cases: Iterable[Case]) -> list[Case]:
        return [case for case in cases if not unknown_names(self._kit, case)]

    def _context_of(self, request: Request) -> dict[str, Any]:
        """Only what a `when` reads. The rest may say who the customer is."""
        keys = self.catalog.skills.when_keys | self.catalog.agents.when_keys
        return {k: v for k, v in {**self._context, **request.context}.items() if k in keys}


def held_out(kit: Kit, cases: Iterable[Case]) -> list[Result]:
    """Each case is run against a fit that never saw it."""
    return [run_case(kit, case) for case in cases]


def usual_label_file(kit: Kit) -> Path:
    """Where labels go unless the user says: if it can be, a file that the kit learns from."""
    for path in engine_of(kit).settings.learn_from:
        file = path / USUAL_FILE.name if path.is_dir() else path
        if file.suffix.lower() == ".jsonl":
            return file.expanduser().absolute()
    return USUAL_FILE.absolute()
