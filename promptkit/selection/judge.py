"""Ask the app's judge about a shortlist, when matching is unsure."""

import logging
import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextvars import ContextVar
from hashlib import sha256
from itertools import islice
from typing import Any, NamedTuple

from attrs import field, frozen

from promptkit._base.threads import call_within
from promptkit.catalog.collection import as_document
from promptkit.matching.query import own_words
from promptkit.matching.replies import is_small_talk
from promptkit.model import Agent, Asset, Skill
from promptkit.selection.rank import Match, Search

SHORTLIST = 30
# A generator that never ends must not fill the memory.
_MOST_YIELDED = 1000
# True inside a judge, whose own requests must go out as they are.
is_judging: ContextVar[bool] = ContextVar("promptkit_judging", default=False)
_logger = logging.getLogger("promptkit")


@frozen
class Candidate:
    """A skill or agent that a judge may choose.

    Attributes:
        name: What the judge returns to choose it.
        description: What it is for, with its `when_to_use`.
        score: How well it matched the request, or 0 when it shares nothing with it.
        asset: The `Skill` or `Agent` itself. One shortlist holds only one of the two kinds.
    """

    name: str
    description: str
    score: float
    asset: Skill | Agent = field(repr=False)


Verdict = str | Iterable[str] | None
Judge = Callable[[str, list[Candidate]], Verdict | Awaitable[Verdict]]


class Ruling(NamedTuple):
    shortlist: tuple[str, ...]
    verdict: tuple[str, ...]


class Hearing:
    """One request's dealings with the judge."""

    def __init__(self, judge: Judge, is_always_asked: bool, timeout: float) -> None:
        self._judge, self._is_always_asked, self._timeout = judge, is_always_asked, timeout
        # The verdicts in the conversation's record, and those that this request has used.
        self.recorded: dict[str, tuple[str, ...]] = {}
        self.used: dict[str, tuple[str, ...]] = {}
        # The kinds that the judge decided in this request, and how long all the asking took.
        self.decided: list[str] = []
        self.milliseconds = 0.0
        # By kind and query, for explanations.
        self.rulings: dict[tuple[str, str], Ruling] = {}
        self._asked: set[str] = set()

    def review(
        self, search: Search[Asset], chosen: list[Match[Asset]], may_ask: bool
    ) -> list[Match[Asset]]:
        """The judge's choice in place of the matcher's, where there is a verdict."""
        if not (search.top_k and (may_ask or self.recorded)):
            return chosen
        query = own_words(search.query).strip()
        if is_small_talk(query):
            return chosen
        if not self._is_always_asked and search.is_sure("judge"):
            return chosen
        shortlist = _shortlist(search, chosen)
        if not shortlist:
            return chosen
        verdict = self._verdict(search.kind, query, shortlist.values(), may_ask)
        if verdict is None:
            return chosen
        self.rulings[search.kind, search.query] = Ruling(tuple(shortlist), verdict)
        return [shortlist[name] for name in verdict if name in shortlist][: search.top_k]

    def _verdict(
        self, kind: str, query: str, shortlist: Iterable[Match[Asset]], may_ask: bool
    ) -> tuple[str, ...] | None:
        candidates = [candidate_of(match) for match in shortlist]
        shown = sorted((each.name, each.description) for each in candidates)
        key = sha256(repr((kind, query, shown)).encode(errors="replace")).hexdigest()[:16]
        verdict = self.used.get(key, self.recorded.get(key))
        if verdict is None and may_ask and kind not in self._asked:
            self._asked.add(kind)
            if (verdict := self._ask(query, candidates)) is not None:
                self.decided.append(kind)
        if verdict is not None:
            self.used[key] = verdict
        return verdict

    def _ask(self, query: str, candidates: list[Candidate]) -> tuple[str, ...] | None:
        started, listed = time.perf_counter(), {each.name for each in candidates}
        try:
            answer = call_within(self._timeout, lambda: self._judge(query, candidates), is_judging)
            if isinstance(answer, Iterable) and not isinstance(answer, Collection):
                # A generator does its work only as it is read.
                lazy = islice(answer, _MOST_YIELDED)
                left = round(max(self._timeout - (time.perf_counter() - started), 0), 3)
                answer = call_within(left, lambda: list(lazy), is_judging)
            return names_among(listed, answer)
        except Exception as error:  # The app's function can raise anything.
            cause = f"{type(error).__name__}: {str(error)[:300]}"
            _logger.warning("The judge failed, so the matcher's choice stands. %s", cause)
            return None
        finally:
            self.milliseconds += 1000 * (time.perf_counter() - started)


def candidate_of(match: Match[Asset]) -> Candidate:
    description = as_document(match.asset).description
    return Candidate(match.name, description, max(match.score, 0.0), match.asset)


def _shortlist(search: Search[Asset], chosen: list[Match[Asset]]) -> dict[str, Match[Asset]]:
    shortlist = {match.name: match for match in search.nearest(SHORTLIST, with_unscored=True)}
    # A second subject's skill may rank low for the request as a whole.
    picked = {match.name: match for match in chosen if match.name not in search.always}
    spare = [name for name in reversed(shortlist) if name not in picked]
    for name in spare[: len(picked.keys() - shortlist.keys())]:
        del shortlist[name]
    return shortlist | picked


def names_among(listed: set[str], answer: Any) -> tuple[str, ...]:
    """The names in a judge's answer. Raises for one that cannot be used."""
    if answer is None:
        return ()
    items = [answer] if isinstance(answer, str | Candidate) else answer
    if not isinstance(items, Iterable) or isinstance(items, dict | bytes):
        raise TypeError(f"it must return a list of names, not {type(answer).__name__}")
    # A set has no order, and replicas must agree.
    items = sorted(items, key=repr) if isinstance(items, set | frozenset) else items
    names = [each.name if isinstance(each, Candidate) else each for each in items]
    known = [name for name in names if isinstance(name, str) and name in listed]
    if names and not known:
        raise ValueError("it named nothing that was on its shortlist")
    if len(known) < len(names):
        _logger.warning("The judge named something that was not on its shortlist, to no effect.")
    return tuple(dict.fromkeys(known))
