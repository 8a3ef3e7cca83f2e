"""Keep a kit's Catalog current: by a reload on demand, or by one thread that watches every kit.

The watcher compares time stamps, which works on every file system and needs no handle for each
folder.
"""

import logging
import math
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from attrs import define, evolve

from promptkit._base.threads import after_fork
from promptkit.catalog.builder import Build, Builder
from promptkit.catalog.loader import CLOCK_TICK_NS, Scan
from promptkit.catalog.snapshot import Catalog, make_catalog
from promptkit.model import Agent, Skill
from promptkit.sources.walk import Found, Stamp, stamp_of

if TYPE_CHECKING:
    from promptkit.catalog.learning import Learner

POLL_SECONDS = 0.25
# The shares of a core for comparing stamps, and for full scans.
_STAMP_SHARE, _SCAN_SHARE = 0.03, 0.005
# Some mounted file systems leave a folder's stamp as it was when a file is added, so each kit also
# gets a full scan this often, as far as the share allows.
_RESCAN_SECONDS = 5.0
_SCANS_IN_A_ROUND = 16
# Editors save in steps: truncate then write, or rename away then back.
_SETTLE_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 30.0
_MOST_RELOADERS = 16
_MOST_TRIES = 5
_logger = logging.getLogger("promptkit")

StampOf = Callable[[str], Stamp]


class _Moment(NamedTuple):
    """Taken before a scan, so that a change during it is seen by the next."""

    time_ns: int
    revisions: list[int]
    case_files: dict[Path, Stamp]


