"""What loading keeps on disk, so that the next start can skip its slow steps.

- The scan spares the walk, while every file and folder keeps its stamp.
- The snapshot spares reading the files and building the assets, while the scan gives the same.
- The index spares the indexing, while every document keeps its name and text.

When a few files change, the snapshot still has the others' parses, and the index their profiles.
"""

import json
import marshal
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any, Generic, NamedTuple

import numpy as np
from attrs import asdict, astuple
from numpy.typing import NDArray

from promptkit._base.disk_cache import Arrays, DiskCache, digest, installed, own_code
from promptkit._base.files import Note
from promptkit._base.lazy import LazyList
from promptkit.catalog.listings import Listing
from promptkit.catalog.loader import Loaded, Outcome, Scan, has_content, has_settled
from promptkit.errors import Diagnostic
from promptkit.matching.document import Profile
from promptkit.matching.index import Hints
from promptkit.matching.languages import stemmer_fingerprint
from promptkit.matching.ngrams import Centroids
from promptkit.matching.tables import Tables
from promptkit.model import Asset, Kind
from promptkit.sources.base import Source
from promptkit.sources.roots import up_to_repository
from promptkit.sources.walk import Found, Stamp, stamp_of
from promptkit.syntax.parser import ParsedFile

# A result with one of these is never kept: the fault may pass without any stamp changing.
_UNSTAMPED = ("unreadable", "bad-manifest", "empty-root")
# The packages whose code shapes an entry. "." stands for the top-level modules.
SHAPING_PACKAGES = (".", "_base", "catalog", "matching", "sources", "syntax")
# The names of the index's arrays, beside those of its tables.
_CENTROID_NAMES = [f"centroid {field}" for field in Centroids._fields]
_PROFILE_NAMES = ("profile terms", "profile counts", "profile pairs")


class Snapshot(NamedTuple, Generic[Asset]):
    """All that a load made of one scan. It has the assets' text, so it never reads their files."""

    winners: Sequence[Loaded[Asset]]
    shadowed: Sequence[Loaded[Asset]]
    # One for each of the scan's items.
    outcomes: Sequence[Outcome[Asset]]
    listings: Sequence[Listing]
    diagnostics: list[Diagnostic]
    # A digest of the documents that its index was made from.
    documents_key: str


class StoredIndex(NamedTuple):
    """The parts of a Matcher that are slow to build."""

    tables: Tables
    hints: Hints
    centroids: Centroids | None


