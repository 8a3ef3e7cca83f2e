"""A read-only mapping of skills or agents that can also rank them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Generic

import numpy as np
from attrs import field, frozen

from promptkit.assets.model import Agent, Asset, Skill
from promptkit.assets.values import without_examples
from promptkit.errors import ConfigError, NotFoundError, check_count, not_found
from promptkit.matching.document import Document
from promptkit.matching.explain import Evidence, evidence, explain_choice
from promptkit.matching.matcher import Matcher
from promptkit.matching.ranking import Mask, Ranking
from promptkit.matching.text import fold

Names = str | Iterable[str] | None
_TAG_PREFIX = "tag:"
_logger = logging.getLogger("promptkit")


@frozen
class Match(Generic[Asset]):
    """A skill or agent, and how well it fits a query.

    Attributes:
        name: The skill's or agent's name.
        score: Higher is better. Scores compare only within one query and one library.
        asset: The `Skill` or `Agent` itself.
    """

    name: str
    score: float
    asset: Asset = field(repr=False)
    # Working out the evidence costs more than the match, so it waits until someone asks.
    _explain: Callable[[], tuple[Evidence, ...]] = field(repr=False, eq=False, default=tuple)

    @cached_property
    def evidence(self) -> tuple[Evidence, ...]:
        """The parts that add up to the score, largest first: `source`, `text` and `score`."""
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
    """A read-only mapping from names to skills or agents, which can also rank them.

    It is one snapshot, which a reload does not change. Wherever a method takes `only` and
    `exclude`, each is a name, a tag written as "tag:NAME", or a list of those. An unknown name
    raises `NotFoundError`, as a key and in a filter.
    """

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
        """The skill or agent with this name, or `default` when there is none."""
        return self._assets.get(name, default)

    def __iter__(self) -> Iterator[str]:
        return iter(self._assets)

    def __len__(self) -> int:
        return len(self._assets)

    def __repr__(self) -> str:
        return f"<Library of {len(self)} {self._kind}s>"

    def by_tag(self, tag: str) -> list[Asset]:
        """The skills or agents that have this tag, in any letter case."""
        return list(self._by_tag.get(fold(tag), ()))

    def by_triggers(self, query: str) -> list[Asset]:
        """The skills or agents with a trigger in the query as whole words, most hits first."""
        return [self._matchable[number] for number in self._matcher.triggered(query)]

    def rank(
        self, query: str, limit: int = 10, *, only: Names = None, exclude: Names = None
    ) -> list[Match[Asset]]:
        """Every match that shares anything with the query, best first, however weak.

        Args:
            query: The user's words.
            limit: The most matches to return.
            only: Consider only these.
            exclude: Leave these out.

        Raises:
            ConfigError: The query is not text, or a count is not a whole number.
            NotFoundError: A name is not loaded.
        """
        ranking = self._rank(query, only, exclude)
        return self._matches(ranking, ranking.best(check_count("limit", limit)))

    def select(
        self, query: str, top_k: int | None = None, *, only: Names = None, exclude: Names = None
    ) -> list[Match[Asset]]:
        """The few matches that fit the query, best first. The list is empty when none does.

        Args:
            query: The user's words.
            top_k: The most matches to return. The default is the kit's setting, or 1 for agents.
            only: Consider only these.
            exclude: Leave these out.

        Raises:
            ConfigError: The query is not text, or a count is not a whole number.
            NotFoundError: A name is not loaded.
        """
        return select_beside(self, query, top_k, only, exclude, ())

    def why(
        self,
        query: str,
        name: str,
        top_k: int | None = None,
        *,
        only: Names = None,
        exclude: Names = None,
    ) -> str:
        """One or two sentences on why `select` returns the name, or does not.

        Args:
            query: The user's words.
            name: The skill or agent to explain.
            top_k: As for `select`.
            only: Consider only these.
            exclude: Leave these out.

        Raises:
            ConfigError: The query is not text, or a count is not a whole number.
            NotFoundError: A name is not loaded.
        """
        if not is_matchable(self[name]):
            return f"{name} sets disable-model-invocation, so only /{name} selects it."
        allowed = self._mask(only, exclude)
        if allowed is not None and not allowed[self._numbers[name]]:
            return f"{name} is left out by this call's filter."
        ranking = self._matcher.rank(query, allowed)
        top_k = self._top_k if top_k is None else top_k
        return explain_choice(self._matcher, ranking, self._numbers[name], top_k)

    def _rank(self, query: str, only: Names, exclude: Names) -> Ranking:
        if not isinstance(query, str):
            raise ConfigError(f"The query must be text, not {type(query).__name__}.")
        return self._matcher.rank(query, self._mask(only, exclude))

    def _mask(self, only: Names, exclude: Names) -> Mask | None:
        if only is None and exclude is None:
            return None
        allowed = np.full(len(self._matchable), only is None)
        for selectors, value in ((only, True), (exclude, False)):
            names = resolve_names(self, selectors or ()) & self._numbers.keys()
            allowed[[self._numbers[name] for name in names]] = value
        return allowed

    def _matches(self, ranking: Ranking, numbers: list[int]) -> list[Match[Asset]]:
        matches = []
        for number in numbers:
            asset, explain = (
                self._matchable[number],
                partial(evidence, self._matcher, ranking, number),
            )
            matches.append(Match(asset.name, ranking.scores.item(number), asset, explain))
        return matches


def select_beside(
    library: Library[Asset],
    query: str,
    top_k: int | None,
    only: Names,
    exclude: Names,
    present: Iterable[str],
) -> list[Match[Asset]]:
    """`select`, for a conversation that has the `present` names already."""
    ranking, numbers = library._rank(query, only, exclude), library._numbers
    top_k = library._top_k if top_k is None else check_count("top_k", top_k)
    held = [numbers[name] for name in present if name in numbers] if present else ()
    return library._matches(ranking, library._matcher.select(ranking, top_k, held))


def resolve_names(library: Library[Asset], selectors: str | Iterable[str]) -> set[str]:
    """The names that an `only` or `exclude` value stands for. An unknown one is an error."""
    names = set()
    for selector in [selectors] if isinstance(selectors, str) else selectors:
        if selector in library:
            names.add(selector)
        elif not selector.startswith(_TAG_PREFIX):
            tags: list[str] = [_TAG_PREFIX + tag for tag in library._by_tag]
            raise not_found(library._kind, selector, [*library, *tags])
        elif tagged := library.by_tag(tag := selector.removeprefix(_TAG_PREFIX)):
            names.update(asset.name for asset in tagged)
        else:
            raise not_found("tag", tag, library._by_tag)
    return names


def loaded_names(library: Library[Asset], selectors: Iterable[str]) -> set[str]:
    """For a filter that outlives reloads: a deleted skill must not fail every request."""
    names = set()
    for selector in selectors:
        try:
            names |= resolve_names(library, selector)
        except NotFoundError as error:
            if selector not in library._reported:
                library._reported.add(selector)
                _logger.warning("A filter names nothing that is loaded. %s", error)
    return names
