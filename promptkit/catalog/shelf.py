"""Turn one kind's sources into a Library, redoing only the work that a change requires."""

from typing import Generic

from attrs import frozen

from promptkit.assets.loader import Loaded, Loader, Scan
from promptkit.assets.model import Asset
from promptkit.assets.walking import Root
from promptkit.cache import DiskCache, code_digest
from promptkit.catalog.library import Library, as_document, is_matchable
from promptkit.catalog.stored import Stored, read_stored, write_stored
from promptkit.errors import Diagnostic
from promptkit.matching.matcher import Matcher, Tuning
from promptkit.matching.meaning import Embedder
from promptkit.matching.profile import Profile, make_profile


@frozen
class Stock(Generic[Asset]):
    library: Library[Asset]
    loaded: dict[str, Loaded[Asset]]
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
        self._tuning, self._top_k, self._cache, self._embedder = tuning, top_k, cache, embedder
        self._stock: Stock[Asset] | None = None
        self._profiles: dict[str, Profile] = {}

    def restock(self, scan: Scan) -> Stock[Asset]:
        # Only a start uses the disk: after it, memory has all that an edit leaves valid.
        cache = self._cache if self._stock is None and any(scan.files) else None
        stored = read_stored(cache, self._cache_key()) if cache else Stored({}, self._profiles)
        loaded, diagnostics = self.loader.load(scan, stored.parses)
        if self._stock and self._stock.loaded == loaded:
            self._stock = Stock(self._stock.library, loaded, diagnostics)
            return self._stock
        matchable = [each for each in loaded.values() if is_matchable(each.asset)]
        documents = [self._tuning.applied_to(as_document(each.asset)) for each in matchable]
        self._profiles = {
            each.key: stored.profiles.get(each.key) or make_profile(document)
            for each, document in zip(matchable, documents, strict=True)
        }
        matcher = Matcher(documents, [*self._profiles.values()], self._tuning, self._embedder)
        assets = [each.asset for each in loaded.values()]
        library = Library(self.loader.kind.label, assets, matcher, self._top_k)
        self._stock = Stock(library, loaded, diagnostics)
        if cache:
            parses = {each.content: each.parsed for each in loaded.values() if each.parsed}
            profiles = {each.key: self._profiles[each.key] for each in matchable if each.parsed}
            if profiles.keys() != stored.profiles.keys() or parses.keys() != stored.parses.keys():
                write_stored(cache, self._cache_key(), Stored(parses, profiles))
        return self._stock

    def _cache_key(self) -> str:
        roots = [str(source.path) for source in self.loader.sources if isinstance(source, Root)]
        fields = bool(self._tuning.trigger_weight), bool(self._tuning.tag_weight)
        return repr((self.loader.kind.label, roots, fields, code_digest()))
