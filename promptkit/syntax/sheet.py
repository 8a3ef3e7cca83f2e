"""Read the rows of a table that a spreadsheet saved as CSV."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

from promptkit._base.files import FileProblem

# Where a comma is the decimal mark, spreadsheets write semicolons.
_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 20


def sheet_rows(
    text: str, is_header: Callable[[list[str]], bool]
) -> list[tuple[int, dict[str, str]]] | None:
    """Each row's line and its filled cells by column, or None if no row `is_header`.

    A title above the header, empty rows and repeats of the header are passed over.
    """
    found = [each for delimiter in _DELIMITERS if (each := _header(text, delimiter, is_header))]
    if not found:
        return None
    header_line, columns, delimiter = max(found, key=lambda each: (len(each[1]), -each[0]))
    for name, count in Counter(filter(None, map(str.lower, columns))).items():
        if count > 1:
            message = f'{count} columns of the CSV are named "{name}". Merge or rename them.'
            raise FileProblem("bad-sheet", message, header_line)
    rows = []
    for line, cells in _records(text, delimiter, is_strict=True):
        if line <= header_line or not any(cells) or cells == columns:
            continue
        if any(cells[len(columns) :]):
            message = (
                "this row of the CSV has more cells than its header. "
                f"Put double quotes around a cell that holds {delimiter!r}."
            )
            raise FileProblem("bad-sheet", message, line)
        named = zip(columns, cells, strict=False)
        rows.append((line, {name: cell for name, cell in named if name and cell}))
    return rows


def _header(
    text: str, delimiter: str, is_header: Callable[[list[str]], bool]
) -> tuple[int, list[str], str] | None:
    for line, cells in islice(_records(text, delimiter, is_strict=False), _MOST_TITLE_ROWS):
        if is_header(cells):
            return line, cells, delimiter
    return None


def _records(text: str, delimiter: str, *, is_strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Without `is_strict`, for a delimiter that may be the wrong one, a fault only ends them."""
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=is_strict
    )
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        if is_strict:
            message = f"not valid CSV: {error}. Close each quote, and double those inside a cell."
            raise FileProblem("bad-sheet", message, line) from error
