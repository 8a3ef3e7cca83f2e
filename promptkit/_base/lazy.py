"""Values that are made when they are first used, since a short process uses few of them."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, AnyStr, TypeVar, cast

Item = TypeVar("Item")


class _Pattern:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        # Once it is set, a method is found without coming here.
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """`re.compile` for a module's constants. Only its own methods can take the result."""
    return cast("re.Pattern[AnyStr]", _Pattern(pattern, flags))


class LazyList(Sequence[Item]):
    """Each item is made from its number, and then kept. It cannot be sliced."""

    def __init__(self, size: int, make: Callable[[int], Item]) -> None:
        self._numbers, self._make = range(size), make
        self._made: dict[int, Item] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, number: int) -> Item:  # type: ignore[override]
        try:
            return self._made[number]
        except KeyError:
            number = self._numbers[number]
        # Two threads may make one item, and both get the first.
        return self._made.setdefault(number, self._make(number))

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, self._numbers)
