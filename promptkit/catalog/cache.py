"""The slow steps of one builder on disk, each under what it was made from.

- A scan spares the walk, while every file and folder keeps its stamp.
- A snapshot spares reading the files and building the assets, while the scan gives the same.
- Tables and centroids spare the indexing, while every document keeps its name and text.
- Parses and profiles spare the work on each file that keeps its text, when others change.
"""

import json
import marshal
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any, Generic, NamedTuple

import numpy as np
from attrs import asdict, astuple
from numpy.typing import NDArray

from promptkit._base.disk_cache import Arrays, DiskCache, digest
from promptkit._base.files import Note
from promptkit._base.fingerprints import installed, own_code
from promptkit._base.lazy import Item, LazyList
from promptkit.catalog.listings import Listing
from promptkit.catalog.loader import Loaded, Outcome, Scan, has_content, has_settled
from promptkit.errors import Diagnostic
from promptkit.matching.document import Document, Profile
from promptkit.matching.index import Hints
from promptkit.matching.languages import stemmer_fingerprint
from promptkit.matching.ngrams import Centroids, build_centroids
from promptkit.matching.tables import Tables
from promptkit.model import Asset, Kind
from promptkit.sources.base import Source
from promptkit.sources.roots import up_to_repository
from promptkit.sources.walk import Found, Stamp, stamp_of
from promptkit.syntax.parser import ParsedFile

# These may come of a passing fault, or tell of files that have no stamp, so they are never kept.
_UNSTAMPED = ("unreadable", "bad-manifest", "empty-root")


class Snapshot(NamedTuple, Generic[Asset]):
    """All that a load made of one scan. It has the assets' text, so it never reads their files."""

    winners: Sequence[Loaded[Asset]]
    shadowed: Sequence[Loaded[Asset]]
    # One for each of the scan's items.
    outcomes: Sequence[Outcome[Asset]]
    listings: Sequence[Listing]
    diagnostics: list[Diagnostic]
    hints: Hints
    # What its tables were made from.
    documents: str


