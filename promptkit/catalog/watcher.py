"""One thread that watches the files of every kit, within a fixed share of a core.

It compares time stamps, which works on every file system and needs no handle for each folder.
"""

import logging
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Protocol

from attrs import define

from promptkit._base.threads import after_fork
from promptkit.sources.walk import Stamp, stamp_of

POLL_SECONDS = 0.25
# The shares of a core for the stamps of kits in use, for those of all kits, and for full scans.
_IN_USE_SHARE, _ROUND_SHARE, _SCAN_SHARE = 0.01, 0.02, 0.005
# Editors save in steps: truncate then write, or rename away then back.
_SETTLE_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 30.0
_MOST_RELOADERS = 16
_logger = logging.getLogger("promptkit")

StampOf = Callable[[str], Stamp]


class Watched(Protocol):
    was_used: bool

    def poll(self) -> None:
        """Begin the fetches that are due, each on a thread of its own."""

    def stamps_differ(self, stamp: StampOf) -> bool:
        """The quick check. When it is false, nothing has changed unless a scan is due."""

    def is_scan_due(self) -> bool: ...

    def has_changed(self) -> bool:
        """The full scan. It builds nothing, so it runs none of the app's code."""

    def reload(self) -> None: ...


@define(eq=False)
class _Entry:
    reference: "weakref.ref[Watched]"
    is_reloading: bool = False
    retry_seconds: float = 0.0
    retry_at: float | None = None


@define
class _Lane:
    """Kits that take turns at one kind of check, for as long as its share of the time lasts."""

    share: float
    check: Callable[[Watched, StampOf], bool]
    waiting: deque[_Entry]
    credit: float = 0.0


def _check_all(watched: Watched, stamp: StampOf) -> bool:
    watched.poll()
    return watched.stamps_differ(stamp) and watched.has_changed()


def _check_in_use(watched: Watched, stamp: StampOf) -> bool:
    if not watched.was_used:
        return False
    watched.was_used = False
    return _check_all(watched, stamp)


def _check_fully(watched: Watched, _: StampOf) -> bool:
    return watched.is_scan_due() and watched.has_changed()


class Watcher:
    """Holds its kits weakly, and has a thread only while it has a kit."""

    def __init__(self) -> None:
        self._entries: set[_Entry] = set()
        self._reset()
        after_fork(self, Watcher._reset)

    def _reset(self) -> None:
        # No thread survives a fork, and one may have held the lock or been amid a kit's turn.
        self._lock = threading.Lock()
        self._entries = {_Entry(each.reference, retry_at=each.retry_at) for each in self._entries}
        self._lanes = [
            _Lane(_IN_USE_SHARE, _check_in_use, deque(self._entries)),
            _Lane(_ROUND_SHARE, _check_all, deque(self._entries)),
            _Lane(_SCAN_SHARE, _check_fully, deque(self._entries)),
        ]
        self._changed: deque[tuple[float, _Entry]] = deque()
        self._reloaders = 0
        self._last_taken = 0.0
        self.is_running = False

    def add(self, watched: Watched) -> None:
        entry = _Entry(weakref.ref(watched))
        with self._lock:
            self._entries.add(entry)
            for lane in self._lanes:
                lane.waiting.append(entry)
        self.start()

    def start(self) -> None:
        with self._lock:
            if not self.is_running:
                threading.Thread(target=self._watch, name="promptkit", daemon=True).start()
                self.is_running = True

    def _watch(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            # Kits often share a folder, whose files are then looked at once.
            stamp = cache(stamp_of)
            for lane in self._lanes:
                self._run(lane, stamp)
            with self._lock:
                if not self._entries:
                    self.is_running = False
                    return
                self._add_reloader()

    def _run(self, lane: _Lane, stamp: StampOf) -> None:
        # A check that overspends is paid off in later rounds. What is left over is not saved.
        lane.credit = min(lane.credit, 0.0) + lane.share * POLL_SECONDS
        deadline = time.thread_time() + lane.credit
        for _ in range(len(lane.waiting)):
            if time.thread_time() >= deadline:
                break
            entry = lane.waiting.popleft()
            if (watched := entry.reference()) is None:
                with self._lock:
                    self._entries.discard(entry)
                continue
            lane.waiting.append(entry)
            if not entry.is_reloading and self._needs_reload(entry, watched, lane, stamp):
                entry.is_reloading = True
                self._changed.append((time.monotonic() + _SETTLE_SECONDS, entry))
        lane.credit = deadline - time.thread_time()

    def _needs_reload(self, entry: _Entry, watched: Watched, lane: _Lane, stamp: StampOf) -> bool:
        if entry.retry_at is not None:
            return time.monotonic() >= entry.retry_at
        try:
            return lane.check(watched, stamp)
        except Exception:
            _postpone(entry)
            return False

    def _add_reloader(self) -> None:
        """Reloads run the app's embedding function, so one that hangs must hold up no other."""
        is_stuck = time.monotonic() - self._last_taken > POLL_SECONDS
        if self._changed and (
            not self._reloaders or (is_stuck and self._reloaders < _MOST_RELOADERS)
        ):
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
                settled_at, entry = self._changed.popleft()
                self._last_taken = time.monotonic()
            time.sleep(max(0.0, settled_at - time.monotonic()))
            _reload(entry)


def _reload(entry: _Entry) -> None:
    try:
        if watched := entry.reference():
            watched.reload()
        entry.retry_seconds, entry.retry_at = 0.0, None
    except BaseException:  # An embedding function can raise anything, even SystemExit.
        _postpone(entry)
    entry.is_reloading = False


def _postpone(entry: _Entry) -> None:
    _logger.exception("Reloading failed, so the earlier skills and agents stay in use.")
    entry.retry_seconds = min(2 * (entry.retry_seconds or POLL_SECONDS), _LONGEST_RETRY_SECONDS)
    entry.retry_at = time.monotonic() + entry.retry_seconds


WATCHER = Watcher()
