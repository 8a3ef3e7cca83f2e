"""Turn one kind's sources into a Library, redoing only the work that a change requires."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Generic

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from promptkit.assets.archives import Archives
from promptkit.assets.files import Note
from promptkit.assets.loader import Loaded, Loader, ParsedFile, Scan
from promptkit.assets.model import Asset
from promptkit.assets.origins import Origin, origin_of
from promptkit.assets.walk import Found
from promptkit.cache import DiskCache, code_digest
from promptkit.catalog.library import Library, as_document, is_matchable
from promptkit.errors import Diagnostic
from promptkit.matching.build import Tables
from promptkit.matching.document import Profile, make_profile
from promptkit.matching.embeddings import Embedder
from promptkit.matching.matcher import Matcher, Tuning


@frozen
class Collection(Generic[Asset]):
    """The skills or the agents of a catalog, with all that loading learnt of them."""

    library: Library[Asset]
    matcher: Matcher
    loaded: dict[str, Loaded[Asset]]
    shadowed: list[Loaded[Asset]]
    diagnostics: list[Diagnostic]
    # The copies that its files lie in, the current ones first. Holding them keeps them on disk.
    origins: list[Origin]


class Builder(Generic[Asset]):
    def __init__(
        self,
        loader: Loader[Asset],
        tuning: Tuning,
        top_k: int,
        cache: DiskCache | None,
        embedder: Embedder | None,
        copies: Path | None = None,
    ) -> None:
        self.loader: Loader[Asset] = loader
        folder: Path | None = copies or (cache.folder if cache else None)
        for source in loader.sources:
            source.start(folder)
        self._archives = Archives(loader.kind.label, folder)
        self._tuning, self._top_k, self._embedder = tuning, top_k, embedder
        names = [name for source in loader.sources if (name := source.cache_name)]
        owner = repr((loader.kind.label, names, bool(tuning.trigger_weight), tuning.tag_weight))
        self._cache = BuildCache(cache, owner) if cache and names else None
        self._last: Collection[Asset] | None = None
        self._profiles: dict[str, Profile] = {}

    def scan(self, is_quick: bool = False) -> Scan:
        """A quick scan only shows whether anything has changed, and cannot be built from."""
        scan = self.loader.scan(partial(self._archives.files, is_quick=is_quick))
        if not is_quick:
            self._archives.keep_only(scan.stamps)
        return scan

    def build(self, scan: Scan) -> Collection[Asset]:
        # Only a start writes to the disk: after it, memory has all that an edit leaves valid.
        has_files = any(isinstance(item, Found) for item in scan.items)
        cache = self._cache if self._last is None and has_files else None
        known = cache.read_parses() if cache else {}
        replaced = self._follow_copies(scan)
        if self._last and replaced:
            known = {
                each.content: each.parsed for each in self._last.loaded.values() if each.parsed
            }
        loaded: dict[str, Loaded[Asset]]
        shadowed: list[Loaded[Asset]]
        loaded, shadowed, diagnostics = self.loader.load(scan, known)
        parses = {each.content: each.parsed for each in loaded.values() if each.parsed}
        if cache and parses.keys() != known.keys():
            cache.write_parses(parses)
        if self._last and self._last.loaded == loaded:
            library, matcher = self._last.library, self._last.matcher
        else:
            matcher = self._matcher(list(loaded.values()), cache)
            assets = [each.asset for each in loaded.values()]
            library = Library(self.loader.kind.label, assets, matcher, self._top_k)
        # A file's last good version still lies in the copy that it came from.
        paths = (each.asset.path for each in loaded.values() if replaced)
        kept: set[Origin] = {
            origin for path in paths if path and (origin := origin_of(path, replaced))
        }
        origins = [*scan.origins, *kept]
        self._last = Collection(library, matcher, loaded, shadowed, diagnostics, origins)
        return self._last

    def _follow_copies(self, scan: Scan) -> list[Origin]:
        """Tell the loader where each source's files lie now. Gives the copies that they left."""
        current = {origin.key: origin for origin in scan.origins}
        earlier = self._last.origins if self._last else []
        replaced = [origin for origin in earlier if current.get(origin.key) != origin]
        for origin in replaced:
            if origin.key in current:
                self.loader.follow(origin.root, current[origin.key].root)
        return replaced

    def _matcher(self, loaded: list[Loaded[Asset]], cache: "BuildCache | None") -> Matcher:
        documents = {
            each.key: self._tuning.applied_to(as_document(each.asset))
            for each in loaded
            if is_matchable(each.asset)
        }
        tables = cache.read_tables(list(documents)) if cache else None
        if tables is None:
            known = self._profiles or (self._cache.read_profiles() if self._cache else {})
            self._profiles = {
                key: known.get(key) or make_profile(document) for key, document in documents.items()
            }
            tables = self._tuning.tables(list(self._profiles.values()))
            if cache and documents:
                cache.write_profiles(self._profiles)
                cache.write_tables(list(documents), tables)
        return Matcher(list(documents.values()), tables, self._tuning, self._embedder)


class BuildCache:
    """The slow steps of one builder on disk, each under the content that it was made from."""

    def __init__(self, cache: DiskCache, owner: str) -> None:
        self._cache, self._key = cache, f"{owner} {code_digest()}"

    def read_parses(self) -> dict[str, ParsedFile]:
        arrays = self._cache.read(f"parses {self._key}")
        parses = _from_json(arrays["json"]) if arrays else {}
        return {
            content: ParsedFile(fields, body_start, key_lines, [Note(*note) for note in notes])
            for content, (fields, body_start, key_lines, notes) in parses.items()
        }

    def write_parses(self, parses: Mapping[str, ParsedFile]) -> None:
        self._cache.write(f"parses {self._key}", {"json": _to_json(parses)})

    def read_tables(self, made_from: list[str]) -> Tables | None:
        arrays = dict(self._cache.read(f"tables {self._key}") or {})
        is_current = arrays and _from_json(arrays.pop("json")) == made_from
        return Tables(**arrays) if is_current else None

    def write_tables(self, made_from: list[str], tables: Tables) -> None:
        self._cache.write(f"tables {self._key}", {"json": _to_json(made_from), **tables._asdict()})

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


def _to_json(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _from_json(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
