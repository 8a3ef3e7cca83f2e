"""The caps that stop a runaway template: on each value, and on all that one rendering handles.

They count sizes rather than seconds, so a template passes or fails alike on every replica.
"""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from jinja2 import StrictUndefined, Undefined

from promptkit._base.files import FileProblem
from promptkit._base.lazy import regex
from promptkit.syntax.context import MAX_DIGITS

MAX_CHARACTERS = 500_000
MAX_ITEMS = 200_000
MAX_FORMAT_CHARACTERS = 200
_CHARACTERS_IN_AN_ITEM = 100
_LARGEST = 10**MAX_DIGITS
# A field of "%" or "strftime" whose width or precision has three digits, or is "*".
_WIDE_FIELD = regex(r"(?s)%(?:\(.*\))?[-#+ 0_^]*+[0-9]{0,2}+(?:\.[0-9]{0,2}+)?+[0-9*]")
# These go through a text one character at a time, as if it were a list.
_WALKING_FILTERS = ("max", "min", "reject", "rejectattr", "select", "selectattr", "sort", "title")

items_left: ContextVar[int] = ContextVar("items_left")


def fault(message: str, line: int = 1) -> FileProblem:
    return FileProblem("bad-template", message, line)


def count_items(items: int) -> None:
    items_left.set(items_left.get() - items)
    if items_left.get() < 0:
        raise fault(f"it handles over the limit of {MAX_ITEMS:,} items. Loop over less.")


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise fault(f"it makes text over the limit of {MAX_CHARACTERS:,} characters.")


def capped(value: Any) -> Any:
    """The value, if it is plain data within the caps. A list that it holds twice counts twice."""
    pending, characters = [value], 0
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            characters += len(item)
        elif isinstance(item, list | tuple | dict):
            count_items(len(item))
            pending += [*item, *item.values()] if isinstance(item, dict) else item
        elif isinstance(item, int | Decimal):
            if abs(item) >= _LARGEST:
                raise fault(f"it makes a number over the limit of {MAX_DIGITS} digits.")
        elif isinstance(item, StrictUndefined):
            str(item)  # This raises the error that names what is missing.
        elif not isinstance(item, float | date | timedelta | Undefined | None):
            raise fault('it uses "loop" as a value. Write "loop.index" or the like.')
    check_length(characters)
    count_items(1 + characters // _CHARACTERS_IN_AN_ITEM)
    return value


def check_operator(operator: str, left: Any, right: Any) -> None:
    """Refuse, before it runs, a repetition or a format that would make too much."""
    if operator == "%" and isinstance(left, str):
        _check_format(left)
    elif operator == "*":
        repeated, times = (right, left) if isinstance(left, int) else (left, right)
        if isinstance(repeated, str):
            check_length(len(repeated) * times)
        elif isinstance(repeated, list | tuple):
            count_items(len(repeated) * max(times, 0))


def check_filter(name: str, value: Any, arguments: Sequence[Any], named: Mapping[str, Any]) -> None:
    """Refuse, before it runs, a filter, test or method that would make or do too much."""

    def argument(place: int, keyword: str) -> Any:
        return arguments[place] if place < len(arguments) else named.get(keyword, "")

    # Jinja works these three tests out with "%", which formats a text.
    if name in ("format", "divisibleby", "even", "odd"):
        _check_format(str(value))
    elif name == "strftime()":
        _check_format(argument(0, "format"))
    elif name == "join":
        check_length(len(value) * len(str(argument(0, "d"))))
    elif name == "replace":
        check_length(str(value).count(str(argument(0, "old"))) * len(str(argument(1, "new"))))
    elif name == "round" and abs(argument(0, "precision") or 0) > MAX_DIGITS:
        raise fault(f'"round" takes a precision of at most {MAX_DIGITS}.')
    elif name == "round" and not isinstance(value, int | float | Decimal):
        raise fault('"round" takes only numbers.')
    elif name == "tojson" and (argument(0, "indent") or 0) not in range(9):
        raise fault('"tojson" indents by at most 8.')
    elif name == "sum" and isinstance(argument(1, "start"), list | tuple):
        raise fault('"sum" adds only numbers.')
    elif name in ("trim", "strip()"):
        # Each character of the text may be compared with each one that is to be stripped.
        count_items(len(str(value)) * len(argument(0, "chars") or "") // 10_000)
    elif name == "unique":
        # Numbers whose hashes collide make a set quadratic.
        count_items(len(value) + len(value) ** 2 // 200)
    elif name in _WALKING_FILTERS and isinstance(value, str):
        count_items(len(value))


def _check_format(text: str) -> None:
    if len(text) > MAX_FORMAT_CHARACTERS or _WIDE_FIELD.search(text):
        raise fault(
            f"a format is over the limit of {MAX_FORMAT_CHARACTERS} characters, "
            "or has a width over 99."
        )
