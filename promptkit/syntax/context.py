"""What an app knows about a request, and whether a `when` holds for it."""

import math
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any, NoReturn
from unicodedata import normalize

from promptkit._base.lazy import regex
from promptkit.errors import ConfigError

Context = Mapping[str, Any]
When = Mapping[str, tuple[str, ...]]

MAX_CONTEXT_VALUES = 10_000
MAX_CONTEXT_CHARACTERS = 1_000_000
MAX_CONTEXT_DEPTH = 16
MAX_DIGITS = 100

_LARGEST = 10**MAX_DIGITS
# "007" is an ID rather than the number 7.
_NUMBER = regex(r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?")
_SPELLINGS = {True: ("true", "yes", "on"), False: ("false", "no", "off")}


class ReadOnly(dict[str, Any]):
    """Unlike a mapping proxy, this can be pickled, copied and written as JSON."""

    __slots__ = ()

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("This mapping is read-only. Change a copy that dict() makes.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


class _Checked(ReadOnly):
    """What `plain_context` returns, and so need not copy again."""

    __slots__ = ()


_NO_CONTEXT = _Checked()
_NO_CONDITIONS = ReadOnly()


def plain_context(value: object) -> Context:
    """A read-only deep copy, with tuples for lists. None is the empty context.

    Raises:
        ConfigError: It holds more than plain data, or is over a limit.
    """
    if value is None:
        return _NO_CONTEXT
    if isinstance(value, _Checked):
        return value
    if not isinstance(value, Mapping):
        raise ConfigError(
            f'context must be a mapping, such as {{"plan": "pro"}}, not {type(value).__name__}.'
        )
    return _Checked(_Copier().copy(value, ()))


class _Copier:
    """Its errors name a value's place and type but never the value, since they reach logs."""

    def __init__(self) -> None:
        self._values = self._characters = 0

    def copy(self, value: object, place: tuple[str | int, ...]) -> Any:
        if isinstance(value, Enum):
            value = value.value
        if isinstance(value, str):
            return self._text(value)
        if value is None or isinstance(value, bool | date):
            return value
        if isinstance(value, int | float | Decimal):
            return _number(value, place)
        if not isinstance(value, Mapping | list | tuple | set | frozenset):
            raise ConfigError(
                f"{_name(place)} has the type {type(value).__name__}. Pass text, a number, "
                "a boolean, None, a date, or a list or mapping of these."
            )
        self._values += len(value)
        if self._values > MAX_CONTEXT_VALUES:
            raise _over_limit(f"{MAX_CONTEXT_VALUES:,} values")
        if len(place) >= MAX_CONTEXT_DEPTH:
            raise _over_limit(f"{MAX_CONTEXT_DEPTH} levels")
        if isinstance(value, Mapping):
            if not all(isinstance(key, str) for key in value):
                raise ConfigError(f"The keys of {_name(place)} must be text.")
            return ReadOnly(
                {self._text(key): self.copy(item, (*place, key)) for key, item in value.items()}
            )
        items = [self.copy(item, (*place, number)) for number, item in enumerate(value)]
        # A set's order differs between processes, and replicas must agree.
        return tuple(sorted(items, key=repr) if isinstance(value, set | frozenset) else items)

    def _text(self, text: str) -> str:
        self._characters += len(text)
        if self._characters > MAX_CONTEXT_CHARACTERS:
            raise _over_limit(f"{MAX_CONTEXT_CHARACTERS:,} characters")
        # A subclass could bring behaviour of its own into a template.
        return str.__str__(text)


def _number(value: int | float | Decimal, place: tuple[str | int, ...]) -> int | float | Decimal:
    if isinstance(value, Decimal):
        has_few_digits = len(value.as_tuple().digits) <= MAX_DIGITS
        if value.is_finite() and has_few_digits and abs(value.adjusted()) < MAX_DIGITS:
            return Decimal(value)
    elif isinstance(value, float):
        if math.isfinite(value):
            return float(value)
    elif abs(value) < _LARGEST:
        return int(value)
    raise ConfigError(f"{_name(place)} must be a finite number of at most {MAX_DIGITS} digits.")


def _name(place: tuple[str | int, ...]) -> str:
    return "context" + "".join(f"[{repr(step)[:40]}]" for step in place)


def _over_limit(limit: str) -> ConfigError:
    return ConfigError(f"context is over the limit of {limit}. Pass only what skills use.")


def as_when(given: object) -> When:
    """Each key with its allowed values as text. A key that allows none never holds.

    Raises:
        ConfigError: It is no mapping from keys to values or lists of values.
    """
    if given is None:
        return _NO_CONDITIONS
    if not isinstance(given, Mapping):
        raise ConfigError(f'when must be a mapping, such as {{"plan": "pro"}}, not {given!r:.80}.')
    return ReadOnly({key: _allowed(key, given[key]) for key in given}) if given else _NO_CONDITIONS


def _allowed(key: object, values: object) -> tuple[str, ...]:
    if not isinstance(key, str) or not key.strip():
        raise ConfigError(f"The keys of when must be text that is not blank, not {key!r:.80}.")
    if isinstance(values, set | frozenset):
        values = sorted(values, key=repr)
    texts = []
    for value in values if isinstance(values, list | tuple) else [values]:
        value = value.value if isinstance(value, Enum) else value
        if not isinstance(value, str | int | float | Decimal | date) or value == "":
            raise ConfigError(f'"{key[:40]}" in when needs a value, or a flat list of values.')
        texts.append(str(value).lower() if isinstance(value, bool) else _as_text(value))
    return tuple(dict.fromkeys(texts))


def holds(when: When, context: Context) -> bool:
    """Whether the context has an allowed value for every key. In a list, one item is enough."""
    for key, allowed in when.items():
        value = context.get(key)
        if isinstance(value, list | tuple):
            if not any(_is_allowed(item, allowed) for item in value):
                return False
        elif not _is_allowed(value, allowed):
            return False
    return True


def _is_allowed(value: object, allowed: tuple[str, ...]) -> bool:
    """A file's values are all text, so the type of the context's value says how to read them."""
    if isinstance(value, str | date):
        text = _as_text(value)
        if text in allowed:
            return True
        # A header or a flag can only spell a boolean.
        is_flag = len(text) < 6 and text.lower() in ("true", "false")
        return is_flag and any(each.lower() == text.lower() for each in allowed)
    if isinstance(value, bool):
        return any(each.lower() in _SPELLINGS[value] for each in allowed)
    if isinstance(value, int | float | Decimal):
        number = Decimal(str(value))
        return str(value) in allowed or any(
            _NUMBER.fullmatch(each) and Decimal(each) == number for each in allowed
        )
    return False


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else normalize("NFC", str(value))
