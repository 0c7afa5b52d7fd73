"""Reading an Excel workbook. Its cells become text, and then get their types as a CSV's do."""

import datetime
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import openpyxl
from openpyxl.cell.cell import ERROR_CODES
from openpyxl.utils.escape import unescape

from evalreg.datasets.batch import Batch, batches
from evalreg.datasets.column_names import ColumnNames
from evalreg.datasets.python_rows import iso_text
from evalreg.datasets.table_rows import HEADER_LINES, TableRecord, find_header, table_rows
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.errors import InputError
from evalreg.foundation.files import refuse
from evalreg.foundation.text import quoted

_NO_VALUE = Problem(
    "E602",
    "a formula in the row has no saved value",
    "open and save the workbook; if pandas wrote a text that starts with `=`, use CSV instead",
)
#: The digits that a number's format always shows, before and after the point.
_ZEROS = re.compile(r"(0+)(?:\.(0+))?(?![^\[]*\])")
#: A row as text, with the sheet's own cells.
_SheetRow = tuple[TableRecord, Sequence[Any]]


def read_workbook_rows(path: Path, file: BinaryIO, names: ColumnNames) -> Iterator[Batch]:
    try:
        yield from batches(table_rows(path, _table(path, file, names), names), ",")
    except InputError:
        raise
    # openpyxl has no error of its own for a damaged file: it lets any through.
    except Exception as error:
        hint = "save it again as an Excel workbook with no password, or as CSV"
        refuse("E601", f"cannot be read as an Excel workbook: {error}", hint, path)


def _table(path: Path, file: BinaryIO, names: ColumnNames) -> Iterator[TableRecord]:
    """Return the records, from the header on, of the one visible sheet that holds the rows."""
    tables, named = {}, []
    sheets = _load(file, values=False).worksheets
    for sheet in (each for each in sheets if each.sheet_state == "visible"):
        records = _records(sheet, _saved_values(file, sheet.title))
        top = list(islice(records, HEADER_LINES))
        if any(record.cells for record, _ in top):
            header = find_header([record.cells for record, _ in top], names)
            titles = top[header][0].cells
            read = {index: title for index, title in enumerate(titles) if names.knows(title)}
            texts = {index: title for index, title in read.items() if names.is_text(title)}
            rows = _padded(_as_shown(chain(top[header:], records), texts), len(titles))
            tables[sheet.title] = _without_errors(rows, read)
            if read:
                named.append(sheet.title)
    if len(named) > 1:
        message = f"the sheets {quoted(named)} could each hold the rows"
        refuse("E604", message, "hide or remove all but one of them", path)
    return tables[named[0]] if named else next(iter(tables.values()), iter(()))


def _load(file: BinaryIO, *, values: bool) -> Any:
    """Open the workbook, with its formulas or with the `values` that were saved for them."""
    # The warnings are about styles and extensions, which hold no rows.
    with warnings.catch_warnings(action="ignore"):
        return openpyxl.load_workbook(file, read_only=True, data_only=values)


def _numbered_rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    # Some programs state a smaller size than the sheet has, which would lose rows.
    sheet.reset_dimensions()
    return enumerate(sheet.iter_rows(), 1)


def _saved_values(file: BinaryIO, title: str) -> Iterator[tuple[int, Any]]:
    """Yield a sheet's rows a second time. It is read only as far as it has formulas."""
    yield from _numbered_rows(_load(file, values=True)[title])


def _records(sheet: Any, saved_values: Iterator[tuple[int, Any]]) -> Iterator[_SheetRow]:
    for number, row in _numbered_rows(sheet):
        if formulas := [index for index, cell in enumerate(row) if cell.data_type == "f"]:
            row = next(values for line, values in saved_values if line == number)
            if not all(_is_filled(row[index]) for index in formulas):
                yield TableRecord([], number, _NO_VALUE), ()
                continue
        filled = [index for index, cell in enumerate(row, 1) if _is_filled(cell)]
        row = row[: max(filled, default=0)]
        yield TableRecord([_text(cell.value) for cell in row], number), row


def _as_shown(rows: Iterator[_SheetRow], texts: dict[int, str]) -> Iterator[TableRecord]:
    """Make a bad row of each whose number, in a column of text, is not what the sheet shows."""
    for record, cells in rows:
        numbers = (n for n in texts if n < len(cells) and type(cells[n].value) in (int, float))
        if (index := next((n for n in numbers if _shows_other(cells[n])), None)) is None:
            yield record
            continue
        message = (
            f"`{texts[index]}` is read as text, and holds a number that the format"
            f" `{cells[index].number_format}` shows in another way"
        )
        hint = "format the column as Text and type what is meant, or save the sheet as CSV"
        yield TableRecord([], record.line, Problem("E602", message, hint))


def _shows_other(cell: Any) -> bool:
    """Whether a number's format adds a percent sign or zeros, as in 50%, 19.90 or 01234."""
    form = cell.number_format.partition(";")[0]
    whole, _, fraction = str(abs(cell.value)).partition(".")
    padding = _ZEROS.search(form)
    is_padded = padding and (len(padding[1]) > len(whole) or len(padding[2] or "") > len(fraction))
    return "%" in form or bool(is_padded)


def _padded(records: Iterator[TableRecord], width: int) -> Iterator[TableRecord]:
    """Give rows the empty cells at their end, which a sheet does not store."""
    for record in records:
        if record.cells:
            record.cells.extend([""] * (width - len(record.cells)))
        yield record


def _without_errors(records: Iterator[TableRecord], read: dict[int, str]) -> Iterator[TableRecord]:
    """Make a bad row of each that has an error, such as `#N/A`, in a column that is `read`."""
    for record in records:
        cells = ((read[index], cell) for index, cell in enumerate(record.cells) if index in read)
        if found := next(((title, cell) for title, cell in cells if cell in ERROR_CODES), None):
            message = f"`{found[0]}` holds the spreadsheet's error {found[1]}"
            hint = "mend the formula; if that text is meant, use CSV instead"
            yield TableRecord([], record.line, Problem("E602", message, hint))
        else:
            yield record


def _is_filled(cell: Any) -> bool:
    """Whether a cell holds something, if only an empty text. Others have just a style."""
    return cell.value is not None or cell.data_type != "n"


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return str(unescape(value))
        case datetime.date() | datetime.time():
            return iso_text(value)
    return str(value)