class LiveCatalog:
    """Holds the current Catalog. A reload builds the next beside it, never inside a request."""

    def __init__(
        self,
        skills: Builder[Skill],
        agents: Builder[Agent],
        watch: bool,
        poll_interval: float,
        learner: "Learner | None" = None,
    ) -> None:
        self._skills, self._agents, self._watch = skills, agents, watch
        self._sources = (*skills.loader.sources, *agents.loader.sources)
        self._poll_interval, self._learner = poll_interval, learner
        for source in self._sources:
            source.wait_for_start()
        # Only a source that is fetched, such as a URL or a function, has revisions.
        self._fetched = [source for source in self._sources if source.revision]
        self._lock = threading.Lock()
        self._catalog = self._load(None)
        after_fork(self, LiveCatalog._after_fork)
        if watch:
            _WATCHER.add(self)

    @property
    def current(self) -> Catalog:
        if self._watch and not _WATCHER.is_running:  # as in a forked child
            _WATCHER.start()
        return self._catalog

    def refresh(self) -> None:
        """Fetch the sources, and reload. Meanwhile, edits to local files still get through."""
        for source in self._fetched:
            source.refresh()
        self.reload()

    def reload(self) -> None:
        with self._lock:
            self._catalog = self._load(self._catalog)

    def _load(self, before: Catalog | None) -> Catalog:
        """A deploy that swaps a link amid the load would mix two releases, so it starts again."""
        for _ in range(_MOST_TRIES):
            started, scans = self._moment(), self._scan()
            builds = self._skills.build(scans[0]), self._agents.build(scans[1])
            if not any(scan.was_swapped() for scan in scans):
                break
            for builder in (self._skills, self._agents):
                builder.loader.distrust_stamps()
        else:
            _logger.warning("A folder was replaced during each of %d loads.", _MOST_TRIES)
            if before:
                return before
        catalog = self._combine(*builds, list(started.case_files), before)
        self._keep(scans, started)
        return catalog

    def _moment(self) -> _Moment:
        return _Moment(time.time_ns(), self._revisions(), self._case_files())

    def _case_files(self) -> dict[Path, Stamp]:
        return self._learner.stamps() if self._learner else {}

    def _revisions(self) -> list[int]:
        return [source.revision for source in self._fetched]

    def _scan(self, is_quick: bool = False) -> tuple[Scan, Scan]:
        return self._skills.scan(is_quick), self._agents.scan(is_quick)

    def _combine(
        self, skills: Build[Skill], agents: Build[Agent], cases: list[Path], before: Catalog | None
    ) -> Catalog:
        catalog = make_catalog(skills, agents)
        if self._learner:
            lessons = self._learner.lessons(cases, [catalog.skills, catalog.agents])
            diagnostics = (*catalog.diagnostics, *lessons.problems)
            catalog = evolve(catalog, diagnostics=diagnostics, lessons=lessons)
        reported = set(before.diagnostics if before else ())
        for diagnostic in catalog.diagnostics:
            if diagnostic.severity == "error" and diagnostic not in reported:
                _logger.error("%s", diagnostic)
        if (
            before is not None
            and before.skills.listings is catalog.skills.listings
            and before.agents.listings is catalog.agents.listings
            and before.lessons is catalog.lessons
            and before.diagnostics == catalog.diagnostics
            and before.origins == catalog.origins
        ):
            return before
        return catalog.taught()

    def poll(self, stamp: StampOf) -> bool:
        """Begin the fetches that are due, and say whether stamps or revisions show a change."""
        for source in self._fetched:
            source.poll(self._poll_interval)
        if self._case_files() != self._seen.case_files:
            return True
        return self.stamps_differ(stamp) and (self._has_edit(stamp) or self.has_changed())

    def _has_edit(self, stamp: StampOf) -> bool:
        """A loaded file has changed, which takes no scan to confirm. A folder's change does."""
        return any(
            isinstance(item, Found) and stamp(item.path) != scan.stamps.get(item.path)
            for scan in self._scans
            for item in scan.items
        )

    def stamps_differ(self, stamp: StampOf) -> bool:
        return self._revisions() != self._seen.revisions or any(
            list(map(stamp, scan.stamps)) != list(scan.stamps.values()) for scan in self._scans
        )

    def has_changed(self) -> bool:
        """The full scan. It builds nothing, so it runs none of the app's code."""
        # Whoever holds the lock is reloading, and the watcher has other kits to see to.
        if not self._lock.acquire(blocking=False):
            return False
        try:
            started, scans = self._moment(), self._scan(is_quick=True)
            loaders = self._skills.loader, self._agents.loader
            if scans != self._scans or any(loader.has_hidden_edit() for loader in loaders):
                return True
            self._keep(scans, started._replace(case_files=self._seen.case_files))
            return False
        finally:
            self._lock.release()

    def _keep(self, scans: tuple[Scan, Scan], started: _Moment) -> None:
        """Hold the scans to compare with, and decide for how long their stamps can be trusted."""
        self._scans, self._seen = scans, started
        if not self._watch:
            return
        stamps = (stamp for scan in scans for stamp in scan.stamps.values() if stamp)
        if any(abs(started.time_ns - stamp[0]) <= CLOCK_TICK_NS for stamp in stamps):
            seconds = CLOCK_TICK_NS / 1e9
        else:
            seconds = _RESCAN_SECONDS
        self.scan_due_at = time.monotonic() + seconds

    def _after_fork(self) -> None:
        # A thread that did not survive the fork may have held the lock.
        self._lock = threading.Lock()


@define(eq=False, repr=False)
class _Watched:
    """One kit, as the watcher holds it."""

    reference: "weakref.ref[LiveCatalog]"
    is_reloading: bool = False
    retry_seconds: float = 0.0
    retry_at: float | None = None

    def needs_reload(self, check: Callable[[LiveCatalog], bool]) -> bool:
        live = self.reference()
        if live is None or self.is_reloading:
            return False
        if self.retry_at is not None:
            return time.monotonic() >= self.retry_at
        try:
            return check(live)
        except Exception:
            self._retry_later()
            return False

    def scan_due_at(self) -> float:
        live = self.reference()
        # One that waits for a reload would keep its place at the front, and crowd others out.
        if live is None or self.is_reloading or self.retry_at is not None:
            return math.inf
        return live.scan_due_at

    def reload(self) -> None:
        try:
            if live := self.reference():
                live.reload()
            self.retry_seconds, self.retry_at = 0.0, None
        except BaseException:  # An embedding function can raise anything, even SystemExit.
            self._retry_later()
        self.is_reloading = False

    def _retry_later(self) -> None:
        _logger.exception("Reloading failed, so the earlier skills and agents stay in use.")
        self.retry_seconds = min(2 * (self.retry_seconds or POLL_SECONDS), _LONGEST_RETRY_SECONDS)
        self.retry_at = time.monotonic() + self.retry_seconds


