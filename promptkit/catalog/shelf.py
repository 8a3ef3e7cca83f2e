"""Turn one kind's sources into a Library, redoing only the work that a change requires."""

from typing import Generic

from attrs import frozen

from promptkit.assets.loader import Loaded, Loader, Scan
from promptkit.assets.model import Asset
from promptkit.assets.walking import Root
from promptkit.cache import DiskCache
from promptkit.catalog.library import Library, as_document, is_matchable
from promptkit.catalog.stored import Stored
from promptkit.errors import Diagnostic
from promptkit.matching.matcher import Matcher, Tuning
from promptkit.matching.meaning import Embedder
from promptkit.matching.profile import Profile, make_profile


@frozen
class Stock(Generic[Asset]):
    library: Library[Asset]
    loaded: dict[str, Loaded[Asset]]
    # With the shadowed ones, which come last.
    everything: list[Loaded[Asset]]
    diagnostics: list[Diagnostic]


class Shelf(Generic[Asset]):
    def __init__(
        self,
        loader: Loader[Asset],
        tuning: Tuning,
        top_k: int,
        cache: DiskCache | None,
        embedder: Embedder | None,
    ) -> None:
        self.loader: Loader[Asset] = loader
        self._tuning, self._top_k, self._embedder = tuning, top_k, embedder
        roots = [str(source.path) for source in loader.sources if isinstance(source, Root)]
        owner = repr((loader.kind.label, roots, bool(tuning.trigger_weight), tuning.tag_weight))
        self._stored = Stored(cache, owner) if cache and roots else None
        self._stock: Stock[Asset] | None = None
        self._profiles: dict[str, Profile] = {}

    def restock(self, scan: Scan) -> Stock[Asset]:
        # Only a start writes to the disk: after it, memory has all that an edit leaves valid.
        stored = self._stored if self._stock is None and any(scan.files) else None
        known = stored.read_parses() if stored else {}
        loaded: dict[str, Loaded[Asset]]
        shadowed: list[Loaded[Asset]]
        loaded, shadowed, diagnostics = self.loader.load(scan, known)
        parses = {each.content: each.parsed for each in loaded.values() if each.parsed}
        if stored and parses.keys() != known.keys():
            stored.write_parses(parses)
        if self._stock and self._stock.loaded == loaded:
            library = self._stock.library
        else:
            library = self._library(list(loaded.values()), stored)
        everything: list[Loaded[Asset]] = list(loaded.values()) + shadowed
        self._stock = Stock(library, loaded, everything, diagnostics)
        return self._stock

    def _library(self, loaded: list[Loaded[Asset]], stored: Stored | None) -> Library[Asset]:
        documents = {
            each.key: self._tuning.applied_to(as_document(each.asset))
            for each in loaded
            if is_matchable(each.asset)
        }
        tables = stored.read_tables(list(documents)) if stored else None
        if tables is None:
            known = self._profiles or (self._stored.read_profiles() if self._stored else {})
            self._profiles = {
                key: known.get(key) or make_profile(document) for key, document in documents.items()
            }
            tables = self._tuning.tables(list(self._profiles.values()))
            if stored and documents:
                stored.write_profiles(self._profiles)
                stored.write_tables(list(documents), tables)
        matcher = Matcher(list(documents.values()), tables, self._tuning, self._embedder)
        return Library(
            self.loader.kind.label, [each.asset for each in loaded], matcher, self._top_k
        )
