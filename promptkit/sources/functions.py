"""A function as a source, and a file's text as a skill or an agent."""

import inspect
import logging
import os
import sys
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from importlib import import_module, util
from pathlib import Path
from typing import Any, NamedTuple

from attrs import evolve

from promptkit._base.disk_cache import digest
from promptkit._base.files import MAX_FILE_BYTES, FileProblem, Note, decode
from promptkit.catalog.loader import body_of, parse_file
from promptkit.errors import ConfigError, Diagnostic
from promptkit.model import Agent, Asset, Skill
from promptkit.sources.polled import Polled, cause_of
from promptkit.sources.urls import redacted
from promptkit.sources.walk import Walk
from promptkit.syntax.fields import Kind

MAX_ITEMS = 100_000
_logger = logging.getLogger("promptkit")


def parse_text(text: str | bytes, kind: Kind[Asset], name: str | None) -> Asset:
    if not isinstance(text, str | bytes):
        raise ConfigError(f"A {kind.label}'s text must be a string, not {type(text).__name__}.")
    asset: Asset
    try:
        asset, notes = _parsed(text, kind, name)
    except FileProblem as problem:
        what = f'The {kind.label} "{name}"' if name else f"The {kind.label}"
        raise ConfigError(f"{what}, line {problem.line}: {problem}") from problem
    for note in notes:
        _warn_once(f'The {kind.label} "{asset.name}", line {note.line}: {note.message}')
    return asset


@lru_cache(maxsize=4096)
def _warn_once(message: str) -> None:
    """The same text is parsed again at each poll."""
    _logger.warning("%s", message)


def _parsed(given: str | bytes, kind: Kind[Asset], name: str | None) -> tuple[Asset, list[Note]]:
    data = given.encode("utf-8", "surrogatepass") if isinstance(given, str) else given
    if len(data) > MAX_FILE_BYTES:
        message = f"the text has {len(data):,} bytes, over the limit of {MAX_FILE_BYTES:,}."
        raise FileProblem("too-large", message)
    text = decode(data)
    parsed = parse_file(text, kind)
    for note in parsed.notes:
        if note.severity == "error":
            raise FileProblem(note.code, note.message, note.line)
    fields = dict(parsed.fields)
    name = fields.pop("name", "") or unicodedata.normalize("NFC", name or "").strip()
    if not name:
        raise FileProblem("no-name", 'no name. Add "name:" to the frontmatter.')
    body = body_of(text, parsed)
    return kind.build(name, fields.pop("description"), body, **fields), parsed.notes


class _Returned(NamedTuple):
    assets: list[Skill | Agent]
    diagnostics: list[Diagnostic]


class Function(Polled[_Returned]):
    def __init__(self, function: Callable[[], Any], kind: Kind[Any]) -> None:
        inner = function.func if isinstance(function, partial) else function
        # Never its repr, which has an address, and may have a password among its arguments.
        named = inner if hasattr(inner, "__qualname__") else type(inner)
        super().__init__(f"{named.__module__}.{named.__qualname__}()")
        if inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner):
            raise ConfigError(f"{self.name} is async. A source must be a plain function.")
        self._function, self._kind = function, kind
        self._first = ""

    @property
    def cache_name(self) -> str:
        # One closure, partial or method can stand for any tenant, so its skills tell them apart.
        is_unique = inspect.isfunction(self._function) and "<" not in self.name
        return self.name if is_unique else f"{self.name} {self._first}"

    def start(self, cache: Path | None) -> None:
        try:
            result = self.fetch()
        except Exception as error:
            raise ConfigError(f"{self.name}: {self.describe(error)}") from error
        self._settle(self._next_number(), result, "")
        texts = [
            (evolve(a, extra={}), a.instructions if isinstance(a, Skill) else a.system_prompt)
            for a in result.assets
        ]
        self._first = digest(ascii(texts).encode()).hex()

    def refresh(self) -> None:
        # In the caller's thread, to which a database connection may be bound.
        with self._lock:
            number = self._next_number()
        self._ask(number)

    def fetch(self) -> _Returned:
        given = self._function()
        if isinstance(given, self._kind.build):
            given = [given]
        if isinstance(given, str | bytes) or not isinstance(given, Iterable):
            wanted = self._kind.build.__name__
            raise ConfigError(f"it returned {type(given).__name__}, not a list of {wanted} values.")
        items = given.items() if isinstance(given, Mapping) else ((None, item) for item in given)
        returned = _Returned([], [])
        for number, (name, item) in enumerate(items, 1):
            if number > MAX_ITEMS:
                raise ConfigError(f"it returned more than {MAX_ITEMS:,} items, which is the limit.")
            self._add(returned, item, None if name is None else str(name), number)
        return returned

    def _add(self, returned: _Returned, item: object, name: str | None, number: int) -> None:
        if isinstance(item, self._kind.build):
            return returned.assets.append(item)
        place = f"{self.name}[{number - 1 if name is None else repr(name)}]"
        try:
            if not isinstance(item, str | bytes):
                wanted, got = self._kind.build.__name__, type(item).__name__
                raise FileProblem("bad-value", f"expected a {wanted} or a file's text, not {got}.")
            asset, notes = _parsed(item, self._kind, name)
        except FileProblem as problem:
            error = Diagnostic(problem.code, "error", None, problem.line, str(problem), place)
            return returned.diagnostics.append(error)
        returned.assets.append(asset)
        returned.diagnostics.extend(
            Diagnostic(note.code, "warning", None, note.line, note.message, place) for note in notes
        )

    def items(self, result: _Returned, walk: Walk) -> list[Skill | Agent]:
        walk.diagnostics += result.diagnostics
        return result.assets


def import_function(reference: str) -> Callable[[], Any]:
    """The function of "python:MODULE:NAME", or of "python:FILE.py:NAME"."""
    home, _, name = reference.removeprefix("python:").rpartition(":")
    if not home or not name.isidentifier():
        raise ConfigError(f'Write "{reference}" as python:MODULE:NAME or python:FILE.py:NAME.')
    try:
        function = getattr(
            _import_file(home) if home.endswith(".py") else import_module(home), name
        )
    except Exception as error:
        raise ConfigError(f"{reference}: {redacted(cause_of(error))}") from error
    if not callable(function):
        raise ConfigError(f"{reference} is a {type(function).__name__}, not a function.")
    return function  # type: ignore[no-any-return]


def _import_file(path: str) -> object:
    folder, name = os.path.dirname(path), Path(path).stem
    known = sys.modules.get(name)
    if known and getattr(known, "__file__", None) == path:
        return known
    spec = util.spec_from_file_location(name, path)
    assert spec and spec.loader
    # As a script, it may import its neighbours.
    if folder not in sys.path:
        sys.path.append(folder)
    module = util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        if not known:
            del sys.modules[name]
        raise
    return module
