"""The table of scores that a run and a baseline both load into.

It is held in arrays, since an object for each row would not fit a run of a million.
"""

import math
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from typing import Any

import orjson

from evalreg.kinds.scale import Scale
from evalreg.store.result import Outcome, Result, outcome_of
from evalreg.verdict.costs import Costs

#: The outcomes as a column holds them. The first two are `False` and `True`.
FAIL, PASS, ERROR, SKIP = range(4)
#: One value for each row, or None if the row has none.
Values = Sequence[float | None]
#: A slice's column and its value.
Slice = tuple[str, str]
#: So many values are held as objects at once.
AT_ONCE = 2**17

_CODES: dict[Outcome, int] = {"fail": FAIL, "pass": PASS, "error": ERROR, "skipped": SKIP}
_FLAGS = [bytes(code == wanted for code in range(256)) for wanted in range(4)]
_SCORE, _PASSED = itemgetter("score"), itemgetter("passed")


@dataclass
class Column:
    """One measure's results, with a row's trials one after another."""

    scale: Scale
    trials: int
    outcomes: bytearray = field(default_factory=bytearray)
    #: An error or a skipped trial has 0 here.
    scores: "array[float]" = field(default_factory=lambda: array("d"))

    def __len__(self) -> int:
        return len(self.outcomes) // self.trials

    def extend(self, results: Sequence[Result]) -> None:
        found: list[Any] = list(map(_SCORE, results))
        try:
            scores, outcomes = array("d", found), bytes(map(_PASSED, results))
        except TypeError:
            # Most blocks have no gap, and looking for one first would take as long again.
            scores = array("d", (score or 0 for score in found))
            outcomes = bytes(_CODES[outcome_of(each)] for each in results)
        self.scores += scores
        self.outcomes += outcomes

    def take(self, rows: Sequence[int]) -> "Column":
        lines = lines_of(rows, self.trials)
        outcomes = bytearray(map(self.outcomes.__getitem__, lines))
        scores = array("d", map(self.scores.__getitem__, lines))
        return Column(self.scale, self.trials, outcomes, scores)

    @property
    def has_gaps(self) -> bool:
        return ERROR in self.outcomes or SKIP in self.outcomes

    def counts(self, outcome: int) -> Sequence[int]:
        """Return how many of each row's trials had an outcome."""
        flags = self.outcomes.translate(_FLAGS[outcome])
        return flags if self.trials == 1 else list(map(sum, self.by_row(flags)))

    def filled(
        self, values: Sequence[float], error: float | None = None, skip: float | None = None
    ) -> Values:
        """Return a value for each trial, with these in place of its errors and skips."""
        if not self.has_gaps:
            return values
        fills = {ERROR: error, SKIP: skip}
        return list(map(fills.get, self.outcomes, values))

    def means(self, filled: Values) -> Values:
        """Return each row's mean over those of its trials that have a value."""
        return filled if self.trials == 1 else list(map(mean_of, self.by_row(filled)))

    def by_row(self, values: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
        return zip(*[iter(values)] * self.trials, strict=True)


class Texts:
    """A text for each row, packed by the block. It takes a third of the memory of a list."""

    def __init__(self) -> None:
        self._blocks: list[str] = []

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(orjson.loads, self._blocks))

    def extend(self, texts: Sequence[str]) -> None:
        self._blocks.append(orjson.dumps(texts).decode())

    def at(self, rows: Collection[int]) -> dict[int, str]:
        wanted = set(rows)
        return {row: text for row, text in enumerate(self if wanted else ()) if row in wanted}


class Scores:
    """A column of results for each measure, with each row's id, cluster and slices."""

    def __init__(self, scales: Mapping[str, Scale], trials: int) -> None:
        self.trials = trials
        self.columns = {name: Column(scale, trials) for name, scale in scales.items()}
        self.ids = Texts()
        #: A hash of each row's cluster.
        self.clusters = array("q")
        #: Each row's value, by the column that it is sliced by.
        self.slices: dict[str, list[str]] = {}
        #: What the target's call took, for each trial. It is empty with no target.
        self.costs = Costs()
        self._values: dict[str, str] = {}
        self._related: dict[int, Sequence[int] | None] = {}

    def __len__(self) -> int:
        return len(self.clusters)

    def add(
        self,
        ids: Sequence[str],
        results: Mapping[str, Sequence[Result]],
        clusters: Iterable[str],
        slices: Mapping[str, Sequence[str]],
    ) -> None:
        """Add whole rows. `results` has each trial, and the others one entry for each row."""
        self.ids.extend(ids)
        self.clusters.extend(map(hash, clusters))
        for name, column in self.columns.items():
            column.extend(results[name])
        self.add_slices(slices)

    def add_slices(self, slices: Mapping[str, Sequence[str]]) -> None:
        for name, values in slices.items():
            self.slices.setdefault(name, []).extend(map(self._values.setdefault, values, values))

    def related_clusters(self) -> Sequence[int] | None:
        """Return what `related` gives for the rows so far. It is worked out once."""
        if len(self) not in self._related:
            self._related[len(self)] = related(self.clusters)
        return self._related[len(self)]

    def groups(self) -> dict[Slice, list[int]]:
        """Return the rows of each slice, in the order of the slices' names."""
        return rows_by_slice(self.slices)


def related(clusters: Sequence[int]) -> Sequence[int] | None:
    """Return the rows' clusters, or None if each row is one of its own."""
    parts = 1 + len(clusters) // AT_ONCE
    for part in range(parts):
        some = clusters if parts == 1 else [each for each in clusters if each % parts == part]
        if len(set(some)) < len(some):
            return clusters
    return None


def rows_by_slice(slices: Mapping[str, Iterable[str]]) -> dict[Slice, list[int]]:
    groups: dict[Slice, list[int]] = {}
    for name, values in slices.items():
        for row, value in enumerate(values):
            groups.setdefault((name, value), []).append(row)
    return dict(sorted(groups.items()))


def lines_of(rows: Sequence[int], trials: int) -> Sequence[int]:
    return rows if trials == 1 else [row * trials + n for row in rows for n in range(trials)]


def given(values: Iterable[float | None]) -> Sequence[float]:
    """Return the values that are there. An array has no other."""
    if isinstance(values, (array, bytearray)):
        return values
    return [value for value in values if value is not None]


def mean_of(values: Iterable[float | None]) -> float | None:
    """Return the mean of the values that are there, whatever their order."""
    there = given(values)
    return math.fsum(there) / len(there) if there else None


def finite(value: float | None) -> float | None:
    """Return a figure, unless a worst score with no bound has entered it."""
    return value if value is not None and math.isfinite(value) else None
