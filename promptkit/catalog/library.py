"""A read-only mapping of skills or agents that can also rank them."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import Any, Generic, NamedTuple

from attrs import field, frozen

from promptkit.assets.conditions import Context, plain_context
from promptkit.assets.listings import Listing
from promptkit.assets.model import Agent, Asset, Skill, bare_name, full_name
from promptkit.assets.values import without_examples
from promptkit.catalog.masks import Masks, paths_in_play
from promptkit.errors import check_count, check_list, check_text, not_found
from promptkit.matching.document import Document
from promptkit.matching.explain import Evidence, Explanation, evidence, explain_choice
from promptkit.matching.matcher import Matcher
from promptkit.matching.ranking import Mask, Ranking
from promptkit.matching.text import fold

Names = str | Iterable[str] | None
_FILTER = "A filter that is not one name"
_TAG_PREFIX = "tag:"
# About what a request that names its subject scores. A file in play says as much.
_PATH_SCORE = 2.0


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
    return not asset.disable_model_invocation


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
    raises `NotFoundError`, as a key and in a filter. The mapping also holds those that have a
    `when`, which match only with a `context` for which it holds. One that came with a plugin is
    also found as "plugin:name", which is its own name where an earlier one has the bare name.
    """

    def __init__(
        self,
        kind: str,
        assets: Sequence[Asset],
        listings: Sequence[Listing],
        matcher: Matcher,
        top_k: int,
    ) -> None:
        self._kind = kind
        # After a warm start, each is built when it is first read.
        self._assets: Sequence[Asset] = assets
        self._names = [each.name for each in listings]
        of_plugins = {full_name(each): place for place, each in enumerate(listings) if each.plugin}
        self._places = of_plugins | {name: place for place, name in enumerate(self._names)}
        self._namesakes: dict[str, list[str]] = {}
        for place in of_plugins.values():
            self._namesakes.setdefault(bare_name(listings[place]), []).append(self._names[place])
        self._masks = Masks(assets, listings)
        self._matchable, self._numbers = self._masks.matchable, self._masks.numbers
        self._matcher = matcher
        self._top_k = top_k
        # A view's or a request's library is a copy in which these differ.
        self._visible: Mask | None = None
        self._context: Context = {}
        self._awaits_context = bool(self._masks.conditions)
        self._is_plain = not (self._awaits_context or self._masks.patterns or self._masks.copies)

    def __getitem__(self, name: str) -> Asset:
        if (place := self._find(name)) is None:
            raise not_found(self._kind, str(name), self)
        return self._assets[place]

    def __contains__(self, name: object) -> bool:
        return self._find(name) is not None

    def _find(self, name: Any) -> int | None:
        place, visible = self._places.get(name), self._visible
        if place is None or visible is None or visible[self._numbers[self._names[place]]]:
            return place
        return None

    def get(self, name: str, default: Any = None) -> Any:
        """The skill or agent with this name, or `default` when there is none."""
        return default if (place := self._find(name)) is None else self._assets[place]

    def __iter__(self) -> Iterator[str]:
        if self._visible is None:
            return iter(self._names)
        return compress(self._names, self._visible[self._masks.in_order].tolist())

    def __len__(self) -> int:
        return len(self._names) if self._visible is None else int(self._visible.sum())

    def __repr__(self) -> str:
        return f"<Library of {len(self)} {self._kind}s>"

    def by_tag(self, tag: str) -> list[Asset]:
        """The skills or agents that have this tag, in any letter case."""
        tagged = self._masks.by_tag.get(fold(check_text("A tag", tag)), ())
        return [self[name] for name in tagged if name in self]

    def by_triggers(self, query: str) -> list[Asset]:
        """The skills or agents with a trigger in the query as whole words, most hits first."""
        library = in_context(self, {})
        numbers = self._matcher.triggered(check_query(query))
        triggered = (self._assets[self._matchable[number]] for number in numbers)
        return [asset for asset in triggered if asset.name in library]

    def rank(
        self,
        query: str,
        limit: int = 10,
        *,
        only: Names = None,
        exclude: Names = None,
        context: Context | None = None,
    ) -> list[Match[Asset]]:
        """Every match that shares anything with the query, best first, however weak.

        Args:
            query: The user's words.
            limit: The most matches to return.
            only: Consider only these.
            exclude: Leave these out.
            context: What the app knows about the request, for `when` and `paths`.

        Raises:
            ConfigError: The query is not text, or a count is not a whole number.
            NotFoundError: A name is not loaded.
        """
        check_count("limit", limit)
        return ranked(self._question(query, limit, only, exclude, context), limit)

    def select(
        self,
        query: str,
        top_k: int | None = None,
        *,
        only: Names = None,
        exclude: Names = None,
        context: Context | None = None,
    ) -> list[Match[Asset]]:
        """The few matches that fit the query, best first. The list is empty when none does.

        Args:
            query: The user's words.
            top_k: The most matches to return. The default is the kit's setting, or 1 for agents.
            only: Consider only these.
            exclude: Leave these out.
            context: What the app knows about the request, for `when` and `paths`.

        Raises:
            ConfigError: The query is not text, or a count is not a whole number.
            NotFoundError: A name is not loaded.
        """
        top_k = self._top_k if top_k is None else check_count("top_k", top_k)
        if self._is_plain and only is exclude is context is None and type(query) is str:
            ranking = self._matcher.rank(query)
            return self._matches(ranking, self._matcher.select(ranking, top_k))
        question = self._question(query, top_k, only, exclude, context)
        return by_paths(question, by_matching(question, []))

    def why(
        self,
        query: str,
        name: str,
        top_k: int | None = None,
        *,
        only: Names = None,
        exclude: Names = None,
        context: Context | None = None,
    ) -> str:
        """A sentence on why `select` returns the name or does not, then lines of evidence.

        Commands, pins, the judge and the budget come after `select`. `promptkit match --why`
        covers those too.

        Args:
            query: The user's words.
            name: The skill or agent to explain.
            top_k: As for `select`.
            only: Consider only these.
            exclude: Leave these out.
            context: What the app knows about the request, for `when` and `paths`.

        Raises:
            ConfigError: The query is not text, or a count is not a whole number.
            NotFoundError: A name is not loaded.
        """
        # That module builds on this one.
        from promptkit.catalog.reasons import explain_question

        asset = self[name]
        top_k = self._top_k if top_k is None else check_count("top_k", top_k)
        question = self._question(query, top_k, only, exclude, context)
        chosen = by_paths(question, by_matching(question, []))
        said: Explanation = explain_question(question, asset, chosen)
        return "\n".join([str(said), *said.details])

    def _question(
        self, query: str, top_k: int, only: Names, exclude: Names, context: Context | None
    ) -> "Question[Asset]":
        context = {**plain_context(context), **self._context}
        return Question(
            in_context(self, context),
            query,
            top_k,
            None if only is None else resolve_names(self, only),
            resolve_names(self, exclude or (), with_namesakes=True),
            paths=paths_in_play(check_query(query), context) if self._masks.patterns else (),
        )

    def _matches(self, ranking: Ranking, numbers: list[int]) -> list[Match[Asset]]:
        matches = []
        for number in numbers:
            asset, explain = (
                self._assets[self._matchable[number]],
                partial(evidence, self._matcher, ranking, number),
            )
            matches.append(Match(asset.name, ranking.scores.item(number), asset, explain))
        return matches


