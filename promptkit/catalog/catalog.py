"""Skills and agents as they were at one moment, replaced when their sources change."""

import logging
import re
import threading
import time
import weakref
from collections.abc import Container, Iterator

from attrs import frozen

from promptkit.assets.loader import Scan
from promptkit.assets.model import Agent, Skill
from promptkit.catalog.builder import Builder, Collection
from promptkit.catalog.library import Library
from promptkit.errors import Diagnostic, suggest
from promptkit.forking import after_fork

POLL_SECONDS = 0.25
_SETTLE_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 30.0
# Waiting this many times as long as a scan took keeps a large library's polling near 5% of a core.
_REST_FACTOR = 20
_logger = logging.getLogger("promptkit")


@frozen(eq=False)
class Catalog:
    skill_collection: Collection[Skill]
    agent_collection: Collection[Agent]
    diagnostics: tuple[Diagnostic, ...]

    @property
    def skills(self) -> Library[Skill]:
        return self.skill_collection.library

    @property
    def agents(self) -> Library[Agent]:
        return self.agent_collection.library


def make_catalog(skills: Collection[Skill], agents: Collection[Agent]) -> Catalog:
    links = [*_cycles(skills), *_unknown_pins(skills.library, agents)]
    return Catalog(skills, agents, (*skills.diagnostics, *agents.diagnostics, *links))


def pinned_skill(skills: Library[Skill], reference: str) -> Skill | None:
    """Agents often name a skill with its plugin or folder in front: "plugin:name"."""
    found: Skill | None = skills.get(reference) or skills.get(re.split("[:/]", reference)[-1])
    return found


def with_prerequisites(
    skills: Library[Skill], skill: Skill, skip: Container[str] = ()
) -> list[Skill]:
    """The skill, after all that it needs, each once."""
    ordered, seen = [], {skill.name}
    path = [(skill, iter(skill.prerequisites))]
    while path:
        name = next(path[-1][1], None)
        if name is None:
            ordered.append(path.pop()[0])
        elif name in skills and name not in seen and name not in skip:
            seen.add(name)
            path.append((skills[name], iter(skills[name].prerequisites)))
    return ordered


def _cycles(collection: Collection[Skill]) -> Iterator[Diagnostic]:
    skills, finished = collection.library, set[str]()
    for root, loaded in collection.loaded.items():
        if root in finished or not loaded.asset.prerequisites:
            continue
        path = {root: iter(loaded.asset.prerequisites)}
        while path:
            current = next(reversed(path))
            name = next(path[current], None)
            if name is None:
                finished.add(path.popitem()[0])
            elif name in path:
                line = collection.loaded[current].line_of("prerequisites")
                message = (
                    f'the prerequisites form a cycle: "{current}" needs "{name}", which leads '
                    "back to it. Remove one of the links."
                )
                yield Diagnostic(
                    "prerequisite-cycle", "warning", skills[current].path, line, message
                )
            elif name in skills and name not in finished:
                path[name] = iter(skills[name].prerequisites)


def _unknown_pins(skills: Library[Skill], agents: Collection[Agent]) -> Iterator[Diagnostic]:
    for loaded in agents.loaded.values():
        for name in loaded.asset.skills:
            if not pinned_skill(skills, name):
                fix = suggest(name, skills) or " Load its folder, or remove the name."
                message = f'the pinned skill "{name}" is not loaded.{fix}'
                line = loaded.line_of("skills")
                yield Diagnostic("unknown-skill", "warning", loaded.asset.path, line, message)


class LiveCatalog:
    """Holds the current Catalog. A reload builds the next beside it, never inside a request."""

    def __init__(self, skills: Builder[Skill], agents: Builder[Agent], watch: bool) -> None:
        self._skills, self._agents, self._watch = skills, agents, watch
        self._lock = threading.Lock()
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
