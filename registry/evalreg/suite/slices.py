"""Slices: the rows that have one value in one column."""

from collections.abc import Collection, Iterable, Sequence

from evalreg.datasets.block import Block
from evalreg.datasets.where import NO_VALUE, folded
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.json_values import as_text, whole_as_integer
from evalreg.foundation.text import shorten, suggest
from evalreg.suite.spec import SuiteSpec

MAX_SLICE_VALUES = 200
_LONGEST_VALUE = 200


class TooManySlicesError(EvalregError):
    """A column has more values than a report could show."""

    def __init__(self, column: str) -> None:
        message = f"`{column}` has more than {MAX_SLICE_VALUES} values, too many to slice by"
        super().__init__(message, "slice by a column of categories")


class SliceNames(dict[str, str]):
    """The slice of each value of a column. Spellings of one value go by the first that is seen."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.by_folded = {folded(name): name for name in known}

    def __missing__(self, value: str) -> str:
        self[value] = name = self.by_folded.setdefault(folded(value), value)
        return name


class Slicer:
    """Gives rows their slices, and refuses a column with too many."""

    def __init__(self, columns: Iterable[str]) -> None:
        self._names = {column: SliceNames() for column in columns}

    def of(self, rows: Sequence[Json]) -> dict[str, list[str]]:
        """Return each row's slice in each column."""
        slices = {}
        for column, names in self._names.items():
            slices[column] = [names[slice_value(row.get(column))] for row in rows]
            if len(names.by_folded) > MAX_SLICE_VALUES:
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
    """Return a column's value as the name of a slice."""
    if value is None:
        return NO_VALUE
    text = " ".join(as_text(whole_as_integer(value)).split()) or NO_VALUE
    return text if len(text) <= _LONGEST_VALUE else shorten(text, _LONGEST_VALUE)
