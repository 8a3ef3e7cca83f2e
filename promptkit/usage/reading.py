"""Read a usage log one line at a time, whichever release wrote it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar

from attrs import evolve, frozen

from promptkit.usage.log import LOG_VERSION
from promptkit.usage.record import Usage

MAX_LINE_BYTES = 1024 * 1024
HOW_TO_LOG_QUERIES = (
    "The log has no queries. To record the users' words, pass include_query=True to UsageLog, "
    "or --log-queries to the proxy."
)
# A log that went to standard output may begin with the app's own lines.
_LINES_TO_RECOGNISE = 200
_OPEN_CONVERSATIONS = 10_000
_BAD_ROW = (ValueError, LookupError, TypeError, OverflowError, RecursionError)
Value = TypeVar("Value")


@frozen(kw_only=True)
class LogLine(Usage):
    """A record as the log has it. Its `query` and `context` are empty unless they were logged."""

    # The first release did not log `is_new_turn`, `matched` and `unsure`, so they are worked out.
    is_inferred: bool = False

    @property
    def moment(self) -> str:
        return datetime.fromtimestamp(self.time, UTC).isoformat(timespec="milliseconds")

    @property
    def got_nothing(self) -> bool:
        """Whether no skill matched a new turn, which did not go on with an earlier subject."""
        return self.is_new_turn and not self.matched and (self.unsure or not self.skills)

    @property
    def is_miss(self) -> bool:
        return self.got_nothing or self.unsure

    @property
    def verdict(self) -> tuple[str, ...] | None:
        """The skills that the judge chose. None if it was not asked, or the line cannot tell."""
        # An old line does not say whether the judge chose a skill that was there already.
        is_whole = not self.is_inferred or self.scores.keys() <= {*self.added}
        return self.matched if "skill" in self.judged and is_whole else None


class LogReader:
    """Yields the whole records of a log, and counts the other lines."""

    def __init__(self, file: IO[bytes]) -> None:
        self.skipped_lines = 0
        self._file = file
        self._last_queries: dict[str, int] = {}

    def __iter__(self) -> Iterator[LogLine]:
        for text in _lines(self._file):
            try:
                line = _parsed(json.loads(text))
            except _BAD_ROW:
                self.skipped_lines += 1
            else:
                yield self._completed(line) if line.is_inferred else line

    def _completed(self, line: LogLine) -> LogLine:
        if self._repeats_its_query(line) and not (line.added or line.judged):
            return evolve(line, is_new_turn=False)
        # A skill that was called by name has no score.
        is_call = line.query.startswith("/")
        matched = tuple(name for name in line.added if is_call or name in line.scores)
        unsure = "skill" in line.judged or not (line.scores or matched)
        return evolve(line, matched=matched, unsure=unsure)

    def _repeats_its_query(self, line: LogLine) -> bool:
        """In an old log, a repeated query is the only sign of a tool loop."""
        if line.conversation is None or not line.query:
            return False
        last = self._last_queries.pop(line.conversation, None)
        self._last_queries[line.conversation] = hash(line.query)
        if len(self._last_queries) > _OPEN_CONVERSATIONS:
            del self._last_queries[next(iter(self._last_queries))]
        return last == hash(line.query)


def is_usage_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        for line in islice(_lines(file), _LINES_TO_RECOGNISE):
            with suppress(*_BAD_ROW):
                if {"added", "reductions", "tokens"} <= {*json.loads(line)}:
                    return True
    return False


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    """Lines that are not blank. Of an overlong one, only its start."""
    is_rest = False
    while piece := file.readline(MAX_LINE_BYTES):
        if not is_rest and piece.strip():
            yield piece
        is_rest = not piece.endswith(b"\n")


def _parsed(row: Any) -> LogLine:
    """Raises unless the row is a whole record."""
    if row["version"] != LOG_VERSION or int(row["tokens"]) < 0:
        raise ValueError("not a record of this version")
    conversation = row.get("conversation")
    return LogLine(
        source=_text(row, "source") or "",
        query=_text(row, "query") or "",
        is_new_turn=bool(row.get("is_new_turn", True)),
        agent=_text(row, "agent"),
        skills=_names(row["skills"]),
        added=_names(row["added"]),
        fallback=_names(row.get("fallback", [])),
        matched=_names(row.get("matched", [])),
        unsure=bool(row.get("unsure")),
        rejected=_text(row, "rejected"),
        rejected_confidence=float(row.get("rejected_confidence", 0)),
        scores=_of_type(dict, row.get("scores", {})),
        reductions=_of_type(dict, row["reductions"]),
        tokens=int(row["tokens"]),
        duration_ms=float(row.get("duration_ms", 0)),
        time=datetime.fromisoformat(row["time"]).astimezone(UTC).timestamp(),
        conversation=None if conversation is None else str(conversation),
        response_id=_text(row, "response_id"),
        listed=_names(row.get("listed", [])),
        versions=_of_type(dict, row.get("versions", {})),
        hashes=_of_type(dict, row.get("hashes", {})),
        judged=_names(row.get("judged", [])),
        judge_ms=float(row.get("judge_ms", 0)),
        context=_of_type(dict, row.get("context", {})),
        is_inferred="is_new_turn" not in row,
    )


def _text(row: dict[str, object], key: str) -> str | None:
    return None if row.get(key) is None else _of_type(str, row[key])


def _names(value: object) -> tuple[str, ...]:
    return tuple(_of_type(str, name) for name in _of_type(list, value))


def _of_type(kind: type[Value], value: object) -> Value:
    if not isinstance(value, kind):
        raise TypeError(f"not a {kind.__name__}")
    return value
