"""Teach a catalog the cases in `learn_from`, and keep the fit in the disk cache."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from promptkit._base.disk_cache import DiskCache, digest, installed, own_code
from promptkit._base.files import FileProblem, read_bytes
from promptkit.cases import MAX_CASE_FILE_BYTES, Case, files_in, key_of, read_case_file, users_texts
from promptkit.catalog.collection import Collection
from promptkit.errors import ConfigError, Diagnostic, short_path, suggest
from promptkit.learning.fit import Labelled, fit_matcher
from promptkit.matching.learned import Fit, Learned
from promptkit.matching.semantic import Progress
from promptkit.sources.walk import Stamp, stamp_of

UNKNOWN_LABEL = "unknown-label"
MAX_LEARNED_CASES = 100_000
FOLDS = 5
# By "skill" and "agent". A kind that no case is about has no entry.
Fits = dict[str, Learned]


class Lessons:
    """The cases of `learn_from` at one moment, and what a catalog's documents make of them.

    Nothing is parsed until it is needed, which after a warm start it seldom is.
    """

    def __init__(
        self, files: Sequence[Path], earlier: Mapping[Path, list[Case]], progress: Progress | None
    ) -> None:
        self.files, self._progress = files, progress
        # A file that does not read any more keeps these.
        self.by_file = {file: earlier[file] for file in files if file in earlier}
        self.problems: list[Diagnostic] = []
        # By the fold that was left out, and by whether there are embeddings.
        self.fits: dict[tuple[int | None, bool], Fits] = {}

    @cached_property
    def cases(self) -> list[Case]:
        """Those about routing. A person's come after a model's, so that they win."""
        for file in self.files:
            try:
                self.by_file[file] = read_case_file(file)
            except ConfigError as error:
                line, _, cause = str(error).removeprefix(f"{short_path(file)}:").partition(": ")
                self.problems.append(Diagnostic("bad-case", "error", file, int(line), cause))
        found = [c for file in self.files for c in self.by_file.get(file, ()) if c.tests_routing]
        if len(found) > MAX_LEARNED_CASES:
            cause = f"learn_from has over {MAX_LEARNED_CASES:,} cases, so none is used."
            self.problems.append(Diagnostic("too-large", "error", self.files[0], 1, cause))
            return []
        return sorted(found, key=lambda case: not case.is_model_labelled)

    @cached_property
    def _requests(self) -> frozenset[str]:
        return frozenset(key_of(case) for case in self.cases)

    def fold_of(self, case: Case) -> int | None:
        """The fold to leave out so that the fit has not seen the case, if it is one of these."""
        return _fold(case) if key_of(case) in self._requests else None

    def fit(self, collections: Sequence[Collection[Any]], without: int | None = None) -> Fits:
        key = without, any(each.matcher.embedder for each in collections)
        if key not in self.fits:
            cases = [case for case in self.cases if without is None or _fold(case) != without]
            self.fits[key] = {
                each.kind: Learned(fit_matcher(each.matcher, labelled, self._progress))
                for each in collections
                if (labelled := _labelled(each, cases))
            }
        return self.fits[key]

    def unknown_labels(self, collection: Collection[Any]) -> Iterator[Diagnostic]:
        kind = collection.kind
        for file, cases in self.by_file.items():
            lines: dict[str, list[str]] = {}
            for case in cases:
                for name in _names(case, kind):
                    if name not in collection:
                        lines.setdefault(name, []).append(case.place.rpartition(":")[2])
            for name, found in lines.items():
                which = "this case is" if len(found) == 1 else f"its {len(found)} cases are"
                fix = suggest(name, collection) or " Rename or remove the label."
                message = f'the {kind} "{name}" is not loaded, so {which} not learned.{fix}'
                yield Diagnostic(UNKNOWN_LABEL, "warning", file, int(found[0]), message)


class Learner:
    """Reads `learn_from` for each load, and fits again only when a case or a document has changed.

    Args:
        settings: Whatever else a fit depends on.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        cache: DiskCache | None,
        settings: str,
        progress: Progress | None,
    ) -> None:
        self._paths, self._settings, self._progress = paths, settings, progress
        self._cache = cache
        self._last: tuple[str, Lessons] | None = None

    def stamps(self) -> dict[Path, Stamp]:
        files = []
        for path in self._paths:
            with suppress(OSError):
                files += files_in(path) if path.is_dir() else [path]
        return {file: stamp_of(str(file)) for file in files}

    def lessons(self, files: Iterable[Path], collections: Sequence[Collection[Any]]) -> Lessons:
        """With their fit made, or restored."""
        files = list(files)
        key = self._key(files, collections)
        if self._last and self._last[0] == key:
            return self._last[1]
        lessons = Lessons(files, self._last[1].by_file if self._last else {}, self._progress)
        # Only a start uses the disk, so that each edit does not leave another fit there.
        cache = None if self._last else self._cache
        if cache and (stored := cache.read(key)):
            _restore(lessons, stored, any(each.matcher.embedder for each in collections))
        else:
            fits = lessons.fit(collections)
            lessons.problems += [d for each in collections for d in lessons.unknown_labels(each)]
            if cache and not any(each.severity == "error" for each in lessons.problems):
                cache.write(key, _stored(fits, lessons.problems))
        self._last = key, lessons
        return lessons

    def _key(self, files: list[Path], collections: Sequence[Collection[Any]]) -> str:
        contents = [(str(file), _content(file)) for file in files]
        documents = [([*each.matcher.documents], each.numbers) for each in collections]
        code = own_code("cases.py", "catalog", "learning", "matching", "syntax")
        parts = contents, documents, self._settings, code, installed("numpy", "Stemmer")
        return f"learned {digest(ascii(parts).encode()).hex()}"


