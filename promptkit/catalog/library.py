"""A read-only mapping of skills or agents that can also rank them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Generic

import numpy as np
from attrs import field, frozen

from promptkit.assets.examples import without_examples
from promptkit.assets.model import Agent, Asset, Skill
from promptkit.errors import ConfigError, NotFoundError, check_count, not_found
from promptkit.matching.evidence import Evidence
from promptkit.matching.matcher import Mask, Matcher, Ranking
from promptkit.matching.profile import Document
from promptkit.matching.reasons import explain_choice
from promptkit.matching.text import fold

Names = str | Iterable[str] | None
_TAG_PREFIX = "tag:"
_logger = logging.getLogger("promptkit")


@frozen
class Match(Generic[Asset]):
    """A skill or agent, and how well it fits a query."""

    name: str
    score: float
    asset: Asset = field(repr=False)
    # Working out the evidence costs more than the match, so it waits until someone asks.
    _explain: Callable[[], tuple[Evidence, ...]] = field(repr=False, eq=False, default=tuple)

    @cached_property
    def evidence(self) -> tuple[Evidence, ...]:
        """The parts of the score, largest first."""
        return self._explain()

    def __reduce__(self) -> tuple[Any, ...]:
        return Match, (self.name, self.score, self.asset, partial(tuple, self.evidence))


def is_matchable(asset: Skill | Agent) -> bool:
    return not (isinstance(asset, Skill) and asset.disable_model_invocation)


def as_document(asset: Skill | Agent) -> Document:
    description = without_examples(asset.description)
    if isinstance(asset, Skill):
        description, body = f"{description}\n\n{asset.when_to_use}".strip(), asset.instructions
    else:
        body = asset.system_prompt
    return Document(asset.name, description, body, asset.triggers, asset.tags, asset.examples)


class Library(Mapping[str, Asset]):
    """Skills or agents by name. `only` and `exclude` take names, and tags as "tag:NAME"."""

    def __init__(self, kind: str, assets: Sequence[Asset], matcher: Matcher, top_k: int) -> None:
        self._kind = kind
        self._assets: dict[str, Asset] = {asset.name: asset for asset in assets}
        self._matchable: list[Asset] = [self._assets[each.name] for each in matcher.documents]
        self._numbers = {asset.name: number for number, asset in enumerate(self._matchable)}
        self._matcher = matcher
        self._top_k = top_k
        self._reported: set[str] = set()
        self._by_tag: dict[str, list[Asset]] = {}
        for asset in assets:
            for tag in dict.fromkeys(map(fold, asset.tags)):
                self._by_tag.setdefault(tag, []).append(asset)

    def __getitem__(self, name: str) -> Asset:
        if name not in self._assets:
            raise not_found(self._kind, str(name), self._assets)
        return self._assets[name]

    def __contains__(self, name: object) -> bool:
        return name in self._assets

    def get(self, name: str, default: Any = None) -> Any:
        return self._assets.get(name, default)

    def __iter__(self) -> Iterator[str]:
        return iter(self._assets)

    def __len__(self) -> int:
        return len(self._assets)

    def __repr__(self) -> str:
        return f"<Library of {len(self)} {self._kind}s>"

    def by_tag(self, tag: str) -> list[Asset]:
        """Those with the tag, in any case."""
        return list(self._by_tag.get(fold(tag), ()))

    def by_triggers(self, query: str) -> list[Asset]:
        """Those with a trigger in the query, as whole words."""
        return [self._matchable[number] for number in self._matcher.triggered(query)]

    def rank(
        self, query: str, limit: int = 10, *, only: Names = None, exclude: Names = None
    ) -> list[Match[Asset]]:
        """All that share anything with the query, best first, however weak."""
        ranking = self._rank(query, only, exclude)
        return self._matches(ranking, ranking.best(check_count("limit", limit)))

    def select(
        self, query: str, top_k: int | None = None, *, only: Names = None, exclude: Names = None
    ) -> list[Match[Asset]]:
        """The few that fit the query, best first. Empty when none does."""
        ranking = self._rank(query, only, exclude)
        top_k = self._top_k if top_k is None else check_count("top_k", top_k)
        return self._matches(ranking, self._matcher.select(ranking, top_k))

    def why(
        self,
        query: str,
        name: str,
        top_k: int | None = None,
        *,
        only: Names = None,
        exclude: Names = None,
    ) -> str:
        """One or two sentences on why `select` returns the name, or does not."""
        if not is_matchable(self[name]):
            return f"{name} sets disable-model-invocation, so only /{name} selects it."
        allowed = self._mask(only, exclude)
        if allowed is not None and not allowed[self._numbers[name]]:
            return f"{name} is left out by this call's filter."
        ranking = self._matcher.rank(query, allowed)
        top_k = self._top_k if top_k is None else top_k
        return explain_choice(self._matcher, ranking, self._numbers[name], top_k)

    def _names(self, selectors: str | Iterable[str]) -> set[str]:
        """The names that an `only` or `exclude` value stands for. An unknown one is an error."""
        names = set()
        for selector in [selectors] if isinstance(selectors, str) else selectors:
            if selector in self:
                names.add(selector)
            elif not selector.startswith(_TAG_PREFIX):
                tags: list[str] = [_TAG_PREFIX + tag for tag in self._by_tag]
                raise not_found(self._kind, selector, [*self, *tags])
            elif tagged := self.by_tag(tag := selector.removeprefix(_TAG_PREFIX)):
                names.update(asset.name for asset in tagged)
            else:
                raise not_found("tag", tag, self._by_tag)
        return names

    def _still_loaded(self, selectors: Names) -> set[str] | None:
        """For a filter that outlives reloads: a deleted skill must not fail every request."""
        if selectors is None:
            return None
        names = set()
        for selector in [selectors] if isinstance(selectors, str) else selectors:
            try:
                names |= self._names(selector)
            except NotFoundError as error:
                if selector not in self._reported:
                    self._reported.add(selector)
                    _logger.warning("A filter names nothing that is loaded. %s", error)
        return names

    def _rank(self, query: str, only: Names, exclude: Names) -> Ranking:
        if not isinstance(query, str):
            raise ConfigError(f"The query must be text, not {type(query).__name__}.")
        return self._matcher.rank(query, self._mask(only, exclude))

    def _mask(self, only: Names, exclude: Names) -> Mask | None:
        if only is None and exclude is None:
            return None
        allowed = np.full(len(self._matchable), only is None)
        for selectors, value in ((only, True), (exclude, False)):
            names = self._names(selectors or ()) & self._numbers.keys()
            allowed[[self._numbers[name] for name in names]] = value
        return allowed

    def _matches(self, ranking: Ranking, numbers: list[int]) -> list[Match[Asset]]:
        matches = []
        for number in numbers:
            asset, explain = (
                self._matchable[number],
                partial(self._matcher.evidence, ranking, number),
            )
            matches.append(Match(asset.name, ranking.scores.item(number), asset, explain))
        return matches