class BuildCache(Generic[Asset]):
    """The three entries of one kit's skills, or of its agents."""

    def __init__(
        self, cache: DiskCache, tuning: str, kind: Kind[Asset], sources: Sequence[Source]
    ) -> None:
        self._cache, self._key = cache, f"{tuning} {_fingerprint()}"
        self._kind: Kind[Asset] = kind
        identities = [source.identity for source in sources]
        self._scan_key = f"scan {identities} {self._key}" if all(identities) else None
        self._snapshot_key = self._index_key = ""

    def name_after(self, scan: Scan) -> None:
        """Only sources that hold something count, so an app finds what a command has left."""
        key = f"{scan.source_names} {self._key}"
        self._snapshot_key, self._index_key = f"snapshot {key}", f"index {key}"

    def read_scan(self) -> Scan | None:
        started_ns = time.time_ns()
        if not self._scan_key or not (arrays := self._cache.read(self._scan_key)):
            return None
        stored: dict[str, Any] = _from_json(arrays["json"])
        paths, roots, project = stored["paths"], stored["roots"], stored["project"]
        stamps = dict(zip(paths, map(stamp_of, paths), strict=True))
        if _state_of(stamps, roots) != stored["state"]:
            return None
        items = _rows(arrays, "items")
        return Scan(
            LazyList(len(items), lambda number: _found(*items[number])),
            _diagnostics(stored["diagnostics"]),
            stamps,
            named={Path(root): files for root, files in stored["named"]},
            project=Path(project) if project else None,
            source_names=stored["source_names"],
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
            "source_names": scan.source_names,
            "state": _state_of(scan.stamps, scan.roots),
            "key": _key_of(scan),
        }
        self._cache.write(
            self._scan_key, {"json": _to_json(stored), **_packed("items", scan.items)}
        )

    def read_snapshot(self, scan: Scan) -> Snapshot[Asset] | None:
        if not _has_only_files(scan) or not (arrays := self._cache.read(self._snapshot_key)):
            return None
        made_from, fresh = _from_json(arrays["made_from"])
        if made_from != _made_from(scan):
            return None
        # A file that was too fresh for its stamp to be trusted is read until it has settled.
        if not all(has_content(scan.items[number], content) for number, content in fresh):
            return None
        if fresh and all(_is_settled(scan, scan.items[number].path) for number, _ in fresh):
            settled = {**arrays, "made_from": _to_json([made_from, []])}
            self._cache.write(self._snapshot_key, settled)
        return self._unpacked_snapshot(scan, arrays)

    def _unpacked_snapshot(self, scan: Scan, arrays: Arrays) -> Snapshot[Asset]:
        listings, shadowed, diagnostics, documents_key = _from_json(arrays["json"])
        assets, parses = _rows(arrays, "assets"), _rows(arrays, "parses")
        outcomes = _rows(arrays, "outcomes")
        every = LazyList(len(assets), lambda n: _loaded(self._kind, *assets[n], *parses[n]))

        def outcome(number: int) -> Outcome[Asset]:
            place, said = outcomes[number]
            loaded = None if place is None else every[place]
            found = scan.items[number]
            return Outcome(found, loaded, _diagnostics(said), _is_settled(scan, found.path))

        return Snapshot(
            LazyList(len(listings), every.__getitem__),
            LazyList(len(shadowed), lambda number: every[shadowed[number]]),
            LazyList(len(outcomes), outcome),
            list(map(Listing._make, listings)),
            _diagnostics(diagnostics),
            documents_key,
        )

    def read_parses(self) -> dict[str, ParsedFile]:
        """The last snapshot's parses by their files' content, whatever has changed since."""
        arrays = self._cache.read(self._snapshot_key, ("parses", "parses starts"))
        rows = _rows(arrays, "parses") if arrays else ()
        return {content: _parsed(*parsed) for parsed, content in rows if parsed}

    def write_snapshot(
        self, scan: Scan, snapshot: Snapshot[Any], known: Mapping[str, ParsedFile]
    ) -> None:
        """`known` is what `read_parses` gave."""
        if self._cache.is_read_only:
            return
        # Most files' assets are winners as they stand, and are stored once.
        distinct = [*snapshot.winners, *snapshot.shadowed]
        distinct += [each.loaded for each in snapshot.outcomes if each.loaded]
        every = {id(each): each for each in distinct}.values()
        fresh = [
            (number, each.loaded.content if each.loaded else "")
            for number, each in enumerate(snapshot.outcomes)
            if not _is_settled(scan, each.found.path)
        ]
        can_be_restored = (
            _has_only_files(scan)
            and _holds(scan, snapshot.diagnostics, [found.path for found in scan.items])
            # A fresh file that did not load has no content to compare.
            and all(content for _, content in fresh)
        )
        if not can_be_restored and all(each.content in known for each in every if each.parsed):
            return
        arrays = _packed("parses", [(each.parsed, each.content) for each in every])
        arrays["made_from"] = _to_json([_made_from(scan) if can_be_restored else None, fresh])
        if can_be_restored:
            arrays |= _packed_snapshot(snapshot, list(every))
        self._cache.write(self._snapshot_key, arrays)

    def read_index(self, documents_key: str) -> StoredIndex | None:
        arrays = self._cache.read(self._index_key, ("json", *Tables._fields, *_CENTROID_NAMES))
        if not arrays:
            return None
        made_from, hints, has_centroids = _from_json(arrays["json"])
        if made_from != documents_key:
            return None
        tables = Tables._make(arrays[name] for name in Tables._fields)
        centroids = Centroids._make(arrays[n] for n in _CENTROID_NAMES) if has_centroids else None
        return StoredIndex(tables, Hints(*hints), centroids)

    def read_profiles(self) -> dict[str, Profile]:
        """The last index's profiles by their documents' keys, whatever has changed since."""
        arrays = self._cache.read(self._index_key, ("profiles", *_PROFILE_NAMES))
        if not arrays:
            return {}
        all_terms, all_counts, all_pairs = (arrays[name] for name in _PROFILE_NAMES)
        profiles, terms, pairs = {}, slice(0), slice(0)
        for key, term_count, pair_count, *texts in _from_json(arrays["profiles"]):
            terms = slice(terms.stop, terms.stop + term_count)
            pairs = slice(pairs.stop, pairs.stop + pair_count)
            profiles[key] = Profile(all_terms[terms], all_counts[terms], all_pairs[pairs], *texts)
        return profiles

    def write_index(
        self, documents_key: str, index: StoredIndex, profiles: Mapping[str, Profile]
    ) -> None:
        summary = documents_key, index.hints, index.centroids is not None
        arrays = {"json": _to_json(summary), **index.tables._asdict()}
        if index.centroids:
            arrays.update(zip(_CENTROID_NAMES, index.centroids, strict=True))
        if profiles:
            rows = [
                (key, len(each.terms), len(each.pairs), each.spellings, each.languages)
                for key, each in profiles.items()
            ]
            arrays["profiles"] = _to_json(rows)
            for field, name in enumerate(_PROFILE_NAMES):
                arrays[name] = np.concatenate([each[field] for each in profiles.values()])
        self._cache.write(self._index_key, arrays)


