"""Read the requests that could be labelled: from usage logs, tables and lines of text."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import regex
from attrs import evolve, field, frozen

from promptkit._base.files import FileProblem, is_litter, read_text
from promptkit.cases import MAX_CASE_FILE_BYTES, case_rows, request_key
from promptkit.errors import ConfigError, short_path
from promptkit.matching.query import own_words
from promptkit.matching.replies import is_small_talk
from promptkit.syntax.context import Context
from promptkit.syntax.sheet import sheet_rows
from promptkit.syntax.values import canonical_key, unquote
from promptkit.usage.log import MAX_LOGGED_QUERY_CHARACTERS
from promptkit.usage.reading import HOW_TO_LOG_QUERIES, LogLine, LogReader, is_usage_log

# The names of the column that holds the request. Of several, the earlier one counts.
_COLUMNS = (
    "query", "request", "question", "utterance", "usermessage", "customermessage", "message",
    "prompt", "text",
)  # fmt: skip
_SHEETS = (".csv", ".tsv")
# The reader of cases knows these, and says what to do about a workbook.
_STRUCTURED = (".jsonl", ".json", ".yaml", ".yml", ".xlsx", ".xls", ".ods", ".numbers")
# A file of cases could not hold these. An accent after "\n" would be read as part of the "n".
_UNSTORABLE = regex.compile(r"(?:\n\p{M}+|(?!\n)[\p{Cc}\p{Cs}\p{Z}\ufeff\ufffe\uffff])")


@frozen(eq=False)
class Request:
    text: str
    times: int = 1
    context: Context = field(factory=dict)
    # What the app's own judge has chosen for it, by "skill" and "agent".
    verdicts: Mapping[str, tuple[str, ...]] = field(factory=dict)

    @property
    def key(self) -> str:
        return request_key(self.text)


class Requests:
    """The different requests of some files, without small talk, which needs no label."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self.by_key: dict[str, Request] = {}
        # A message for each log that has no queries, or has lines that cannot be read.
        self.problems: list[str] = []
        for file in request_files(paths):
            try:
                for request in self._read(file):
                    self._add(request)
            except FileProblem as problem:
                raise ConfigError(f"{short_path(file)}:{problem.line}: {problem}") from problem

    def _add(self, request: Request) -> None:
        request = evolve(request, text=storable(request.text))
        if earlier := self.by_key.get(key := request.key):
            verdicts = {**earlier.verdicts, **request.verdicts}
            self.by_key[key] = evolve(request, times=earlier.times + 1, verdicts=verdicts)
        elif key and not is_small_talk(own_words(request.text)):
            self.by_key[key] = request

    def _read(self, file: Path) -> Iterator[Request]:
        if not is_usage_log(file):
            yield from map(Request, _texts(file))
            return
        has_records = has_queries = False
        with file.open("rb") as log:
            reader = LogReader(log)
            for line in reader:
                has_records = True
                has_queries |= bool(line.query)
                if _needs_a_label(line):
                    yield Request(line.query, 1, line.context, _verdicts(line))
        if count := reader.skipped_lines:
            self.problems.append(
                f"{short_path(file)}: lines skipped as torn or unknown: {count:,}."
            )
        if has_records and not has_queries:
            self.problems.append(f"{short_path(file)}: {HOW_TO_LOG_QUERIES}")


def request_files(paths: Iterable[Path]) -> list[Path]:
    files = []
    for path in paths:
        inside = sorted(path.iterdir()) if path.is_dir() else []
        # Excel keeps "~$NAME" beside a file that is open.
        found = [f for f in inside if not (is_litter(f.name) or f.name.startswith((".", "~$")))]
        files += [file for file in found if file.is_file()] if path.is_dir() else [path]
    return list(dict.fromkeys(files))


def storable(text: str) -> str:
    """The text as a file of cases would give it back."""
    text = _UNSTORABLE.sub(" ", text[:MAX_LOGGED_QUERY_CHARACTERS].replace("\r\n", "\n"))
    text = unicodedata.normalize("NFC", text)
    while text != (bare := unquote(text)):
        text = bare
    return text


def _needs_a_label(line: LogLine) -> bool:
    if not line.is_new_turn or any(line.query.startswith(f"/{name}") for name in line.matched):
        return False
    # A follow-up such as "how long does that take?" means nothing without its conversation.
    return bool(line.matched or line.is_miss or line.judged or line.is_inferred)


def _verdicts(line: LogLine) -> dict[str, tuple[str, ...]]:
    verdicts = {} if line.verdict is None else {"skill": line.verdict}
    if "agent" in line.judged:
        verdicts["agent"] = (line.agent,) if line.agent else ()
    return verdicts


def _texts(file: Path) -> list[str]:
    if file.suffix.lower() in _STRUCTURED:
        return [_text_in(row, line) for line, row in case_rows(file, is_ours=False)]
    text = read_text(file, MAX_CASE_FILE_BYTES)
    return _column_of(text) if file.suffix.lower() in _SHEETS else text.split("\n")


def _text_in(row: Any, line: int) -> str:
    text = row.get(_request_column(row)) if isinstance(row, Mapping) else row
    if not isinstance(text, str):
        raise FileProblem("bad-request", 'expected a text, or an object with a "query".', line)
    return text


def _column_of(sheet: str) -> list[str]:
    rows = sheet_rows(sheet, lambda cells: _request_column(cells) is not None)
    if rows is None:
        message = (
            'the CSV needs a header row with a column "query". '
            "A file with one request on each line can end in .txt instead."
        )
        raise FileProblem("bad-request", message)
    column = _request_column([name for _, row in rows for name in row])
    return [row[column] for _, row in rows if column in row]


def _request_column(names: Iterable[Any]) -> str | None:
    by_spelling = {canonical_key(str(name)): name for name in set(names)}
    return next((by_spelling[each] for each in _COLUMNS if each in by_spelling), None)
