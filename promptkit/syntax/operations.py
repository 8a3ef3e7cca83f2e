"""All that a template can do to a value, each paid for from a fixed number of steps.

Steps rather than seconds, so that a template fails or passes alike on every replica.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from jinja2 import StrictUndefined, Undefined, filters, pass_context, tests
from jinja2.runtime import Context, LoopContext

from promptkit._base.files import FileProblem
from promptkit._base.lazy import regex
from promptkit.syntax.context import MAX_DIGITS

MAX_STEPS = 200_000
MAX_CHARACTERS = 500_000
MAX_FORMAT_CHARACTERS = 200
_CHARACTERS_IN_A_STEP = 100
_LARGEST = 10**MAX_DIGITS

# These take the same time for a value of any size, and the first four accept a missing one.
_FREE = {"default", "d", "defined", "undefined", "length", "count", "first", "last"}
# These walk a text character by character in Python.
_WALKING = {
    "join", "list", "map", "max", "min", "reject", "rejectattr", "select", "selectattr", "sort",
    "sum", "title", "unique", "urlencode",
}  # fmt: skip
_FILTERS = _WALKING | {
    "abs", "capitalize", "count", "d", "default", "dictsort", "first", "float", "format", "int",
    "items", "last", "length", "lower", "replace", "reverse", "round", "string", "tojson", "trim",
    "truncate", "upper",
}  # fmt: skip
_TESTS = set(tests.TESTS) - {"callable", "escaped", "filter", "sameas", "test"}
METHODS: dict[str, type] = {
    **dict.fromkeys(["get", "items", "keys", "values"], dict),
    **dict.fromkeys(["isoformat", "strftime", "weekday"], date),
    **dict.fromkeys(["capitalize", "lower", "split", "strip", "title", "upper"], str),
    **dict.fromkeys(["endswith", "startswith"], str),
}
_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    date: ("year", "month", "day", "hour", "minute"),
    timedelta: ("days",),
    LoopContext: ("index", "index0", "revindex", "revindex0", "first", "last", "length"),
}
_WIDE_FIELD = regex(r"%(?:\(.*\))?[-#+ 0_^]*+[0-9]{0,2}+(?:\.[0-9]{0,2}+)?+[0-9*]", re.S)

steps_left: ContextVar[int] = ContextVar("steps_left")


class Null(Undefined):
    """A context's None. It is false, and takes a default, but cannot be written as text."""

    __str__ = Undefined._fail_with_undefined_error

    def __eq__(self, other: object) -> bool:
        return other is None or isinstance(other, Null)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(None)

    def __repr__(self) -> str:
        return "null"


def fault(message: str, line: int = 1) -> FileProblem:
    return FileProblem("bad-template", message, line)


def spend(steps: int) -> None:
    left = steps_left.get() - steps
    if left < 0:
        raise fault(f"it takes over the limit of {MAX_STEPS:,} steps. Loop over less.")
    steps_left.set(left)


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise fault(f"it makes text over the limit of {MAX_CHARACTERS:,} characters.")


def weighed(value: Any) -> Any:
    """The value, once its whole size is paid for. A list that holds another twice pays twice."""
    pending, characters = [value], 0
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            characters += len(item)
        elif isinstance(item, list | tuple | dict):
            spend(len(item))
            pending += [*item, *item.values()] if isinstance(item, dict) else item
        elif isinstance(item, int | Decimal):
            if abs(item) >= _LARGEST:
                raise fault(f"it makes a number over the limit of {MAX_DIGITS} digits.")
        elif isinstance(item, Null):
            continue
        elif isinstance(item, Undefined):
            str(item)  # Raises, unless it is the empty result of an "if" with no "else".
        elif not (item is None or isinstance(item, float | date | timedelta)):
            raise fault('it uses "loop" as a value. Write "loop.index" or the like.')
    check_length(characters)
    spend(1 + characters // _CHARACTERS_IN_A_STEP)
    return value


def member(value: Any, key: Any, label: str) -> Any:
    """A key, an item or one of a few attributes. "order.items" is the key, never the method."""
    spend(1)
    if isinstance(value, Undefined):
        return value  # This lets "a.b | default(...)" work when "a" is missing too.
    weighed(key)
    if isinstance(value, dict | list | tuple | str):
        try:
            return value[key]
        except (LookupError, TypeError):
            pass
    for kind, names in _ATTRIBUTES.items():
        if isinstance(value, kind) and key in names and hasattr(value, key):
            return getattr(value, key)
    return StrictUndefined(name=label)


def call_method(value: Any, name: str, *arguments: Any) -> Any:
    if name != "get" or not isinstance(value, dict):
        weighed(value)
    if not isinstance(value, METHODS[name]):
        raise fault(f'"{name}()" is called on a value of the type {type(value).__name__}.')
    weighed(arguments)
    if name == "strftime":
        _check_format(*arguments)
    elif name == "strip":
        _check_trim(value, *arguments)
    result = getattr(value, name)(*arguments)
    if result is None:
        return Null()
    return weighed(list(result) if name in ("items", "keys", "values") else result)


def call_range(*arguments: int) -> list[int]:
    numbers = range(*arguments)
    spend(len(numbers[: MAX_STEPS + 1]))
    return list(numbers)


def check_operands(operator: str, left: Any, right: Any) -> None:
    weighed(left)
    weighed(right)
    if operator == "%" and isinstance(left, str):
        _check_format(left)
    elif operator == "*":
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, str) and isinstance(times, int):
                check_length(len(repeated) * times)
            elif isinstance(repeated, list | tuple) and isinstance(times, int):
                spend(len(repeated) * max(times, 0))


