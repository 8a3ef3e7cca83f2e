"""Read standard input, and print other people's text so that it cannot act on the terminal."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from promptkit._base.files import FileProblem, decode
from promptkit._base.lazy import regex
from promptkit.errors import ConfigError

MAX_INPUT_BYTES = 16 * 1024 * 1024
_CONTROL = regex("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PIPED_WIDTH = 160


def text_argument(value: str) -> str:
    """The value itself, or standard input when it is "-"."""
    if value != "-":
        return value
    data = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise ConfigError(f"Standard input is over the limit of {MAX_INPUT_BYTES:,} bytes.")
    try:
        return decode(data)
    except FileProblem as problem:
        raise ConfigError(f"Standard input is {problem}") from problem


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def one_line(text: str, limit: int | None = None) -> str:
    line = printable(" ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 1].rstrip() + "…"


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    # Where it is closed, `print` would fall back on standard output.
    if sys.stderr:
        print(one_line(text), file=sys.stderr, flush=True)


def print_json(value: object, indent: int | None = 2) -> None:
    text = json.dumps(value, indent=indent, ensure_ascii=False, default=str)
    print(_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text), flush=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold", no_wrap=column != columns[-1])
    for *labels, last in rows:
        table.add_row(*(Text(one_line(label, 64)) for label in labels), Text(one_line(last)))
    Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH).print(table)


def show_progress(label: str, done: int, total: int) -> None:
    """One line that updates on a terminal; elsewhere, only the end."""
    if sys.stderr.isatty():
        end = "\n" if done == total else ""
        print(f"\r{label}: {done} of {total}", end=end, file=sys.stderr, flush=True)
    elif done == total:
        note(f"{label}: {done} of {total}")


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, for calls to a model. What it yields moves it one step."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    console, is_hidden = Console(stderr=True), not sys.stderr.isatty()
    with Progress(*columns, console=console, transient=True, disable=is_hidden) as progress:
        yield partial(progress.advance, progress.add_task(label, total=total))


class PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        cause = f" ({record.exc_info[1]!r})" if record.exc_info else ""
        return one_line(record.getMessage() + cause)
