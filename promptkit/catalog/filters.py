"""Filters that outlive a reload, and the fence that a view puts around its skills."""

import logging
from collections.abc import Iterable
from typing import Literal

from attrs import field, frozen

from promptkit.assets.conditions import Context
from promptkit.assets.model import Skill
from promptkit.catalog.library import Library, is_matchable, masks_of, narrowed, resolve_names
from promptkit.errors import ConfigError, NotFoundError

Selectors = tuple[str, ...]
Use = Literal["only", "exclude", "always"]
EVERY_SKILL = "*"
_REMEMBERED = 4096
_logger = logging.getLogger("promptkit")


def selectors(option: str, given: object) -> Selectors:
    listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else [*given]
    if not all(isinstance(each, str) for each in listed):
        raise ConfigError(f'{option} must be a name, "tag:NAME" or a list of them, not {given!r}.')
    return tuple(sorted(map(str, listed)))


class Filters:
    """Turns names and tags into the names of skills, for one kit and its views.

    A selector that has never named anything is a mistake. One whose skills were deleted since
    must not fail every request, and must not let through what it used to keep out.
    """

    def __init__(self) -> None:
        self._holders: dict[str, frozenset[str]] = {}
        self._reported: set[str] = set()
        self._resolved: tuple[object, dict[tuple[Selectors, Use], frozenset[str]]] = None, {}

    def names(self, skills: Library[Skill], selectors: Selectors, use: Use) -> frozenset[str]:
        snapshot, known = self._resolved
        if snapshot is not masks_of(skills) or len(known) >= _REMEMBERED:
            known = {}
            self._resolved = masks_of(skills), known
        if (names := known.get((selectors, use))) is None:
            names = frozenset().union(*(self._resolve(skills, each, use) for each in selectors))
            known[selectors, use] = names
        return names

    def check(self, skills: Library[Skill], named: Iterable[str]) -> None:
        """Raise for a selector that names nothing now, even if it once did."""
        for selector in named:
            if not self.names(skills, (selector,), "only"):
                resolve_names(skills, selector)

    def _resolve(self, skills: Library[Skill], selector: str, use: Use) -> frozenset[str]:
        if selector == EVERY_SKILL and use == "always":
            return frozenset(name for name, skill in skills.items() if is_matchable(skill))
        try:
            names = resolve_names(skills, selector, with_namesakes=use == "exclude")
        except NotFoundError as error:
            if selector not in self._holders:
                raise
            if selector not in self._reported:
                self._reported.add(selector)
                _logger.warning("A filter names nothing that is loaded. %s", error)
            return self._holders[selector] if use == "exclude" else frozenset()
        self._holders[selector] = names
        return names


@frozen
class Fence:
    """What a view holds every request to."""

    # One entry for each view on the way here that gave any. A skill must be in all of them.
    only: tuple[Selectors, ...] = ()
    exclude: Selectors = ()
    always: Selectors = ()
    context: Context = field(factory=dict, hash=False, repr=False)

    def __bool__(self) -> bool:
        return bool(self.only or self.exclude or self.always or self.context)

    def around(self, inner: "Fence") -> "Fence":
        """Both fences. Where their contexts differ, this one's value stands."""
        return Fence(
            tuple(dict.fromkeys(self.only + inner.only)),
            tuple(sorted({*self.exclude, *inner.exclude})),
            tuple(sorted({*self.always, *inner.always})),
            {**inner.context, **self.context},
        )

    def skills(self, skills: Library[Skill], filters: Filters) -> Library[Skill]:
        mask_of = masks_of(skills).of_names
        keep = ~mask_of(filters.names(skills, self.exclude, "exclude"))
        for selectors in self.only:
            keep &= mask_of(filters.names(skills, selectors, "only"))
        return narrowed(skills, keep, self.context)
