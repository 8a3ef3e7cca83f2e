"""Teach a catalog the cases in `learn_from`, and keep the fit in the disk cache."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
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

MAX_LEARNED_CASES = 100_000
FOLDS = 5
_NO_FILES = "the folder has no file of cases. Its subfolders are not read."
_BARRED = "the folder cannot be read. Check its permissions."
# By "skill" and "agent". A kind that no case is about has no entry.
Fits = dict[str, Learned]
Collections = Sequence[Collection[Any]]


class Lessons:
    """The cases of `learn_from` at one moment, and the fits that have been made of them.

    Args:
        always: The names and tags of the skills that the kit's settings send with every request.
        earlier: A file that cannot be read any more keeps the cases that it had there.
    """

    def __init__(
        self,
        files: Sequence[Path],
        always: Sequence[str],
        earlier: "Lessons | None" = None,
        progress: Progress | None = None,
    ) -> None:
        self.files, self._always, self._progress = files, always, progress
        self.problems: list[Diagnostic] = []
        self._by_file: dict[Path, list[Case]] = {}
        for file in files:
            try:
                self._by_file[file] = self._read(file)
            except ConfigError as error:
                line, _, cause = str(error).removeprefix(f"{short_path(file)}:").partition(": ")
                self.problems.append(Diagnostic("bad-case", "error", file, int(line), cause))
                self._by_file[file] = earlier._by_file.get(file, []) if earlier else []
        found = [case for cases in self._by_file.values() for case in cases]
        if len(found) > MAX_LEARNED_CASES:
            cause = f"learn_from has over {MAX_LEARNED_CASES:,} cases, so none is used."
            self.problems.append(Diagnostic("too-large", "error", files[0], 1, cause))
            found = []
        # A person's come after a model's, so that they win.
        self.cases = sorted(found, key=lambda case: not case.is_model_labelled)
        self._requests = frozenset(map(key_of, self.cases))
        # By the fold that was left out, and by whether there are embeddings.
        self.fits: dict[tuple[int | None, bool], Fits] = {}

    def _read(self, file: Path) -> list[Case]:
        if not os.path.isdir(file):
            return [case for case in read_case_file(file) if case.tests_routing]
        if os.access(file, os.R_OK):
            self.problems.append(Diagnostic("empty-root", "warning", file, 1, _NO_FILES))
        else:
            self.problems.append(Diagnostic("unreadable", "error", file, 1, _BARRED))
        return []

    def fold_of(self, case: Case) -> int | None:
        """The fold to leave out so that the fit has not seen the case, if it is one of these."""
        return _fold(case) if key_of(case) in self._requests else None

    def fit(self, collections: Collections, without: int | None = None) -> Fits:
        key = without, _has_embeddings(collections)
        if key not in self.fits:
            cases = [case for case in self.cases if without is None or _fold(case) != without]
            self.fits[key] = {
                each.kind: Learned(fit_matcher(each.matcher, labelled, self._progress))
                for each in collections
                if (labelled := _labelled(each, cases, self._always))
            }
        return self.fits[key]

    def unknown_labels(self, collection: Collection[Any]) -> Iterator[Diagnostic]:
        kind = collection.kind
        for file, cases in self._by_file.items():
            lines: dict[str, list[str]] = {}
            for case in cases:
                for name in _names(case, kind):
                    if name not in collection:
                        lines.setdefault(name, []).append(case.place.rpartition(":")[2])
            for name, found in lines.items():
                which = "this case is" if len(found) == 1 else f"its {len(found)} cases are"
                fix = suggest(name, collection) or " Rename or remove the label."
                message = f'the {kind} "{name}" is not loaded, so {which} not learned.{fix}'
                yield Diagnostic("unknown-label", "warning", file, int(found[0]), message)


class Learner:
    """Reads `learn_from` for each load, and fits again only when a case or a document has changed.

    Args:
        always: As for `Lessons`.
        settings: Whatever else a fit depends on.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        always: Sequence[str],
        cache: DiskCache | None,
        settings: str,
        progress: Progress | None,
    ) -> None:
        self._paths, self._always, self._settings = paths, always, settings
        self._cache, self._progress = cache, progress
        self._last: Lessons | None = None
        self._last_key: str | None = None

    def stamps(self) -> dict[Path, Stamp]:
        return {file: stamp_of(str(file)) for path in self._paths for file in self._files_of(path)}

    def _files_of(self, path: Path) -> list[Path]:
        """A folder that gives no file stands for itself, so that reading it reports why."""
        try:
            return files_in(path) or [path]
        except OSError:
            # It is a file, or a folder that has gone, whose files keep their last good cases.
            earlier = self._last.files if self._last else ()
            return [file for file in earlier if file.parent == path] or [path]

    def lessons(self, files: Sequence[Path], collections: Collections) -> Lessons:
        """With their fit made, or restored."""
        contents = [*map(_content, files)]
        key = self._key(contents, collections)
        if self._last and key == self._last_key and files == self._last.files:
            return self._last
        # Only a start uses the disk, so that each edit does not leave another fit there.
        cache = None if self._last else self._cache
        stored = cache.read(key) if cache else None
        # The hook starts for every prompt, and has no use for the cases once they are fitted.
        needs_cases = stored is None or not (cache and cache.is_brief)
        lessons = Lessons(files if needs_cases else (), self._always, self._last, self._progress)
        lessons.problems += [d for each in collections for d in lessons.unknown_labels(each)]
        # If a file was saved while it was being read, the key does not describe these cases.
        is_key_right = not needs_cases or [*map(_content, files)] == contents
        if stored is not None and is_key_right:
            lessons.fits[None, _has_embeddings(collections)] = _restored(stored)
        fits = lessons.fit(collections)
        if cache and stored is None and is_key_right:
            cache.write(key, _as_arrays(fits))
        self._last, self._last_key = lessons, key if is_key_right else None
        return lessons

    def _key(self, contents: object, collections: Collections) -> str:
        documents = [([*c.matcher.documents], c.numbers, sorted(c.always)) for c in collections]
        code = own_code("cases.py", "catalog", "learning", "matching", "syntax")
        settings = self._always, self._settings
        parts = contents, documents, settings, code, installed("numpy", "Stemmer")
        return f"learned {digest(ascii(parts).encode()).hex()}"