class Question(NamedTuple, Generic[Asset]):
    """What a selection step is asked: which of the library's skills, or agents, fit the query."""

    library: Library[Asset]
    query: str
    top_k: int
    only: frozenset[str] | None = None
    exclude: frozenset[str] = frozenset()
    # What earlier turns have brought.
    present: tuple[str, ...] = ()
    # The files that were named, read or edited.
    paths: tuple[str, ...] = ()
    # What the prompt has in any case, and so takes no place among the top K.
    given: frozenset[str] = frozenset()
    # Whether a person has just written the query, which is when a judge may be asked.
    is_new: bool = False

    @property
    def kind(self) -> str:
        return self.library._kind


def check_query(query: str) -> str:
    return check_text("The query", query)


def by_matching(question: Question[Asset], chosen: list[Match[Asset]]) -> list[Match[Asset]]:
    library, ranking = question.library, _rank(question)
    places = question.top_k + len(question.given)
    selected = library._matcher.select(ranking, places, _held(question))
    return _within_top_k(question, library._matches(ranking, selected))


def explain_matching(question: Question[Asset], name: str) -> Explanation | None:
    """What `by_matching` made of a name, or None if the matcher was not allowed to see it."""
    library, ranking = question.library, _rank(question)
    number, places = library._numbers[name], question.top_k + len(question.given)
    if ranking.allowed is not None and not ranking.allowed[number]:
        return None
    return explain_choice(library._matcher, ranking, number, places, _held(question))


def ranked(question: Question[Asset], limit: int) -> list[Match[Asset]]:
    ranking = _rank(question)
    matches = {m.name: m for m in question.library._matches(ranking, ranking.best(limit))}
    matches |= {m.name: m for m in _on_paths(question, ranking)}
    return sorted(matches.values(), key=lambda match: -match.score)[:limit]


def _held(question: Question[Asset]) -> list[int]:
    if not question.present:
        return []
    numbers, count = question.library._numbers, len(question.library._matchable)
    return [numbers[name] for name in question.present if numbers.get(name, count) < count]


def by_paths(question: Question[Asset], chosen: list[Match[Asset]]) -> list[Match[Asset]]:
    """A file in play brings its skills, but the words' best match keeps its place."""
    if not question.paths or not question.library._masks.reached(question.paths):
        return chosen
    reached: dict[str, Match[Any]] = {
        match.name: match for match in _on_paths(question, _rank(question))
    }
    unsent: list[Match[Any]] = [
        match for match in reached.values() if match.name not in question.present
    ]
    best: list[Match[Any]] = chosen[:1] if question.top_k > 1 else []
    claims = [*best, *unsent, *chosen, *reached.values()]
    merged: dict[str, Match[Any]] = {match.name: reached.get(match.name, match) for match in claims}
    return sorted(_within_top_k(question, [*merged.values()]), key=lambda match: -match.score)


