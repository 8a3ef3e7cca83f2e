"""Shrink a body to its opening and the whole sections that best match a query."""

from collections import Counter
from collections.abc import Callable, Set
from math import log
from typing import NamedTuple

from promptkit._base.delimiters import join
from promptkit._base.markdown import split_paragraphs, split_sections
from promptkit.matching.languages import all_terms

_HEADING_WEIGHT = 3
_BLANK_LINE_TOKENS = 1


class Excerpt(NamedTuple):
    text: str
    omitted: tuple[str, ...]  # the titles of the sections left out


class Outline:
    """A body, analysed once so that it can be cut for any query."""

    def __init__(self, body: str, count_tokens: Callable[[str], int]) -> None:
        self._sections = split_sections(body)
        opening = self._sections[0].text if self._sections else ""
        self._opening = [
            (text, count_tokens(text) + _BLANK_LINE_TOKENS) for text in split_paragraphs(opening)
        ]
        self._costs = [count_tokens(each.text) + _BLANK_LINE_TOKENS for each in self._sections]
        self._heading_costs = [count_tokens(s.heading) + _BLANK_LINE_TOKENS for s in self._sections]
        self._counts = [
            Counter(all_terms(section.text) + all_terms(section.heading) * _HEADING_WEIGHT)
            for section in self._sections
        ]
        self._parents: list[tuple[int, ...]] = []
        above: list[int] = []
        for number, section in enumerate(self._sections):
            above = [n for n in above if self._sections[n].level < section.level]
            self._parents.append(tuple(above))
            above += [number] if number else []

    def excerpt(self, query_terms: Set[int], room: int) -> Excerpt:
        # A long opening must leave space for the sections that answer the query.
        opening, spent = self._opening_within(room if len(self._sections) < 2 else room // 2)
        chosen: dict[int, str] = {}
        for number in self._by_relevance(query_terms):
            # A subsection makes little sense without the headings above it.
            headings = [parent for parent in self._parents[number] if parent not in chosen]
            cost = self._costs[number] + sum(self._heading_costs[parent] for parent in headings)
            cost -= self._heading_costs[number] if number in chosen else 0
            if spent + cost <= room:
                spent += cost
                chosen |= {parent: self._sections[parent].heading for parent in headings}
                chosen[number] = self._sections[number].text
        omitted = tuple(
            section.heading.partition("\n")[0].strip("# \t")
            for number, section in enumerate(self._sections)
            if number and chosen.get(number) != section.text
        )
        return Excerpt(join(opening, *(chosen[number] for number in sorted(chosen))), omitted)

    def _opening_within(self, room: int) -> tuple[str, int]:
        kept, spent = [], 0
        for text, cost in self._opening:
            if spent + cost > room:
                break
            kept.append(text)
            spent += cost
        is_whole = kept and len(kept) == len(self._opening)
        return self._sections[0].text if is_whole else join(*kept), spent

    def _by_relevance(self, query_terms: Set[int]) -> list[int]:
        shared = [counts.keys() & query_terms for counts in self._counts]
        holders = Counter(term for terms in shared for term in terms)
        rarity = {term: log(1 + len(shared) / count) for term, count in holders.items()}
        scores = [
            sum(rarity[term] * counts[term] / (counts[term] + 1) for term in sorted(terms))
            for terms, counts in zip(shared, self._counts, strict=True)
        ]
        # A heading with nothing of its own under it comes only with its subsections.
        filled = [
            n for n, s in enumerate(self._sections) if n and s.text.strip() != s.heading.strip()
        ]
        return sorted(filled, key=lambda number: -scores[number])