class BuildCache(Generic[Asset]):
    def __init__(
        self, cache: DiskCache, owner: str, kind: Kind[Asset], sources: Sequence[Source]
    ) -> None:
        self._cache, self._key = cache, f"{owner} {_fingerprint()}"
        self._kind: Kind[Asset] = kind
        identities = [source.identity for source in sources]
        self._scan_key = f"scan {identities} {self._key}" if all(identities) else None

    def read_scan(self) -> Scan | None:
        started_ns = time.time_ns()
        if not self._scan_key or not (arrays := self._cache.read(self._scan_key)):
            return None
        stored: dict[str, Any] = _from_json(arrays["json"])
        paths, roots, project = stored["paths"], stored["roots"], stored["project"]
        stamps = dict(zip(paths, map(stamp_of, paths), strict=True))
        if _state_of(stamps, roots) != stored["state"]:
            return None
        return Scan(
            _records(arrays, "items", _found),
            _diagnostics(stored["diagnostics"]),
            stamps,
            named={Path(root): files for root, files in stored["named"]},
            project=Path(project) if project else None,
            roots=roots,
            started_ns=started_ns,
            key=stored["key"],
        )

    def write_scan(self, scan: Scan) -> None:
        # A copy of an archive or a URL must be opened, to keep it on disk.
        if not self._scan_key or scan.origins or not _holds(scan, scan.diagnostics, scan.stamps):
            return
        if not all(_is_settled(scan, path) for path in scan.stamps):
            return
        stored = {
            **_description(scan),
            "paths": [*scan.stamps],
            "roots": scan.roots,
            "state": _state_of(scan.stamps, scan.roots),
            "key": _key_of(scan),
        }
        self._cache.write(
            self._scan_key, {"json": _to_json(stored), **_packed("items", scan.items)}
        )

    def read_snapshot(self, scan: Scan) -> Snapshot[Asset] | None:
        if not _has_only_files(scan) or not (arrays := self._cache.read(f"snapshot {self._key}")):
            return None
        made_from, fresh = _from_json(arrays["made_from"])
        if made_from != [_key_of(scan), *_surroundings()] or not self._are_unchanged(scan, fresh):
            return None
        listings, shadowed, diagnostics, hints, documents = _from_json(arrays["json"])
        every = _records(arrays, "loaded", partial(_loaded, self._kind))
        rows = _records(arrays, "outcomes", lambda *row: row)

        def outcome(number: int) -> Outcome[Asset]:
            place, said = rows[number]
            loaded = None if place is None else every[place]
            found = scan.items[number]
            return Outcome(found, loaded, _diagnostics(said), _is_settled(scan, found.path))

        return Snapshot(
            LazyList(len(listings), every.__getitem__),
            LazyList(len(shadowed), lambda number: every[shadowed[number]]),
            LazyList(len(rows), outcome),
            list(map(Listing._make, listings)),
            _diagnostics(diagnostics),
            Hints(*hints),
            documents,
        )

    def _are_unchanged(self, scan: Scan, fresh: list[tuple[int, str]]) -> bool:
        """Files that were fresh at the snapshot are read at each start, until they have settled."""
        if not fresh:
            return True
        key, proof = f"settled {self._key}", digest(_encoded([_key_of(scan), fresh])).hex()
        if (arrays := self._cache.read(key)) and _from_json(arrays["json"]) == proof:
            return True
        if not all(has_content(scan.items[number], content) for number, content in fresh):
            return False
        if all(_is_settled(scan, scan.items[number].path) for number, _ in fresh):
            self._cache.write(key, {"json": _to_json(proof)})
        return True

    def write_snapshot(self, scan: Scan, snapshot: Snapshot[Any]) -> None:
        if not _has_only_files(scan):
            return
        if not _holds(scan, snapshot.diagnostics, [found.path for found in scan.items]):
            return
        fresh = [
            (number, each.loaded.content if each.loaded else "")
            for number, each in enumerate(snapshot.outcomes)
            if not _is_settled(scan, each.found.path)
        ]
        # A file that did not load has no content to compare.
        if not all(content for _, content in fresh):
            return
        # Most files' assets are winners as they stand, and are stored once.
        distinct = [*snapshot.winners, *snapshot.shadowed]
        distinct += [each.loaded for each in snapshot.outcomes if each.loaded]
        every = {id(each): each for each in distinct}
        places = {key: place for place, key in enumerate(every)}
        outcomes = [
            (places.get(id(each.loaded)), list(map(astuple, each.diagnostics)))
            for each in snapshot.outcomes
        ]
        loaded = [
            (asdict(each.asset, recurse=False), each.key, each.parsed, each.content)
            for each in every.values()
        ]
        shadowed = [places[id(each)] for each in snapshot.shadowed]
        diagnostics = [*map(astuple, snapshot.diagnostics)]
        whole = snapshot.listings, shadowed, diagnostics, snapshot.hints, snapshot.documents
        made_from = [_key_of(scan), *_surroundings()]
        arrays = {"made_from": _to_json([made_from, fresh]), "json": _to_json(whole)}
        arrays |= _packed("loaded", loaded) | _packed("outcomes", outcomes)
        self._cache.write(f"snapshot {self._key}", arrays)

    def read_parses(self) -> dict[str, ParsedFile]:
        arrays = self._cache.read(f"parses {self._key}")
        parses = _from_json(arrays["json"]) if arrays else {}
        return {content: _parsed(*parsed) for content, parsed in parses.items()}

    def write_parses(self, parses: Mapping[str, ParsedFile]) -> None:
        self._cache.write(f"parses {self._key}", {"json": _to_json(parses)})

    def read_tables(self, made_from: str) -> Tables | None:
        arrays = dict(self._cache.read(f"tables {self._key}") or {})
        is_current = arrays and _from_json(arrays.pop("json")) == made_from
        return Tables(**arrays) if is_current else None

    def write_tables(self, made_from: str, tables: Tables) -> None:
        self._cache.write(f"tables {self._key}", {"json": _to_json(made_from), **tables._asdict()})

    def centroids(self, made_from: str, documents: Sequence[Document]) -> Centroids:
        """Read them, or else build and write them."""
        arrays = dict(self._cache.read(key := f"centroids {self._key}") or {})
        if arrays and _from_json(arrays.pop("json")) == made_from:
            return Centroids(**arrays)
        built = build_centroids(documents)
        self._cache.write(key, {"json": _to_json(made_from), **built._asdict()})
        return built

    def read_profiles(self) -> dict[str, Profile]:
        arrays = self._cache.read(f"profiles {self._key}")
        if not arrays:
            return {}
        profiles, term_at, pair_at = {}, 0, 0
        for key, term_count, pair_count, *texts in _from_json(arrays["json"]):
            terms, pairs = (
                slice(term_at, term_at + term_count),
                slice(pair_at, pair_at + pair_count),
            )
            parts = arrays["terms"][terms], arrays["counts"][terms], arrays["pairs"][pairs]
            profiles[key] = Profile(*parts, *texts)
            term_at, pair_at = terms.stop, pairs.stop
        return profiles

    def write_profiles(self, profiles: Mapping[str, Profile]) -> None:
        sizes = [
            (key, len(p.terms), len(p.pairs), p.spellings, p.languages)
            for key, p in profiles.items()
        ]
        arrays = {
            part: np.concatenate([getattr(profile, part) for profile in profiles.values()])
            for part in ("terms", "counts", "pairs")
        }
        self._cache.write(f"profiles {self._key}", {"json": _to_json(sizes), **arrays})


