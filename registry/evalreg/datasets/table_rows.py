"""Turning a table's lines of cells into rows: finding its header, and naming each cell."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from evalreg.datasets.batch import BadRow
from evalreg.datasets.column_names import ColumnNames
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.files import refuse

#: How far down a header is looked for.
HEADER_LINES = 50
_REPEATED_HEADER = Problem("E602", "the header is repeated", "remove this line")


class TableRecord(NamedTuple):
    """The cells that start on one line. A blank line has none."""

    cells: list[str]
    line: int
    problem: Problem | None = None
    #: Whether a quoted cell runs over several lines, which could be rows that it swallowed.
    spans_lines: bool = False


def find_header(top: Sequence[list[str]], names: ColumnNames) -> int:
    """Return the index of the header among a table's first lines. Above it are a title and notes.

    It is the first line that names a known column, unless a line at least as wide names more.
    """
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in top]
    first = next((index for index, width in enumerate(widths) if width), 0)
    header, most = first, 0
    for index, cells in enumerate(top):
        if most and widths[index] < widths[header]:
            continue
        known = sum(map(names.knows, {cell.strip() for cell in cells}))
        if known > most:
            header, most = index, known
    # Full lines right above it are rows, as in a sheet that was sorted with its header.
    above = widths[max(header - 2, 0) : header]
    return first if len(above) == 2 and min(above) >= widths[header] > 1 else header


def table_rows(
    path: Path, records: Iterator[TableRecord], names: ColumnNames
) -> Iterator[tuple[Json, int, int]]:
    """Yield each row with its line and its size. The first record is the header."""
    titles = next(records, TableRecord([], 1))
    header = _header(path, titles)
    # An unnamed first column is the index that pandas writes.
    unnamed = [index for index, name in enumerate(header) if not name and index]
    width = max((index + 1 for index, name in enumerate(header) if name), default=0)
    if len(header) == 1 and names.is_answer(header[0]):
        records = _with_empty_answers(records)
    for cells, line, problem, spans_lines in records:
        size = len("".join(cells).strip())
        if not (size or problem or len(cells) == len(header) == 1):
            continue
        if cells == titles.cells:
            problem = _REPEATED_HEADER
        elif not problem and (unnamed or len(cells) != len(header)):
            stray = [cells[index] for index in unnamed if index < len(cells)] + cells[len(header) :]
            if len(cells) < width or "".join(stray).strip():
                problem = _wrong_width(len(cells), header, titles.line)
        if problem and spans_lines:
            refuse(problem.code, problem.message, problem.hint, path, line)
        row = BadRow(problem) if problem else dict(zip(header, cells, strict=False))
        row.pop("", None)
        yield row, line, size


def _header(path: Path, titles: TableRecord) -> list[str]:
    if problem := titles.problem:
        refuse(problem.code, problem.message, problem.hint, path, titles.line)
    header = [title.strip() for title in titles.cells]
    for name, times in Counter(filter(None, header)).items():
        if times > 1:
            refuse("E602", f"two columns are named `{name}`", "rename one", path, titles.line)
    return header


def _with_empty_answers(records: Iterator[TableRecord]) -> Iterator[TableRecord]:
    """Read a blank line between the rows of a one-column table as the empty cell that it is."""
    blank = range(0)
    for record in records:
        if record.cells or record.problem:
            yield from (TableRecord([""], line) for line in blank)
            yield record
            blank = range(0)
        else:
            blank = range(blank.start or record.line, record.line + 1)


def _wrong_width(cells: int, header: list[str], header_line: int) -> Problem:
    named = sum(map(bool, header))
    message = f"the row has {cells} cells, but the header on line {header_line} names {named}"
    hint = "quote each cell that holds a separator or a line break, and give each row all its cells"
    return Problem("E602", message, hint)
