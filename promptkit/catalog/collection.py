"""All the skills, or all the agents, of one snapshot, with the lookups that requests need.

Each has a number. Those that can be matched come first, in the matcher's order, so the start of a
mask over the numbers is what the matcher needs.
"""

import copy
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import combinations
from pathlib import PurePath, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from promptkit._base.layouts import place_name
from promptkit.catalog.listings import Listing
from promptkit.errors import not_found
from promptkit.matching.document import Document
from promptkit.matching.matcher import Matcher
from promptkit.matching.ranking import Mask
from promptkit.matching.text import fold
from promptkit.model import Agent, Asset, Skill, bare_name, full_name
from promptkit.syntax.context import Context, When, as_when, holds
from promptkit.syntax.globs import matches_a_path
from promptkit.syntax.values import without_examples

TAG_PREFIX = "tag:"
_REMEMBERED = 2048
_RETIRED = 'The filter "%s" now names nothing that is loaded among the %ss.'
_logger = logging.getLogger("promptkit")


def as_document(asset: Skill | Agent) -> Document:
    description = without_examples(asset.description)
    if isinstance(asset, Skill):
        description, body = f"{description}\n\n{asset.when_to_use}".strip(), asset.instructions
    else:
        body = asset.system_prompt
    return Document(asset.name, description, body, asset.triggers, asset.tags, asset.examples)


