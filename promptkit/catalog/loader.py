"""Parse the files of ordered sources into skills or agents, and again when they change."""

import os
import time
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple
from weakref import WeakValueDictionary

from attrs import evolve, field, frozen

from promptkit._base.disk_cache import digest
from promptkit._base.files import FileProblem, Note, decode, is_utf8, read_bytes
from promptkit._base.layouts import SET_ASIDE, is_skill_file, place_name
from promptkit.catalog.checks import check_asset
from promptkit.catalog.listings import Listing, listing_of
from promptkit.catalog.names import Claim, settle_names
from promptkit.errors import Diagnostic, Severity
from promptkit.model import Agent, Asset, Kind, Skill, body_of
from promptkit.sources.base import Folder, Source
from promptkit.sources.origins import Origin
from promptkit.sources.roots import project_of, why_empty
from promptkit.sources.walk import Found, Stamp, Target, Unpack, Walk, target_of
from promptkit.syntax.parser import LOST_POLICY, ParsedFile, parse_file, parse_rule, says_always
from promptkit.syntax.templates import compile_template

# A file can change again without a new time stamp for as long as the coarsest clock's tick.
CLOCK_TICK_NS = 2_000_000_000
_PLAIN_DOCUMENTS = ("readme", "changelog", "license", "contributing")
_NOT_UTF8, _RENAME = "a name in this path is not UTF-8", "Rename the folder or file."


@frozen(repr=False, slots=False)
class Loaded(Generic[Asset]):
    """An asset, with a key that changes whenever its name or text does."""

    asset: Asset
    key: str
    parsed: ParsedFile | None = None
    content: str = ""
    # Whether it only keeps the name of a function's withheld text.
    is_stand_in: bool = False

    @cached_property
    def listing(self) -> Listing:
        return listing_of(self.asset)

    @property
    def is_withheld(self) -> bool:
        """Whether its file has a limit that cannot be understood."""
        notes = self.parsed.notes if self.parsed else ()
        return self.is_stand_in or any(note.severity == "error" for note in notes)

    def line_of(self, frontmatter_key: str) -> int:
        return self.parsed.key_lines.get(frontmatter_key, 1) if self.parsed else 1


# What overlays made of their files, so that the many on one library hold each skill once.
_shared: WeakValueDictionary[tuple[str, Found, str], Loaded[Any]] = WeakValueDictionary()


class Outcome(NamedTuple, Generic[Asset]):
    found: Found
    loaded: Loaded[Asset] | None
    diagnostics: list[Diagnostic]
    is_settled: bool


@frozen(repr=False)
class Scan:
    """What the sources hold, in order of precedence, before any file is read."""

    items: Sequence[Any]  # each a Found, or an asset of the loader's kind
    diagnostics: list[Diagnostic]
    stamps: dict[str, Stamp] = field(eq=False)
    # The paths that each named folder gave.
    named: dict[Path, list[str]] = field(factory=dict)
    origins: list[Origin] = field(factory=list)
    project: Path | None = None
    # The cache names of the sources that hold anything.
    source_names: list[str] = field(factory=list)
    roots: Sequence[str] = field(default=(), eq=False)
    started_ns: int = field(default=0, eq=False)
    # A digest of the rest, for a scan that comes from the disk cache.
    key: str = field(default="", eq=False)
    withheld: set[int] = field(factory=set, eq=False)
    targets: dict[str, Target] = field(factory=dict, eq=False)

    def was_swapped(self) -> bool:
        """Whether a root or a link has led elsewhere since it was scanned."""
        return any(target_of(path) != target for path, target in self.targets.items())


