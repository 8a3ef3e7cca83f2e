"""Which of a library's skills or agents a filter, a context or a path lets through.

A mask has one flag for each. Those that can be matched come first, in the matcher's order, so the
start of a mask is what the matcher needs.
"""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache, partial
from itertools import combinations
from pathlib import PurePath, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from promptkit.assets.conditions import Context, When, as_when, holds, matches_a_path, paths_in
from promptkit.assets.layouts import place_name
from promptkit.assets.listings import Listing
from promptkit.assets.model import Agent, Skill, bare_name
from promptkit.matching.query import without_host_text
from promptkit.matching.ranking import Mask
from promptkit.matching.text import fold

_REMEMBERED = 2048


class Masks:
    def __init__(self, assets: Sequence[Skill | Agent], listings: Sequence[Listing]) -> None:
        self._assets, self.listings = assets, listings
        # For each of the matcher's documents, its place among the assets.
        self.matchable = [place for place, each in enumerate(listings) if each.is_matchable]
        self._matchable_count = len(self.matchable)
        self.numbers = {listings[place].name: n for n, place in enumerate(self.matchable)}
        # Many share one condition, or one list of patterns, which is then tried once.
        self.conditions: dict[When, list[int]] = {}
        self.patterns: dict[tuple[str, ...], list[int]] = {}
        for each in listings:
            number = self.numbers.setdefault(each.name, len(self.numbers))
            if each.when:
                self.conditions.setdefault(as_when(each.when), []).append(number)
            if each.paths and each.is_matchable:
                self.patterns.setdefault(tuple(each.paths), []).append(number)
        self.of_names = lru_cache(_REMEMBERED)(partial(_of_names, self.numbers))
        self.reached = lru_cache(16)(partial(_reached, self.patterns))
        self._by_context: dict[str, Mask] = {}
        # Pairs of numbers. Where plugins ship the same text, the first that is allowed speaks.
        self.copies = self._copies()

    @cached_property
    def in_order(self) -> NDArray[np.intp]:
        """Each one's number, in the order in which they were loaded."""
        return np.array([self.numbers[each.name] for each in self.listings], np.intp)

    @cached_property
    def always(self) -> frozenset[str]:
        return frozenset(each.name for each in self.listings if each.always)

    @cached_property
    def by_tag(self) -> dict[str, list[str]]:
        """The names of those that have a tag, which is folded."""
        found: dict[str, list[str]] = {}
        for each in self.listings:
            for tag in dict.fromkeys(map(fold, each.tags)):
                found.setdefault(tag, []).append(each.name)
        return found

    @cached_property
    def context_keys(self) -> frozenset[str]:
        """The keys of a context that can change what a request gets."""
        from promptkit.assets.templates import variables

        templates = (self._assets[n] for n, each in enumerate(self.listings) if each.template)
        read = (name for asset in templates for name in variables(asset))
        return self._when_keys.union(read)

    @cached_property
    def _when_keys(self) -> frozenset[str]:
        return frozenset(key for when in self.conditions for key in when)

    @cached_property
    def _by_first_line(self) -> dict[str, list[Skill]]:
        found: dict[str, list[Skill]] = {}
        for each in self._assets:
            if isinstance(each, Skill) and each.instructions:
                found.setdefault(each.instructions.partition("\n")[0], []).append(each)
        return found

    @cached_property
    def _by_folder(self) -> dict[str, list[tuple[str, str]]]:
        found: dict[str, list[tuple[str, str]]] = {}
        for each in self.listings:
            if each.path:
                folder = os.path.basename(os.path.dirname(each.path))
                found.setdefault(folder, []).append((each.name, each.path))
        return found

    @cached_property
    def by_place(self) -> dict[str, list[str]]:
        """The names of the skills whose folder, or whose own file, has a name."""
        found: dict[str, list[str]] = {}
        for each in self.listings:
            if each.path and (place := place_name(each.path)):
                for word in (place, f"{each.plugin}:{place}") if each.plugin else (place,):
                    found.setdefault(word, []).append(each.name)
        return found

    @cached_property
    def _without_patterns(self) -> Mask:
        return self._without(self.patterns.values())[: self._matchable_count]

    def with_body(self, text: str) -> list[str]:
        """The names of the skills whose whole body starts the text."""
        first_line = text.partition("\n")[0]
        skills = self._by_first_line.get(first_line, ())
        return [skill.name for skill in skills if text.startswith(skill.instructions)]

    def with_file(self, path: str) -> list[str]:
        """The names of the skills whose file a path may stand for, from any working folder."""
        parts = PurePosixPath(path.replace("\\", "/").removeprefix("~/")).parts
        skills = self._by_folder.get(parts[-2], ()) if len(parts) > 1 else ()
        return [name for name, file in skills if PurePath(file).parts[-len(parts) :] == parts]

    def holding(self, context: Context) -> Mask | None:
        """Those whose `when` holds. A key that the context lacks hides them."""
        return self._in_context(context, self._when_keys)

    def possible(self, context: Context) -> Mask | None:
        """Those whose `when` may still hold, once the context gets more keys."""
        return self._in_context(context, self._when_keys.intersection(context))

    def allowed(
        self,
        visible: Mask | None,
        only: frozenset[str] | None,
        exclude: frozenset[str],
        paths: tuple[str, ...],
    ) -> Mask | None:
        """For the matcher. None allows all."""
        if visible is None and only is None and not (exclude or self.patterns or self.copies):
            return None
        count = self._matchable_count
        allowed = self._without_patterns.copy()
        if paths:
            allowed[[*self.reached(paths)]] = True
        if visible is not None:
            allowed &= visible[:count]
        if only is not None:
            allowed &= self.of_names(only)[:count]
        if exclude:
            allowed &= ~self.of_names(exclude)[:count]
        if self.copies:
            earlier, later = self.copies
            allowed[later[allowed[earlier]]] = False
        return allowed

    def _in_context(self, context: Context, keys: frozenset[str]) -> Mask | None:
        if not keys:
            return None
        # True equals 1 and "1" does not, so the values' own equality makes no key.
        told = repr([(key, context.get(key)) for key in sorted(keys)])
        if (mask := self._by_context.get(told)) is None:
            mask = self._without(
                numbers
                for when, numbers in self.conditions.items()
                if not holds({key: when[key] for key in keys.intersection(when)}, context)
            )
            if len(self._by_context) >= _REMEMBERED:
                self._by_context.clear()
            if len(told) <= _REMEMBERED:
                self._by_context[told] = mask
        return mask

    def _without(self, groups: Iterable[list[int]]) -> Mask:
        mask = np.ones(len(self.numbers), np.bool_)
        mask[[number for numbers in groups for number in numbers]] = False
        return mask

    def _copies(self) -> tuple[NDArray[np.intp], ...]:
        listings = [self.listings[place] for place in self.matchable]
        renamed = {name for e in listings if e.plugin and (name := bare_name(e)) != e.name}
        groups: dict[tuple[str, ...], list[int]] = {}
        for number, listing in enumerate(listings if renamed else ()):
            if (name := bare_name(listing)) in renamed:
                asset = self._assets[self.matchable[number]]
                body = asset.instructions if isinstance(asset, Skill) else asset.system_prompt
                groups.setdefault((name, asset.description, body), []).append(number)
        pairs = [pair for numbers in groups.values() for pair in combinations(numbers, 2)]
        return tuple(np.array(pairs, np.intp).T) if pairs else ()


def _of_names(numbers: dict[str, int], names: frozenset[str]) -> Mask:
    mask = np.zeros(len(numbers), np.bool_)
    mask[[numbers[name] for name in names if name in numbers]] = True
    return mask


def _reached(patterns: dict[tuple[str, ...], list[int]], paths: tuple[str, ...]) -> dict[int, str]:
    """The numbers of those that a path matches, each with that path."""
    found = ((numbers, matches_a_path(each, paths)) for each, numbers in patterns.items())
    return {number: path for numbers, path in found if path for number in numbers}


def paths_in_play(query: str, context: Context) -> tuple[str, ...]:
    """The files that the app or the user names."""
    given = context.get("paths") or ()
    listed = given if isinstance(given, tuple) else (given,)
    return *(each for each in listed if isinstance(each, str)), *paths_in(without_host_text(query))