class Collection(Mapping[str, Asset]):
    """A mapping by name. One that came with a plugin is also found as "plugin:name".

    After a warm start an asset is built when it is first read, so lookups use the listings.
    """

    def __init__(
        self,
        kind: str,
        assets: Sequence[Asset],
        listings: Sequence[Listing],
        matcher: Matcher,
        top_k: int,
        earlier: "Collection[Asset] | None" = None,
    ) -> None:
        self.kind: str = kind
        self.listings, self.matcher, self.top_k = listings, matcher, top_k
        self._assets: Sequence[Asset] = assets
        self._places = [place for place, each in enumerate(listings) if each.is_matchable]
        self.matchable_count = len(self._places)
        self._places += [place for place, each in enumerate(listings) if not each.is_matchable]
        self.names = [listings[place].name for place in self._places]
        self.numbers: dict[str, int] = {}
        # Many share one condition, or one list of patterns, which is then tried once.
        self.conditions: dict[When, list[int]] = {}
        self.patterns: dict[tuple[str, ...], list[int]] = {}
        self._namesakes: dict[str, list[str]] = {}
        for number, place in enumerate(self._places):
            self._add(number, listings[place])
        self.reached = lru_cache(16)(partial(_reached, self.patterns))
        self._with_eagerness = lru_cache(16)(Matcher.with_eagerness)
        self.copies = self._copies()
        # What the names and tags that a reload took away used to stand for.
        self.retired: dict[str, list[str]] = _retired(earlier, self) if earlier else {}
        self._masks: dict[object, Mask] = {}

    def _add(self, number: int, listing: Listing) -> None:
        self.numbers[listing.name] = number
        if listing.plugin:
            self.numbers.setdefault(full_name(listing), number)
            self._namesakes.setdefault(bare_name(listing), []).append(listing.name)
        if listing.when:
            self.conditions.setdefault(as_when(listing.when), []).append(number)
        if listing.paths and listing.is_matchable:
            self.patterns.setdefault(tuple(listing.paths), []).append(number)

    def __getitem__(self, name: str) -> Asset:
        if name not in self.numbers:
            raise not_found(self.kind, str(name), self)
        return self.numbered(self.numbers[name])

    def __contains__(self, name: object) -> bool:
        return name in self.numbers

    def __iter__(self) -> Iterator[str]:
        return (each.name for each in self.listings)

    def __len__(self) -> int:
        return len(self.names)

    def numbered(self, number: int) -> Asset:
        return self._assets[self._places[number]]

    def matcher_at(self, eagerness: float | None) -> Matcher:
        return self.matcher if eagerness is None else self._with_eagerness(self.matcher, eagerness)

    def with_matcher(self, matcher: Matcher) -> "Collection[Asset]":
        """The same skills or agents, under another matcher of the same documents."""
        other = copy.copy(self)
        other.matcher = matcher
        other._with_eagerness = lru_cache(16)(Matcher.with_eagerness)
        return other

    # By name and tag

    @cached_property
    def tags(self) -> dict[str, list[str]]:
        """The names of those that have each tag, which is folded and written as "tag:NAME"."""
        found: dict[str, list[str]] = {}
        for each in self.listings:
            for tag in dict.fromkeys(map(fold, each.tags)):
                found.setdefault(TAG_PREFIX + tag, []).append(each.name)
        return found

    @cached_property
    def always(self) -> frozenset[str]:
        return frozenset(each.name for each in self.listings if each.always)

    def named(self, selector: str) -> list[str]:
        """The names that a name or a "tag:NAME" stands for."""
        if selector in self.numbers:
            return [self.names[self.numbers[selector]]]
        return self.tags.get(_folded(selector), [])

    def has_known(self, selector: str) -> bool:
        """A filter that was right before a reload is no typing error after it."""
        return bool(self.named(selector)) or _folded(selector) in self.retired

    def named_mask(self, selectors: tuple[str, ...], is_exclusion: bool = False) -> Mask:
        """An exclusion reaches further, so that no plugin and no lost tag lets a name back in."""
        if (mask := self._masks.get((selectors, is_exclusion))) is not None:
            return mask
        names: list[str] = []
        selector: str
        for selector in selectors:
            names += self.named(selector)
            former: list[str] = self.retired.get(_folded(selector), [])
            if former:
                _logger.warning(_RETIRED, selector, self.kind)
            if is_exclusion:
                names += [*former, *self._namesakes.get(selector, ())]
        mask = ~self._all_but([self.numbers[name] for name in names if name in self.numbers])
        return self._remember((selectors, is_exclusion), mask)

    # By context

    @cached_property
    def when_keys(self) -> frozenset[str]:
        return frozenset(key for when in self.conditions for key in when)

    @cached_property
    def context_keys(self) -> frozenset[str]:
        """The keys of a context that a `when` or a template reads."""
        from promptkit.syntax.templates import variables

        templates = (self._assets[n] for n, each in enumerate(self.listings) if each.template)
        return self.when_keys.union(*(variables(as_document(each).body) for each in templates))

    def holding_mask(self, context: Context, keys: frozenset[str]) -> Mask:
        """Those whose `when` holds as far as these keys go."""
        # True equals 1 and "1" does not, so the values' own equality makes no key.
        values = repr([(key, context.get(key)) for key in sorted(keys)])
        if (mask := self._masks.get(values)) is not None:
            return mask
        failing = []
        for when, numbers in self.conditions.items():
            if not holds({key: when[key] for key in keys.intersection(when)}, context):
                failing += numbers
        mask = self._all_but(failing)
        return self._remember(values, mask) if len(values) <= _REMEMBERED else mask

    # By file

    @cached_property
    def mask_without_patterns(self) -> Mask:
        return self._all_but(number for numbers in self.patterns.values() for number in numbers)

    @cached_property
    def by_folder(self) -> dict[str, list[str]]:
        """The names of the skills whose folder, or whose own file, has a name."""
        found: dict[str, list[str]] = {}
        for each in self.listings:
            if each.path and (place := place_name(each.path)):
                found.setdefault(place, []).append(each.name)
                if each.plugin:
                    found.setdefault(f"{each.plugin}:{place}", []).append(each.name)
        return found

    def with_file(self, path: str) -> list[str]:
        """The names of the skills whose file a path may stand for, from any working folder."""
        parts = PurePosixPath(path.replace("\\", "/").removeprefix("~/")).parts
        skills = self._files.get(parts[-2], ()) if len(parts) > 1 else ()
        return [name for name, file in skills if PurePath(file).parts[-len(parts) :] == parts]

    def with_body(self, text: str) -> list[str]:
        """The names of the skills whose whole body starts the text."""
        skills = self._first_lines.get(text.partition("\n")[0], ())
        return [skill.name for skill in skills if text.startswith(skill.instructions)]

    @cached_property
    def _files(self) -> dict[str, list[tuple[str, str]]]:
        found: dict[str, list[tuple[str, str]]] = {}
        for each in self.listings:
            if each.path:
                folder = os.path.basename(os.path.dirname(each.path))
                found.setdefault(folder, []).append((each.name, each.path))
        return found

    @cached_property
    def _first_lines(self) -> dict[str, list[Skill]]:
        found: dict[str, list[Skill]] = {}
        for each in self._assets:
            if isinstance(each, Skill) and each.instructions:
                found.setdefault(each.instructions.partition("\n")[0], []).append(each)
        return found

    def _all_but(self, numbers: Iterable[int]) -> Mask:
        mask = np.ones(len(self.names), np.bool_)
        mask[list(numbers)] = False
        return mask

    def _remember(self, key: object, mask: Mask) -> Mask:
        if len(self._masks) >= _REMEMBERED:
            self._masks.clear()
        self._masks[key] = mask
        return mask

    def _copies(self) -> tuple[NDArray[np.intp], ...]:
        """The earlier and the later numbers of each pair that plugins ship with the same text."""
        pairs: list[tuple[int, int]] = []
        for name in self._namesakes:
            namesakes: list[str] = self._namesakes[name]
            if namesakes == [name]:
                continue
            groups: dict[tuple[str, str], list[int]] = {}
            for number in sorted({self.numbers[n] for n in (name, *namesakes) if n in self}):
                if number < self.matchable_count:
                    text = as_document(self.numbered(number))
                    groups.setdefault((text.description, text.body), []).append(number)
            pairs += [pair for numbers in groups.values() for pair in combinations(numbers, 2)]
        return tuple(np.array(pairs, np.intp).T) if pairs else ()


def _retired(earlier: Collection[Any], later: Collection[Any]) -> dict[str, list[str]]:
    deleted = {name: [name] for name in earlier.numbers.keys() - later.numbers.keys()}
    former = earlier.retired | earlier.tags | deleted
    return {selector: names for selector, names in former.items() if not later.named(selector)}


def _folded(selector: str) -> str:
    if selector.startswith(TAG_PREFIX):
        return TAG_PREFIX + fold(selector.removeprefix(TAG_PREFIX))
    return selector


def _reached(patterns: dict[tuple[str, ...], list[int]], paths: tuple[str, ...]) -> dict[int, str]:
    """The numbers of those that a path matches, each with that path."""
    found = ((numbers, matches_a_path(each, paths)) for each, numbers in patterns.items())
    return {number: path for numbers, path in found if path for number in numbers}
