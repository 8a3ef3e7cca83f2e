"""A function of the app's as a source."""

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module, util
from pathlib import Path
from typing import Any, NamedTuple

from promptkit._base.files import FileProblem, Note, Withheld
from promptkit.errors import ConfigError, Diagnostic
from promptkit.model import Agent, Kind, Skill, body_of
from promptkit.sources.polled import Polled, cause_of
from promptkit.sources.urls import redacted
from promptkit.sources.walk import Walk
from promptkit.syntax.parser import LOST_POLICY, says_always, stated_name
from promptkit.syntax.templates import compile_template

MAX_ITEMS = 100_000


class _Returned(NamedTuple):
    assets: list[Skill | Agent]
    diagnostics: list[Diagnostic]
    # The assets by their keys, or in a list by their names.
    by_key: dict[str, Skill | Agent]
    # Those of `assets` that only keep the name of a withheld text.
    withheld: list[Skill | Agent]


class Function(Polled[_Returned]):
    """It returns values or the texts of files, as a list or by name."""

    def __init__(self, function: Callable[[], Any], kind: Kind[Any]) -> None:
        inner = function.func if isinstance(function, partial) else function
        # Never its repr, which has an address, and may have a password among its arguments.
        named = inner if hasattr(inner, "__qualname__") else type(inner)
        super().__init__(f"{named.__module__}.{named.__qualname__}()")
        if inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner):
            raise ConfigError(f"{self.name} is async. A source must be a plain function.")
        self._function, self._kind = function, kind

    def start(self, cache: Path | None) -> None:
        try:
            result = self.fetch()
        except Exception as error:
            raise ConfigError(f"{self.name}: {self.describe(error)}") from error
        self._settle(self._next_number(), result, "")

    def refresh(self) -> None:
        # In the caller's thread, to which a database connection may be bound.
        self._ask(self._next_number())

    def fetch(self) -> _Returned:
        given = self._function()
        if isinstance(given, self._kind.build):
            given = [given]
        if isinstance(given, str | bytes) or not isinstance(given, Iterable):
            wanted = self._kind.build.__name__
            raise ConfigError(f"it returned {type(given).__name__}, not a list of {wanted} values.")
        items = given.items() if isinstance(given, Mapping) else ((None, item) for item in given)
        returned = _Returned([], [], {}, [])
        for number, (name, item) in enumerate(items, 1):
            if number > MAX_ITEMS:
                raise ConfigError(f"it returned more than {MAX_ITEMS:,} items, which is the limit.")
            self._add(returned, item, None if name is None else str(name), number)
        return returned

    def _add(self, returned: _Returned, item: object, name: str | None, number: int) -> None:
        place = f"{self.name}[{number - 1 if name is None else repr(name)}]"
        asset: Skill | Agent | None
        try:
            asset, notes = self._read(item, name)
        except FileProblem as problem:
            data = item if isinstance(item, bytes) else str(item).encode(errors="replace")
            asset, notes = self._in_place_of(data, name, problem)
            if isinstance(problem, Withheld) and (own := stated_name(data) or (name or "").strip()):
                returned.withheld.append(self._kind.build(own, "Withheld."))
                returned.assets.append(returned.withheld[-1])
        if asset:
            returned.assets.append(asset)
            returned.by_key.setdefault(name or asset.name, asset)
        for code, line, message, severity in notes:
            returned.diagnostics.append(Diagnostic(code, severity, None, line, message, place))

    def _read(self, item: object, name: str | None) -> tuple[Skill | Agent, list[Note]]:
        if isinstance(item, self._kind.build):
            return item, []
        if not isinstance(item, str | bytes):
            wanted, got = self._kind.build.__name__, type(item).__name__
            raise FileProblem("bad-value", f"expected a {wanted} or a file's text, not {got}.")
        asset, notes = self._kind.parse(item, name)
        fault, last_good = _template_fault(asset), self._last_good(name or asset.name)
        if fault and last_good and not _template_fault(last_good):
            raise FileProblem("bad-template", f"the template cannot be rendered: {fault.message}")
        return asset, notes

    def _last_good(self, key: str) -> Skill | Agent | None:
        before = self._state[0]
        return before.by_key.get(key) if before else None

    def _in_place_of(
        self, data: bytes, name: str | None, problem: FileProblem
    ) -> tuple[Skill | Agent | None, list[Note]]:
        """A text that does not load is treated as a file is: its last good version stays."""
        error = Note(problem.code, problem.line, str(problem), "error")
        last_good = self._last_good(name or stated_name(data))
        if last_good and not isinstance(problem, Withheld):
            message = f"{problem} Its last good version stays in use."
            return last_good, [error._replace(message=message)]
        is_policy = self._kind.build is Skill and says_always(data)
        return None, [error, LOST_POLICY] if is_policy else [error]

    def items(self, result: _Returned, walk: Walk) -> list[Skill | Agent]:
        walk.diagnostics += result.diagnostics
        walk.withheld.update(map(id, result.withheld))
        return result.assets


def _template_fault(asset: Skill | Agent) -> Note | None:
    template = compile_template(body_of(asset)) if asset.template else None
    return template if isinstance(template, Note) else None


def import_function(reference: str) -> Callable[[], Any]:
    """The function of "python:MODULE:NAME", or of "python:FILE.py:NAME"."""
    home, _, name = reference.removeprefix("python:").rpartition(":")
    if not home or not name.isidentifier():
        raise ConfigError(f'Write "{reference}" as python:MODULE:NAME or python:FILE.py:NAME.')
    try:
        module = _import_file(home) if home.endswith(".py") else import_module(home)
        function = getattr(module, name)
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