class Loader(Generic[Asset]):
    def __init__(self, kind: Kind[Asset], sources: Sequence[Source]) -> None:
        self.kind: Kind[Asset] = kind
        self.sources = sources
        self._outcomes: dict[str, Outcome[Asset]] = {}
        self._resumed: Sequence[Outcome[Asset]] = ()
        self._project: Path | None = None
        self._is_overlay = False
        # What each folder gave when it was last there.
        self._last_seen: dict[Path, tuple[Sequence[Any], list[Origin]]] = {}

    @property
    def outcomes(self) -> list[Outcome[Asset]]:
        """What the last load made of each file."""
        return list(self._outcomes.values())

    def resume(self, outcomes: Sequence[Outcome[Asset]]) -> None:
        """Go on from an earlier process's outcomes. Only a reload or a watcher looks at them."""
        self._resumed = outcomes

    def _catch_up(self) -> None:
        self._outcomes |= {each.found.path: each for each in self._resumed}
        self._resumed = ()

    def has_hidden_edit(self) -> bool:
        """Read again each file that was too fresh for an unchanged scan to prove it unchanged."""
        self._catch_up()
        for path, outcome in self._outcomes.items():
            if not outcome.is_settled:
                is_settled = _is_settled(outcome.found)
                if not (outcome.loaded and has_content(outcome.found, outcome.loaded.content)):
                    return True
                self._outcomes[path] = outcome._replace(is_settled=is_settled)
        return False

    def distrust_stamps(self) -> None:
        """Have the next load read every file. A swap may have put another's text under a stamp."""
        self._catch_up()
        self._outcomes = {p: each._replace(is_settled=False) for p, each in self._outcomes.items()}

    def follow(self, before: Path, after: Path) -> None:
        """A source has a new copy. Its files keep their last good versions."""
        self._catch_up()
        old, new = f"{before}{os.sep}", f"{after}{os.sep}"
        for path in [path for path in self._outcomes if path.startswith(old)]:
            self._outcomes[new + path.removeprefix(old)] = self._outcomes.pop(path)

    def scan(self, unpack: Unpack, is_quick: bool) -> Scan:
        started_ns = time.time_ns()
        walk: Walk = Walk(skills=self.kind.label == "skill", unpack=unpack)
        held = [(source.cache_name, self._items(source, walk, is_quick)) for source in self.sources]
        return Scan(
            [item for _, items in held for item in items],
            walk.diagnostics,
            walk.stamps,
            named={root: [each.path for each in walk.roots[root]] for root in walk.named},
            origins=walk.origins,
            project=walk.project,
            source_names=[name for name, items in held if name and items],
            roots=[str(root) for root in walk.roots],
            started_ns=started_ns,
            targets=walk.targets,
            withheld=walk.withheld,
        )

    def _items(self, source: Source, walk: Walk, is_quick: bool) -> Sequence[Any]:
        """A folder that is missing, as it is amid a deploy, gives what it last held."""
        first_origin = len(walk.origins)
        items = source.scan(walk)
        if not isinstance(source, Folder):
            return items
        if os.access(source.path, os.R_OK):
            if not is_quick:
                self._last_seen[source.path] = items, walk.origins[first_origin:]
            return items
        items, origins = self._last_seen.get(source.path, (items, []))
        if items:
            walk.report_missing(os.path.normpath(source.path))
        walk.origins += origins
        return items

    def load(
        self, scan: Scan, known: Mapping[str, ParsedFile], is_overlay: bool = False
    ) -> tuple[list[Loaded[Asset]], list[Loaded[Asset]], list[Diagnostic]]:
        """The first of each name, the shadowed, and diagnostics. `known` holds earlier parses."""
        self._catch_up()
        self._project, self._is_overlay = scan.project, is_overlay
        self._outcomes = {
            item.path: self._outcome(item, known) for item in scan.items if isinstance(item, Found)
        }
        every: list[Loaded[Asset]] = []
        claims: list[Claim[Asset]] = []
        diagnostics = [*scan.diagnostics, *self._empty_roots(scan)]
        for item in scan.items:
            if isinstance(item, Found):
                loaded = self._outcomes[item.path].loaded
                diagnostics += self._outcomes[item.path].diagnostics
            else:
                loaded = _defined(item, is_stand_in=id(item) in scan.withheld)
            if loaded:
                every.append(loaded)
                found = item if isinstance(item, Found) else None
                claims.append(Claim(loaded.asset, loaded.content, loaded.line_of("name"), found))
        winners, clashes = settle_names(claims, self.kind.label)
        named = [_named(every[number], asset) for number, asset in winners.items()]
        shadowed = [loaded for number, loaded in enumerate(every) if number not in winners]
        # A withheld file keeps its name, or a copy without the limit would take its place.
        return [each for each in named if not each.is_withheld], shadowed, diagnostics + clashes

    def _empty_roots(self, scan: Scan) -> Iterator[Diagnostic]:
        """A named folder that gives nothing says why, unless an error has said so already."""
        for root, paths in scan.named.items():
            outcomes: list[Outcome[Asset]] = [
                self._outcomes[path] for path in paths if path in self._outcomes
            ]
            if any(each.loaded for each in outcomes):
                continue
            said = [*scan.diagnostics, *(d for each in outcomes for d in each.diagnostics)]
            errors = (d.path for d in said if d.severity == "error" and d.path)
            if not any(path.is_relative_to(root) for path in errors):
                yield Diagnostic("empty-root", "warning", root, 1, why_empty(root, self.kind.label))

    def _outcome(self, found: Found, known: Mapping[str, ParsedFile]) -> Outcome[Asset]:
        before = self._outcomes.get(found.path)
        if before and before.found == found and before.is_settled:
            return before
        is_settled = _is_settled(found)
        last_good, data = before.loaded if before else None, b""
        try:
            data = read_bytes(found.path)
            content = _content(data, found)
            if before and before.found == found and last_good and last_good.content == content:
                return before._replace(is_settled=is_settled)
            text = decode(data)
            same = _shared.get((self.kind.label, found, content)) if self._is_overlay else None
            earlier = same.parsed if same else known.get(content)
            parsed: ParsedFile = earlier or self._parse(found, text)
            if not (found.path.isascii() or "name" in parsed.fields):
                _check_own_name(found.path, self.kind.label)
            if last_good and not last_good.is_withheld:
                _check_template(parsed, text, last_good.asset)
        except FileProblem as problem:
            if last_good and found.is_manual:
                manual = evolve(last_good.asset, disable_model_invocation=True)
                last_good = _named(last_good, manual)
            diagnostics = self._problem(found, problem, last_good)
            if (not last_good or last_good.is_withheld) and self._says_always(found, data):
                diagnostics.append(_lost_policy(found))
            return Outcome(found, last_good, diagnostics, is_settled)
        asset: Asset = same.asset if same else self._build(found, parsed, parsed.body_in(text))
        loaded = same or Loaded(asset, f"{content} {asset.name}", parsed, content)
        # Its folders may depend on the project, which is each kit's own.
        if self._is_overlay and "CLAUDE_PROJECT_DIR" not in text:
            _shared[self.kind.label, found, content] = loaded
        diagnostics = [
            Diagnostic(code, severity, asset.path, line, message)
            for code, line, message, severity in [*parsed.notes, *_checks(found, asset, parsed)]
        ]
        if loaded.is_withheld and self._says_always(found, data):
            diagnostics.append(_lost_policy(found))
        return Outcome(found, loaded, diagnostics, is_settled)

    def _says_always(self, found: Found, data: bytes) -> bool:
        return self.kind.label == "skill" and found.rank != SET_ASIDE and says_always(data)

    def _parse(self, found: Found, text: str) -> ParsedFile:
        if found.dialect:
            return parse_rule(text, found.dialect)
        return parse_file(text, self.kind.label)

    def _build(self, found: Found, parsed: ParsedFile, body: str) -> Asset:
        fields: dict[str, Any] = {**parsed.fields, "path": Path(found.path), "plugin": found.plugin}
        folder, _, file = found.path.rpartition(os.sep)
        if "${" in body:
            fields["_folders"] = self._folders(found, body)
        if self.kind.label == "skill":
            fields |= {"resources": found.resources, "_has_files": found.has_files}
            if found.is_manual:
                fields["disable_model_invocation"] = True
            fallback = place_name(found.path) if found.dialect else folder.rpartition(os.sep)[2]
        else:
            fallback = os.path.splitext(file)[0].removesuffix(".agent")
        name = fields.pop("name", "") or unicodedata.normalize("NFC", fallback).strip() or file
        return self.kind.build(name, fields.pop("description"), body, **fields)

    def _folders(self, found: Found, body: str) -> tuple[tuple[str, str], ...]:
        roots = ("CLAUDE_PLUGIN_ROOT", "CURSOR_PLUGIN_ROOT", "extensionPath")
        folders = dict.fromkeys(roots, found.plugin_root) if found.plugin_root else {}
        if "${CLAUDE_PROJECT_DIR}" in body:
            folders["CLAUDE_PROJECT_DIR"] = str(self._project or project_of(Path(found.path)))
        return tuple(folders.items())

    def _problem(
        self, found: Found, problem: FileProblem, last_good: Loaded[Asset] | None
    ) -> list[Diagnostic]:
        path, message = Path(found.path), str(problem)
        severity: Severity = "error"
        if last_good and not last_good.is_withheld:
            message += " Its last good version stays in use."
        elif self.kind.label == "agent" and problem.code == "no-frontmatter":
            if path.name.lower().startswith(_PLAIN_DOCUMENTS):
                return []
            severity, message = "info", f"skipped as plain Markdown: {message}"
        return [Diagnostic(problem.code, severity, path, problem.line, message)]


