"""Slices: the rows that have one value in one column."""

from collections.abc import Collection, Iterable, Sequence

import orjson

from evalreg.datasets.block import Block
from evalreg.datasets.where import NO_VALUE
from evalreg.definition import Json
from evalreg.diagnostics import Problem
from evalreg.errors import EvalregError
from evalreg.suite.spec import SuiteSpec
from evalreg.text import shorten, suggest

MAX_SLICE_VALUES = 200
_LONGEST_VALUE = 200


class TooManySlicesError(EvalregError):
    """A column has more values than a report could show."""

    def __init__(self, column: str) -> None:
        message = f"`{column}` has more than {MAX_SLICE_VALUES} values, too many to slice by"
        super().__init__(message, "slice by a column of categories")


class Slicer:
    """Gives rows their slices, and refuses a column with too many."""

    def __init__(self, columns: Iterable[str]) -> None:
        self._seen: dict[str, set[str]] = {column: set() for column in columns}

    def of(self, rows: Sequence[Json]) -> dict[str, list[str]]:
        """Return each row's slice in each column."""
        slices = {column: [slice_value(row.get(column)) for row in rows] for column in self._seen}
        for column, seen in self._seen.items():
            seen.update(slices[column])
            if len(seen) > MAX_SLICE_VALUES:
                raise TooManySlicesError(column)
        return slices


def check_groups(suite: SuiteSpec, columns: Collection[str], blocks: Iterable[Block]) -> None:
    """Refuse a suite whose `slices` or `cluster` do not fit its rows, before anything is spent."""
    named = [("slices", each) for each in suite.slices]
    named += [("cluster", suite.cluster)] if suite.cluster else []
    if missing := [(key, column) for key, column in named if column not in columns]:
        suite.refuse(
            Problem("E531", f"the rows have no column `{name}`", suggest(name, columns), (key,))
            for key, name in missing
        )
    slicer = Slicer(suite.slices)
    try:
        for block in blocks if suite.slices else ():
            slicer.of(block.rows)
    except TooManySlicesError as error:
        suite.refuse([Problem("E531", error.message, error.hint or "", ("slices",))])


def slice_value(value: object) -> str:
    """Return the name of the slice that a column's value puts a row in."""
    if value is None or value == "":
        return NO_VALUE
    text = value if isinstance(value, str) else orjson.dumps(value).decode()
    return text if len(text) <= _LONGEST_VALUE else shorten(text, _LONGEST_VALUE)
