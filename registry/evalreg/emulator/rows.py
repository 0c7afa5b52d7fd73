"""A run's rows: read from its dataset's file, and held to the service's limits."""

import csv
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import jsonschema_rs

from evalreg.emulator.faults import Faults
from evalreg.emulator.protocol import Refusal, invalid
from evalreg.foundation.definition import Json
from evalreg.foundation.text import shorten
from evalreg.foundry.wire import decode


def row_validator(schema: Json) -> jsonschema_rs.Validator:
    try:
        return jsonschema_rs.Draft202012Validator(schema, retriever=_never_fetch)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        message = f"`item_schema` is not a valid JSON Schema: {shorten(str(error), 200)}"
        raise invalid(message) from None


def _never_fetch(uri: str) -> NoReturn:
    raise ValueError(f"{uri} is not fetched")


@dataclass(frozen=True)
class Rows:
    """The rows in a dataset's file. They can be read more than once."""

    file: Path
    is_csv: bool
    faults: Faults

    def __iter__(self) -> Iterator[Json]:
        rows = self._read_csv() if self.is_csv else self._read_lines()
        return map(_with_float_error, rows) if self.faults.drift_floats else rows

    def check(self, item_schema: Json) -> set[str]:
        """Return the columns, or fail the run before anything is graded."""
        # A CSV file has only text, whatever the schema says.
        validator = row_validator({} if self.is_csv else item_schema)
        columns, number = set[str](), 0
        for number, row in enumerate(self, 1):
            if number > self.faults.max_rows:
                raise _invalid(f"The dataset has more than {self.faults.max_rows:,} rows")
            if not validator.is_valid(row) and not validator.is_valid(given := _without_nulls(row)):
                fault = shorten(next(validator.iter_errors(given)).message, 200)
                raise _invalid(f"Row {number} does not fit `item_schema`: {fault}")
            columns.update(row)
        if number == 0:
            raise _invalid("The dataset has no rows")
        return columns

    def _read_lines(self) -> Iterator[Json]:
        most = self.faults.row_bytes
        with self.file.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(most + 2), b""), 1):
                if len(line) > most + 1:
                    raise _invalid(f"Line {number} of the dataset is longer than {most:,} bytes")
                if line.isspace():
                    continue
                try:
                    row = decode(line)
                except ValueError:
                    row = None
                if not isinstance(row, dict):
                    raise _invalid(f"Line {number} of the dataset is not a JSON object")
                yield row

    def _read_csv(self) -> Iterator[Json]:
        try:
            with self.file.open(encoding="utf-8-sig", newline="") as file:
                yield from csv.DictReader(file, restkey="")
        except (csv.Error, UnicodeDecodeError) as error:
            raise _invalid(f"The dataset is not CSV in UTF-8: {error}") from None


def _without_nulls(row: Json) -> Json:
    """The service takes a null for a column that is left out."""
    return {name: value for name, value in row.items() if value is not None}


def _with_float_error(row: Json) -> Json:
    return {k: math.nextafter(v, math.inf) if isinstance(v, float) else v for k, v in row.items()}


def _invalid(message: str) -> Refusal:
    return Refusal(400, message, "EvalValidationFailed", "ArgumentInvalid")