def nearest(question: Question[Asset], limit: int, fill: bool) -> list[Match[Asset]]:
    """The best matches however weak and, to `fill` the list, those that have no score."""
    library, ranking = question.library, _rank(question)
    numbers = ranking.best(limit + len(question.given))
    if fill and len(numbers) < limit + len(question.given):
        unscored = ranking.scores <= 0
        unscored &= True if ranking.allowed is None else ranking.allowed
        numbers += unscored.nonzero()[0][: limit + len(question.given) - len(numbers)].tolist()
    return [m for m in library._matches(ranking, numbers) if m.name not in question.given][:limit]


def is_sure(question: Question[Asset]) -> bool:
    return question.library._matcher.is_sure(_rank(question))


def _rank(question: Question[Asset]) -> Ranking:
    library = question.library
    allowed = library._masks.allowed(
        library._visible, question.only, question.exclude, question.paths
    )
    return library._matcher.rank(check_query(question.query), allowed)


def _within_top_k(question: Question[Asset], matches: list[Match[Asset]]) -> list[Match[Asset]]:
    surplus = [m.name for m in matches if m.name not in question.given][question.top_k :]
    return [m for m in matches if m.name not in surplus] if surplus else matches


def _on_paths(question: Question[Asset], ranking: Ranking) -> list[Match[Asset]]:
    """Those that a path in play matches, with the best for the query's words first."""
    library = question.library
    if not question.paths or ranking.allowed is None:
        return []
    reached: dict[int, str] = {
        n: p for n, p in library._masks.reached(question.paths).items() if ranking.allowed[n]
    }
    matches = [
        _with_path(match, path)
        for match, path in zip(library._matches(ranking, [*reached]), reached.values(), strict=True)
    ]
    return sorted(matches, key=lambda match: -match.score)


def _with_path(match: Match[Asset], path: str) -> Match[Asset]:
    part = Evidence("path", path, _PATH_SCORE)
    return Match(
        match.name,
        match.score + part.score,
        match.asset,
        lambda: tuple(sorted([part, *match.evidence], key=lambda each: -each.score)),
    )


def masks_of(library: Library[Asset]) -> Masks:
    return library._masks


def with_matcher(library: Library[Asset], matcher: Matcher) -> Library[Asset]:
    """The same skills or agents, under another matcher of the same documents."""
    other = copy.copy(library)
    other._matcher = matcher
    return other


def narrowed(library: Library[Asset], keep: Mask | None, context: Context) -> Library[Asset]:
    """A view's library: no more than `keep`, and none whose `when` its context contradicts."""
    view = _keeping(_keeping(library, keep), library._masks.possible(context))
    view._context = {**context, **library._context}
    return view


def in_context(library: Library[Asset], context: Context) -> Library[Asset]:
    """A request's library, without those whose `when` does not hold."""
    if not library._awaits_context:
        return library
    view = _keeping(library, library._masks.holding({**context, **library._context}))
    view._awaits_context = False
    return view


def _keeping(library: Library[Asset], keep: Mask | None) -> Library[Asset]:
    view = copy.copy(library)
    view._is_plain = False
    if keep is not None:
        view._visible = keep if library._visible is None else keep & library._visible
    return view


def is_loaded(library: Library[Asset], name: str) -> bool:
    """Whether the kit has it at all, be it hidden from this library or not."""
    return name in library._places


def resolve_names(
    library: Library[Asset], selectors: str | Iterable[str], with_namesakes: bool = False
) -> frozenset[str]:
    """The names that an `only` or `exclude` value stands for. An unknown one is an error.

    To name what a view hides is no mistake, and does not bring it back. An exclusion goes
    `with_namesakes`, so that a second plugin cannot bring back a name that was kept out.
    """
    names = set()
    for selector in [selectors] if isinstance(selectors, str) else check_list(_FILTER, selectors):
        check_text("A name in a filter", selector)
        if (place := library._places.get(selector)) is not None:
            names.add(library._names[place])
            names.update(library._namesakes.get(selector, ()) if with_namesakes else ())
        elif not selector.startswith(_TAG_PREFIX):
            tags: list[str] = [_TAG_PREFIX + tag for tag in _tags(library)]
            raise not_found(library._kind, selector, [*library, *tags])
        elif tagged := library._masks.by_tag.get(fold(tag := selector.removeprefix(_TAG_PREFIX))):
            names.update(tagged)
        else:
            raise not_found("tag", tag, _tags(library))
    return frozenset(names)


def _tags(library: Library[Asset]) -> list[str]:
    return [tag for tag in library._masks.by_tag if library.by_tag(tag)]