class _Watcher:
    """Holds its kits weakly, and has a thread only while it has a kit."""

    def __init__(self) -> None:
        self._kits: list[_Watched] = []
        self._reset()
        after_fork(self, _Watcher._reset)

    def _reset(self) -> None:
        # No thread survives a fork, and one may have held the lock or been amid a reload.
        self._lock = threading.Lock()
        self._kits = [_Watched(kit.reference, retry_at=kit.retry_at) for kit in self._kits]
        # The kits that wait for a reload, each with the time at which its files have settled.
        self._changed: deque[tuple[float, _Watched]] = deque()
        self._reloaders = 0
        self._last_reload_at = 0.0
        self.is_running = False

    def add(self, live: LiveCatalog) -> None:
        with self._lock:
            self._kits.append(_Watched(weakref.ref(live)))
        self.start()

    def start(self) -> None:
        with self._lock:
            if not self.is_running:
                threading.Thread(target=self._watch, name="promptkit", daemon=True).start()
                self.is_running = True

    def _watch(self) -> None:
        """Each round looks at every kit. The longer that takes, the longer the pause after it."""
        time.sleep(POLL_SECONDS)
        next_scans_at, last_round = 0.0, math.inf
        while kits := self._living_kits():
            # Kits often share a folder, whose files are then looked at once.
            seconds = self._check(kits, partial(LiveCatalog.poll, stamp=cache(stamp_of)))
            # One slow round, as when the garbage collector runs in it, earns no long pause.
            pause = max(POLL_SECONDS, min(seconds, last_round) / _STAMP_SHARE)
            last_round = seconds
            if (now := time.monotonic()) >= next_scans_at:
                due = sorted((k for k in kits if k.scan_due_at() <= now), key=_Watched.scan_due_at)
                seconds = self._check(due[:_SCANS_IN_A_ROUND], LiveCatalog.has_changed)
                next_scans_at = now + seconds / _SCAN_SHARE
            self._add_reloader()
            time.sleep(pause)

    def _living_kits(self) -> list[_Watched]:
        with self._lock:
            self._kits = [kit for kit in self._kits if kit.reference()]
            self.is_running = bool(self._kits)
            return list(self._kits)

    def _check(self, kits: list[_Watched], check: Callable[[LiveCatalog], bool]) -> float:
        """Queue the kits that have changed, and return the CPU time that went on the others.

        Finding a change earns no pause, since the next edit is then most likely.
        """
        seconds = 0.0
        for kit in kits:
            started = time.thread_time()
            if kit.needs_reload(check):
                kit.is_reloading = True
                self._changed.append((time.monotonic() + _SETTLE_SECONDS, kit))
            else:
                seconds += time.thread_time() - started
        return seconds

    def _add_reloader(self) -> None:
        """Reloads run the app's embedding function, so one that hangs must hold up no other."""
        with self._lock:
            is_stuck = time.monotonic() - self._last_reload_at > POLL_SECONDS
            needs_another = not self._reloaders or (is_stuck and self._reloaders < _MOST_RELOADERS)
            if not (self._changed and needs_another):
                return
            try:
                threading.Thread(target=self._reload, name="promptkit-reload", daemon=True).start()
            except RuntimeError as error:
                _logger.warning("Reloading must wait, because no thread can start: %s", error)
            else:
                self._reloaders += 1

    def _reload(self) -> None:
        while True:
            with self._lock:
                if not self._changed:
                    self._reloaders -= 1
                    return
                settled_at, kit = self._changed.popleft()
                self._last_reload_at = time.monotonic()
            time.sleep(max(0.0, settled_at - time.monotonic()))
            kit.reload()


_WATCHER = _Watcher()