def _fingerprint() -> str:
    """Of all the code and data that shape an entry."""
    ours = own_code(".", "_base", "syntax", "sources", "catalog", "matching")
    # Jinja checks templates, and rapidfuzz finds the names that warnings suggest.
    parsers = installed("jinja2", "markdown_it", "pathspec", "rapidfuzz", "yaml")
    indexers = installed("Stemmer", "stopwordsiso")
    return f"{ours} {parsers} {indexers} {np.__version__} {stemmer_fingerprint()}"


def _has_only_files(scan: Scan) -> bool:
    return bool(scan.key) or all(isinstance(item, Found) for item in scan.items)


def _holds(scan: Scan, diagnostics: list[Diagnostic], paths: Iterable[str]) -> bool:
    """Whether a result is true to the stamps that the scan took of these paths."""
    if any(each.code in _UNSTAMPED for each in diagnostics):
        return False
    # A link that a deploy moved during the load may one day be moved back.
    return all(stamp_of(path) == scan.stamps.get(path) for path in paths)


def _is_settled(scan: Scan, path: str) -> bool:
    """Both times count, since a program can set the first one back."""
    stamp = scan.stamps.get(path)
    return not stamp or all(has_settled(moment, scan.started_ns) for moment in stamp[:2])


def _state_of(stamps: Mapping[str, Stamp], roots: Sequence[str]) -> str:
    # A link that leads nowhere has no stamp, like nothing at all.
    links = [os.path.lexists(path) for path, stamp in stamps.items() if stamp is None]
    # Some mounted file systems leave a folder's stamp as it was when a file is added.
    sizes = [*map(_count_entries, roots)]
    # Far quicker than JSON, and never read back. In version 2, equal values give equal bytes.
    return digest(marshal.dumps([[*stamps.values()], links, sizes], 2)).hex()


def _count_entries(folder: str) -> int | None:
    try:
        return len(os.listdir(folder))
    except OSError:
        return None


def _description(scan: Scan) -> dict[str, Any]:
    diagnostics = [*map(astuple, scan.diagnostics)]
    return {"diagnostics": diagnostics, "named": [*scan.named.items()], "project": scan.project}


def _key_of(scan: Scan) -> str:
    return scan.key or digest(_encoded([scan.items, _description(scan)])).hex()


def _surroundings() -> list[str]:
    """Messages name files from the working folder, and a skill's project is guessed from it."""
    try:
        folders = up_to_repository(Path.cwd())
    except OSError:
        folders = []
    return [os.path.expanduser("~"), *map(str, folders)]


def _found(
    path: str, modified_ns: int, stamp: list[int], resources: list[str], *rest: Any
) -> Found:
    return Found(path, modified_ns, tuple(stamp), tuple(resources), *rest)


def _diagnostics(rows: list[Any]) -> list[Diagnostic]:
    return [
        Diagnostic(code, level, path and Path(path), *rest) for code, level, path, *rest in rows
    ]


def _parsed(fields: Any, body_start: int, key_lines: Any, notes: Any) -> ParsedFile:
    return ParsedFile(fields, body_start, key_lines, [*starmap(Note, notes)])


def _loaded(kind: Kind[Asset], fields: Any, key: str, parsed: Any, content: str) -> Loaded[Asset]:
    if "_folders" in fields:
        fields["_folders"] = tuple(map(tuple, fields["_folders"]))
    return Loaded(kind.build(**fields), key, _parsed(*parsed), content)


def _packed(name: str, rows: Iterable[Sequence[object]]) -> dict[str, NDArray[Any]]:
    texts = [*map(_encoded, rows)]
    starts = np.cumsum([0, *map(len, texts)])
    return {name: np.frombuffer(b"".join(texts), np.uint8), f"{name} starts": starts}


def _records(arrays: Arrays, name: str, make: Callable[..., Item]) -> LazyList[Item]:
    """What was `_packed`. A row is decoded only when it is asked for."""
    texts, starts = arrays[name], arrays[f"{name} starts"]
    return LazyList(len(starts) - 1, lambda n: make(*_from_json(texts[starts[n] : starts[n + 1]])))


def _encoded(value: object) -> bytes:
    return json.dumps(value, default=os.fspath).encode()


def _to_json(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(_encoded(value), np.uint8)


def _from_json(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