def _check_format(form: Any, /, *_: Any, **__: Any) -> None:
    text = str(form)
    if len(text) > MAX_FORMAT_CHARACTERS or _WIDE_FIELD.search(text):
        raise fault(
            f"a format is over the limit of {MAX_FORMAT_CHARACTERS} characters, "
            "or has a width over 99."
        )


def _check_join(value: Any, d: Any = "", attribute: Any = None) -> None:
    check_length(len(value) * len(str(d)))


def _check_replace(s: Any, old: Any, new: Any, count: Any = None) -> None:
    check_length(str(s).count(str(old)) * len(str(new)))


def _check_trim(value: Any, chars: Any = None) -> None:
    spend(len(str(value)) * len(chars or "") // _CHARACTERS_IN_A_STEP**2)


def _check_unique(value: Any, *_: Any, **__: Any) -> None:
    # Numbers whose hashes collide make a set quadratic.
    spend(len(value) ** 2 // 200)


def _check_round(value: Any, precision: Any = 0, method: Any = None) -> None:
    if not isinstance(value, int | float | Decimal) or abs(precision) > MAX_DIGITS:
        raise fault(f'"round" takes a number, and a precision of at most {MAX_DIGITS}.')


def _check_sum(iterable: Any, attribute: Any = None, start: Any = 0) -> None:
    if not isinstance(start, int | float | Decimal):
        raise fault('"sum" adds only numbers.')


def _check_tojson(value: Any, indent: Any = None) -> None:
    if indent is not None and indent not in range(9):
        raise fault('"tojson" indents by at most 8.')


def _check_remainder(value: Any, num: Any = 2) -> None:
    # Jinja works these tests out with "%", which formats a text.
    check_operands("%", value, num)


# What could make far more than it was given is checked before it runs.
_CHECKS: Mapping[str, Callable[..., None]] = {
    "format": _check_format,
    "join": _check_join,
    "replace": _check_replace,
    "round": _check_round,
    "sum": _check_sum,
    "tojson": _check_tojson,
    "trim": _check_trim,
    "unique": _check_unique,
    **dict.fromkeys(["divisibleby", "even", "odd"], _check_remainder),
}


def _metered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    # Taking the context also stops Jinja from running it on constants while it compiles.
    @pass_context
    def run(context: Context, value: Any, /, *arguments: Any, **keywords: Any) -> Any:
        spend(1)
        if name in _FREE:
            return context.call(function, value, *arguments, **keywords)
        weighed((value, *arguments, *keywords.values()))
        if name in _WALKING and isinstance(value, str):
            spend(len(value))
        if name in _CHECKS:
            _CHECKS[name](value, *arguments, **keywords)
        result = context.call(function, value, *arguments, **keywords)
        if isinstance(result, Iterator):
            result = list(result)
        # Markup, which "tojson" gives, would escape whatever is added to it.
        return weighed(str.__str__(result) if isinstance(result, str) else result)

    return run


FILTERS = {name: _metered(name, filters.FILTERS[name]) for name in _FILTERS}
TESTS = {name: _metered(name, tests.TESTS[name]) for name in _TESTS}  # type: ignore[arg-type]
TESTS["none"] = _metered("none", lambda value: value is None or isinstance(value, Null))
