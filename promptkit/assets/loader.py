"""Load skills or agents from ordered sources, and again when their files change."""

import os
import time
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple

from attrs import astuple, frozen

from promptkit.assets.checks import check_asset
from promptkit.assets.model import Asset
from promptkit.assets.parsing import Kind, ParsedFile, body_of, parse_file
from promptkit.assets.reading import FileProblem, decode, read_bytes
from promptkit.assets.walking import Found, Root, Walk
from promptkit.cache import digest
from promptkit.errors import Diagnostic, Severity, short_path

# A file can change again without a new time stamp for as long as the coarsest clock's tick.
_CLOCK_TICK_NS = 2_000_000_000
_PLAIN_DOCUMENTS = ("readme", "changelog", "license", "contributing")


@frozen
class Loaded(Generic[Asset]):
    """An asset, with a key that changes whenever its name or text does."""

    asset: Asset
    key: str
    parsed: ParsedFile | None = None
    content: str = ""

    def line_of(self, frontmatter_key: str) -> int:
        return self.parsed.key_lines.get(frontmatter_key, 1) if self.parsed else 1


class _Outcome(NamedTuple, Generic[Asset]):
    found: Found
    loaded: Loaded[Asset] | None
    diagnostics: list[Diagnostic]
    is_settled: bool


class Scan(NamedTuple):
    """The files of each source, before any is read."""

    files: list[list[Found]]
    diagnostics: list[Diagnostic]


class Loader(Generic[Asset]):
    def __init__(self, kind: Kind[Asset], sources: Sequence[Root | Asset]) -> None:
        self.kind: Kind[Asset] = kind
        self.sources: Sequence[Root | Asset] = sources
        self._outcomes: dict[str, _Outcome[Asset]] = {}

    @property
    def is_settled(self) -> bool:
        """False while a file is too fresh for an unchanged scan to prove it unchanged."""
        return all(outcome.is_settled for outcome in self._outcomes.values())

    def scan(self) -> Scan:
        walk = Walk(skills=self.kind.label == "skill")
        files = [walk.files(source) if isinstance(source, Root) else [] for source in self.sources]
        return Scan(files, walk.diagnostics)

    def load(
        self, scan: Scan, known: Mapping[str, ParsedFile]
    ) -> tuple[dict[str, Loaded[Asset]], list[Loaded[Asset]], list[Diagnostic]]:
        """The first of each name, the shadowed, and diagnostics. `known` holds earlier parses."""
        self._outcomes = {
            found.path: self._outcome(found, known) for files in scan.files for found in files
        }
        by_name: dict[str, Loaded[Asset]] = {}
        shadowed: list[Loaded[Asset]] = []
        diagnostics = list(scan.diagnostics)
        for source, files in zip(self.sources, scan.files, strict=True):
            candidates = [] if isinstance(source, Root) else [_defined(source)]
            for found in files:
                outcome = self._outcomes[found.path]
                diagnostics += outcome.diagnostics
                candidates += [outcome.loaded] if outcome.loaded else []
            for loaded in candidates:
                winner = by_name.setdefault(loaded.asset.name, loaded)
                if winner is not loaded:
                    shadowed.append(loaded)
                    diagnostics.append(self._shadowed(loaded, winner.asset))
        return by_name, shadowed, diagnostics

    def _outcome(self, found: Found, known: Mapping[str, ParsedFile]) -> _Outcome[Asset]:
        before = self._outcomes.get(found.path)
        if before and before.found == found and before.is_settled:
            return before
        is_settled = abs(time.time_ns() - found.modified_ns) > _CLOCK_TICK_NS
        last_good = before.loaded if before else None
        try:
            data = read_bytes(found.path)
            content = digest(data).hex()
            if before and before.found == found and last_good and last_good.content == content:
                return before._replace(is_settled=is_settled)
            text = decode(data)
            parsed: ParsedFile = known.get(content) or parse_file(text, self.kind)
        except FileProblem as problem:
            return _Outcome(found, last_good, self._problem(found, problem, last_good), is_settled)
        asset: Asset = self._build(found, parsed, body_of(text, parsed))
        loaded = Loaded(asset, f"{content} {asset.name}", parsed, content)
        diagnostics = [
            Diagnostic(code, "warning", asset.path, line, message)
            for code, line, message in [*parsed.notes, *check_asset(asset, parsed.key_lines)]
        ]
        return _Outcome(found, loaded, diagnostics, is_settled)

    def _build(self, found: Found, parsed: ParsedFile, body: str) -> Asset:
        fields: dict[str, Any] = {**parsed.fields, "path": Path(found.path)}
        folder, _, file = found.path.rpartition(os.sep)
        if self.kind.label == "skill":
            fields |= {"resources": found.resources, "_has_files": found.has_files}
            fallback = folder.rpartition(os.sep)[2]
        else:
            fallback = os.path.splitext(file)[0].removesuffix(".agent")
        name = fields.pop("name", "") or unicodedata.normalize("NFC", fallback).strip() or file
        return self.kind.build(name, fields.pop("description"), body, **fields)

    def _problem(
        self, found: Found, problem: FileProblem, last_good: Loaded[Asset] | None
    ) -> list[Diagnostic]:
        path, message = Path(found.path), str(problem)
        severity: Severity = "error"
        if last_good:
            message += " Its last good version stays in use."
        elif self.kind.label == "agent" and problem.code == "no-frontmatter":
            if path.name.lower().startswith(_PLAIN_DOCUMENTS):
                return []
            severity, message = "info", f"skipped as plain Markdown: {message}"
        return [Diagnostic(problem.code, severity, path, problem.line, message)]

    def _shadowed(self, loser: Loaded[Asset], winner: Asset) -> Diagnostic:
        place = short_path(winner.path) if winner.path else "a definition that was passed in"
        message = (
            f'the {self.kind.label} "{winner.name}" is shadowed by {place}. '
            "Rename one of them to use both."
        )
        return Diagnostic("shadowed", "warning", loser.asset.path, loser.line_of("name"), message)


def _defined(asset: Asset) -> Loaded[Asset]:
    return Loaded(asset, digest(ascii(astuple(asset, recurse=False)).encode()).hex())
