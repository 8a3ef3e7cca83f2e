"""Hold the current Catalog, and replace it when files change, never inside a request."""

import gc
import logging
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from promptkit.assets.loader import Scan
from promptkit.assets.model import Agent, Skill
from promptkit.catalog.shelf import Shelf
from promptkit.catalog.snapshot import Catalog, make_catalog
from promptkit.forking import after_fork

POLL_SECONDS = 0.25
_SETTLE_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 30.0
# Waiting this many times as long as a scan took keeps a large library's polling near 5% of a core.
_REST_FACTOR = 20
_logger = logging.getLogger("promptkit")


class LiveCatalog:
    def __init__(self, skills: Shelf[Skill], agents: Shelf[Agent], watch: bool) -> None:
        self._skills, self._agents, self._watch = skills, agents, watch
        self._lock = threading.Lock()
        with _without_garbage_collection():
            self._scans = self._scan()
            self._catalog = self._build(self._scans, None)
        self._needs_watcher = watch
        after_fork(self, LiveCatalog._after_fork)
        self._start_watcher()

    @property
    def current(self) -> Catalog:
        if self._needs_watcher:
            self._start_watcher()
        return self._catalog

    def reload(self) -> None:
        with self._lock:
            self._replace(self._scan())

    def _scan(self) -> tuple[Scan, Scan]:
        return self._skills.loader.scan(), self._agents.loader.scan()

    def _replace(self, scans: tuple[Scan, Scan]) -> None:
        self._catalog = self._build(scans, self._catalog)
        self._scans = scans

    def _build(self, scans: tuple[Scan, Scan], before: Catalog | None) -> Catalog:
        skills, agents = self._skills.restock(scans[0]), self._agents.restock(scans[1])
        catalog = make_catalog(skills, agents)
        reported = set(before.diagnostics if before else ())
        for diagnostic in catalog.diagnostics:
            if diagnostic.severity == "error" and diagnostic not in reported:
                _logger.error("%s", diagnostic)
        is_same = (
            before is not None
            and before.skills is catalog.skills
            and before.agents is catalog.agents
            and before.diagnostics == catalog.diagnostics
        )
        return before if before and is_same else catalog

    def _poll(self) -> float:
        """Reload if anything changed, and return how long to rest."""
        with self._lock:
            started = time.thread_time()
            scans = self._scan()
            rest = max(POLL_SECONDS, _REST_FACTOR * (time.thread_time() - started))
            if scans != self._scans:
                # Editors save in steps: truncate then write, or rename away then back.
                time.sleep(_SETTLE_SECONDS)
                self._replace(self._scan())
            elif not (self._skills.loader.is_settled and self._agents.loader.is_settled):
                self._replace(scans)
            return rest

    def _start_watcher(self) -> None:
        if self._needs_watcher:
            self._needs_watcher = False
            arguments = (weakref.ref(self),)
            threading.Thread(target=_watch, args=arguments, name="promptkit", daemon=True).start()

    def _after_fork(self) -> None:
        # The watcher does not survive a fork, and may have held the lock.
        self._lock = threading.Lock()
        self._needs_watcher = self._watch


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A load makes many objects and no garbage; looking for some takes a fifth of a warm start."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _watch(reference: "weakref.ref[LiveCatalog]") -> None:
    """Poll until the kit is no longer in use."""
    rest = POLL_SECONDS
    while True:
        time.sleep(rest)
        if (live := reference()) is None:
            return
        try:
            rest = live._poll()
        except Exception:  # A user's embedding function can raise anything.
            _logger.exception("Reloading failed, so the earlier skills and agents stay in use.")
            rest = min(2 * rest, _LONGEST_RETRY_SECONDS)
        del live
