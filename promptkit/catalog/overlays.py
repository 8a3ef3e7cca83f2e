"""Let kits that each add a few skills to one large library share its part of their indexes.

The first kit to load a folder indexes it as usual. A later one in the same process, which has other
sources too, is an overlay: it has a layer for that folder, and keeps nothing on disk.
"""

import os
from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic
from weakref import WeakValueDictionary

from promptkit._base.disk_cache import digest
from promptkit.catalog.loader import Loaded, Outcome, Scan
from promptkit.matching.document import Document, make_profile
from promptkit.matching.layers import Layer
from promptkit.model import Asset
from promptkit.sources.walk import Found

# A smaller library takes about a megabyte, which is not worth sharing.
FEWEST_SHARED_FILES = 24
_first_users: dict[str, object] = {}
_layers: WeakValueDictionary[bytes, Layer] = WeakValueDictionary()
# For an app that drops each tenant's kit before it loads the next: the latest shared parts.
_latest: deque[object] = deque(maxlen=1)


class Overlay(Generic[Asset]):
    """The layers of one kit's skills, or of its agents."""

    def __init__(self, tuning: str, document: Callable[[Loaded[Asset]], Document]) -> None:
        """`tuning` stands for all that shapes a profile, beside its file."""
        self._tuning, self._token = tuning, object()
        self._document: Callable[[Loaded[Asset]], Document] = document
        self._layers: list[Layer] = []

    def shared_roots(self, scan: Scan) -> list[str]:
        """The folders that another kit has loaded, if they hold most of what this one has."""
        if scan.key:  # the hook's, from the disk cache
            return []
        paths = [item.path for item in scan.items if isinstance(item, Found)]
        roots, shared = [], 0
        for root in (folder + os.sep for folder in scan.roots):
            count = sum(path.startswith(root) for path in paths)
            is_large = count >= FEWEST_SHARED_FILES
            if is_large and _first_users.setdefault(root, self._token) is not self._token:
                roots.append(root)
                shared += count
        has_others = len(scan.named) > 1 or shared < len(scan.items)
        return roots if has_others and 2 * shared > len(scan.items) else []

    def layers(
        self, roots: list[str], outcomes: Sequence[Outcome[Asset]], wanted: Sequence[Loaded[Asset]]
    ) -> list[Layer]:
        """One for each root, with even the files that this kit shadows, and one for the rest."""
        groups = [
            [each.loaded for each in outcomes if each.loaded and each.found.path.startswith(root)]
            for root in roots
        ]
        shared: list[Layer] = [self._layer(group) for group in groups]
        _latest.append((shared, groups))
        rest = [each for each in wanted if not any(each.key in layer.profiles for layer in shared)]
        self._layers = [*shared, self._layer(rest)]
        return self._layers

    def _layer(self, files: Sequence[Loaded[Asset]]) -> Layer:
        name = digest(ascii([self._tuning, *(each.key for each in files)]).encode())
        if layer := _layers.get(name):
            return layer
        known = {key: each for layer in self._layers for key, each in layer.profiles.items()}
        profiles = {f.key: known.get(f.key) or make_profile(self._document(f)) for f in files}
        return _layers.setdefault(name, Layer(profiles))
