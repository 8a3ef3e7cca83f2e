"""Open the archives that a walk meets, and keep each one's last good version."""

import os
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from promptkit._base.files import FileProblem
from promptkit.sources.origins import Origin, origin_of
from promptkit.sources.walk import Found, Walk


class _Opened(NamedTuple):
    found: Found
    origin: Origin | None
    problem: FileProblem | None


class Archives:
    """The archives of one loader."""

    def __init__(self, label: str, cache: Path | None) -> None:
        self._label, self._cache = label, cache
        self._opened: dict[str, _Opened] = {}

    def keep_only(self, paths: Container[str]) -> None:
        """Let go of those that have gone, so that their copies can be removed."""
        self._opened = {p: each for p, each in self._opened.items() if each.found.path in paths}

    def files(self, archive: Found, walk: Walk, is_named: bool, is_quick: bool) -> list[Found]:
        """The files in an archive. A quick scan unpacks nothing, and gives a new archive itself."""
        path = Path(archive.path)
        outer = origin_of(path, walk.origins)
        if outer and any(each.origin is outer for each in self._opened.values()):
            walk.report(
                "bad-archive", "warning", archive.path, "an archive in an archive is not opened."
            )
            return []
        key = outer.key_of(path) if outer else archive.path
        opened = self._opened.get(key)
        is_gone = opened and opened.origin and not opened.origin.root.is_dir()
        is_retried = opened and opened.problem and opened.problem.code == "unreadable"
        if not opened or opened.found != archive or is_gone or (is_retried and not is_quick):
            if is_quick:
                return [archive]
            last_good = opened.origin if opened and not is_gone else None
            opened = self._opened[key] = self._open(archive, key, outer, is_named, last_good)
        if problem := opened.problem:
            kept = " Its last good version stays in use." if opened.origin else ""
            walk.report(problem.code, "error", archive.path, f"{problem}{kept}")
        elif not opened.origin:
            walk.report("bad-archive", "info", archive.path, f"skipped: it holds no {self._label}.")
        if not opened.origin:
            return []
        walk.origins.append(opened.origin)
        walk.diagnostics += opened.origin.notes()
        return walk.files(opened.origin.root, is_optional=not is_named)

    def _open(
        self, found: Found, key: str, outer: Origin | None, is_named: bool, last_good: Origin | None
    ) -> _Opened:
        # Imported late: most libraries have no archive.
        from promptkit.sources.mirror import Mirror
        from promptkit.sources.zip import unpack

        place = outer.place(Path(found.path)) if outer else found.path
        # The token in a URL may decide whose archive it gives, so each has its own latest copy.
        mirror = Mirror(self._cache, place, key if outer else "")
        problem = None
        try:
            copy = unpack(found.path, mirror, None if is_named else self._is_of_use)
        except FileProblem as error:
            # A new one, since the traceback would keep the archive's entries in memory.
            problem = FileProblem(error.code, str(error))
            if last_good or not outer:
                return _Opened(found, last_good, problem)
            # After a bad download, what an earlier run unpacked serves.
            copy = mirror.open(mirror.latest().copy)
        if copy is None:
            return _Opened(found, None, problem)
        if mirror.latest().copy != copy.version:
            mirror.set_latest(copy.version)
        prefix = place + ("/" if outer else os.sep)
        origin = Origin(key, place, prefix, copy, is_remote=bool(outer))
        return _Opened(found, origin, problem)

    def _is_of_use(self, name: str) -> bool:
        file = name.rpartition("/")[2].lower()
        if self._label == "agent":
            return file.endswith(".md") and file != "skill.md"
        return file == "skill.md" or file.endswith((".skill", ".zip"))
