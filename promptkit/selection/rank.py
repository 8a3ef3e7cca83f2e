"""Score the skills or agents that a request may select, by its words and by the files in play."""

from collections.abc import Callable, Container
from functools import cached_property, partial
from typing import Any, Generic

from attrs import evolve, field, frozen

from promptkit.matching.envelopes import without_host_text
from promptkit.matching.explain import Evidence, Standing, standing
from promptkit.matching.matcher import Grounds, Safeguard
from promptkit.matching.ranking import Mask, Ranking
from promptkit.model import Asset
from promptkit.selection.scope import Subset
from promptkit.syntax.context import Context
from promptkit.syntax.named_paths import paths_in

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
    _explain: Callable[[], Standing] = field(repr=False, eq=False, default=Standing)

    @cached_property
    def _standing(self) -> Standing:
        return self._explain()

    @property
    def confidence(self) -> float:
        """From 0 to 1, how likely the words make it that the request needs this one."""
        return self._standing.confidence

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        """The parts that add up to the score, largest first: `source`, `text` and `score`."""
        return self._standing.evidence

    def __reduce__(self) -> tuple[Any, ...]:
        return Match, (self.name, self.score, self.asset, partial(Standing, *self._standing))


class Search(Generic[Asset]):
    """One query over the skills, or the agents, of a scope. It is scored once, when first needed.

    Args:
        paths: The files that were named, read or edited.
        present: What earlier turns have brought.
        always: What the prompt has in any case, and so takes no place among the top K.
    """

    def __init__(
        self,
        subset: Subset[Asset],
        query: str,
        top_k: int,
        paths: tuple[str, ...] = (),
        present: tuple[str, ...] = (),
        always: frozenset[str] = frozenset(),
    ) -> None:
        self.subset: Subset[Asset] = subset
        self.query, self.top_k, self.present, self.always = query, top_k, present, always
        self.kind, self.matcher = subset.collection.kind, subset.matcher
        # By number, those that a file in play matches, each with that file.
        self.reached = subset.collection.reached(paths) if paths else {}
        # How many the matcher may select.
        self.places = top_k + len(always)
        self._ranking: Ranking | None = None
        self._subject_rankings: list[Ranking] | None = None

    @property
    def ranking(self) -> Ranking:
        if self._ranking is None:
            self._ranking = self.matcher.rank(self.query, self._allowed())
        return self._ranking

    @property
    def present_numbers(self) -> list[int]:
        """What every prompt has is no subject of the conversation, so it is left out."""
        numbers, count = self.subset.collection.numbers, self.subset.collection.matchable_count
        subjects = (name for name in self.present if name not in self.always)
        return [numbers[name] for name in subjects if numbers.get(name, count) < count]

    def by_words(self) -> list[Match[Asset]]:
        """The few that the matcher selects."""
        present = self.present_numbers if self.present else ()
        grounds = Grounds()
        matches = self._matches(self.matcher.select(self.ranking, self.places, present, grounds))
        if max(len(grounds.subjects), 1) < self.places:
            # It had a place to spare, so `_subjects` need not select again.
            self._subject_rankings = [subject.ranking for subject in grounds.subjects]
        return self._within_top_k(matches) if self.always else matches

    def is_sure(self, safeguard: Safeguard, topic: Container[str] = ()) -> bool:
        """Whether the words leave nothing for a judge or a fallback to do, on any of its subjects.

        A subject is also sure when its best match is in `topic`, which an earlier turn settled.
        """
        subjects, names = self._subjects(), self.subset.collection.names
        if len(subjects) < 2:
            subjects = [self.ranking]
        if len(subjects) > self.places:
            return False
        return all(
            self.matcher.is_sure(ranking, safeguard)
            or any(names[n] in topic for n in ranking.best(1))
            for ranking in subjects
        )

    def confidence_of(self, name: str) -> float:
        """As `Match.confidence`, without the cost of the evidence."""
        number, rankings = self.subset.collection.numbers[name], (self.ranking, *self._subjects())
        return max(self.matcher.confidences(each).get(number, 0.0) for each in rankings)

    def _subjects(self) -> list[Ranking]:
        if self._subject_rankings is None:
            grounds = Grounds()
            # With a place to spare, a subject that top K leaves out is found too.
            self.matcher.select(self.ranking, self.places + 1, grounds=grounds)
            self._subject_rankings = [subject.ranking for subject in grounds.subjects]
        return self._subject_rankings

    def with_paths(self, chosen: list[Match[Asset]]) -> list[Match[Asset]]:
        """Add what the files in play bring. The words' best match keeps its place."""
        reached: dict[str, Match[Asset]] = {match.name: match for match in self._on_paths()}
        unsent: list[Match[Asset]] = [m for m in reached.values() if m.name not in self.present]
        best: list[Match[Asset]] = chosen[:1] if self.top_k > 1 else []
        claims = [*best, *unsent, *chosen, *reached.values()]
        merged: dict[str, Match[Any]] = {
            match.name: reached.get(match.name, match) for match in claims
        }
        return _best_first(self._within_top_k([*merged.values()]))

    def ranked(self, limit: int) -> list[Match[Asset]]:
        """Every match that has a score, however weak."""
        matches: dict[str, Match[Any]] = {
            match.name: match for match in self._matches(self.ranking.best(limit))
        }
        matches |= {match.name: match for match in self._on_paths()}
        return _best_first([*matches.values()])[:limit]

    def nearest(
        self, limit: int, with_unscored: bool = False, among: Mask | None = None
    ) -> list[Match[Asset]]:
        """The best matches for the words that the prompt does not have in any case."""
        ranking, wanted = self.ranking, limit + len(self.always)
        if among is not None:
            allowed = among[: len(ranking.scores)]
            if ranking.allowed is not None:
                allowed = allowed & ranking.allowed
            ranking = evolve(ranking, scores=ranking.scores * allowed, allowed=allowed)
        numbers = ranking.best(wanted)
        if with_unscored and len(numbers) < wanted:
            unscored = ranking.scores <= 0
            if ranking.allowed is not None:
                unscored &= ranking.allowed
            numbers += unscored.nonzero()[0][: wanted - len(numbers)].tolist()
        return [match for match in self._matches(numbers) if match.name not in self.always][:limit]

    def _allowed(self) -> Mask | None:
        """The matcher's mask. None allows all."""
        collection, selectable = self.subset.collection, self.subset.selectable
        if selectable is None and not (collection.patterns or collection.copies):
            return None
        allowed = collection.mask_without_patterns.copy()
        if self.reached:
            allowed[[*self.reached]] = True
        if selectable is not None:
            allowed &= selectable
        if collection.copies:
            # Where plugins ship the same text, the first that is allowed speaks for all.
            earlier, later = collection.copies
            allowed[later[allowed[earlier]]] = False
        return allowed[: collection.matchable_count]

    def _matches(self, numbers: list[int]) -> list[Match[Asset]]:
        ranking, matcher, matches = self.ranking, self.matcher, []
        numbered, score = self.subset.collection.numbered, ranking.scores.item
        for number in numbers:
            asset = numbered(number)
            explain = partial(standing, matcher, ranking, number)
            matches.append(Match(asset.name, score(number), asset, explain))
        return matches

    def _within_top_k(self, matches: list[Match[Asset]]) -> list[Match[Asset]]:
        surplus = [match.name for match in matches if match.name not in self.always][self.top_k :]
        return [match for match in matches if match.name not in surplus]

    def _on_paths(self) -> list[Match[Asset]]:
        allowed = self.ranking.allowed
        numbers = [number for number in self.reached if allowed is None or allowed[number]]
        matches = zip(self._matches(numbers), numbers, strict=True)
        return _best_first([_with_path(match, self.reached[number]) for match, number in matches])


def paths_of_app(context: Context) -> tuple[str, ...]:
    given = context.get("paths")
    listed = given if isinstance(given, tuple) else (given,)
    return tuple(each for each in listed if isinstance(each, str))


def paths_in_play(subset: Subset[Asset], query: str, context: Context) -> tuple[str, ...]:
    """The files that the app or the user names, if any skill or agent waits for files."""
    if not subset.collection.patterns:
        return ()
    return *paths_of_app(context), *paths_in(without_host_text(query))


def _best_first(matches: list[Match[Asset]]) -> list[Match[Asset]]:
    return sorted(matches, key=lambda match: -match.score)


def _with_path(match: Match[Asset], path: str) -> Match[Asset]:
    part = Evidence("path", path, _PATH_SCORE)

    def explain() -> Standing:
        parts = sorted([part, *match.evidence], key=lambda each: -each.score)
        return Standing(tuple(parts), match.confidence)

    return Match(match.name, match.score + part.score, match.asset, explain)
