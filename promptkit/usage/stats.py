"""Sum up a usage log one line at a time."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

from attrs import define, field

from promptkit.usage.log import LOG_VERSION

MAX_LINE_BYTES = 1024 * 1024


@define
class Stats:
    requests: int = 0
    without_skills: int = 0
    tokens: int = 0
    skipped_lines: int = 0
    first: str | None = None
    last: str | None = None
    # A skill fires once in a conversation, and is then present in each later request.
    fired: Counter[str] = field(factory=Counter)
    present: Counter[str] = field(factory=Counter)
    reduced: Counter[str] = field(factory=Counter)
    agents: Counter[str] = field(factory=Counter)
    names: set[str] = field(factory=set)

    def add(self, row: Any, by_version: bool = False) -> None:
        """Raises before it counts anything, unless the row is a whole record."""
        skills, added, reduced = list(row["skills"]), list(row["added"]), list(row["reductions"])
        agent, time, tokens = row["agent"] or "", row["time"], int(row["tokens"])
        is_text = {*map(type, [*skills, *added, *reduced, agent, time])} == {str}
        if row["version"] != LOG_VERSION or not is_text:
            raise ValueError("not a record of this version")
        if by_version:
            skills, added, reduced = (
                [_label(row, n) for n in ns] for ns in (skills, added, reduced)
            )
        self.names.update(row["skills"])
        self.requests += 1
        self.without_skills += not skills
        self.tokens += tokens
        self.first, self.last = min(self.first or time, time), max(self.last or time, time)
        for counter, names in (
            (self.present, skills),
            (self.fired, added),
            (self.reduced, reduced),
        ):
            for name in names:
                counter[name] += 1
        if agent:
            self.agents[agent] += 1


def _label(row: Any, name: str) -> str:
    """Such as "refunds@2.1". A skill with no version is told apart by its text's hash."""
    if version := dict(row.get("versions", {})).get(name):
        return f"{name}@{version}"
    digest = dict(row.get("hashes", {})).get(name)
    return f"{name}#{digest}" if digest else name


def read_stats(log: IO[bytes], by_version: bool = False) -> Stats:
    stats = Stats()
    for line in _lines(log):
        try:
            stats.add(json.loads(line), by_version)
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
            stats.skipped_lines += 1
    return stats


def _lines(log: IO[bytes]) -> Iterator[bytes]:
    """Lines that are not blank. Of an overlong one, only its start."""
    is_rest = False
    while piece := log.readline(MAX_LINE_BYTES):
        if not is_rest and piece.strip():
            yield piece
        is_rest = not piece.endswith(b"\n")
