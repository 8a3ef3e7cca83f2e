"""Skills and agents as they were at one moment, replaced when their sources change."""

import logging
import re
import threading
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from attrs import frozen

from promptkit._base.threads import after_fork
from promptkit.catalog.builder import Build, Builder
from promptkit.catalog.collection import Collection
from promptkit.catalog.loader import CLOCK_TICK_NS, Scan
from promptkit.errors import Diagnostic, suggest
from promptkit.model import Agent, Skill
from promptkit.sources.origins import Origin, placed

if TYPE_CHECKING:
    from promptkit.catalog.watcher import StampOf

# Some mounted file systems leave a folder's stamp as it was when a file is added.
_RESCAN_SECONDS = 5.0
# Skills and agents may come from one plugin, archive or URL.
_OF_BOTH_KINDS = ("bad-manifest", "remote-plugin", "bad-archive", "bad-entry", "source-failed")
_logger = logging.getLogger("promptkit")


@frozen(eq=False, repr=False)
class Catalog:
    skill_build: Build[Skill]
    agent_build: Build[Agent]
    diagnostics: tuple[Diagnostic, ...]

    @property
    def skills(self) -> Collection[Skill]:
        return self.skill_build.collection

    @property
    def agents(self) -> Collection[Agent]:
        return self.agent_build.collection

    @property
    def origins(self) -> list[Origin]:
        return [*self.skill_build.origins, *self.agent_build.origins]


def make_catalog(skills: Build[Skill], agents: Build[Agent]) -> Catalog:
    links = [*_cycles(skills), *_unknown_pins(skills.collection, agents)]
    said = {each for each in skills.diagnostics if each.code in _OF_BOTH_KINDS}
    found = [*skills.diagnostics, *(d for d in agents.diagnostics if d not in said), *links]
    return Catalog(skills, agents, tuple(placed(found, [*skills.origins, *agents.origins])))


def pinned_skill(skills: Mapping[str, Skill], reference: str) -> Skill | None:
    """Agents often name a skill with its plugin or folder in front: "plugin:name"."""
    found: Skill | None = skills.get(reference) or skills.get(re.split("[:/]", reference)[-1])
    return found


def _cycles(build: Build[Skill]) -> Iterator[Diagnostic]:
    skills, finished = build.collection, set[str]()
    for root in skills.listings:
        if not root.prerequisites or root.name in finished:
            continue
        path = {root.name: iter(root.prerequisites)}
        while path:
            current = next(reversed(path))
            name = next(path[current], None)
            if name is None:
                finished.add(path.popitem()[0])
            elif name in path:
                line = build.loaded[current].line_of("prerequisites")
                message = (
                    f'the prerequisites form a cycle: "{current}" needs "{name}", which leads '
                    "back to it. Remove one of the links."
                )
                yield Diagnostic(
                    "prerequisite-cycle", "warning", skills[current].path, line, message
                )
            elif name in skills and name not in finished:
                path[name] = iter(skills[name].prerequisites)


def _unknown_pins(skills: Mapping[str, Skill], agents: Build[Agent]) -> Iterator[Diagnostic]:
    for loaded in agents.winners:
        for name in loaded.asset.skills:
            if not pinned_skill(skills, name):
                fix = suggest(name, skills) or " Load its folder, or remove the name."
                message = f'the pinned skill "{name}" is not loaded.{fix}'
                line = loaded.line_of("skills")
                yield Diagnostic("unknown-skill", "warning", loaded.asset.path, line, message)


class _Moment(NamedTuple):
    """Taken before a scan, so that a change during it is seen by the next."""

    time_ns: int
    revisions: list[int]


class LiveCatalog:
    """Holds the current Catalog. A reload builds the next beside it, never inside a request."""

    def __init__(
        self, skills: Builder[Skill], agents: Builder[Agent], watch: bool, poll_interval: float
    ) -> None:
        self._skills, self._agents, self._watch = skills, agents, watch
        self._sources = (*skills.loader.sources, *agents.loader.sources)
        self._poll_interval = poll_interval
        # A source that has been fetched is at its first revision or a later one.
        self._fetched = [source for source in self._sources if source.revision]
        self._lock = threading.Lock()
        self.was_used = False
        started, scans = self._moment(), self._scan()
        self._catalog = self._build(scans, None)
        self._keep(scans, started)
        after_fork(self, LiveCatalog._after_fork)
        if watch:
            from promptkit.catalog.watcher import WATCHER

            self._watcher = WATCHER
            WATCHER.add(self)

    @property
    def current(self) -> Catalog:
        if self._watch:
            self.was_used = True
            if not self._watcher.is_running:  # as in a forked child
                self._watcher.start()
        return self._catalog

    def refresh(self) -> None:
        """Fetch the sources, and reload. Meanwhile, edits to local files still get through."""
        for source in self._fetched:
            source.refresh()
        self.reload()

    def poll(self) -> None:
        for source in self._fetched:
            source.poll(self._poll_interval)

    def reload(self) -> None:
        with self._lock:
            started, scans = self._moment(), self._scan()
            self._catalog = self._build(scans, self._catalog)
            self._keep(scans, started)

    def _moment(self) -> _Moment:
        return _Moment(time.time_ns(), self._revisions())

    def _revisions(self) -> list[int]:
        return [source.revision for source in self._fetched]

    def _scan(self, is_quick: bool = False) -> tuple[Scan, Scan]:
        return self._skills.scan(is_quick), self._agents.scan(is_quick)

    def _build(self, scans: tuple[Scan, Scan], before: Catalog | None) -> Catalog:
        skills, agents = self._skills.build(scans[0]), self._agents.build(scans[1])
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
            and before.origins == catalog.origins
        )
        return before if before and is_same else catalog

    def stamps_differ(self, stamp: "StampOf") -> bool:
        return self._revisions() != self._seen or any(
            list(map(stamp, scan.stamps)) != list(scan.stamps.values()) for scan in self._scans
        )

    def is_scan_due(self) -> bool:
        return time.monotonic() >= self._scan_due

    def has_changed(self) -> bool:
        # Whoever holds the lock is reloading, and the watcher has other kits to see to.
        if not self._lock.acquire(blocking=False):
            return False
        try:
            started, scans = self._moment(), self._scan(is_quick=True)
            loaders = self._skills.loader, self._agents.loader
            if scans != self._scans or any(loader.has_hidden_edit() for loader in loaders):
                return True
            self._keep(scans, started)
            return False
        finally:
            self._lock.release()

    def _keep(self, scans: tuple[Scan, Scan], started: _Moment) -> None:
        """Hold the scans to compare with, and decide for how long their stamps can be trusted."""
        self._scans, self._seen = scans, started.revisions
        if not self._watch:
            return
        stamps = (stamp for scan in scans for stamp in scan.stamps.values() if stamp)
        if any(abs(started.time_ns - stamp[0]) <= CLOCK_TICK_NS for stamp in stamps):
            seconds = CLOCK_TICK_NS / 1e9
        else:
            seconds = _RESCAN_SECONDS
        self._scan_due = time.monotonic() + seconds

    def _after_fork(self) -> None:
        # A thread that did not survive the fork may have held the lock.
        self._lock = threading.Lock()
