"""Sum up a usage log one line at a time."""

from collections import Counter
from typing import IO

from attrs import define, field

from promptkit.usage.reading import LogLine, LogReader


@define
class Stats:
    # A turn is a user's message. With tools, it takes several requests to the model.
    turns: int = 0
    requests: int = 0
    without_skills: int = 0
    got_nothing: int = 0
    unsure: int = 0
    tokens: int = 0
    skipped_lines: int = 0
    # The lines that do not say whether they are turns.
    older_lines: int = 0
    first: str | None = None
    last: str | None = None
    # A skill fires once in a conversation, and is then present in each later turn.
    fired: Counter[str] = field(factory=Counter)
    present: Counter[str] = field(factory=Counter)
    reduced: Counter[str] = field(factory=Counter)
    # How often each skill was the best that a miss did not get.
    rejected: Counter[str] = field(factory=Counter)
    agents: Counter[str] = field(factory=Counter)
    names: set[str] = field(factory=set)

    def add(self, line: LogLine, by_version: bool = False) -> None:
        def label(name: str) -> str:
            return _with_version(line, name) if by_version else name

        self.requests += 1
        self.tokens += line.tokens
        self.older_lines += line.is_inferred
        moment = line.moment
        self.first, self.last = min(self.first or moment, moment), max(self.last or moment, moment)
        self.names.update(line.skills)
        self.fired.update(map(label, line.added))
        # A subagent's prompt is no turn of the user's, but it does use its agent and skills.
        if line.is_new_turn or line.source == "build":
            self.present.update(map(label, line.skills))
            self.reduced.update(map(label, line.reductions))
            self.agents.update([line.agent] if line.agent else [])
        if line.is_new_turn:
            self.turns += 1
            self.without_skills += not line.skills
            self.got_nothing += line.got_nothing
            self.unsure += line.unsure and not line.got_nothing
        if line.is_miss and line.rejected:
            self.rejected[line.rejected] += 1


def _with_version(line: LogLine, name: str) -> str:
    """Such as "refunds@2.1". A skill with no version is told apart by its text's hash."""
    if version := line.versions.get(name):
        return f"{name}@{version}"
    digest = line.hashes.get(name)
    return f"{name}#{digest}" if digest else name


def read_stats(log: IO[bytes], by_version: bool = False) -> Stats:
    stats, reader = Stats(), LogReader(log)
    for line in reader:
        stats.add(line, by_version)
    stats.skipped_lines = reader.skipped_lines
    return stats