def _lost_policy(found: Found) -> Diagnostic:
    return Diagnostic(LOST_POLICY.code, "error", Path(found.path), 1, LOST_POLICY.message)


def _content(data: bytes, found: Found) -> str:
    """Names a parse. The same bytes mean something else in another dialect."""
    return digest(data).hex() + found.dialect


def _check_own_name(path: str, kind: str) -> None:
    """For a file whose name, or whose folder's, is about to become the name in prompts."""
    is_in_a_folder = kind == "skill" and is_skill_file(os.path.basename(path))
    if not is_utf8(os.path.basename(os.path.dirname(path) if is_in_a_folder else path)):
        raise FileProblem("encoding", f"{_NOT_UTF8}, and the {kind} has no other name. {_RENAME}")


def _check_template(parsed: ParsedFile, text: str, before: Skill | Agent) -> None:
    """An edit that breaks a template must not replace a version that works."""
    if not parsed.fields.get("template"):
        return
    body = parsed.body_in(text)
    fault = compile_template(body)
    was_faulty = before.template and isinstance(compile_template(body_of(before)), Note)
    if isinstance(fault, Note) and not was_faulty:
        line = text.count("\n", 0, text.find(body, parsed.body_start)) + fault.line
        raise FileProblem("bad-template", f"the template cannot be rendered: {fault.message}", line)


