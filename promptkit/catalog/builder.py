"""Load and index the skills or the agents of a kit, redoing only what a change requires."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic

from attrs import frozen

from promptkit._base.disk_cache import DiskCache, digest
from promptkit._base.lazy import LazyList
from promptkit.catalog.cache import BuildCache, Snapshot, StoredIndex
from promptkit.catalog.collection import Collection, as_document
from promptkit.catalog.loader import Loaded, Loader, Scan
from promptkit.catalog.overlays import Overlay
from promptkit.errors import Diagnostic
from promptkit.matching.document import Document, Profile, make_profile
from promptkit.matching.layers import Layers
from promptkit.matching.matcher import Matcher, Tuning
from promptkit.matching.semantic import Embedder
from promptkit.model import Asset
from promptkit.sources.archives import Archives
from promptkit.sources.origins import Origin, origin_of
from promptkit.sources.walk import Found


@frozen(eq=False, repr=False, slots=False)
class Build(Generic[Asset]):
    """The skills or the agents of a catalog, with all that loading learnt of them."""

    collection: Collection[Asset]
    winners: Sequence[Loaded[Asset]]
    shadowed: Sequence[Loaded[Asset]]
    diagnostics: list[Diagnostic]
    # The copies that its files lie in, the current ones first. Holding them keeps them on disk.
    origins: list[Origin]

    @cached_property
    def loaded(self) -> dict[str, Loaded[Asset]]:
        return {each.asset.name: each for each in self.winners}


class Builder(Generic[Asset]):
    """Builds one kit's skills or agents: at the start from the disk cache, later from memory."""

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
        shape = repr((loader.kind.label, bool(tuning.trigger_weight), tuning.tag_weight))
        self._cache: BuildCache[Asset] | None = None
        if cache and any(source.cache_name for source in loader.sources):
            self._cache = BuildCache(cache, shape, loader.kind, loader.sources)
        self._overlay: Overlay[Asset] = Overlay(shape, partial(_document, tuning))
        self._may_skip_walk = bool(cache and cache.is_brief)
        self._last: Build[Asset] | None = None
        self._profiles: dict[str, Profile] = {}

    def scan(self, is_quick: bool = False) -> Scan:
        """A quick scan only shows whether anything has changed, and cannot be built from."""
        cache = self._cache if self._may_skip_walk and self._last is None else None
        if cache and (stored := cache.read_scan()):
            return stored
        scan = self.loader.scan(partial(self._archives.files, is_quick=is_quick), is_quick)
        if not is_quick:
            self._archives.keep_only(scan.stamps)
        if cache and scan.items:
            cache.write_scan(scan)
        return scan

    def build(self, scan: Scan) -> Build[Asset]:
        shared = self._overlay.shared_roots(scan)
        # Only a start writes to the disk: after it, memory has all that an edit leaves valid.
        has_files = any(isinstance(item, Found) for item in scan.items)
        cache = self._cache if self._last is None and has_files and not shared else None
        if cache:
            cache.name_after(scan)
        restored = self._restored(scan, cache) if cache else None
        self._last = restored or self._load(scan, cache, shared)
        return self._last

    def _restored(self, scan: Scan, cache: BuildCache[Asset]) -> Build[Asset] | None:
        """What an earlier start made of the same scan. Each asset is built when it is needed."""
        snapshot = cache.read_snapshot(scan)
        if not snapshot or not (index := cache.read_index(snapshot.documents_key)):
            return None
        winners, listings = snapshot.winners, snapshot.listings
        matchable = [number for number, each in enumerate(listings) if each.is_matchable]
        documents = LazyList(len(matchable), lambda n: self._document(winners[matchable[n]]))
        matcher = self._restored_matcher(documents, index)
        assets: Sequence[Asset] = LazyList(len(winners), lambda number: winners[number].asset)
        collection = Collection(self.loader.kind.label, assets, listings, matcher, self._top_k)
        self.loader.resume(snapshot.outcomes)
        return Build(collection, winners, snapshot.shadowed, snapshot.diagnostics, scan.origins)

    def _load(self, scan: Scan, cache: BuildCache[Asset] | None, shared: list[str]) -> Build[Asset]:
        last, known = self._last, cache.read_parses() if cache else {}
        replaced = self._follow_copies(scan)
        if last and replaced:
            known = {each.content: each.parsed for each in last.winners if each.parsed}
        winners: list[Loaded[Asset]]
        shadowed: list[Loaded[Asset]]
        winners, shadowed, diagnostics = self.loader.load(scan, known, is_overlay=bool(shared))
        listings = [each.listing for each in winners]
        if last and list(last.winners) == winners:
            collection: Collection[Asset] = last.collection
        else:
            matcher = self._layered(winners, shared) if shared else self._matcher(winners, cache)
            assets = [each.asset for each in winners]
            label, earlier = self.loader.kind.label, last.collection if last else None
            collection = Collection(label, assets, listings, matcher, self._top_k, earlier)
        if cache:
            outcomes, key = self.loader.outcomes, _documents_key(winners)
            snapshot = Snapshot(winners, shadowed, outcomes, listings, diagnostics, key)
            cache.write_snapshot(scan, snapshot, known)
        # A file's last good version still lies in the copy that it came from.
        paths = (each.asset.path for each in winners if replaced)
        kept: set[Origin] = {
            origin for path in paths if path and (origin := origin_of(path, replaced))
        }
        return Build(collection, winners, shadowed, diagnostics, [*scan.origins, *kept])

    def _follow_copies(self, scan: Scan) -> list[Origin]:
        """Tell the loader where each source's files lie now. Gives the copies that they left."""
        current = {origin.key: origin for origin in scan.origins}
        earlier = self._last.origins if self._last else []
        replaced = [origin for origin in earlier if current.get(origin.key) != origin]
        for origin in replaced:
            if origin.key in current:
                self.loader.follow(origin.root, current[origin.key].root)
        return replaced

    def _document(self, loaded: Loaded[Asset]) -> Document:
        return _document(self._tuning, loaded)

    def _layered(self, winners: list[Loaded[Asset]], shared: list[str]) -> Matcher:
        matchable = [each for each in winners if each.listing.is_matchable]
        self._profiles = {}
        parts = self._overlay.layers(shared, self.loader.outcomes, matchable)
        layers = Layers(parts, [each.key for each in matchable], self._tuning.weighted())
        documents = [self._document(each) for each in matchable]
        return Matcher(documents, layers, self._tuning, self._embedder)

    def _matcher(self, winners: list[Loaded[Asset]], cache: BuildCache[Asset] | None) -> Matcher:
        matchable = [each for each in winners if each.listing.is_matchable]
        documents = [self._document(each) for each in matchable]
        if cache and (index := cache.read_index(_documents_key(winners))):
            return self._restored_matcher(documents, index)
        known = self._profiles or (self._cache.read_profiles() if self._cache else {})
        self._profiles = {
            each.key: known.get(each.key) or make_profile(document)
            for each, document in zip(matchable, documents, strict=True)
        }
        tables = self._tuning.tables(list(self._profiles.values()))
        matcher = Matcher(documents, tables, self._tuning, self._embedder)
        if cache:
            index = StoredIndex(tables, matcher.index.hints, matcher.centroids)
            cache.write_index(_documents_key(winners), index, self._profiles)
        return matcher

    def _restored_matcher(self, documents: Sequence[Document], index: StoredIndex) -> Matcher:
        tables, hints, centroids = index
        return Matcher(
            documents, tables, self._tuning, self._embedder, hints=hints, centroids=centroids
        )


def _document(tuning: Tuning, loaded: Loaded[Any]) -> Document:
    return tuning.applied_to(as_document(loaded.asset))


def _documents_key(winners: list[Loaded[Asset]]) -> str:
    keys = [each.key for each in winners if each.listing.is_matchable]
    return digest(ascii(keys).encode()).hex()