def _content(file: Path) -> bytes | None:
    try:
        return digest(read_bytes(file, MAX_CASE_FILE_BYTES))
    except FileProblem:
        return None


def _fold(case: Case) -> int:
    return digest(key_of(case).encode(errors="replace"))[0] % FOLDS


def _names(case: Case, kind: str) -> tuple[str, ...]:
    if kind == "agent":
        return (case.agent,) if case.agent else ()
    return case.skills + case.relevant


def _labelled(collection: Collection[Any], cases: Iterable[Case]) -> list[Labelled]:
    """Of several cases for one request, the last."""
    found = {}
    for case in cases if collection.matchable_count else ():
        if (needs := _needs(collection, case)) is not None:
            found[key_of(case)] = Labelled(" ".join(users_texts(case)), needs)
    return [*found.values()]


def _needs(collection: Collection[Any], case: Case) -> dict[int, float] | None:
    """None for a case that teaches these skills, or these agents, nothing."""
    numbers, names = collection.numbers, _names(case, collection.kind)
    if not all(name in numbers for name in names):
        return None
    if names:
        # Any one of the relevant skills would do, so they share one label.
        needs = {numbers[n]: 1 / len(case.relevant) if n in case.relevant else 1.0 for n in names}
        return {n: need for n, need in needs.items() if n < collection.matchable_count} or None
    if collection.kind == "agent":
        return {} if case.agent == "" else None
    if case.not_skills and not case.nothing:
        matcher = collection.matcher.with_learned(None).with_eagerness(0.5)
        unwanted = {numbers.get(name) for name in case.not_skills}
        best = [n for n in matcher.select(matcher.rank(case.query), 3) if n not in unwanted]
        return dict.fromkeys(best[:1], 1.0)
    return {} if case.nothing else None


def _stored(fits: Fits, problems: Sequence[Diagnostic]) -> dict[str, np.ndarray]:
    rows = [(each.code, str(each.path), each.line, each.message) for each in problems]
    arrays = {"problems": np.frombuffer(json.dumps(rows).encode(), np.uint8)}
    for kind, learned in fits.items():
        arrays |= {f"{kind} {name}": np.asarray(v) for name, v in learned.fit._asdict().items()}
    return arrays


def _restore(lessons: Lessons, stored: Mapping[str, np.ndarray], is_semantic: bool) -> None:
    for code, path, line, message in json.loads(stored["problems"].tobytes()):
        lessons.problems.append(Diagnostic(code, "warning", Path(path), line, message))
    fits = lessons.fits[None, is_semantic] = {}
    for kind in ("skill", "agent"):
        if f"{kind} hashes" in stored:
            arrays = (stored[f"{kind} {name}"] for name in Fit._fields)
            values: list[Any] = [each if each.ndim else each.item() for each in arrays]
            fits[kind] = Learned(Fit(*values))
