"""Reading CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import BinaryIO, TextIO

from evalreg.datasets.batch import APPENDED_ROWS, MAX_ROW_BYTES, TOO_LARGE, Batch, batches
from evalreg.datasets.column_names import ColumnNames
from evalreg.datasets.table_rows import HEADER_LINES, TableRecord, find_header, table_rows
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.files import refuse

_QUOTE_HINT = 'put a cell that holds quotes in quotes, and double those inside: "say ""hi"""'
_EXPORTED_END = re.compile(r'"row_version":\d+}}\s*$')


def read_csv_rows(path: Path, file: BinaryIO, names: ColumnNames) -> Iterator[Batch]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES + 1))
    with io.TextIOWrapper(file, encoding="utf-8-sig", newline="") as text:
        numbered = dropwhile(lambda each: not each[1].strip(" \t\r\n,;"), _numbered(path, text))
        first_number, first = next(numbered, (1, ""))
        lines = (line for _, line in numbered)
        top = [first, *islice(lines, HEADER_LINES)]
        delimiters = "\t,;" if ".tsv" in path.name.lower() else ",;\t"
        if declared := re.fullmatch(r'"?sep=(.)"?\s*', first):
            delimiters, top[0] = declared[1], "\n"
        header = find_header(list(_cells_by_line(top, delimiters)), names)
        delimiter = _delimiter(top[header], delimiters)
        records = _records(chain(top[header:], lines), first_number + header, delimiter)
        yield from batches(table_rows(path, records, names), delimiter)


def _numbered(path: Path, file: TextIO) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_BYTES + 1), ""), 1):
        if len(line) > MAX_ROW_BYTES:
            refuse(TOO_LARGE.code, TOO_LARGE.message, TOO_LARGE.hint, path, number)
        yield number, line


def _delimiter(line: str, delimiters: str) -> str:
    return max(delimiters, key=re.sub(r'"[^"]*"', "", line).count)


def _cells_by_line(lines: list[str], delimiters: str) -> Iterator[list[str]]:
    """Yield the cells that each line would have as the header. A line inside quotes has none."""
    quotes = 0
    for line in lines:
        reader = csv.reader([line], delimiter=_delimiter(line, delimiters))
        yield [] if quotes % 2 else next(reader, [])
        quotes += line.count('"')


def _records(lines: Iterator[str], number: int, delimiter: str) -> Iterator[TableRecord]:
    """Yield the records of `lines`, of which the first is the header and has this `number`."""
    taken: list[str] = []

    def take(line: str) -> str:
        taken.append(line)
        return line

    reader = csv.reader(map(take, lines), delimiter=delimiter, strict=True)
    previous = ""
    while True:
        try:
            cells, problem = next(reader), None
        except StopIteration:
            return
        except csv.Error as error:
            is_exported = any(_EXPORTED_END.search(line) for line in taken)
            cells, problem = [], APPENDED_ROWS if is_exported else _quote_problem(error)
        if delimiter == "\t" and _could_be_rows(taken, len(cells), previous):
            message = f'the quote (") on this line joins it with line {number + len(taken) - 1}'
            hint = f"if these are separate rows, {_QUOTE_HINT}; if not, save the table as CSV"
            problem = Problem("E602", f"{message}, but each could be a row of its own", hint)
        # Python's `csv` ends lines with \r\r\n on Windows, unless the file has `newline=""`.
        if cells or problem or not (previous.endswith("\r") and taken == ["\r\n"]):
            yield TableRecord(cells, number, problem, len(taken) > 1)
        number += len(taken)
        previous = taken[-1]
        taken.clear()


def _quote_problem(error: csv.Error) -> Problem:
    if "field limit" in str(error):
        return TOO_LARGE
    return Problem("E602", f"has a stray or unclosed quote ({error})", _QUOTE_HINT)


def _could_be_rows(lines: list[str], width: int, previous: str) -> bool:
    """Whether the lines of one record are each a whole row, if quotes are only text.

    Many programs write TSV without quoting, so a quote in one answer can pair up with the next.
    """
    if len(lines) == 1:
        return False
    # Excel and Python's `csv` end a row with \r\n, and a line inside a cell with \n.
    if previous.endswith("\r\n") and not lines[0].endswith("\r\n") and lines[-1].endswith("\r\n"):
        return False
    return all(line.count("\t") == width - 1 for line in lines if line.strip("\r\n"))