def has_content(found: Found, content: str) -> bool:
    try:
        return _content(read_bytes(found.path), found) == content
    except FileProblem:
        return False


def _checks(found: Found, asset: Asset, parsed: ParsedFile) -> Iterator[Note]:
    if not is_utf8(found.path):
        yield Note("encoding", 1, f"{_NOT_UTF8}, so a prompt cannot point to it. {_RENAME}")
    if not found.dialect:
        # A plugin that is one skill gets whatever folder its host clones it into.
        is_whole_plugin = found.plugin_root and os.path.dirname(found.path) == found.plugin_root
        for note in check_asset(asset, parsed.key_lines):
            if not (is_whole_plugin and note.code == "name-folder"):
                yield note


def _named(loaded: Loaded[Asset], asset: Asset) -> Loaded[Asset]:
    if asset is loaded.asset:
        return loaded
    key = loaded.key if asset.name == loaded.asset.name else f"{loaded.key} {asset.name}"
    return evolve(loaded, asset=asset, key=key)


def has_settled(stamped_ns: int, now_ns: int) -> bool:
    return abs(now_ns - stamped_ns) > CLOCK_TICK_NS


def _is_settled(found: Found) -> bool:
    return has_settled(found.modified_ns, time.time_ns())


def _defined(asset: Asset, is_stand_in: bool) -> Loaded[Asset]:
    key = digest(ascii((asset, body_of(asset))).encode()).hex()
    return Loaded(asset, key, is_stand_in=is_stand_in)
