"""Find the turns of a usage log that got nothing, or that matching was unsure of."""

from collections import Counter
from collections.abc import Iterable

from attrs import define, field

from promptkit.cases import request_key
from promptkit.matching.query import own_words
from promptkit.matching.replies import is_small_talk
from promptkit.usage.reading import LogLine


@define
class Misses:
    turns: int = 0
    # The misses whose text the log lacks.
    without_query: int = 0
    has_queries: bool = False
    # By request: how often it missed, and the last time that it did.
    counts: Counter[str] = field(factory=Counter)
    latest: dict[str, LogLine] = field(factory=dict)
    # Greetings and thanks rightly get nothing, and would head the list.
    small_talk: Counter[str] = field(factory=Counter)

    def most_frequent(self) -> list[tuple[int, LogLine]]:
        return [(count, self.latest[key]) for key, count in self.counts.most_common()]


def find_misses(lines: Iterable[LogLine]) -> Misses:
    misses = Misses()
    for line in lines:
        misses.turns += line.is_new_turn
        misses.has_queries |= bool(line.query)
        if not line.is_miss:
            continue
        key = request_key(line.query)
        if not line.query:
            misses.without_query += 1
        elif is_small_talk(own_words(line.query)):
            misses.small_talk[key or line.query] += 1
        else:
            misses.counts[key] += 1
            misses.latest[key] = line
    return misses