def _content(file: Path) -> tuple[str, bytes | None]:
    """Without its path, so that a deploy to another folder finds the same fit."""
    try:
        return file.suffix, digest(read_bytes(file, MAX_CASE_FILE_BYTES))
    except FileProblem:
        return file.suffix, None


def _has_embeddings(collections: Collections) -> bool:
    return any(each.matcher.embedder for each in collections)


def _fold(case: Case) -> int:
    return digest(key_of(case).encode(errors="replace"))[0] % FOLDS


def _names(case: Case, kind: str) -> tuple[str, ...]:
    if kind == "agent":
        return (case.agent,) if case.agent else ()
    return case.skills + case.relevant


def _labelled(
    collection: Collection[Any], cases: Iterable[Case], always: Sequence[str]
) -> list[Labelled]:
    """Of several cases for one request, the last."""
    if not collection.matchable_count:
        return []
    policy_names = collection.always.union(*map(collection.named, always))
    policies = {collection.numbers[name] for name in policy_names}
    # Where plugins ship the same text, matching only ever selects the first of them.
    pairs = sorted(zip(*collection.copies, strict=True), reverse=True)
    first = {int(later): int(earlier) for earlier, later in pairs}
    found = {}
    for case in cases:
        if (needs := _needs(collection, case)) is not None:
            # A policy comes anyway, and would take confidence from the skills named beside it.
            chosen = {first.get(n, n): need for n, need in needs.items() if n not in policies}
            found[key_of(case)] = Labelled(" ".join(users_texts(case)), chosen)
    return [*found.values()]


def _needs(collection: Collection[Any], case: Case) -> dict[int, float] | None:
    """None for a case that says nothing about these skills, or these agents."""
    numbers, names = collection.numbers, _names(case, collection.kind)
    if not all(name in numbers for name in names):
        return None
    if names:
        # Any one of the relevant skills would do, so they share one label.
        needs = {numbers[n]: 1 / len(case.relevant) if n in case.relevant else 1.0 for n in names}
        # A request for a manual-only skill needs nothing that matching could bring.
        return {n: need for n, need in needs.items() if n < collection.matchable_count}
    if collection.kind == "agent":
        return {} if case.agent == "" else None
    if case.not_skills and not case.nothing:
        # It is taken to need the best other skill that the built-in matching selects, if any.
        matcher = collection.matcher.with_learned(None).with_eagerness(0.5)
        unwanted = {numbers.get(name) for name in case.not_skills}
        best = [n for n in matcher.select(matcher.rank(case.query), 3) if n not in unwanted]
        return dict.fromkeys(best[:1], 1.0)
    return {} if case.nothing else None


def _as_arrays(fits: Fits) -> dict[str, np.ndarray]:
    return {
        f"{kind} {name}": np.asarray(value)
        for kind, learned in fits.items()
        for name, value in learned.fit._asdict().items()
    }


def _restored(stored: Mapping[str, np.ndarray]) -> Fits:
    fits = {}
    for kind in ("skill", "agent"):
        if f"{kind} hashes" in stored:
            arrays = (stored[f"{kind} {name}"] for name in Fit._fields)
            values: list[Any] = [each if each.ndim else each.item() for each in arrays]
            fits[kind] = Learned(Fit(*values))
    return fits
