"""Reading rows that are Python objects: dicts, a DataFrame, or the rows of a Parquet file."""

from __future__ import annotations

import datetime
import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Number
from typing import TYPE_CHECKING, Any, BinaryIO

from evalreg.datasets.batch import BATCH_ROWS, NOT_A_ROW, TOO_DEEP, BadRow, Batch, batches
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import refuse

if TYPE_CHECKING:
    from pathlib import Path

    from evalreg.foundation.definition import Json


def read_given_rows(rows: Any) -> Iterator[Batch]:
    """Yield copies of the rows. A row's line is its number, from 1."""
    if hasattr(rows, "itertuples"):
        if len(set(rows.columns)) < len(rows.columns):
            raise EvalregError("two of the DataFrame's columns have one name", "rename one")
        rows = rows.to_dict("records")
    if isinstance(rows, Mapping | bytes) or not isinstance(rows, Iterable):
        message = f"`dataset` cannot be of the type `{type(rows).__name__}`"
        raise EvalregError(message, "give a path, a list with a dict for each row, or a DataFrame")
    return _batches_of(rows)


def read_parquet_rows(path: Path, file: BinaryIO) -> Iterator[Batch]:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        hint = "install it with `pip install 'evalreg[parquet]'`"
        refuse("E601", "reading Parquet needs the extra `parquet`", hint, path)
    try:
        table = parquet.ParquetFile(file)
        if len(set(table.schema_arrow.names)) < len(table.schema_arrow.names):
            refuse("E602", "two columns have one name", "rename one", path)
        parts = table.iter_batches(BATCH_ROWS, use_threads=False)
        yield from _batches_of(
            row for part in parts for row in part.to_pylist(maps_as_pydicts="strict")
        )
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        refuse("E601", f"cannot be read as Parquet: {error}", "export it again", path)


def _batches_of(rows: Iterable[object]) -> Iterator[Batch]:
    copies = enumerate(map(_row, rows), 1)
    return batches((row, number, len(str(row))) for number, row in copies)


def _row(given: object) -> Json:
    if not isinstance(given, Mapping):
        return BadRow(NOT_A_ROW)
    row = {}
    for column, value in given.items():
        try:
            row[str(column)] = as_json(value)
        except RecursionError:
            return BadRow(TOO_DEEP)
        except ValueError as error:
            hint = "convert it to text, a number, a list or a dict, or drop the column"
            return BadRow(Problem("E601", f"`{column}` holds {error}", hint), dict(given))
    return row


def as_json(value: Any) -> Any:
    """Return a copy of `value` in JSON's types. Raises `ValueError` with what has no such form."""
    match value:
        case None | bool() | int() | str():
            return value
        case Mapping():
            return {str(key): as_json(member) for key, member in value.items()}
        case list() | tuple():
            return list(map(as_json, value))
        # Asking by name spares importing pandas.
        case _ if type(value).__name__ in ("NAType", "NaTType"):
            return None
        case datetime.date() | datetime.time():
            return iso_text(value)
        case _ if hasattr(value, "tolist") and type(plain := value.tolist()) is not type(value):
            return as_json(plain)
        case Number() if not isinstance(value, complex):
            return _finite(value)
    raise ValueError(f"a value of the type `{type(value).__name__}`, which JSON lacks")


def iso_text(moment: datetime.date | datetime.time) -> str:
    """Return a date or time in ISO form. Sheets and pandas keep a date as its midnight."""
    return moment.isoformat().removesuffix("T00:00:00")


def _finite(value: Any) -> float | None:
    number = float(value)
    if math.isinf(number):
        raise ValueError("an infinite number, which JSON lacks")
    if math.isnan(number):
        return None
    # A whole Decimal keeps every digit.
    return int(value) if not isinstance(value, float) and value == int(value) else number