def _packed_snapshot(snapshot: Snapshot[Any], every: list[Loaded[Any]]) -> Arrays:
    places = {id(each): place for place, each in enumerate(every)}
    assets = [(asdict(each.asset, recurse=False), each.key) for each in every]
    outcomes = [
        (places.get(id(each.loaded)), list(map(astuple, each.diagnostics)))
        for each in snapshot.outcomes
    ]
    shadowed = [places[id(each)] for each in snapshot.shadowed]
    diagnostics = [*map(astuple, snapshot.diagnostics)]
    summary = snapshot.listings, shadowed, diagnostics, snapshot.documents_key
    return {"json": _to_json(summary), **_packed("assets", assets), **_packed("outcomes", outcomes)}


def _fingerprint() -> str:
    """A fingerprint of all the code and data that shape an entry."""
    # rapidfuzz finds the names that warnings suggest.
    parsers = installed("markdown_it", "pathspec", "rapidfuzz", "yaml")
    indexers = f"{installed('Stemmer', 'stopwordsiso')} {np.__version__} {stemmer_fingerprint()}"
    return f"{own_code(*SHAPING_PACKAGES)} {parsers} {indexers}"


def _has_only_files(scan: Scan) -> bool:
    return bool(scan.key) or all(isinstance(item, Found) for item in scan.items)


def _holds(scan: Scan, diagnostics: list[Diagnostic], paths: Iterable[str]) -> bool:
    """Whether a result is true to the stamps that the scan took of these paths."""
    if any(each.code in _UNSTAMPED for each in diagnostics):
        return False
    # A link that a deploy moved during the load may one day be moved back.
    return all(stamp_of(path) == scan.stamps.get(path) for path in paths)


def _is_settled(scan: Scan, path: str) -> bool:
    """The time of the last change counts too, since a program can set the modified time back."""
    stamp = scan.stamps.get(path)
    return not stamp or all(has_settled(moment, scan.started_ns) for moment in stamp[:2])


def _state_of(stamps: Mapping[str, Stamp], roots: Sequence[str]) -> str:
    """A digest that changes when a walk could find something else."""
    # A link that leads nowhere has no stamp, like nothing at all.
    links = [os.path.lexists(path) for path, stamp in stamps.items() if stamp is None]
    # Some mounted file systems leave a folder's stamp as it was when a file is added.
    sizes = [*map(_count_entries, roots)]
    # marshal is far quicker than JSON. In its version 2, equal values give equal bytes.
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


def _made_from(scan: Scan) -> list[str]:
    """The working folder counts, since it shortens paths in messages and shows the project."""
    try:
        folders = up_to_repository(Path.cwd())
    except OSError:
        folders = []
    return [_key_of(scan), os.path.expanduser("~"), *map(str, folders)]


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


def _rows(arrays: Arrays, name: str) -> LazyList[Any]:
    """What was `_packed`. A row is decoded only when it is asked for."""
    texts, starts = arrays[name], arrays[f"{name} starts"]
    return LazyList(len(starts) - 1, lambda n: _from_json(texts[starts[n] : starts[n + 1]]))


def _encoded(value: object) -> bytes:
    return json.dumps(value, default=os.fspath).encode()


def _to_json(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(_encoded(value), np.uint8)


def _from_json(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
