"""Notice changes on disk to anything that the playground's page shows."""

import os
import threading
import time
from pathlib import Path
from typing import Any
from uuid import uuid4

from promptkit.authoring.cases import case_files
from promptkit.kit import Kit, engine_of, trial_of
from promptkit.playground.library_view import library_view
from promptkit.sources.walk import Stamp, stamp_of

# Looking at the files that the kit does not watch takes no more than this share of the time.
_LOOKING_SHARE = 0.05


class Snapshot:
    """One state of the library, with its findings worked out when they are first wanted."""

    def __init__(self, kit: Kit) -> None:
        self.kit, self.version = trial_of(kit), uuid4().hex
        self._lock = threading.Lock()
        self._library: dict[str, Any] | None = None
        # Neither a file that a body names nor a second faulty edit changes the catalog.
        self._named: dict[Path, bool] = {}
        faulty = (each.path for each in self.kit.diagnostics if each.severity == "error")
        self._faulty = {path: stamp_of(str(path)) for path in faulty if path}

    def library(self) -> dict[str, Any]:
        with self._lock:
            if self._library is None:
                named: dict[Path, bool] = {}
                self._library = library_view(
                    self.kit, lambda path: named.setdefault(path, os.path.exists(path))
                )
                self._named = named
            return self._library

    def is_outdated(self) -> bool:
        return any(os.path.exists(path) != was for path, was in self._named.items()) or any(
            stamp_of(str(path)) != was for path, was in self._faulty.items()
        )


class Project:
    def __init__(self, kit: Kit) -> None:
        self._kit, self._lock = kit, threading.Lock()
        self._snapshot = Snapshot(kit)
        self._case_stamps: dict[Path, Stamp] = {}
        self._cases_version = ""
        self._next_look = 0.0

    def current(self) -> tuple[Snapshot, str]:
        """The snapshot, and a version that also changes with the files of cases."""
        with self._lock:
            if engine_of(self._kit).catalog is not engine_of(self._snapshot.kit).catalog:
                self._snapshot, self._next_look = Snapshot(self._kit), 0.0
            if time.monotonic() >= self._next_look:
                self._look()
            return self._snapshot, self._snapshot.version + self._cases_version

    def _look(self) -> None:
        # By this thread's clock, so that a busy machine does not make the pause longer.
        started = time.thread_time()
        if self._snapshot.is_outdated():
            self._snapshot = Snapshot(self._kit)
        stamps = {file: stamp_of(str(file)) for file in case_files(self._snapshot.kit)}
        if stamps != self._case_stamps:
            self._case_stamps, self._cases_version = stamps, uuid4().hex
        self._next_look = time.monotonic() + (time.thread_time() - started) / _LOOKING_SHARE
