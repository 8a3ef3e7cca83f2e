"""Parse the files of ordered sources into skills or agents, and again when they change."""

import os
import re
import time
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple

from attrs import asdict, field, frozen

from promptkit.assets.fields import (
    Header,
    Kind,
    check_asset,
)
from promptkit.assets.files import FileProblem, Note, decode, read_bytes
from promptkit.assets.model import NEWER_FIELDS, Asset
from promptkit.assets.sources import Source
from promptkit.assets.walk import Found, Stamp, Walk
from promptkit.cache import digest
from promptkit.errors import Diagnostic, Severity, short_path

# A file can change again without a new time stamp for as long as the coarsest clock's tick.
CLOCK_TICK_NS = 2_000_000_000
_PLAIN_DOCUMENTS = ("readme", "changelog", "license", "contributing")


class ParsedFile(NamedTuple):
    """Depends on the file's text alone and holds only JSON values, so it can be cached."""

    fields: dict[str, Any]
    body_start: int
    key_lines: dict[str, int]
    notes: list[Note]


def parse_file(text: str, kind: Kind[Asset]) -> ParsedFile:
    # Imported late: a start from the disk cache has no YAML to parse.
    from promptkit.assets.frontmatter import find_frontmatter, parse_frontmatter

    fenced = find_frontmatter(text)
    if fenced is None:
        # Keys on the first lines mean that the fence is mistyped or missing.
        opening = "\n".join(text[:500].strip().split("\n")[:2])
        has_keys = re.search(r"^\W{0,2}(?:name|description)\W?:", opening, re.M | re.I)
        raise FileProblem(
            "missing-fence" if has_keys else "no-frontmatter",
            'no frontmatter, so no description. Start the file with a line "---", '
            'then "description: ...", then another "---".',
        )
    entries, notes = parse_frontmatter(fenced.header, fenced.first_line, kind.keys)
    header = Header(entries, kind.keys)
    fields = kind.read_fields(header, text[fenced.body_start :])
    filled = {key: value for key, value in fields.items() if value or _empty_matters(key, value)}
    return ParsedFile(filled, fenced.body_start, header.lines, notes + header.notes)


def _empty_matters(key: str, value: object) -> bool:
    return key == "user_invocable" or (key == "tools" and value is not None)


def body_of(text: str, parsed: ParsedFile) -> str:
    """The text after the frontmatter. Blank lines around it go; the first line's indent stays."""
    body = text[parsed.body_start :].rstrip()
    blank = len(body) - len(body.lstrip())
    return body[body.rfind("\n", 0, blank) + 1 :]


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


@frozen
class Scan:
    """What the sources hold, in order of precedence, before any file is read."""

    items: list[Any]  # each a Found, or an asset of the loader's kind
    diagnostics: list[Diagnostic]
    stamps: dict[str, Stamp] = field(eq=False)


class Loader(Generic[Asset]):
    def __init__(self, kind: Kind[Asset], sources: Sequence[Source]) -> None:
        self.kind: Kind[Asset] = kind
        self.sources = sources
        self._outcomes: dict[str, _Outcome[Asset]] = {}

    def has_hidden_edit(self) -> bool:
        """Read again each file that was too fresh for an unchanged scan to prove it unchanged."""
        for path, outcome in self._outcomes.items():
            if not outcome.is_settled:
                is_settled = _is_settled(outcome.found)
                try:
                    content = digest(read_bytes(path)).hex()
                except FileProblem:
                    return True
                if not outcome.loaded or outcome.loaded.content != content:
                    return True
                self._outcomes[path] = outcome._replace(is_settled=is_settled)
        return False

    def scan(self) -> Scan:
        walk = Walk(skills=self.kind.label == "skill")
        items = [item for source in self.sources for item in source.scan(walk)]
        return Scan(items, walk.diagnostics, walk.stamps)

    def load(
        self, scan: Scan, known: Mapping[str, ParsedFile]
    ) -> tuple[dict[str, Loaded[Asset]], list[Loaded[Asset]], list[Diagnostic]]:
        """The first of each name, the shadowed, and diagnostics. `known` holds earlier parses."""
        self._outcomes = {
            item.path: self._outcome(item, known) for item in scan.items if isinstance(item, Found)
        }
        by_name: dict[str, Loaded[Asset]] = {}
        shadowed: list[Loaded[Asset]] = []
        diagnostics = list(scan.diagnostics)
        for item in scan.items:
            if isinstance(item, Found):
                loaded = self._outcomes[item.path].loaded
                diagnostics += self._outcomes[item.path].diagnostics
            else:
                loaded = _defined(item)
            if loaded and (winner := by_name.setdefault(loaded.asset.name, loaded)) is not loaded:
                shadowed.append(loaded)
                diagnostics.append(self._shadowed(loaded, winner.asset))
        return by_name, shadowed, diagnostics

    def _outcome(self, found: Found, known: Mapping[str, ParsedFile]) -> _Outcome[Asset]:
        before = self._outcomes.get(found.path)
        if before and before.found == found and before.is_settled:
            return before
        is_settled = _is_settled(found)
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


def _is_settled(found: Found) -> bool:
    return abs(time.time_ns() - found.modified_ns) > CLOCK_TICK_NS


def _defined(asset: Asset) -> Loaded[Asset]:
    values = tuple(
        (name, value) if name in NEWER_FIELDS else value
        for name, value in asdict(asset, recurse=False).items()
        if value or name not in NEWER_FIELDS
    )
    return Loaded(asset, digest(ascii(values).encode()).hex())
